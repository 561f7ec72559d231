"""The identifiers of the objects that references point at."""

import time
from collections.abc import Iterable
from functools import partial

from webhook.background import Complaints, Loop
from webhook.cluster import discovery
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.cluster.watch import Watch
from webhook.core.globs import Globs
from webhook.core.references import References
from webhook.core.values import Json

_MAX_STEMS = 256
"""A stem comes from a key in a user's object, so their number must be bounded."""
_REDISCOVER_SECONDS = 60


def best_fitting(stem: str, kinds: Iterable[str]) -> set[str]:
    """`taskRoleRef` points at a Role, and `securityGroupRef` at a SecurityGroup, not at a Group."""
    fitting = {kind for kind in kinds if stem.lower().endswith(kind.lower())}
    longest = max(map(len, fitting), default=0)
    return {kind for kind in fitting if len(kind) == longest}


def identifiers_of(references: References, obj: Json) -> tuple[str, ...] | None:
    """Names in the spec count only once the status shows that the thing itself exists."""
    suffixes = tuple(suffix.lower() for suffix in (*references.value_suffixes, "identifier"))

    def identifying(part: Json) -> list[str]:
        fields = part.items() if isinstance(part, dict) else ()
        return [value for key, value in fields if isinstance(value, str) and key.lower().endswith(suffixes)]

    status = obj.get("status") or {}
    assigned = [text for part in (status, *status.values()) for text in identifying(part)]
    return (*assigned, *identifying(obj.get("spec"))) if assigned else None


class Targets:
    """Watches every kind that may be a target from the start: Helm asks once, of any replica."""

    def __init__(self, client: Client, references: References) -> None:
        self._client, self._references = client, references
        self._patterns = Globs(references.targets)
        self._watches: dict[Resource, Watch[tuple[str, ...]]] = {}
        self._by_stem: dict[str, list[Watch[tuple[str, ...]]]] = {}
        self._discovered = 0.0
        self._loop = Loop(
            self._step, _REDISCOVER_SECONDS, Complaints("watch", "cannot find references' kinds")
        )
        self._loop.start()

    def stop(self) -> None:
        self._loop.stop()
        for watch in self._watches.values():
            watch.stop()

    @property
    def tried(self) -> bool:
        return bool(self._discovered) and all(watch.tried for watch in self._watches.values())

    def needed(self) -> list[Watch[tuple[str, ...]]]:
        """The watches that a reference has asked for."""
        return [watch for watches in list(self._by_stem.values()) for watch in watches]

    def identifiers(self, stem: str, namespace: str, name: str) -> frozenset[str] | None:
        """Return None if no watch can tell, and nothing if the target is missing or has no identifier yet."""
        watches = self._by_stem.get(stem)
        if watches is None:
            watches = self._fitting(stem)
            if len(self._by_stem) < _MAX_STEMS:
                self._by_stem[stem] = watches
                if not watches:  # Its CRD may have been installed since the last look.
                    self._loop.wake()
        up = [watch for watch in watches if watch.up]
        return frozenset().union(*(watch.objects.get((namespace, name), ()) for watch in up)) if up else None

    def _fitting(self, stem: str) -> list[Watch[tuple[str, ...]]]:
        watches = self._watches
        kinds = best_fitting(stem, (resource.kind for resource in watches))
        return [watch for resource, watch in watches.items() if resource.kind in kinds]

    def _step(self) -> None:
        time.sleep(max(0.0, self._discovered + 1 - time.monotonic()))
        try:
            self._follow(
                resource
                for group, versions in discovery.groups(self._client).items()
                if self._may_match(group)
                for resource in discovery.resources(self._client, group, versions[:1])
                if resource.name in self._patterns
            )
        finally:
            self._discovered = time.monotonic()

    def _may_match(self, group: str) -> bool:
        return any(
            f"{p.partition('.')[0]}.{group}".rstrip(".") in self._patterns for p in self._patterns.patterns
        )

    def _follow(self, served: Iterable[Resource]) -> None:
        resources, watches = list(served), self._watches
        for resource in watches.keys() - set(resources):
            watches[resource].stop()
        self._watches = {resource: watches.get(resource) or self._watch(resource) for resource in resources}
        for stem in list(self._by_stem):
            self._by_stem[stem] = self._fitting(stem)

    def _watch(self, resource: Resource) -> Watch[tuple[str, ...]]:
        # RBAC cannot grant `*.group`, so being refused some groups is normal.
        project = partial(identifiers_of, self._references)
        watch = Watch(self._client, resource, project=project, expected=(403, 404))
        watch.start()
        return watch
