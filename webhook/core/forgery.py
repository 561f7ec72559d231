"""Keeping others from planting what counts as evidence for a controller. Anyone can claim a field manager.

A doubt lives in the annotation, so it is lost in a write that the webhook does not see. Digests are not
signatures: such a write can also plant a hold, as can one to `/status` on kinds where that changes
annotations.
"""

from collections.abc import Iterator

from webhook.core.decision import Cause, Outcome, Reason
from webhook.core.entries import OwnersDraft
from webhook.core.fields import fields_of
from webhook.core.managed_fields import (
    NOBODY,
    UNVERIFIED,
    Manager,
    Owners,
    Steps,
    gains,
    leaves_at,
    owners_at,
)
from webhook.core.review import Operation, Review, Side, reason
from webhook.core.rules import Rule
from webhook.core.scale import STEPS
from webhook.core.values import ABSENT, Json
from webhook.core.walk import Field
from webhook.core.writers import Role, has_owner_of


def discredit(
    review: Review, draft: OwnersDraft, result: Json, kept: set[str], can_record: bool
) -> tuple[set[str], list[Reason]]:
    """Discredit each controller's field manager that another user has put on a field of its rule.

    An Apply entry is only doubted, if that can be recorded: under another name, the program that shares
    the name would conflict with its own fields, and could not prune them. Return the doubted names.
    """
    managed, rules, reasons = review.managed, review.rules.trusting, []
    if (
        review.operation is Operation.SCALE
        and not review.writer.verified
        and any(r.keeps_count and r.is_open for r in rules)
    ):
        # A person's tool, such as a dashboard, scales under a name that could be a controller's.
        for manager in managed.active:
            if manager.operation == "Update" and review.role(manager._replace(subresource="")) is Role.OTHER:
                draft.move([STEPS], manager, manager.unverified())
    doubted = {name for name in review.holds.doubted if can_record and _stays_doubted(review, draft, name)}
    foreign = [rule for rule in rules if review.side(rule) is not Side.OF]
    if review.holds.doubted and not can_record:
        foreign = rules
    # Nothing can be claimed by a write that leaves the owners as they were, and the content too.
    elif draft.owners == managed.before and not review.was_ignored and foreign and review.is_undone(result):
        foreign = []
    trusted = {pattern for rule in rules if rule not in foreign for pattern in rule.of_managers.patterns}
    for rule in foreign:
        suspect = trusted.isdisjoint(rule.of_managers.patterns)
        for field, manager, leaves in _claims(review, draft, rule, result, can_record) if suspect else ():
            if can_record and manager == Manager(manager.name, "Apply"):
                if manager.name in doubted:
                    continue
                doubted.add(manager.name)
            elif review.operation is Operation.PURGE:  # It is to leave nothing of the webhook's behind.
                draft.remove(manager, leaves)
            else:
                draft.move(leaves, manager, manager.unverified())
            reasons.append(
                reason(Outcome.REPAIRED, Cause.UNVERIFIED_MANAGER, rule, field.address, manager.name)
            )
        if has_owner_of(result, rule):
            draft.add(review.updater(UNVERIFIED), [*_unowned(review, draft, rule, result, kept)])
    return doubted, reasons


def _stays_doubted(review: Review, draft: OwnersDraft, name: str) -> bool:
    """An apply replaces its entry whole, so after the controller's own, nothing in it is another's."""
    entry = Manager(name, "Apply")
    own = any(review.side(rule) is Side.OF and name in rule.of_managers for rule in review.rules.trusting)
    return entry in draft.owners and not (own and entry in review.managed.active)


def _claims(
    review: Review, draft: OwnersDraft, rule: Rule, result: Json, can_record: bool
) -> Iterator[tuple[Field, Manager, set[Steps]]]:
    """Go by what was sent: what the webhook itself gives a controller, a hold vouches for."""
    sent, before = review.managed.sent, {} if review.was_ignored else review.managed.before
    suspects = {m: sent[m] for m in sent if m.name in rule.of_managers}
    if not can_record:
        before = {m: fields for m, fields in before.items() if review.role(m, rule) is Role.CONTROLLER}
    gainers = [m for m in suspects if gains(before.get(m), sent[m])]
    if review.writer.manager:
        suspects = {m: sent[m] for m in suspects if m in gainers or m.name == review.writer.manager}
    for field in fields_of(review, rule, result, bool(gainers)) if suspects else ():
        # A purge gives the controller what its holds say is its own.
        if review.operation is Operation.PURGE and (field.hold or (rule.scale and review.holds.replicas)):
            continue
        present = {part.path.steps for part in field.parts if part.sent is not ABSENT}
        had, has = leaves_at(before, present), leaves_at(draft.owners, present)
        for manager, leaves in leaves_at(suspects, present).items():
            if (leaves := leaves & has.get(manager, set())) and (
                field.differs or leaves - had.get(manager, set())
            ):
                yield field, manager, leaves


def _unowned(review: Review, draft: OwnersDraft, rule: Rule, result: Json, kept: set[str]) -> Iterator[Steps]:
    """An ownerReference vouches for fields that nobody owns, so no other user may add to those."""

    def is_owned(owners: Owners, steps: Steps) -> bool:
        return any(manager.name != NOBODY for manager in owners_at(owners, steps))

    vouched = has_owner_of(review.stored, rule) and not review.was_ignored
    for field in fields_of(review, rule, result, True):
        for part in field.parts if field.address not in kept else ():
            steps = part.path.steps
            added = not vouched or field.differs or is_owned(review.managed.before, steps)
            if added and not review.digests.absent(part.sent) and not is_owned(draft.owners, steps):
                yield steps
