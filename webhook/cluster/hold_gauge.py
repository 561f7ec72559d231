"""The gauge of holds, by namespace and rule. It is counted from lists of metadata, and only while scraped.

It misses what the account may not list, and a count that Helm 4 owns under a manual hold.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from cachetools import TTLCache
from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from webhook.background import Complaints, Loop
from webhook.cluster import discovery
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import Resource
from webhook.core.census import holding_rules
from webhook.core.cluster import ClusterCache
from webhook.core.globs import Globs
from webhook.core.holds import HELD
from webhook.core.rules import Policy
from webhook.core.values import annotation

NAME = "fieldkeeper_holds"
MAX_NAMESPACES = 500
OTHER = "(other)"
"""No namespace can have this name."""
_SHORTEST_SECONDS, _LONGEST_SECONDS = 10, 600
_PAUSE = 100
"""Between those bounds, the next count waits so many times as long as the last one took."""

Counts = Counter[tuple[str, str]]


class _Gauge(Collector):
    def __init__(self) -> None:
        self.counts, self.scraped = Counts(), False

    def collect(self) -> Iterator[GaugeMetricFamily]:
        self.scraped = True
        family = GaugeMetricFamily(NAME, "Holds in the cluster.", labels=["namespace", "rule"])
        for labels, count in self.counts.items():
            family.add_metric(labels, count)
        yield family


REGISTRY.register(_GAUGE := _Gauge())
_GAUGE.scraped = False  # To register it is to collect it once.


class HoldCounter:
    def __init__(self, client: Client, cache: ClusterCache, policy: Callable[[], Policy]) -> None:
        self._client, self._cache, self._policy, self._due = client, cache, policy, 0.0
        self._forbidden: TTLCache[str, None] = TTLCache(4096, _LONGEST_SECONDS)
        self._complaints = Complaints("watch", "cannot count holds")
        self.loop = Loop(self._step, 1, self._complaints)

    def _step(self) -> None:
        started, policy = time.monotonic(), self._policy()
        if not _GAUGE.scraped or started < self._due:
            return
        try:
            holds = (each for resource in self._resources(policy) for each in self._holds(resource, policy))
            _GAUGE.counts = bounded(Counts(holds))
        finally:
            pause = min(max((time.monotonic() - started) * _PAUSE, _SHORTEST_SECONDS), _LONGEST_SECONDS)
            self._due, _GAUGE.scraped = time.monotonic() + pause, False

    def _resources(self, policy: Policy) -> Iterator[Resource]:
        """The right to list Secrets would be the right to read them, so theirs are not counted."""
        names = Globs(name for rule in policy.rules if rule.makes_holds for name in rule.resources.patterns)
        groups = Globs("*" if name == "*" else name.partition(".")[2] for name in names.patterns)
        for group, versions in discovery.groups(self._client).items():
            try:
                served = discovery.resources(self._client, group, versions) if group in groups else []
            except ApiError as error:  # An aggregated API that is down must not hide the others.
                self._complaints.report(error)
                continue
            listable = (
                each for each in served if "list" in each.verbs and each.plural not in ("secrets", "events")
            )
            yield from (each for each in listable if each.name in names and each.name not in self._forbidden)

    def _holds(self, resource: Resource, policy: Policy) -> Iterator[tuple[str, str]]:
        scales = any(rule.scale for rule in policy.rules_for(resource.name))
        try:
            for obj in self._client.items(resource.path(), metadata_only=True):
                if scales or annotation(obj, HELD):
                    metadata = obj["metadata"]
                    rules = holding_rules(metadata, resource.name, policy, self._cache)
                    yield from ((metadata.get("namespace", ""), rule) for rule in rules)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            self._forbidden[resource.name] = None


def bounded(counts: Counts) -> Counts:
    """Only the namespaces with the most holds go by their names."""
    totals, found = Counter[str](), Counts()
    for (namespace, _), count in sorted(counts.items()):
        totals[namespace] += count
    named = dict(totals.most_common(MAX_NAMESPACES))
    for (namespace, rule), count in counts.items():
        found[namespace if namespace in named else OTHER, rule] += count
    return found
