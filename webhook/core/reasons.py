"""It says what it did: the reasons that a decision comes with."""

from collections.abc import Iterator

from webhook.core.decision import LET_GO, Cause, Outcome, Reason
from webhook.core.fields import ambiguous_lists, fields_of
from webhook.core.holds import HAND_BACK_MANAGER, HELD
from webhook.core.managed_fields import members
from webhook.core.review import Operation, Review, Side, reason
from webhook.core.rules import CONTROLLERS, Basis
from webhook.core.verdict import Verdict
from webhook.core.writers import Role


def said(review: Review, verdicts: list[Verdict], holds: list[Verdict]) -> Iterator[Reason]:
    """Yield what is said of the values, of the holds that are made or end, and of what was left in doubt."""
    for field, cause, _, _, outcome, detail in verdicts:
        if outcome and cause:
            yield reason(outcome, cause, field.rule, field.address, detail)
    for field, cause, hold, _, _, detail in holds:
        had = field.hold and not field.hold.is_implied
        taken_over = hold and field.hold and field.hold.account not in ("", hold.account)
        if cause is Cause.CONTROLLER_WROTE and hold and (taken_over or not had):
            yield reason(Outcome.HELD, cause, field.rule, field.address, hold.account)
        elif cause and had and not hold and cause not in LET_GO:
            yield reason(Outcome.ENDED, cause, field.rule, field.address, detail)
    for rule in review.rules.enforced if review.operation is Operation.UPDATE else ():
        side = review.side(rule) if rule.enters_lists else Side.OTHER
        if side is Side.AGAINST or (side is Side.OF and rule.basis is Basis.HOLD):
            yield from (
                reason(Outcome.PASSED, Cause.AMBIGUOUS, rule, at) for at in ambiguous_lists(review, rule)
            )
    yield from _unknown_deployer(review, verdicts)
    if review.damage:
        yield Reason(Outcome.PASSED, Cause.DAMAGED_HOLDS, path=HELD, detail=review.damage)


def _unknown_deployer(review: Review, verdicts: list[Verdict]) -> Iterator[Reason]:
    """Name a program that overwrites another's held value: it may be a deployer that the policy lacks."""
    writer, owners = review.writer, review.managed.sent
    is_known = writer.deployer or writer.bystander or writer.verified - {CONTROLLERS}
    if is_known or writer.manager in ("", HAND_BACK_MANAGER):
        return
    for field, *_ in verdicts if review.role(review.entry) is Role.OTHER else ():
        hold = field.hold
        if hold and field.differs and review.request.user != hold.account and writer.manager != hold.by:
            # Under a rule for any controller both look alike, but a deployer has written most of the object.
            most = max(owners, key=lambda each: len([*members(owners[each])]), default=review.entry)
            if review.side(field.rule) is not Side.OF or most.name == writer.manager:
                yield reason(
                    Outcome.WARNED, Cause.UNKNOWN_DEPLOYER, field.rule, field.address, writer.manager
                )
            return


def name_unknown_user(review: Review, reasons: list[Reason]) -> list[Reason]:
    """Add who wrote with a controller's field manager. Most often that is the controller under another
    account, and then its rules do nothing."""
    manager, reasons = review.writer.manager, reasons.copy()
    if review.writer.deployer or review.writer.verified - {CONTROLLERS}:
        return reasons
    for rule in (each for each in review.rules.all if review.side(each) is not Side.OF):
        controllers = (each for each in rule.of + rule.against if not each.deployer)
        if not (name := next((each.name for each in controllers if manager in each.field_managers), None)):
            continue
        key = (Cause.UNVERIFIED_MANAGER, rule.name, manager)
        told = any((each.cause, each.rule, each.detail) == key for each in reasons)
        if not told and review.request.old is not None and review.condition(rule) is not False:
            changed = [field.address for field in fields_of(review, rule, review.sent) if field.differs]
            reasons += [reason(Outcome.WARNED, key[0], rule, address, manager) for address in changed[:1]]
        named = {"of": name, "user": review.request.user}
        reasons = [r._replace(**named) if (r.cause, r.rule, r.detail) == key else r for r in reasons]  # type: ignore[arg-type]
    return reasons
