"""Select: which rules bind an object."""

from webhook.core.cases import Selection
from webhook.core.decision import Request
from webhook.core.holds import IGNORE, KEEP, KEEP_FOR, is_ignored
from webhook.core.policy import Basis, Policy, Rule
from webhook.core.scope import in_scope, is_dormant
from webhook.core.self_service import bound, complaints
from webhook.core.values import metadata_map
from webhook.core.write import Write


def exemption(request: Request) -> str | None:
    """Say why no rule binds the object, whatever the policy."""
    if is_ignored(request.new):
        return f"the object has the label {IGNORE}"
    for obj in (request.new, request.old or {}):
        if (obj.get("metadata") or {}).get("deletionTimestamp"):
            return "the object is being deleted"
    return None if request.subresource in ("", "scale") else "only its subresource is written"


def select(request: Request, policy: Policy) -> Selection | None:
    """Return None if the write is none of the policy's business."""
    if exemption(request):
        return None
    enforced: list[Rule] = []
    audited: list[Rule] = []
    dormant: list[Rule] = []
    for rule in policy.rules_for(request.resource):
        if not rule.scopes or in_scope(rule, request):
            (audited if rule.audit else enforced).append(rule)
        elif is_dormant(rule, request):
            dormant.append(rule)
    # A new object may bring the holds of another: Deployments copy their annotations to ReplicaSets.
    copied = request.old is None and not all(rule.audit for rule in policy.rules)
    new = metadata_map(request.new, "annotations")
    annotated = KEEP in new or KEEP_FOR in new or KEEP in metadata_map(request.old or {}, "annotations")
    if not (enforced or audited or dormant or copied or annotated):
        return None
    holding = [rule for rule in enforced if rule.basis is Basis.HOLD]
    return Selection(enforced, audited, holding + dormant, bool(holding), bool(enforced) or copied, annotated)


def with_own_rules(write: Write, selection: Selection) -> Selection:
    """Add those of the object's annotation."""
    offer = next((rule for rule in selection.enforced + selection.audited if rule.reads), None)
    write.reasons += complaints(write, offer)
    enforced, audited = bound(write, selection.enforced), bound(write, selection.audited)
    holding = [rule for rule in enforced if rule.basis is Basis.HOLD and rule not in selection.guarded]
    return selection._replace(enforced=enforced, audited=audited, guarded=selection.guarded + holding)
