"""Plain JSON data: absence, type-strict equality, and access by location."""

from collections.abc import Iterator
from enum import Enum
from typing import Any, TypeAlias

import orjson

Json: TypeAlias = Any
Location: TypeAlias = tuple[str | int, ...]
Leaf: TypeAlias = tuple[tuple[str, ...], bytes]


class _Absent(Enum):
    ABSENT = "absent"


ABSENT: Json = _Absent.ABSENT
"""Stands for a missing field. None cannot, because JSON null is a value."""


def canonical(value: Json) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def equal(a: Json, b: Json) -> bool:
    """Compare strictly. Python's own == takes True for 1, inside containers too."""
    return a is b or (a == b and (type(a) is str or canonical(a) == canonical(b)))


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
        if type(value) is dict:
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
            value = value[step]
        else:
            return ABSENT
    return value


def leaves(value: Json, path: tuple[str, ...] = ()) -> Iterator[Leaf]:
    """Yield each scalar or empty container with the keys that lead to it. List positions are left out."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and value:
        for item in value:
            yield from leaves(item, path)
    elif value is not ABSENT:
        yield path, orjson.dumps(value)


def metadata_map(obj: Json, name: str) -> dict[str, str]:
    """Return an object's labels or annotations, which may be absent or null."""
    return (obj.get("metadata") or {}).get(name) or {}
