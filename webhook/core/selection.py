"""Which rules bind an object."""

from typing import NamedTuple

from webhook.core.decision import Request
from webhook.core.holds import IGNORE, KEEP, KEEP_FOR, is_ignored
from webhook.core.rules import Basis, Policy, Rule
from webhook.core.values import metadata_map


class Selection(NamedTuple):
    enforced: tuple[Rule, ...] = ()
    audited: tuple[Rule, ...] = ()
    dormant: tuple[Rule, ...] = ()
    """A label would bring these in, to trust the object's holds and managedFields."""

    @property
    def all(self) -> tuple[Rule, ...]:
        return self.enforced + self.audited

    @property
    def roots(self) -> set[tuple[str, ...]]:
        return {root for rule in self.all + self.dormant for root in rule.roots}

    @property
    def trusting(self) -> list[Rule]:
        """The rules for whose sake nobody may forge evidence."""
        return [rule for rule in self.enforced + self.dormant if rule.basis is Basis.HOLD]


NO_RULES = Selection()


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
        elif rule.basis is Basis.HOLD and not rule.audit and _lacks_only_labels(rule, request):
            dormant.append(rule)
    # A new object may bring the holds of another: Deployments copy their annotations to ReplicaSets.
    copied = request.old is None and not all(rule.audit for rule in policy.rules)
    if enforced or audited or dormant or copied or is_annotated(request) or request.asked is not None:
        return Selection(tuple(enforced), tuple(audited), tuple(dormant))
    return None


def is_annotated(request: Request) -> bool:
    """Whether the object asks for rules of its own."""
    sent = metadata_map(request.new, "annotations")
    return KEEP in sent or KEEP_FOR in sent or KEEP in metadata_map(request.old or {}, "annotations")


def in_scope(rule: Rule, request: Request) -> bool:
    """Labels count on either object, as in an objectSelector: a write may be what wipes them."""
    for obj in (request.new, request.old or request.new):
        labels = metadata_map(obj, "labels")
        for scope in rule.scopes:
            if scope.excludes(request.namespace, request.name, labels):
                break
        else:
            return True
    return False


def _lacks_only_labels(rule: Rule, request: Request) -> bool:
    return all(
        scope.excludes(request.namespace, request.name, {}) in (None, "labels") for scope in rule.scopes
    )
