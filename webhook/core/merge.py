"""The decision on one write: a three-way merge of each field that a rule names.

The three are Git's last value, which the hold remembers; Git's new value, which the write brings; and the
live value. In each table the first row that fits wins. docs/internals.md has the promises named here.

Each row ends in a verdict:

    verdict      stored value                    the hold
    keeps        the live one                    stays, or is the one given
    stays        the live one, which was sent    stays
    ends         as sent, but for any edits      ends
    passes       as sent, and the log says why   ends, if there is one
    undeclared   see `edits.dropped`             ends

A rule's `Side` is who the writer is to it: the one that it keeps fields `of`, the one that it keeps them
`against`, or a bystander. Its `Basis` is what shows that a value is worth keeping: a hold, an owner or a pin.
"""

from collections.abc import Iterator
from contextlib import suppress

from webhook.core import edits, exclusions, keep_annotation, manual_holds, protected
from webhook.core.added_annotations import with_annotations
from webhook.core.cluster import ClusterCache
from webhook.core.decision import Cause, Decision, LetGo, Outcome, Reason, Request
from webhook.core.evidence import fields_with_evidence
from webhook.core.fields import fields_of, hold_on
from webhook.core.holds import MAX_HELD_BYTES, Evidence, Holds, encode
from webhook.core.intent import Intent, has_to_learn, intent_of
from webhook.core.late_writes import is_late
from webhook.core.limits import TooLarge, check_size, is_small
from webhook.core.manifests import shows_a_change
from webhook.core.next_holds import after_controller, after_deployer, next_holds
from webhook.core.overlaps import as_sent, resolve_overlaps
from webhook.core.reasons import name_unknown_user, said
from webhook.core.record import NO_ROOM, at_peace, record
from webhook.core.reference_forms import is_resolved, repair_references
from webhook.core.restore import Merged, restore
from webhook.core.review import Operation, Review, Side, review_of
from webhook.core.rules import Basis, Policy, Rule
from webhook.core.scale import as_deploy, probe
from webhook.core.scalers import wants_object
from webhook.core.selection import Selection, is_annotated, select
from webhook.core.verdict import Verdict, ends, keeps, passes, stays, undeclared
from webhook.core.walk import Field

_UNKNOWN = ClusterCache()


def decide(
    request: Request, policy: Policy, cache: ClusterCache = _UNKNOWN, let_go: LetGo | None = None
) -> Decision:
    """Decide what to store, or raise TooLarge, on which the write is allowed as it was sent.

    No refusal: the server tries each merge, and asks again with `let_go` if it would be refused.
    A request does not say whether it is a dry run, so one gets the same answer as the write.
    """
    request = manual_holds.unwrapped(request)
    if (rules := select(request, policy)) is None:
        return Decision(request.new)
    review = review_of(request, policy, cache, rules)
    if refusal := manual_holds.refusal(review):
        return Decision(review.sent, review.writer.label, [refusal])
    review = manual_holds.with_own_rule(review)
    if not is_annotated(request):
        return _merge(review, let_go, [])
    # If the object's own rules take it past a limit on size, the policy's still apply.
    with suppress(TooLarge):
        decision = _merge(keep_annotation.with_own_rules(review), let_go, keep_annotation.faults(review))
        if NO_ROOM not in decision.reasons:
            return decision
    return _merge(review, let_go, [keep_annotation.TOO_WIDE])


def _merge(review: Review, let_go: LetGo | None, faults: list[Reason]) -> Decision:
    for obj in (review.stored, review.sent):
        if not is_small(obj):
            check_size(obj, review.rules.roots)

    verdicts, merged = _judge(review, let_go)
    holds: list[Verdict] = []
    repairs: list[Reason] = []
    # Peace costs nothing: a pure revert stores what was there, managedFields and holds included.
    if (result := at_peace(review, verdicts, merged)) is None:
        holds = next_holds(review, verdicts, merged.result)
        # Nothing is left behind, and a bystander meets the same conflicts and pruning: `record` writes owners
        # that tell the truth, by the rules in `owners`. Where an unforced deployer has to own a value, the
        # hold is marked `guarded` for an outage, and `give_back` sees to a restore and an uninstall.
        result, repairs = record(review, verdicts, merged, holds)

    # It says what it did: each report is made from these reasons.
    stored_holds = [] if NO_ROOM in repairs else holds
    reasons = [*said(review, verdicts, stored_holds), *faults, *merged.repairs, *repairs]
    reasons += [*keep_annotation.not_held(review), *manual_holds.said(review)]
    if denied := [each for each in reasons if each.outcome is Outcome.DENIED]:
        return Decision(review.sent, review.writer.label, denied)
    audited, audit_holds = _audit(review) if review.rules.audited else ([], None)
    reasons = name_unknown_user(review, [each for each in reasons if not each.audit] + audited)
    kept = tuple(dict.fromkeys(verdict.field.address for verdict in verdicts if verdict.edits))
    to_try = None if merged.result is review.sent else kept
    deploy = as_deploy(review, kept)
    return Decision(result, review.writer.label, reasons, audit_holds, to_try, deploy, wants_object(review))


def _by_deployer(review: Review, field: Field) -> Verdict:
    """Each element of a list that a path goes into is a field, so Git's change of the others lands."""
    hold = field.hold
    if hold is None:  # When in doubt, do nothing: a void hold is none. So drift is corrected, too.
        return passes(field, Cause.NO_EVIDENCE) if field.differs else stays(field)
    if review.is_released(field.rule, field.address) and (review.is_deploy or field.differs):
        removals = edits.without_controllers_keys(review, field, hold, even_if_git_only_adds=True)
        return ends(field, Cause.RELEASED, removals)
    if field.differs and hold.source and review.writer.names.isdisjoint(hold.source):
        return ends(field, Cause.CHANGED)  # Git's last value came from another deployer.
    intent = intent_of(review, field, hold)
    if intent is Intent.ADOPTED and not field.rule.scale:  # An autoscaler's count may equal Git's by chance.
        return ends(field, Cause.ADOPTED)
    if intent is Intent.DROPPED:  # Nothing is pruned that would stay with no webhook.
        return undeclared(field, edits.dropped(review, field, hold))
    is_new = intent is Intent.CHANGED and (
        not has_to_learn(review, field, hold) or shows_a_change(review, field)
    )
    if field.rule.until == "changed" and (is_new or (hold.late and field.differs)):
        # No lost change: a real change lands, also after a late write.
        return ends(field, Cause.CHANGED, edits.without_controllers_keys(review, field, hold))
    if cause := exclusions.why_git_wins(review, field, hold, intent):
        # No stranding. And no lost change: where a reference's target has changed, this wakes the controller.
        removals = edits.without_controllers_keys(review, field, hold, even_if_git_only_adds=True)
        if hold.can_hand_back and not (field.differs or removals):
            return stays(field)  # This write does not bring Git's value, so a hand-back has to.
        return ends(field, cause, removals)
    if not field.differs:
        return stays(field)
    if cause := edits.obstacle(review, field, hold.created):  # No refusal: its parent is gone, or the like.
        return passes(field, cause)
    # A revert is undone. So is a change under `until: released`, and what may be one as a rule arrives.
    cause = Cause.REVERT if intent is Intent.UNCHANGED else Cause.OVERRIDDEN
    if hold.evidence is Evidence.GUESS:  # Only in audit mode, which stores none of this.
        cause = Cause.UNSURE
    return with_annotations(review, keeps(field, cause, after_deployer(review, field, hold, intent)))


def _by_controller(review: Review, field: Field) -> Verdict:
    rule, own = field.rule, field.hold
    anyones = own or hold_on(review, field, rule=None)  # Another controller's has Git's last value too.
    if is_resolved(review, field):
        return keeps(field, Cause.RESOLVED, own)
    if anyones and field.differs and review.digests.of(field.sent) in anyones.gits_last:
        return ends(field._replace(hold=anyones), Cause.RETURNED)
    if own and exclusions.stops_applying(review, field, own):
        return ends(field, Cause.DROPPED)
    if not field.differs:
        return _untouched(review, field)
    if cause := exclusions.why_not_held(review, field, anyones):
        # No stranding: a write that is not held must not cost the deployer the value that is due to it.
        if rule.hand_back and own and own.can_hand_back:
            return ends(field, Cause.RETURNED, edits.handed_back(field, own.value))
        if rule.hand_back and not anyones and exclusions.follows_a_hand_back(review, field):
            return keeps(field, Cause.CONDITION, None)
        return ends(field, cause)
    return Verdict(field, Cause.CONTROLLER_WROTE, after_controller(review, field, is_late(review, field)))


def _by_anyone_else(review: Review, field: Field) -> Verdict:
    """No bystander is touched. Drift correction still works: with the hold ended, the next deploy lands."""
    hold = field.hold
    if hold and field.differs:
        returns = review.digests.of(field.sent) in hold.gits_last
        return ends(field, Cause.RETURNED if returns else Cause.OVERWRITTEN)
    return _untouched(review, field)


def _untouched(review: Review, field: Field) -> Verdict:
    """A hold outlives its `while` only to be handed back, guarded in an outage, or taken again by hand."""
    hold = field.hold
    lasts = hold and (hold.can_hand_back or hold.guarded or field.rule.manual)
    if hold and not lasts and review.condition_is_false(field.rule, hold):
        return ends(field, Cause.CONDITION)
    return stays(field)


def _of_protected(review: Review, field: Field) -> Verdict:
    """It works both ways: a deployer's field, or a pinned one, against the writer that the rule names."""
    rule, hold = field.rule, protected.hold_in_atomic_value(review, field)
    if rule.basis is Basis.OWNER and not protected.is_changed(review, field):
        return Verdict(field, hold=hold)  # The write only takes the atomic value that the field is in.
    if review.writer.deployer and review.is_released(field.rule, field.address):
        return passes(field, Cause.RELEASED)
    if protected.is_allowed(review, field):  # By the annotation `fieldkeeper.io/allow`.
        return passes(field, Cause.ALLOWED)
    cause = Cause.PINNED if rule.basis is Basis.PIN else Cause.OWNED
    detail = protected.image_move(review, field)
    if rule.action != "keep":
        outcome = Outcome.WARNED if rule.action == "warn" else Outcome.DENIED
        return Verdict(field, cause, outcome=outcome, detail=detail)
    if blocked := edits.obstacle(review, field):
        return passes(field, blocked)
    return keeps(field, cause, hold)._replace(detail=detail)


def _judge(review: Review, let_go: LetGo | None) -> tuple[list[Verdict], Merged]:
    """Return a verdict for each field, and the content that those make."""
    verdicts = resolve_overlaps(
        review, [each for rule in review.rules.enforced for each in _verdicts(review, rule)]
    )
    if let_go:
        verdicts = resolve_overlaps(review, [_let_go(review, each, let_go) for each in verdicts])
    merged = restore(review, [edit for verdict in verdicts for edit in verdict.edits])
    goes_as_sent = let_go and not let_go.still_kept
    return verdicts, merged if goes_as_sent else repair_references(review, merged)


def _let_go(review: Review, verdict: Verdict, let_go: LetGo) -> Verdict:
    """No refusal: a field that could get the write refused is stored as it was sent."""
    if verdict.field.address in let_go.still_kept:
        return verdict
    # An unforced apply that stops declaring a field would prune nothing with no webhook. So only a refusal
    # lets that value go, and the want of a trial does not.
    unpruned = verdict.cause is Cause.UNDECLARED and verdict.outcome is Outcome.KEPT
    if unpruned and review.is_unforced(review.entry) and let_go.cause is Cause.UNTRIED:
        return verdict
    return as_sent(verdict, let_go.cause, let_go.detail)


def _verdicts(review: Review, rule: Rule) -> Iterator[Verdict]:
    """Find a rule's fields, and take each to the table of its writer."""
    side, operation = review.side(rule), review.operation
    if operation is Operation.SCALE:
        yield from probe(review, rule)
    elif operation is not Operation.UPDATE and (operation, side) != (Operation.DAMAGED, Side.OF):
        return  # Nothing is kept on a new object. Holds that cannot be read wait for the controller's write.
    elif rule.basis is not Basis.HOLD:
        for field in protected.protected_fields(review, rule) if side is Side.AGAINST else ():
            yield _of_protected(review, field)
    elif side is Side.OF:
        for field in keep_annotation.beside_the_policy(review, rule, fields_of(review, rule, review.sent)):
            yield _by_controller(review, field)
    elif side is Side.AGAINST:
        for field in fields_with_evidence(review, rule):
            yield _by_deployer(review, field)
    elif any(hold.of in rule.of_names for hold in review.holds.holds.values()):
        for field in fields_of(review, rule, review.sent):
            yield _by_anyone_else(review, field)


def _audit(review: Review) -> tuple[list[Reason], str | None]:
    """Decide again as if every rule were enforced. Return the audited rules' reasons, and their holds.

    Those are empty if there are none, and None if this write leaves them as they were.
    """
    review = review.with_audit_holds().under(Selection(review.rules.all))
    verdicts, merged = _judge(review, None)
    reasons = [each for each in (*said(review, verdicts, []), *merged.repairs) if each.audit]
    if review.operation is not Operation.UPDATE:
        return reasons, None
    holds = (each for each in next_holds(review, verdicts, merged.result) if each.field.rule.audit)
    text = encode(Holds({v.field.next_address: v.hold for v in holds if v.hold and not v.hold.is_implied}))
    return reasons, text if text and len(text) <= MAX_HELD_BYTES else ""
