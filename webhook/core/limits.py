"""How much one decision takes on. Past a limit, the write is allowed unchanged.

Sizes are counted and nothing is timed, so a dry run gets the same answer as the write.
"""

from collections.abc import Iterable

import orjson

from webhook.core.values import Json, Location, lookup

MAX_DEPTH = 200
"""What is promised. orjson writes 255 levels, and a patch or a hold adds a few of its own."""
MAX_FIELDS = 10_000
"""Of one rule. Fewer than half as many holds fit in an object's annotations."""
MAX_ELEMENTS = 100_000
"""Of one list that a path goes into."""
MAX_PAIRED_LEAVES = 50_000
"""In the changed elements of one list without keys, old and new together."""
MAX_TEXT = 2_000_000
"""Of all paths, spelled out. The first 256 characters of each are free."""

_SMALL_BYTES = 16 * 1024
_FREE_LENGTH, _FREE_DEPTH, _FREE_ENTRIES = 256, 32, 32
_MAX_PRODUCT = 50_000


class TooLarge(Exception):
    """Its message is written for the log, and holds nothing of the object."""


def is_too_deep(error: Exception) -> bool:
    """Whether Python's recursion limit or orjson's is met first depends on the Python version."""
    return isinstance(error, RecursionError) or (
        isinstance(error, TypeError) and "Recursion limit" in str(error)
    )


def is_small(obj: Json) -> bool:
    """Whether it needs no check. No rule reads the status, which can be most of an object."""
    return len(orjson.dumps(obj | {"status": None})) <= _SMALL_BYTES


def check_size(obj: Json, roots: Iterable[Location]) -> None:
    """Refuse an object in which two sizes multiply. Rules read only what lies below their `roots`."""
    metadata = obj.get("metadata") or {}
    entries, owners = metadata.get("managedFields") or (), metadata.get("ownerReferences") or ()
    values = _measure([lookup(obj, root) for root in roots])
    _measure([entry.get("fieldsV1") for entry in entries])
    for others, name in ((entries, "field managers"), (owners, "ownerReferences")):
        if values * (len(others) - _FREE_ENTRIES) > _MAX_PRODUCT:
            raise TooLarge(f"the object has too many {name} for so many fields")


def _measure(roots: list[Json]) -> int:
    """Count the values, level by level."""
    level = [(root, 0) for root in roots]
    values = text = nesting = depth = 0
    while level:
        values += len(level)
        text += sum(length - _FREE_LENGTH for _, length in level if length > _FREE_LENGTH)
        nesting += len(level) * max(depth - _FREE_DEPTH, 0)
        if text > MAX_TEXT:
            raise TooLarge("the object has too many fields under long keys")
        if nesting > _MAX_PRODUCT:
            raise TooLarge("the object has too many values that are nested deeply")
        level, depth = [child for value, length in level for child in _children(value, length)], depth + 1
    return values


def _children(value: Json, length: int) -> list[tuple[Json, int]]:
    """Each comes with the length of its path. Any text of an element may be its key."""
    if type(value) is dict:
        return [(item, length + len(key)) for key, item in value.items()]
    return [(item, length + _texts(item)) for item in value] if type(value) is list else []


def _texts(element: Json) -> int:
    return sum(len(item) for item in element.values() if type(item) is str) if type(element) is dict else 0
