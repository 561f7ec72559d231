"""Whether a rule's `match` takes in an object."""

from webhook.core.decision import Request
from webhook.core.policy import Basis, Rule
from webhook.core.values import metadata_map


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


def is_dormant(rule: Rule, request: Request) -> bool:
    """Whether a label would bring the object under a rule that then trusts its holds and managedFields."""
    return (
        rule.basis is Basis.HOLD
        and not rule.audit
        and all(s.excludes(request.namespace, request.name, {}) in (None, "labels") for s in rule.scopes)
    )
