"""A rule's `while`, and whether a reference still resolves to the stored value."""

from collections.abc import Iterator

from webhook.core.decision import Request
from webhook.core.pairing import pair
from webhook.core.paths import select
from webhook.core.policy import Has, Rule
from webhook.core.references import References, siblings
from webhook.core.values import Json, is_empty, leaves, lookup
from webhook.core.world import World


def holds_true(rule: Rule, request: Request, world: World) -> bool | None:
    """True if any condition is. One that this very write makes false outweighs those that are not known."""
    if not rule.conditions:
        return not rule.withdrawn
    if rule.by_scale and world.may_scale(request.resource) is False:
        return False
    unknown = withdrawn = False
    for condition in rule.conditions:
        if isinstance(condition, Has):
            # A Scale shows nothing of its object. The deployer's next write does, and is judged by that.
            if request.subresource or _has(request.new, condition):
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
    """Whether a reference in `sent` was resolved in `stored` to something that its target is not."""
    return any(_is_stale(references, *part, namespace, world) for part in _counterparts(sent, stored))


def _counterparts(sent: Json, stored: Json) -> Iterator[tuple[Json, Json]]:
    """Yield the whole, then each pair of list elements, so that no element's value vouches for another's."""
    yield sent, stored
    yield from _paired_elements(sent, stored)


def _paired_elements(sent: Json, stored: Json) -> Iterator[tuple[Json, Json]]:
    if isinstance(sent, dict) and isinstance(stored, dict):
        for key, item in sent.items():
            yield from _paired_elements(item, stored.get(key))
    elif isinstance(sent, list) and isinstance(stored, list):
        if len(sent) == len(stored) == 1:
            yield from _paired_elements(sent[0], stored[0])
        else:
            for i, j in pair(dict(enumerate(sent)), dict(enumerate(stored))).items():
                yield from _counterparts(sent[i], stored[j])


def _is_stale(references: References, sent: Json, stored: Json, namespace: str, world: World) -> bool:
    unresolved = set(targets_of(references, stored, namespace))
    values: dict[str, set[str]] = {}
    stale = False
    for target in targets_of(references, sent, namespace):
        key, home, name = target
        identifiers = world.identifiers(references, references.stem(key) or key, home, name)
        if identifiers and target not in unresolved:
            if key not in values:
                values[key] = _resolved_values(references, key, stored)
            stale = stale or values[key].isdisjoint(identifiers)
    return stale


def _resolved_values(references: References, key: str, stored: Json) -> set[str]:
    found = [(path[-1], value) for path, value in leaves(stored) if path]
    names = references.value_keys(key, siblings(dict(found)))
    return {value.decode().strip('"') for name, value in found if name in names}


def targets_of(references: References, value: Json, namespace: str) -> Iterator[tuple[str, str, str]]:
    """Yield each reference's key, and its target's namespace and name."""
    for _, parent, key in references.find(value):
        for reference in parent[key] if isinstance(parent[key], list) else [parent[key]]:
            name, elsewhere = lookup(reference, references.name), lookup(reference, references.namespace)
            if isinstance(name, str):
                yield key, elsewhere if isinstance(elsewhere, str) and elsewhere else namespace, name
