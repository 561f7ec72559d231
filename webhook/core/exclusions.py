"""Why a rule does not keep a value that it names."""

from webhook.core.bystanders import is_left_to_a_bystander
from webhook.core.decision import Cause
from webhook.core.digests import unpack
from webhook.core.edits import obstacle
from webhook.core.fields import controller_wrote
from webhook.core.holds import Hold
from webhook.core.intent import Intent
from webhook.core.late_writes import is_late
from webhook.core.managed_fields import leaves_at
from webhook.core.paths import Elements
from webhook.core.reference_forms import stores_references
from webhook.core.reference_targets import has_changed, is_stale
from webhook.core.references import extends
from webhook.core.review import Review
from webhook.core.scale import autoscalers
from webhook.core.values import ABSENT, Json, equal
from webhook.core.walk import Field


def _is_among(value: Json, values: tuple[Json, ...]) -> bool:
    return value in values and any(equal(value, each) for each in values)


def why_git_wins(review: Review, field: Field, hold: Hold, intent: Intent) -> Cause | None:
    rule = field.rule
    if field.differs and _is_among(field.sent, rule.unless_incoming):
        return Cause.CHANGED
    may_linger = intent is Intent.UNCHANGED and not hold.is_implied
    if review.condition_is_false(rule, hold if may_linger else None):
        return Cause.CONDITION
    if hold.is_implied and {*map(review.condition, autoscalers(review, field, hold))} == {False}:
        return Cause.CONDITION
    if not field.differs:
        return None
    if _is_among(field.live, rule.unless_stored):
        return Cause.CONDITION
    references = rule.references if rule.references and rule.references.store == "reference" else None
    if references and any(references.find(field.sent)) and stores_references(review, rule, review.sent):
        return Cause.CHANGED
    # Git's form of the object triggers a reconcile, as it did on every apply with no webhook.
    if is_stale(review, rule, field.sent, field.live) or has_changed(review, rule):
        return Cause.STALE_REFERENCE
    return None


def why_not_held(review: Review, field: Field, hold: Hold | None) -> Cause | None:
    """For a controller's write."""
    rule = field.rule
    if rule.scale or review.condition_is_false(rule, hold):
        return Cause.CONDITION
    if not hold and is_left_to_a_bystander(review):
        return Cause.NO_EVIDENCE
    if rule.only and not _is_among(field.sent, rule.only):
        return Cause.OVERWRITTEN
    if rule.additions_only and (is_late(review, field) or not _only_adds(review, field, hold)):
        return Cause.OVERWRITTEN
    if not hold:  # Asking starts a watch on a kind that was installed just now, in time for the next apply.
        is_stale(review, rule, field.live, field.sent)
    return None


def _only_adds(review: Review, field: Field, hold: Hold | None) -> bool:
    """A controller that patches without a precondition may bring back what Git has since changed."""
    live, sent = field.live, field.sent
    if _is_keyed_element(field) and (live is ABSENT or (hold and "" in hold.gits_last)):
        return True
    if sent is ABSENT or type(live) not in (dict, list):
        return False
    # It has answered this list before, and the references that would expose a stale element are gone.
    if hold and type(live) is type(sent) is list and len(sent) > len(live):
        return False
    if extends(live, sent, field.rule.references):
        return True
    lost = review.digests.of_leaves(live) - review.digests.of_leaves(sent)
    return hold is not None and bool(hold.leaf_digests) and lost.isdisjoint(hold.leaves)


def _is_keyed_element(field: Field) -> bool:
    """Only a key tells an element that is new from a changed one."""
    last = field.path.steps[-1]
    return type(last) is Elements and bool(last.keys) and not field.address.rpartition("[")[2].startswith("#")


def stops_applying(review: Review, field: Field, hold: Hold) -> bool:
    """Whether the controller's apply lets go of what it had. The API server may have pruned nothing."""
    if not review.applies or hold.by != review.writer.manager:
        return False
    applied = leaves_at(review.managed.sent, field.steps).get(review.entry, ())
    return not unpack(hold.applied) <= set(map(review.digests.of_path, applied))


def follows_a_hand_back(review: Review, field: Field) -> bool:
    """Whether the write was under way as the condition ended, and would take the field again."""
    rule = field.rule
    return (
        review.condition(rule) is False
        and any(review.cache.ended_lately(each, *review.request.subject) for each in rule.watched)
        and (not rule.only or _is_among(field.sent, rule.only))
        and not review.digests.absent(field.live)
        and not controller_wrote(review, field, all_of_it=False)
        and not obstacle(review, field)
    )
