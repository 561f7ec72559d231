"""Who has scaled. A write to `/scale` stores no annotation, and its entry in managedFields shows only a tool.

Where the account is what counts, the webhook signs that entry: it gives it the account's name. To tell
whether it counts takes the scaled object, which the server reads. Without that, it is signed in case.

Past ten updaters the API server merges the oldest entries, so a manual hold then loses a count from `kubectl
scale`. Under Helm 4 such a count shows no account, and passes for an autoscaler's.
"""

from collections.abc import Iterator

from webhook.core import manual_holds
from webhook.core.decision import Cause, Outcome, Reason
from webhook.core.entries import OwnersDraft
from webhook.core.holds import HAND_BACK_MANAGER, PROBE_MANAGER
from webhook.core.keep_annotation import is_a_script, unnamed_account
from webhook.core.managed_fields import (
    BY_ACCOUNT,
    BY_MEMBER,
    claimed,
    gains,
    members,
    owners_at,
    signed,
    signer,
)
from webhook.core.own_rules import bound
from webhook.core.review import Operation, Review, Side, at_rest, reason
from webhook.core.rules import CONTROLLERS, Basis, Rule
from webhook.core.scale import AT, COUNT, STEPS, is_scaler
from webhook.core.selection import NO_RULES, Selection, select
from webhook.core.values import lookup


def wants_object(review: Review) -> bool:
    """Whether this write to `/scale` would be judged better with the object that it scales."""
    if review.operation is not Operation.SCALE or review.request.scaled is not None:
        return False
    if review.request.field_manager in (HAND_BACK_MANAGER, PROBE_MANAGER):
        return False
    return any(
        manual_holds.is_member(review, rule) if rule.manual else rule.reads and _may_be_news(review)
        for rule in review.rules.enforced
    )


def _may_be_news(review: Review) -> bool:
    """A program's first write of the count may be. Its further ones are not, nor is a person's."""
    is_program = is_a_script(review, "kubectl") or review.writer.verified
    return (
        bool(is_program) and _changes(review) and (_takes_over(review) or is_a_script(review, _tool(review)))
    )


def _changes(review: Review) -> bool:
    return bool(lookup(review.stored, AT) != lookup(review.sent, AT))


def _takes_over(review: Review) -> bool:
    return owners_at(review.managed.before, STEPS).keys() != owners_at(review.managed.sent, STEPS).keys()


def _tool(review: Review) -> str:
    """A write of 0 shows none, since a Scale omits that."""
    return next((manager.name for manager in owners_at(review.managed.sent, STEPS)), "")


def unsign(review: Review, draft: OwnersDraft) -> None:
    """Only the webhook signs. A manual hold starts without what was signed before it."""
    before, is_scale = review.managed.before, review.operation is Operation.SCALE
    starts = review.request.asked is not None and not review.holds.manual
    for manager, fields in review.managed.sent.items():
        if signer(manager.name) and (
            gains(before.get(manager), fields)
            or review.was_ignored
            or (is_scale and _changes(review) and manager in owners_at(review.managed.sent, STEPS))
            or (starts and manager.name.startswith(BY_MEMBER))
        ):
            draft.move(list(members(fields)), manager, manager.unverified())


def sign(review: Review, draft: OwnersDraft) -> Iterator[Reason]:
    """Sign the entry of a write to `/scale` if that is due, and say what becomes of the count."""
    named = [rule for rule in review.rules.enforced if rule.scale and review.side(rule) is Side.OF]
    for rule in named if _changes(review) and _takes_over(review) else ():
        if review.condition(rule):
            yield reason(Outcome.HELD, Cause.SCALED, rule, COUNT, review.request.user)
    if named or not (wants_object(review) or review.request.scaled):
        return
    rules = _own_rules(review)
    if manual := next((r for r in rules if r.manual and manual_holds.is_member(review, r)), None):
        yield from _by_member(review, draft, manual)
    elif _changes(review) and (annotated := next((rule for rule in rules if rule.annotated), None)):
        yield from _by_program(review.under(Selection(tuple(rules))), draft, annotated)


def _own_rules(review: Review) -> list[Rule]:
    """Return those of the scaled object's own rules that keep its count, or else the policy's offers."""
    if (obj := review.request.scaled) is None:
        return [rule for rule in review.rules.enforced if rule.manual or rule.reads]
    scaled = at_rest(obj, review.request.resource, review.policy, review.cache)
    rules = bound(scaled, (select(scaled.request, review.policy) or NO_RULES).enforced)
    own = (rule for rule in rules if (rule.manual or rule.annotated) and rule.basis is Basis.HOLD)
    return [rule for rule in own if rule.paths and rule.keeps_count and not rule.withdrawn]


def _by_member(review: Review, draft: OwnersDraft, rule: Rule) -> Iterator[Reason]:
    """An unforced deployer goes on owning the count, or its next apply would get a 409."""
    owners = owners_at(review.managed.before, STEPS)
    if not _changes(review) and any(map(review.is_deployers, owners)):
        return
    if rule.paths and owners and all(map(review.is_unforced, owners)):
        draft.reset(STEPS, review.managed.before)
    else:
        _sign(review, draft, BY_MEMBER)
    if rule.paths:
        yield reason(Outcome.HELD, Cause.CONTROLLER_WROTE, rule, COUNT, review.request.user)


def _by_program(review: Review, draft: OwnersDraft, rule: Rule) -> Iterator[Reason]:
    script = is_a_script(review, _tool(review))
    if not rule.paths:
        if script:
            _sign(review, draft, BY_ACCOUNT)
        return
    names = (each for each in rule.of[0].members or () if each.name != CONTROLLERS)
    shows = any(
        is_scaler(review, rule, m) for m in owners_at(draft.owners, STEPS) if claimed(m.name) == m.name
    )
    if not shows and any(each.is_user(review.request.user, ()) for each in names):
        _sign(review, draft, BY_ACCOUNT)
    elif not shows:
        yield from [unnamed_account(review, rule, COUNT)] if script else ()
        return
    yield reason(Outcome.HELD, Cause.SCALED, rule, COUNT, review.request.user)


def _sign(review: Review, draft: OwnersDraft, prefix: str) -> None:
    draft.reset(STEPS, {})
    draft.add(review.updater(signed(prefix, review.request.user), "scale"), [STEPS])
