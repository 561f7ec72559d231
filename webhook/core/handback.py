"""Giving a deployer's value back when a hold's condition has failed and no apply may come."""

from typing import NamedTuple

from webhook.core.cases import Act, Role
from webhook.core.decision import Request
from webhook.core.judge import judge
from webhook.core.observe import at_rest
from webhook.core.policy import Policy, Rule
from webhook.core.restore.values import handed_back, make
from webhook.core.select import select
from webhook.core.units import Unit
from webhook.core.values import Json
from webhook.core.world import World
from webhook.core.write import Write


class HandBack(NamedTuple):
    result: Json
    fields: list[tuple[Rule, str]]


def hand_back(obj: Json, resource: str, policy: Policy, world: World) -> HandBack:
    """Return the object with each such value in place, and the rule and address of each."""
    metadata = obj["metadata"]
    request = Request(resource, metadata.get("namespace", ""), metadata["name"], "", obj, obj)
    selection, write = select(request, policy), Write(request, policy, world)
    rules = selection.enforced if selection else []
    # An autoscaler's count has no hold, and a watch for its evidence.
    cases = [c for rule in rules for c in at_rest(write, rule, rule.scale) if c.hold or c.evidence]
    verdicts = judge(cases)
    still_held = {each.case.unit.address for each in verdicts if not each.cause}
    due = {
        case.unit.address: (case.rule, handed_back(case.rule, case.unit, case.hold.value))
        for case, act, *_ in verdicts
        if act is Act.CARRY and case.hold and case.rule.hand_back
        if case.unit.address not in still_held and not any(f.new_missing for f in case.unit.fields)
        if not (case.rule.by_scale and _scaled_since(write, case.unit))
    }
    make(write, [edit for _, edits in due.values() for edit in edits])
    return HandBack(write.result, [(rule, at.removeprefix(".")) for at, (rule, _) in due.items()])


def _scaled_since(write: Write, unit: Unit) -> bool:
    """A write to `/scale` cannot take its spent hold away, which fits again if the count goes back.

    The controller's own count is owned by it or by a deployer. One that is scaled to 0 has no owner.
    """
    owners = write.ownership.owners(write.claim(unit.fields[0]))
    others = [manager for manager in owners if manager.subresource or write.role(manager) is Role.PERSON]
    return bool(write.ownership.before) and len(others) == len(owners)
