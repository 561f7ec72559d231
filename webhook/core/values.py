"""Plain JSON data: absence, type-strict equality, and access by location."""

from collections.abc import Iterator
from enum import Enum
from itertools import accumulate, repeat
from typing import Any, Final, TypeAlias

import orjson

Json: TypeAlias = Any
Location: TypeAlias = tuple[str | int, ...]
Leaf: TypeAlias = tuple[tuple[str, ...], bytes]


class _Absent(Enum):
    ABSENT = "absent"


ABSENT: Final[Json] = _Absent.ABSENT
"""Stands for a missing field. None cannot, because JSON null is a value."""


def canonical(value: Json) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def equal(a: Json, b: Json) -> bool:
    """Compare strictly. Python's own == takes True for 1, inside containers too."""
    if a is b or a != b:
        return a is b
    if type(a) is str or type(a) is type(b) is int:
        return True
    # Keys mostly come in the same order, which saves sorting them.
    return orjson.dumps(a) == orjson.dumps(b) or canonical(a) == canonical(b)


def is_empty(value: Json) -> bool:
    return value is ABSENT or value is None or (not value and isinstance(value, (list, dict)))


def without_empties(value: Json) -> Json:
    """Drop nulls and empty lists. A nested empty map stays: `emptyDir: {}` means something."""
    if isinstance(value, dict):
        return {key: without_empties(item) for key, item in value.items() if item is not None and item != []}
    if isinstance(value, list):
        return [without_empties(item) for item in value]
    return value


def lookup(value: Json, location: Location) -> Json:
    for step in location:
        if isinstance(value, dict):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
            value = value[step]
        else:
            return ABSENT
    return value


def starts(at: Location) -> Iterator[Location]:
    """Yield the locations on the way to this one, and then itself."""
    return accumulate((step,) for step in at)


def leaves(value: Json, path: tuple[str, ...] = ()) -> Iterator[Leaf]:
    """Yield each scalar or empty container with the keys that lead to it. List positions are left out."""
    # Not by recursion, in which each leaf would pass through all the generators above it.
    stack: list[tuple[tuple[str, ...], Iterator[tuple[str | None, Json]]]] = [(path, iter([(None, value)]))]
    while stack:
        above, items = stack[-1]
        for key, item in items:
            at = above if key is None else (*above, key)
            if isinstance(item, (dict, list)) and item:
                stack.append((at, iter(item.items()) if isinstance(item, dict) else zip(repeat(None), item)))
                break
            if item is not ABSENT:
                yield at, orjson.dumps(item)
        else:
            stack.pop()


def metadata_map(obj: Json, name: str) -> dict[str, str]:
    """Return an object's labels or annotations, which may be absent or null."""
    return (obj.get("metadata") or {}).get(name) or {}


def annotation(obj: Json, key: str) -> str | None:
    return metadata_map(obj, "annotations").get(key)


def same_but_for(annotations: list[str], old: Json, new: Json) -> bool:
    masked = dict.fromkeys(annotations, "")
    was, now = metadata_map(old, "annotations") | masked, metadata_map(new, "annotations") | masked
    return was == now and same_content(old, new, ("labels", "finalizers", "ownerReferences"))


def same_content(
    old: Json,
    new: Json,
    metadata: tuple[str, ...] = ("labels", "annotations", "finalizers", "ownerReferences"),
) -> bool:
    """Whether two objects agree in all that a write to the main resource can change."""
    before, after = old.get("metadata") or {}, new.get("metadata") or {}
    for key in metadata:
        if (before.get(key) or None) != (after.get(key) or None):
            return False
    for key in old | new:
        if key != "metadata" and key != "status" and not equal(old.get(key), new.get(key)):
            return False
    return True
