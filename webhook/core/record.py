"""What a write leaves on the object besides its values: the next holds, and the next owners."""

from collections.abc import Iterator

from webhook.core.annotations import annotated, has_room, is_real, with_holds, with_marks, with_owners
from webhook.core.decision import Cause, Outcome, Reason
from webhook.core.entries import OwnersDraft
from webhook.core.fields import is_divided, is_owned
from webhook.core.forgery import discredit
from webhook.core.give_back import give_back, give_back_restored, give_count_back
from webhook.core.holds import HELD, RESTORED, Holds
from webhook.core.late_writes import next_removed
from webhook.core.next_holds import MAX_HOLDS
from webhook.core.owners import is_guarded, next_owners, previous_owners
from webhook.core.protected import edits_to_release
from webhook.core.reference_targets import next_targets
from webhook.core.restore import Merged
from webhook.core.review import Operation, Review
from webhook.core.rules import Basis
from webhook.core.scale import STEPS, is_count, next_count, next_scaler, own_scaled_count
from webhook.core.values import Json, metadata_map
from webhook.core.verdict import Verdict, ends
from webhook.core.writers import RequestType

NO_ROOM = Reason(Outcome.PASSED, Cause.NO_ROOM, path=HELD)


def at_peace(review: Review, verdicts: list[Verdict], merged: Merged) -> Json | None:
    """Return the stored object again, for a revert that changes no hold and no owner, as most do."""
    stored, result, applies = review.holds, merged.result, review.entry.operation == "Apply"
    annotations = metadata_map(review.stored, "annotations")
    current = (stored.seen and not stored.inherited) or HELD not in annotations
    if not (merged.edits and current and review.writer.deployer and review.is_undone(result)):
        return None
    if review.released or review.was_ignored or RESTORED in annotations or stored.doubted:
        return None
    for field, _, hold, *_ in verdicts:
        if hold and not hold.is_implied:
            if hold != stored.holds.get(field.address) or (
                applies and review.entry.name not in hold.appliers
            ):
                return None
        elif field.hold and not hold:
            return None
    before = review.managed.before
    if review.is_unforced(review.entry) and review.managed.sent != before:
        return None
    if (
        next_count(review) != (stored.replicas, stored.counter)
        or next_targets(review, result) != stored.targets
    ):
        return None
    if merged.respelled != stored.respelled or previous_owners(review, merged).owners != before:
        return None
    return with_holds(review, result, stored, before, needed=False, real=False)


def record(
    review: Review, verdicts: list[Verdict], merged: Merged, holds: list[Verdict]
) -> tuple[Json, list[Reason]]:
    """Return the object to store. Where the holds do not fit, all end; where the merge does not, it goes."""
    can_record = review.operation not in (Operation.SCALE, Operation.PURGE)
    if sum(verdict.hold is not None for verdict in holds) <= max(MAX_HOLDS, len(review.holds.holds)):
        result, reasons = _recorded(review, verdicts, merged, holds, can_record)
        if not can_record or has_room(review, result):
            return result, reasons
    # No deployer may own what no hold records. Forgery is still undone: anyone can fill the annotations.
    ended = [ends(verdict.field, Cause.NO_ROOM) if verdict.hold else verdict for verdict in holds]
    result, reasons = _recorded(review, verdicts, merged, ended, False)
    if not has_room(review, result):
        result, reasons = _recorded(review, [], Merged(review.sent), ended, False)
    return result, [*reasons, NO_ROOM]


def _recorded(
    review: Review,
    verdicts: list[Verdict],
    merged: Merged,
    holds: list[Verdict],
    can_record: bool,
) -> tuple[Json, list[Reason]]:
    rules, operation, result = review.rules, review.operation, merged.result
    draft = next_owners(review, merged, verdicts, holds)
    if operation is Operation.SCALE and not merged.edits:
        own_scaled_count(review, draft)
    kept = {verdict.field.address for verdict in verdicts if verdict.keeps}
    doubted, reasons = discredit(review, draft, result, kept, can_record) if rules.trusting else (set(), [])
    if operation in (Operation.SCALE, Operation.PURGE):
        return with_owners(review, result, draft.owners), reasons
    # A write that puts a deployer's entry back looks like that deployer's, though not like its apply.
    if RESTORED in metadata_map(review.stored, "annotations") and review.writer.type is not RequestType.APPLY:
        give_back_restored(review, draft)
    if rules.enforced or operation is Operation.CREATE:
        used = any(verdict.cause is Cause.RELEASED for verdict in holds)
        marked = with_marks(review, result, draft.owners, used, _released(review, holds))
        result = marked if can_record or has_room(review, annotated(marked, HELD, None)) else result
    if not can_record:
        give_count_back(review, draft)
        return with_owners(review, annotated(result, HELD, None), draft.owners), reasons
    if not (rules.trusting or (rules.enforced and holds) or operation is Operation.CREATE):
        return with_owners(review, result, draft.owners), reasons

    stored, after = review.holds, _next(review, verdicts, merged, holds, draft, doubted)
    void = {at: stored.holds[at] for at in stored.holds.keys() - {each.field.address for each in holds}}
    needed = _is_needed(review, after._replace(holds={**void, **after.holds}), holds)
    real = is_real(review, result, draft.owners) or _takes_back(review, draft, bool(void))
    if needed or real:
        give_back(review, draft, set(void))
    if operation is Operation.DAMAGED and not (after.holds or after.doubted):
        # It stays until the controller's next change starts the holds afresh.
        same = len({metadata_map(obj, "annotations").get(HELD) for obj in (review.stored, result)}) == 1
        return with_owners(review, result if same else annotated(result, HELD, None), draft.owners), reasons
    return with_holds(review, result, after, draft.owners, needed, real), reasons


def _next(
    review: Review,
    verdicts: list[Verdict],
    merged: Merged,
    holds: list[Verdict],
    draft: OwnersDraft,
    doubted: set[str],
) -> Holds:
    lasting = {
        field.next_address: hold._replace(
            guarded=field.rule.basis is Basis.HOLD and is_guarded(review, draft, field, hold)
        )
        for field, _, hold, *_ in holds
        if hold and not hold.is_implied
    }
    writer, targets = review.writer, next_targets(review, merged.result)
    # kapp sends nothing while the object is as it recorded it, and then no changed target could be noticed.
    recheck = review.holds.recheck
    if writer.deployer and writer.deployer.client_side == "replace":
        recheck = writer.type is RequestType.BOOKKEEPING
    replicas, counter = next_count(review)
    return Holds(
        lasting,
        tuple(sorted(doubted)),
        targets,
        merged.respelled and bool(targets),
        recheck and bool(targets),
        next_removed(review, verdicts),
        replicas,
        counter,
        next_scaler(review, holds, draft) if replicas else "",
        keyed=bool(review.digests.key),
    )


def _takes_back(review: Review, draft: OwnersDraft, has_void_holds: bool) -> bool:
    """A count that was handed back has no owner. Flux takes it only if its dry run shows a difference."""
    before, noted = review.managed.before, has_void_holds or review.holds.replicas
    takes = review.entry in before and review.forces(review.entry) and draft.has(review.entry, STEPS)
    return bool(noted and takes and not is_owned(before, STEPS))


def _is_needed(review: Review, after: Holds, holds: list[Verdict]) -> bool:
    """Whether the annotation is worth a write of its own. Git's first count is only if one is at stake."""
    stored = review.holds.without_record()._replace(keyed=after.keyed)
    if not (
        stored.replicas or any(is_count(each.field) for each in holds) or review.is_unforced(review.entry)
    ):
        after = after.without_count()
    # Argo CD compares by a server-side dry run even where it syncs client-side, and must see no difference.
    entry, deployer = review.entry, review.writer.deployer
    may_only_compare = deployer and deployer.forces and deployer.manifest_annotation
    if may_only_compare and entry.operation == "Apply" and entry not in review.managed.before:
        same = {at: stored.holds[at] for at in after.holds.keys() & stored.holds.keys()}
        after = after._replace(
            holds={**after.holds, **same}, counter=stored.counter if after.replicas else ""
        )
    text = metadata_map(review.stored, "annotations").get(HELD)
    return after != stored or (after.keyed and text is not None and '"keyed":true' not in text)


def _released(review: Review, holds: list[Verdict]) -> Iterator[str]:
    for rule in review.rules.enforced:
        yield from edits_to_release(review, rule)
    # The rest of a field that the controller has let go would go on as evidence for all of it.
    for field, cause, *_ in holds:
        if cause is Cause.DROPPED and not field.is_reference and is_divided(review, field):
            yield field.address
