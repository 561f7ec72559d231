"""The identifiers of the objects that references point at."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from threading import Lock

from cachetools import TTLCache

from webhook.background import Complaints, Loop
from webhook.cluster import discovery
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import Resource
from webhook.cluster.presence import Presence
from webhook.cluster.watch import Key, Watch
from webhook.core.cluster import Target
from webhook.core.globs import Globs
from webhook.core.references import References
from webhook.core.values import Json

_MAX_STEMS = 256
"""A stem comes from a key in a user's object, so their number must be bounded."""
_MAX_STEM_LENGTH = 256
_REDISCOVER_SECONDS = 60
_MISSING_SECONDS = 5
"""How often references to a kind that is not installed make it look for kinds again."""
_RECREATE_SECONDS = 10
"""A target that a deployer replaces is gone for a moment, and may come back with the same identifier."""


def best_fitting(stem: str, kinds: Iterable[str]) -> set[str]:
    """`taskRoleRef` points at a Role, and `securityGroupRef` at a SecurityGroup, not at a Group.

    But `groupRef` may point at either, and `gatewayRef` at an InternetGateway.
    """
    lowered, stem = {kind: kind.lower() for kind in kinds}, stem.lower()
    longest = max((len(kind) for kind, lower in lowered.items() if stem.endswith(lower)), default=0)
    return {
        kind
        for kind, lower in lowered.items()
        if lower.endswith(stem) or (len(kind) == longest and stem.endswith(lower))
    }


def identifiers_of(references: References, obj: Json) -> tuple[str, ...] | None:
    """Names in the spec count only once the status shows that the thing itself exists."""
    suffixes = tuple(suffix.lower() for suffix in (*references.value_suffixes, "identifier"))

    def identifying(part: Json) -> list[str]:
        fields = part.items() if isinstance(part, dict) else ()
        return [value for key, value in fields if isinstance(value, str) and key.lower().endswith(suffixes)]

    status = obj.get("status") or {}
    assigned = [text for part in (status, *status.values()) for text in identifying(part)]
    return (*assigned, *identifying(obj.get("spec"))) if assigned else None


class _TargetWatch(Watch[tuple[str, ...]]):
    """Of one version of a kind. It calls `missing` when that is not served."""

    def __init__(
        self, client: Client, resource: Resource, references: References, missing: Callable[[], None]
    ) -> None:
        # RBAC cannot grant `*.group`, so being refused some groups is normal.
        super().__init__(
            client, resource, self._note, project=partial(identifiers_of, references), expected=(403, 404)
        )
        self._missing = missing
        self._vanished: TTLCache[Key, None] = TTLCache(inf, _RECREATE_SECONDS)
        self._vanished_lock = Lock()

    def _note(self, key: Key, old: tuple[str, ...] | None, new: tuple[str, ...] | None) -> None:
        if new is None:
            with self._vanished_lock:
                self._vanished[key] = None

    def lacks(self, key: Key) -> bool:
        with self._vanished_lock:
            return self.up and key not in self.objects and key not in self._vanished

    def follow(self) -> None:
        try:
            super().follow()
        except ApiError as error:
            if error.status == 404:
                self._missing()
            raise


class Targets:
    """Watches every kind that may be a target from the start: Helm asks once, of any replica."""

    def __init__(self, client: Client, references: References) -> None:
        self._client, self._references = client, references
        self._patterns = Globs(references.targets)
        self._watches: dict[Resource, _TargetWatch] = {}
        self._by_stem: dict[str, list[_TargetWatch]] = {}
        self._kinds: frozenset[str] = frozenset()
        """Those that are gone too, or a reference to a SecurityGroup would pass for one to a Group."""
        self._discovered = 0.0
        self._known = False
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
        is_new = False
        if watches is None:
            watches = self._fitting(stem)
            if len(self._by_stem) < _MAX_STEMS and len(stem) <= _MAX_STEM_LENGTH:
                self._by_stem[stem], is_new = watches, True
        if not watches:
            # Its CRD may have been installed since the last look.
            if is_new or time.monotonic() - self._discovered > _MISSING_SECONDS:
                self._loop.wake()
            return frozenset() if self._known else None
        up = [watch for watch in watches if watch.up]
        return frozenset().union(*(watch.objects.get((namespace, name), ()) for watch in up)) if up else None

    def reference_target(self, stem: str, namespace: str, name: str) -> Target | None:
        """A target is missing only if every watch that could have it says so."""
        found = self.identifiers(stem, namespace, name)
        watches = self._by_stem.get(stem) or self._fitting(stem)
        if found is None:
            return None
        if watches:
            return Target(found) if found or all(each.lacks((namespace, name)) for each in watches) else None
        everywhere = (watch.objects.get((namespace, name), ()) for watch in list(self._watches.values()))
        return Target(frozenset().union(*everywhere), sure=False)

    def _fitting(self, stem: str) -> list[_TargetWatch]:
        kinds = best_fitting(stem, self._kinds)
        return [watch for resource, watch in self._watches.items() if resource.kind in kinds]

    def _step(self) -> None:
        time.sleep(max(0.0, self._discovered + 1 - time.monotonic()))
        try:
            self._follow(
                resource
                for group, versions in discovery.groups(self._client).items()
                if self._may_match(group)
                for resource in discovery.resources(self._client, group, versions)
                if resource.name in self._patterns
            )
            self._known = True
        except ApiError:
            self._known = False
            raise
        finally:
            self._discovered = time.monotonic()

    def _may_match(self, group: str) -> bool:
        return any(
            f"{p.partition('.')[0]}.{group}".rstrip(".") in self._patterns for p in self._patterns.patterns
        )

    def _follow(self, served: Iterable[Resource]) -> None:
        resources, watches = list(served), self._watches
        names = {resource.name for resource in resources}
        resources += [
            each
            for each in watches
            if each.name not in names and not Presence(self._client, each.name).is_gone()
        ]
        for resource in watches.keys() - set(resources):
            watches[resource].stop()
        self._kinds |= {resource.kind for resource in resources}
        self._watches = {resource: watches.get(resource) or self._watch(resource) for resource in resources}
        for stem in list(self._by_stem):
            self._by_stem[stem] = self._fitting(stem)

    def _watch(self, resource: Resource) -> _TargetWatch:
        watch = _TargetWatch(self._client, resource, self._references, self._loop.wake)
        watch.start()
        return watch
