"""What a write leaves on the object besides its values: the next holds, and the next owners."""

from collections.abc import Iterator

from webhook.core.annotations import annotated, has_room, is_real, with_holds, with_marks, with_owners
from webhook.core.bystanders import drops_the_holds
from webhook.core.decision import Cause, Outcome, Reason
from webhook.core.entries import OwnersDraft
from webhook.core.fields import is_divided, is_owned
from webhook.core.forgery import discredit
from webhook.core.give_back import give_back, give_back_restored, give_count_back
from webhook.core.holds import HELD, RESTORED, Hold, Holds
from webhook.core.late_writes import next_removed
from webhook.core.next_holds import are_too_many
from webhook.core.owners import is_guarded, next_owners, previous_owners
from webhook.core.protected import edits_to_release
from webhook.core.reference_targets import next_targets
from webhook.core.restore import Merged
from webhook.core.review import Operation, Review
from webhook.core.rules import MANUAL, Basis
from webhook.core.scale import STEPS, is_count, next_count, next_scaler, own_scaled_count
from webhook.core.scalers import sign, unsign
from webhook.core.values import Json, annotation, metadata_map
from webhook.core.verdict import Verdict, ends
from webhook.core.writers import RequestType

NO_ROOM = Reason(Outcome.PASSED, Cause.NO_ROOM, path=HELD)


def at_peace(review: Review, verdicts: list[Verdict], merged: Merged) -> Json | None:
    """Return the stored object again, for a deploy that changes no value, hold or owner, as most do."""
    stored, result, before = review.holds, merged.result, review.managed.before
    annotations = metadata_map(review.stored, "annotations")
    repeats = (
        not (verdicts or HELD in annotations or HELD in metadata_map(review.sent, "annotations"))
        and review.operation is Operation.UPDATE
        and review.managed.sent == before
    )
    is_plain = (
        (merged.edits or repeats)
        and review.writer.deployer
        and ((stored.seen and not stored.inherited) or HELD not in annotations)
        and not (review.released or review.was_ignored or RESTORED in annotations or stored.doubted)
        and review.is_undone(result)
        and all(_hold_stays(review, verdict) for verdict in verdicts)
        and (not review.is_unforced(review.entry) or review.managed.sent == before)
        and review.manual == stored.manual
        and next_count(review) == (stored.replicas, stored.counter)
        and (next_targets(review, result), merged.respelled) == (stored.targets, stored.respelled)
        and (repeats or previous_owners(review, merged).owners == before)
    )
    return with_holds(review, result, stored, before, needed=False, real=False) if is_plain else None


def _hold_stays(review: Review, verdict: Verdict) -> bool:
    hold, entry = verdict.hold, review.entry
    if not hold or hold.is_implied:
        return bool(hold or not verdict.field.hold)
    stored = review.holds.holds.get(verdict.field.address)
    same = stored is not None and (hold == stored or hold.essence() == stored.essence())
    return same and (not entry.applies or entry.name in hold.appliers)


def record(
    review: Review, verdicts: list[Verdict], merged: Merged, holds: list[Verdict]
) -> tuple[Json, list[Reason]]:
    """Return the object to store. Where the holds do not fit, all end; where the merge does not, it goes."""
    if review.operation in (Operation.SCALE, Operation.PURGE):  # Neither can carry a new hold.
        draft, _, reasons = _owners(review, verdicts, merged, holds, can_record=False)
        return with_owners(review, merged.result, draft.owners), reasons
    if drops_the_holds(review):
        ended = [ends(verdict.field, Cause.RELEASED) if verdict.hold else verdict for verdict in holds]
        return _without_holds(review, verdicts, merged, ended)
    if review.writer.bystander and review.operation is Operation.UPDATE and not review.was_ignored:
        # Terraform checks the annotation too. A hold whose value it changes is void as it stands.
        draft, _, reasons = _owners(review, verdicts, merged, holds, can_record=False)
        result = annotated(merged.result, HELD, annotation(review.stored, HELD))
        if has_room(review, result):
            return with_owners(review, result, draft.owners), reasons
    if not are_too_many(review, holds):
        draft, doubted, reasons = _owners(review, verdicts, merged, holds, can_record=True)
        after = _next(review, verdicts, merged, holds, draft, doubted)
        result = _with_holds(review, _marked(review, merged.result, draft, holds), holds, after, draft)
        if has_room(review, result):
            return result, reasons
    # No deployer may own what no hold records. Forgery is still undone: anyone can fill the annotations.
    ended = [ends(verdict.field, Cause.NO_ROOM) if verdict.hold else verdict for verdict in holds]
    result, reasons = _without_holds(review, verdicts, merged, ended)
    if not has_room(review, result):
        result, reasons = _without_holds(review, [], Merged(review.sent), ended)
    return result, [*reasons, NO_ROOM]


def _owners(
    review: Review, verdicts: list[Verdict], merged: Merged, holds: list[Verdict], can_record: bool
) -> tuple[OwnersDraft, set[str], list[Reason]]:
    """Return the next owners, the field managers that are doubted, and what is said of those."""
    draft = next_owners(review, merged, verdicts, holds)
    scales = review.operation is Operation.SCALE and not merged.edits
    if scales:
        own_scaled_count(review, draft)
    kept = {verdict.field.address for verdict in verdicts if verdict.keeps}
    doubted, reasons = (
        discredit(review, draft, merged.result, kept, can_record) if review.rules.trusting else (set(), [])
    )
    unsign(review, draft)
    reasons += sign(review, draft) if scales else ()
    # A write that puts a deployer's entry back looks like that deployer's, though not like its apply.
    if annotation(review.stored, RESTORED) and not review.applies and review.operation is not Operation.PURGE:
        give_back_restored(review, draft)
    return draft, doubted, reasons


def _marked(review: Review, result: Json, draft: OwnersDraft, holds: list[Verdict]) -> Json:
    if not (review.rules.enforced or review.operation is Operation.CREATE):
        return result
    used = any(verdict.cause is Cause.RELEASED for verdict in holds)
    return with_marks(review, result, draft.owners, used, _released(review, holds))


def _without_holds(
    review: Review, verdicts: list[Verdict], merged: Merged, ended: list[Verdict]
) -> tuple[Json, list[Reason]]:
    draft, _, reasons = _owners(review, verdicts, merged, ended, can_record=False)
    result = annotated(_marked(review, merged.result, draft, ended), HELD, None)
    if not has_room(review, result):
        result = annotated(merged.result, HELD, None)
    give_count_back(review, draft)
    return with_owners(review, result, draft.owners), reasons


def _with_holds(review: Review, result: Json, holds: list[Verdict], after: Holds, draft: OwnersDraft) -> Json:
    rules, stored = review.rules, review.holds.holds
    if not (rules.trusting or (rules.enforced and holds) or review.operation is Operation.CREATE):
        return with_owners(review, result, draft.owners)  # No rule in force has any use for the annotation.
    # A hold that is void goes only along with a write that is stored anyway.
    void = {at: stored[at] for at in stored.keys() - {each.field.address for each in holds}}
    needed = _is_needed(review, after._replace(holds={**void, **after.holds}), holds)
    real = is_real(review, result, draft.owners) or _takes_back(review, draft, bool(void))
    if needed or real:
        give_back(review, draft, set(void))
    if review.operation is Operation.DAMAGED and not (after.holds or after.doubted or after.manual):
        # It stays until the controller's next change starts the holds afresh.
        same = annotation(review.stored, HELD) == annotation(result, HELD)
        return with_owners(review, result if same else annotated(result, HELD, None), draft.owners)
    return with_holds(review, result, after, draft.owners, needed, real)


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
        manual=review.manual,
    )


def _takes_back(review: Review, draft: OwnersDraft, has_void_holds: bool) -> bool:
    """A count that was handed back has no owner. Flux takes it only if its dry run shows a difference."""
    before, noted = review.managed.before, has_void_holds or review.holds.replicas
    takes = review.entry in before and review.forces(review.entry) and draft.has(review.entry, STEPS)
    return bool(noted and takes and not is_owned(before, STEPS))


def _is_needed(review: Review, after: Holds, holds: list[Verdict]) -> bool:
    """Whether the annotation is worth a write of its own. Git's first count is only if one is at stake."""
    stored, after = review.holds.without_record()._replace(keyed=after.keyed), after.without_record()
    if not (
        stored.replicas or any(is_count(each.field) for each in holds) or review.is_unforced(review.entry)
    ):
        after = after.without_count()
    if stored.manual and not review.manual and review.is_deploy:
        # What is left of a manual hold that has ended only goes along with a write.
        holds_left = {at: hold for at, hold in stored.holds.items() if hold.of != MANUAL}
        stored = (stored if after.replicas else stored.without_count())._replace(holds=holds_left, manual={})
        after = after._replace(holds={at: hold for at, hold in after.holds.items() if hold.of != MANUAL})
    # Argo CD compares by a server-side dry run even where it syncs client-side, and must see no difference.
    entry, deployer = review.entry, review.writer.deployer
    may_only_compare = deployer and deployer.forces and deployer.manifest_annotation
    if may_only_compare and entry.applies and entry not in review.managed.before:
        both = after.holds.keys() & stored.holds.keys()
        same = {at: stored.holds[at] for at in both if not _has_news(stored.holds[at], after.holds[at])}
        after = after._replace(
            holds={**after.holds, **same}, counter=stored.counter if after.replicas else ""
        )
    text = annotation(review.stored, HELD)
    return after != stored or (after.keyed and text is not None and '"keyed":true' not in text)


def _has_news(stored: Hold, after: Hold) -> bool:
    """Whether Git has changed a value that an apply and a patch show alike."""
    is_whole = type(after.git) not in (dict, list) and not after.leaf_digests
    return is_whole and after.overridden and after.git != stored.git


def _released(review: Review, holds: list[Verdict]) -> Iterator[str]:
    for rule in review.rules.enforced:
        yield from edits_to_release(review, rule)
    # The rest of a field that the controller has let go would go on as evidence for all of it.
    for field, cause, *_ in holds:
        if cause is Cause.DROPPED and not field.is_reference and is_divided(review, field):
            yield field.address
