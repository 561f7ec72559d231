"""Which objects the objects of one resource name: the answer to `while: exists`."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from webhook.cluster.client import Client
from webhook.cluster.watch import Key, Watch
from webhook.core.globs import matches
from webhook.core.paths import Path, select
from webhook.core.policy import Exists
from webhook.core.values import Json


class Mention(NamedTuple):
    """An object as another names it. `condition` is a position, and an empty kind is any kind."""

    condition: int
    namespace: str
    name: str
    kind: str


def mentions(conditions: Iterable[Exists], obj: Json) -> tuple[Mention, ...]:
    found: list[Mention] = []
    for index, condition in enumerate(conditions):
        names = next(filter(None, (_texts(obj, path) for path in condition.name)), [])
        namespaces = _texts(obj, condition.namespace) or [obj["metadata"].get("namespace", "")]
        kind = next(iter(_texts(obj, condition.kind)), "").lower()
        found += [Mention(index, sys.intern(namespaces[0]), name, sys.intern(kind)) for name in names]
    return tuple(found)


def _texts(obj: Json, path: Path | None) -> list[str]:
    return [value for value in select(obj, path.steps) if isinstance(value, str) and value] if path else []


def _kinds(resource: str) -> tuple[str, ...]:
    """A Scale does not say its parent's kind, so kinds are compared with the resource's plural."""
    plural = resource.partition(".")[0]
    return ("", plural.removesuffix("s"), plural.removesuffix("es"), plural.removesuffix("ies") + "y")


def is_about(mention: Mention, resource: str, namespace: str, name: str) -> bool:
    return mention.namespace == namespace and mention.kind in _kinds(resource) and matches(mention.name, name)


class Relations:
    """One watch for all conditions on a resource. Only the names are kept, not the objects."""

    def __init__(
        self,
        client: Client,
        resource: str,
        conditions: tuple[Exists, ...],
        lost: Callable[[str | None], None],
    ) -> None:
        """`lost` is told of a namespace in which a condition may have turned false; None means any."""
        self.conditions = conditions
        self._lost = lost
        self._counts: Counter[Mention] = Counter()
        self._patterns: dict[str, frozenset[Mention]] = {}
        self.watch: Watch[tuple[Mention, ...]] = Watch(
            client,
            resource,
            self._changed,
            project=lambda obj: mentions(conditions, obj),
            listed=lambda: lost(None),
            expected=(404,),
        )

    def _changed(self, key: Key, old: tuple[Mention, ...] | None, new: tuple[Mention, ...] | None) -> None:
        for mention in new or ():
            self._counts[mention] += 1
            if "*" in mention.name:
                self._patterns[mention.namespace] = self._patterns.get(mention.namespace, frozenset()) | {
                    mention
                }
        for mention in old or ():
            self._counts[mention] -= 1
            if not self._counts[mention]:
                del self._counts[mention]
                if "*" in mention.name:
                    self._patterns[mention.namespace] -= {mention}
                self._lost(mention.namespace)

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None:
        """What was true when a watch broke stays true; what was false is no longer known."""
        index = self.conditions.index(condition)
        if any((index, namespace, name, kind) in self._counts for kind in _kinds(resource)):
            return True
        patterns = self._patterns.get(namespace, ())
        if any(each.condition == index and is_about(each, resource, namespace, name) for each in patterns):
            return True
        return False if self.watch.up else None
