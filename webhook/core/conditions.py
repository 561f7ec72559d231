"""A rule's `while`, and whether a reference still resolves to the stored value."""

from collections.abc import Iterator
from typing import Protocol

from webhook.core.decision import Request
from webhook.core.paths import select
from webhook.core.policy import Exists, Has, Rule
from webhook.core.references import References
from webhook.core.values import Json, is_empty, leaves, lookup


class World(Protocol):
    """What is known of other objects. Answers come from memory; None means not known."""

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None: ...

    def identifiers(
        self, references: References, stem: str, namespace: str, name: str
    ) -> frozenset[str] | None: ...


class UnknownWorld:
    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None:
        return None

    def identifiers(
        self, references: References, stem: str, namespace: str, name: str
    ) -> frozenset[str] | None:
        return None


def holds_true(rule: Rule, request: Request, world: World) -> bool | None:
    """True if any condition is. One that this very write makes false outweighs those that are not known."""
    if not rule.conditions:
        return True
    unknown = withdrawn = False
    for condition in rule.conditions:
        if isinstance(condition, Has):
            if _has(request.new, condition):
                return True
            withdrawn = withdrawn or _has(request.old, condition)
        else:
            answer = world.exists(condition, request.resource, request.namespace, request.name)
            if answer:
                return True
            unknown = unknown or answer is None
    return None if unknown and not withdrawn else False


def _has(obj: Json, condition: Has) -> bool:
    return any(not is_empty(value) for value in select(obj, condition.path.steps))


def is_stale(references: References, sent: Json, stored: Json, namespace: str, world: World) -> bool:
    """Whether a reference in `sent` has a known target, none of whose identifiers is in `stored`."""
    values: set[str] | None = None
    stale = False
    # Ask about every target: the question is what starts a watch on its kind.
    for stem, target_namespace, name in _targets(references, sent, namespace):
        identifiers = world.identifiers(references, stem, target_namespace, name)
        if identifiers:
            if values is None:
                values = {value.decode().strip('"') for _, value in leaves(stored)}
            stale = stale or values.isdisjoint(identifiers)
    return stale


def _targets(references: References, value: Json, namespace: str) -> Iterator[tuple[str, str, str]]:
    for _, parent, key in references.find(value):
        for reference in parent[key] if isinstance(parent[key], list) else [parent[key]]:
            name, elsewhere = lookup(reference, references.name), lookup(reference, references.namespace)
            if isinstance(name, str):
                home = elsewhere if isinstance(elsewhere, str) and elsewhere else namespace
                yield references.stem(key) or key, home, name
