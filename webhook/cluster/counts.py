"""Autoscaled workloads whose count an unforced deployer owns.

A write to `/scale` can leave no note of that on them, so the entry that fails closed names each.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from webhook.cluster.client import Client
from webhook.cluster.watch import Watch
from webhook.core.cluster import ClusterCache
from webhook.core.review import at_rest
from webhook.core.rules import NO_POLICY, Exists, Policy, Rule
from webhook.core.scale import noted_count, owned_unforced_under
from webhook.core.values import Json


def scaled_resources(policy: Policy) -> set[str]:
    """The resources whose counts are handed back through `/scale`."""
    rules = (rule for rule in policy.rules if not rule.audit and rule.hands_count_back)
    return {name for rule in rules for name in rule.resources.patterns if "*" not in name and _ends(rule)}


def _ends(rule: Rule) -> bool:
    """With no `while` of its own, a rule goes by those of the known autoscalers."""
    return bool(rule.watched) or not rule.conditions


class _Owned(NamedTuple):
    noted: bool
    conditions: tuple[Exists, ...]
    """One of them must hold. There are none if the object itself meets a condition."""


class Counts:
    """It watches metadata, and keeps only the names of such workloads."""

    def __init__(self, client: Client) -> None:
        self._client, self._policy = client, NO_POLICY
        self.watches: dict[str, Watch[_Owned]] = {}

    def follow(self, policy: Policy) -> None:
        self._policy = policy
        rules = (rule for rule in policy.rules if rule.scale and not rule.audit)
        wanted = {name for rule in rules for name in rule.resources.patterns if "*" not in name}
        for name in list(self.watches):  # What is kept of an object depends on the policy.
            self.watches.pop(name).stop()
        for name in wanted:
            project = partial(self._owned, name)
            self.watches[name] = Watch(
                self._client, name, project=project, expected=(404,), metadata_only=True
            )
            self.watches[name].start()

    def _owned(self, resource: str, obj: Json) -> _Owned | None:
        review = at_rest(obj, resource, self._policy, ClusterCache())
        rules = [rule for rule in owned_unforced_under(review) if review.condition(rule) is not False]
        watched = (
            () if any(map(review.condition, rules)) else (each for rule in rules for each in rule.watched)
        )
        return _Owned(bool(noted_count(review)), tuple(watched)) if rules else None

    def autoscaled(self, exists: Callable[[Exists, str, str, str], bool | None]) -> list[str]:
        """Each as `RESOURCE/NAMESPACE/NAME`. Those with no note come first, as nothing else guards them."""
        found = sorted(
            (noted, "/".join((resource, *key)))
            for resource, watch in list(self.watches.items())
            for key, (noted, conditions) in watch.objects.copy().items()
            if not conditions or any(exists(each, resource, *key) for each in conditions)
        )
        return [name for _, name in found]
