"""The core's view of other objects, from background watches that follow the policy."""

import time
from collections.abc import Callable
from typing import Any

from webhook import metrics
from webhook.cluster.client import ApiError, Client
from webhook.cluster.presence import DEFINITIONS, DefinitionsRefused
from webhook.cluster.relations import Relations
from webhook.cluster.rights import ScaleRights
from webhook.cluster.targets import Targets
from webhook.cluster.watch import Watch
from webhook.core.decision import Decision, Request
from webhook.core.policy import Exists, Policy
from webhook.core.references import References
from webhook.core.shadows import Shadows
from webhook.core.world import Sighting, World


class ClusterWorld(World):
    """With no client nothing is known, and the metrics say so."""

    def __init__(self, client: Client | None) -> None:
        self.lost: Callable[[str | None], None] = lambda namespace: None
        self._client = client
        self._relations: dict[str, Relations] = {}
        self._targets: dict[References, Targets] = {}
        self._rights = ScaleRights(client) if client else None
        self._shadows = Shadows()

    def follow(self, policy: Policy) -> None:
        """Start and stop watches. Those that a policy edit does not concern keep running."""
        wanted: dict[str, dict[Exists, None]] = {}
        for rule in policy.rules:
            for condition in rule.watched:
                for each in filter(None, (condition, condition.lingering)):
                    wanted.setdefault(condition.resource, {})[each] = None
        if self._rights:
            scaled = [rule for rule in policy.rules if rule.by_scale and not rule.audit]
            self._rights.follow(frozenset(name for rule in scaled for name in rule.resources.patterns))
        conventions = {r.references for r in policy.rules if r.references and r.references.targets}
        client = self._client
        if client is None:
            for resource in [*wanted, *(name for each in conventions for name in each.targets)]:
                metrics.WATCH_UP.labels(resource).set(0)
            return

        for resource, relations in list(self._relations.items()):
            if resource not in wanted or not all(map(relations.answers, wanted[resource])):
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
        parts: list[Watch[Any] | Targets | ScaleRights | None] = [
            *watches,
            *self._targets.values(),
            self._rights,
        ]
        return all(each.tried for each in parts if each)

    def forbidden(self) -> list[str]:
        """The resources whose watch is refused."""
        watches: list[Watch[Any]] = [each.watch for each in list(self._relations.values())]
        watches += [watch for targets in list(self._targets.values()) for watch in targets.needed()]
        refused = {w.label for w in watches if isinstance(w.failure, ApiError) and w.failure.status == 403}
        if any(isinstance(watch.failure, DefinitionsRefused) for watch in watches):
            refused.add(DEFINITIONS.name)
        return sorted(refused)

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None:
        relations = self._watching(condition)
        answer = relations.exists(condition, resource, namespace, name) if relations else None
        if answer is None:
            metrics.UNKNOWN.labels(condition.resource).inc()
        return answer

    def _watching(self, condition: Exists) -> Relations | None:
        relations = self._relations.get(condition.resource)
        return relations if relations and relations.answers(condition) else None

    def target(self, condition: Exists, resource: str, namespace: str, name: str) -> str | None:
        relations = self._watching(condition)
        return relations.target(condition, resource, namespace, name) if relations else None

    def ended_lately(self, condition: Exists, resource: str, namespace: str, name: str) -> bool:
        relations = self._watching(condition)
        return relations is not None and relations.ended_lately(condition, resource, namespace, name)

    def may_scale(self, resource: str) -> bool | None:
        return self._rights.granted(resource) if self._rights else None

    def sighting(self, references: References, stem: str, namespace: str, name: str) -> Sighting | None:
        targets = self._targets.get(references)
        return targets.sighting(stem, namespace, name) if targets else None

    def shadow(self, uid: str) -> str | None:
        return self._shadows.get(uid)

    def note(self, request: Request, decision: Decision) -> None:
        self._shadows.note(request, decision)

    def now(self) -> int | None:
        return int(time.time()) if self._client else None

    def identifiers(
        self, references: References, stem: str, namespace: str, name: str
    ) -> frozenset[str] | None:
        targets = self._targets.get(references)
        answer = targets.identifiers(stem, namespace, name) if targets else None
        if answer is None and references.targets:
            metrics.UNKNOWN.labels(references.targets[0]).inc()
        return answer
