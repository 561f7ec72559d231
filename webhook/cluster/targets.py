"""The identifiers of the objects that references point at.

A cluster can have hundreds of such kinds, so a kind is watched only once a reference to it has been seen.
"""

import time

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


class Targets:
    def __init__(self, client: Client, references: References) -> None:
        self._client = client
        self._patterns = Globs(references.targets)
        self._suffixes = tuple(suffix.lower() for suffix in (*references.value_suffixes, "identifier"))
        self._by_stem: dict[str, list[Watch[tuple[str, ...]]]] = {}
        self._watches: dict[str, Watch[tuple[str, ...]]] = {}
        self._discovered = 0.0
        self._loop = Loop(
            self._step, _REDISCOVER_SECONDS, Complaints("watch", "cannot find references' kinds")
        )
        self._loop.start()

    def stop(self) -> None:
        self._loop.stop()
        for watch in list(self._watches.values()):
            watch.stop()

    def identifiers(self, stem: str, namespace: str, name: str) -> frozenset[str] | None:
        """Return None if no watch can tell, and nothing if the target is missing or has no identifier yet."""
        watches = self._by_stem.get(stem)
        if watches is None and len(self._by_stem) < _MAX_STEMS:
            self._by_stem[stem] = []
            self._loop.wake()
        up = [watch for watch in watches or () if watch.up]
        return frozenset().union(*(watch.objects.get((namespace, name), ()) for watch in up)) if up else None

    def _step(self) -> None:
        if not self._by_stem:
            return
        time.sleep(max(0.0, self._discovered + 1 - time.monotonic()))
        self._discovered = time.monotonic()
        served = [
            resource
            for group, versions in discovery.groups(self._client).items()
            if self._may_match(group)
            for resource in discovery.resources(self._client, group, versions[:1])
            if resource.name in self._patterns
        ]
        for stem in list(self._by_stem):
            # `taskRoleRef` points at a Role, and `securityGroupRef` at a SecurityGroup, not at a Group.
            fitting = [resource for resource in served if stem.lower().endswith(resource.kind.lower())]
            longest = max((len(resource.kind) for resource in fitting), default=0)
            self._by_stem[stem] = [self._watch(each) for each in fitting if len(each.kind) == longest]

    def _may_match(self, group: str) -> bool:
        return any(
            f"{p.partition('.')[0]}.{group}".rstrip(".") in self._patterns for p in self._patterns.patterns
        )

    def _watch(self, resource: Resource) -> Watch[tuple[str, ...]]:
        if resource.name not in self._watches:
            self._watches[resource.name] = Watch(self._client, resource, project=self._project, optional=True)
            self._watches[resource.name].start()
        return self._watches[resource.name]

    def _project(self, obj: Json) -> tuple[str, ...] | None:
        """Names in the spec count only once the status shows that the thing itself exists."""
        status = obj.get("status") or {}
        assigned = [text for part in (status, *status.values()) for text in self._identifying(part)]
        return (*assigned, *self._identifying(obj.get("spec"))) if assigned else None

    def _identifying(self, part: Json) -> list[str]:
        fields = part.items() if isinstance(part, dict) else ()
        return [
            value for key, value in fields if isinstance(value, str) and key.lower().endswith(self._suffixes)
        ]
