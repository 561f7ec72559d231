"""The owners of an object that is about to lose its holds: no deployer keeps a controller's value."""

from webhook.core.decision import Request
from webhook.core.implied import implied
from webhook.core.own.debts import repay_all
from webhook.core.ownership import Ownership
from webhook.core.policy import Basis, Policy
from webhook.core.self_service import bound
from webhook.core.values import Json
from webhook.core.world import World
from webhook.core.write import Write


def settled(obj: Json, resource: str, policy: Policy) -> Ownership:
    metadata = obj["metadata"]
    request = Request(resource, metadata.get("namespace", ""), metadata["name"], "", obj, obj)
    write = Write(request, policy, World())
    rules = [rule for rule in bound(write, policy.rules_for(resource)) if rule.basis is Basis.HOLD]
    repay_all(write, [*rules, *implied(write)], write.holds, write.digests)
    return write.ownership
