"""Giving a deployer's value back when a hold's condition has failed and no apply may come."""

from typing import NamedTuple

from webhook.core.cluster import ClusterCache
from webhook.core.decision import Deploy
from webhook.core.edits import handed_back
from webhook.core.fields import fields_of
from webhook.core.holds import Hold
from webhook.core.managed_fields import leaves_at
from webhook.core.own_rules import bound
from webhook.core.restore import restore
from webhook.core.review import Review, at_rest
from webhook.core.rules import Basis, Policy, Rule
from webhook.core.scale import autoscalers, count_hold, is_count, noted_count
from webhook.core.selection import NO_RULES, select
from webhook.core.values import Json
from webhook.core.walk import Field
from webhook.core.writers import Role


class HandBack(NamedTuple):
    result: Json
    fields: list[tuple[Rule, str]]


def hand_back(
    obj: Json, resource: str, policy: Policy, cache: ClusterCache, deploy: Deploy | None
) -> HandBack:
    """Return the object with each such value in place, and the rule and address of each."""
    review = at_rest(obj, resource, policy, cache)
    rules = bound(review, (select(review.request, policy) or NO_RULES).enforced)
    held = [
        (field, hold)
        for rule in rules
        if rule.basis is Basis.HOLD
        for field in fields_of(review, rule, obj, rule.keeps_count)
        if (hold := field.hold or (_count_hold(review, field, deploy) if is_count(field) else None))
    ]
    lasting = {field.address for field, hold in held if not _has_ended(review, field, hold, deploy)}
    due = {
        field.address: (field.rule, handed_back(field, hold.value))
        for field, hold in held
        if field.address not in lasting and _is_due(review, field, hold, deploy)
    }
    result = restore(review, [edit for _, edits in due.values() for edit in edits]).result
    return HandBack(result, [(rule, address.removeprefix(".")) for address, (rule, _) in due.items()])


def _count_hold(review: Review, field: Field, deploy: Deploy | None) -> Hold | None:
    """A 1 may be only the default. It is due only just after the deploy that would have stored it."""
    hold = count_hold(review, field)
    if not (hold and deploy and deploy.kept == field.live and noted_count(review) == "1?"):
        return hold
    recorded = any(review.manifest(review.stored, writer) for writer in field.rule.against)
    return hold if recorded else hold._replace(value=1)


def _has_ended(review: Review, field: Field, hold: Hold, deploy: Deploy | None) -> bool:
    """A count waits until every autoscaler is deleted, or has stopped along with Git's change of it."""
    if not hold.is_implied:
        return review.condition_is_false(field.rule, hold)
    own = autoscalers(review, field, hold)
    if not (own and all(rule.watched and review.condition(rule) is False for rule in own)):
        return False
    others = (*review.policy.rules_for(review.request.resource), *review.policy.autoscalers)
    conditions = (each for rule in (*own, *others) if rule.scale for each in rule.watched)
    at_once = deploy and deploy.changed and deploy.kept == field.live
    subject = review.request.subject
    return all(
        review.cache.exists(each if at_once else each.present, *subject) is False for each in conditions
    )


def _is_due(review: Review, field: Field, hold: Hold, deploy: Deploy | None) -> bool:
    if not hold.can_hand_back or any(part.sent_missing for part in field.parts):
        return False
    if hold.is_implied:
        # A deploy in an outage can drop or adopt the count with no write, and leave the note wrong.
        return deploy is not None and hold.value != field.live
    return field.rule.hand_back and not (field.rule.hand_back_by_scale and _is_scaled_since(review, field))


def _is_scaled_since(review: Review, field: Field) -> bool:
    """A write to `/scale` cannot take its spent hold away, which fits again if the count goes back.

    The controller's own count is owned by it or by a deployer. One that is scaled to 0 has no owner.
    """
    owners = leaves_at(review.managed.before, field.steps)
    return bool(review.managed.before) and all(m.subresource or review.role(m) is Role.PERSON for m in owners)
