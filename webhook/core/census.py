"""Which rules have holds on an object, as far as its metadata shows. That cannot tell a void hold."""

from collections.abc import Iterator
from contextlib import suppress

from webhook.core.cluster import ClusterCache
from webhook.core.managed_fields import owners_at
from webhook.core.own_rules import bound
from webhook.core.paths import PathError, overlap, parse
from webhook.core.review import Review, at_rest
from webhook.core.rules import Basis, Policy, Rule
from webhook.core.scale import COUNT, STEPS, is_scaler
from webhook.core.selection import NO_RULES, select
from webhook.core.values import Json


def holding_rules(metadata: Json, resource: str, policy: Policy, cache: ClusterCache) -> Iterator[str]:
    """Yield a rule's name for each hold, and one for a count that is kept."""
    # Any count will do: only its owners matter.
    review = at_rest({"metadata": metadata, "spec": {"replicas": 1}}, resource, policy, cache)
    rules = bound(review, (select(review.request, policy) or NO_RULES).enforced)
    rules = tuple(rule for rule in rules if rule.basis is Basis.HOLD and rule.paths and not rule.withdrawn)
    for address, hold in review.holds.holds.items():
        theirs = [rule for rule in rules if hold.of in rule.of_names]
        yield from [rule.name for rule in theirs if not theirs[1:] or _names(rule, address)][:1]
    if COUNT not in review.holds.holds:
        yield from [rule.name for rule in rules if rule.keeps_count and _keeps_count(review, rule)][:1]


def _names(rule: Rule, address: str) -> bool:
    with suppress(PathError):  # An element that goes by its content has an address that is no path.
        held = parse(address.removeprefix(".").partition("[#")[0])
        return any(overlap(path, held) for path in rule.paths)
    return False


def _keeps_count(review: Review, rule: Rule) -> bool:
    owners = owners_at(review.managed.before, STEPS)
    scaled = any(is_scaler(review, rule, manager) for manager in owners)
    if rule.scale:
        return bool(owners and review.condition(rule) and (scaled or all(map(review.is_deployers, owners))))
    return scaled
