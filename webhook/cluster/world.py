"""The core's view of other objects, from background watches that follow the policy."""

from collections.abc import Callable
from typing import Any

from webhook import metrics
from webhook.cluster.client import ApiError, Client
from webhook.cluster.relations import Relations
from webhook.cluster.targets import Targets
from webhook.cluster.watch import Watch
from webhook.core.policy import Exists, Policy
from webhook.core.references import References


class ClusterWorld:
    """With no client nothing is known, and the metrics say so."""

    def __init__(self, client: Client | None) -> None:
        self.lost: Callable[[str | None], None] = lambda namespace: None
        self._client = client
        self._relations: dict[str, Relations] = {}
        self._targets: dict[References, Targets] = {}

    def follow(self, policy: Policy) -> None:
        """Start and stop watches. Those that a policy edit does not concern keep running."""
        wanted: dict[str, dict[Exists, None]] = {}
        for rule in policy.rules:
            for condition in rule.watched:
                wanted.setdefault(condition.resource, {})[condition] = None
        conventions = {r.references for r in policy.rules if r.references and r.references.targets}
        client = self._client
        if client is None:
            for resource in [*wanted, *(name for each in conventions for name in each.targets)]:
                metrics.WATCH_UP.labels(resource).set(0)
            return

        for resource, relations in list(self._relations.items()):
            if resource not in wanted or not wanted[resource].keys() <= set(relations.conditions):
                self._relations.pop(resource).watch.stop()
        for resource in wanted.keys() - self._relations.keys():
            self._relations[resource] = Relations(client, resource, tuple(wanted[resource]), self.lost)
            self._relations[resource].watch.start()
        for convention in self._targets.keys() - conventions:
            self._targets.pop(convention).stop()
        for convention in conventions - self._targets.keys():
            self._targets[convention] = Targets(client, convention)

    @property
    def tried(self) -> bool:
        """Whether each watch has either synced or failed."""
        watches = [each.watch for each in list(self._relations.values())]
        return all(each.tried for each in watches) and all(
            each.tried for each in list(self._targets.values())
        )

    def forbidden(self) -> list[str]:
        """The resources whose watch is refused."""
        watches: list[Watch[Any]] = [each.watch for each in list(self._relations.values())]
        watches += [watch for targets in list(self._targets.values()) for watch in targets.needed()]
        return sorted(
            {w.label for w in watches if isinstance(w.failure, ApiError) and w.failure.status == 403}
        )

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None:
        relations = self._relations.get(condition.resource)
        known = relations and condition in relations.conditions
        answer = relations.exists(condition, resource, namespace, name) if relations and known else None
        if answer is None:
            metrics.UNKNOWN.labels(condition.resource).inc()
        return answer

    def identifiers(
        self, references: References, stem: str, namespace: str, name: str
    ) -> frozenset[str] | None:
        targets = self._targets.get(references)
        answer = targets.identifiers(stem, namespace, name) if targets else None
        if answer is None and references.targets:
            metrics.UNKNOWN.labels(references.targets[0]).inc()
        return answer
