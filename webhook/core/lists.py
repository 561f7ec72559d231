"""Pairing the elements of two lists by content, in time linear in their size."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import TypeAlias, TypeVar

from webhook.core.limits import MAX_PAIRED_LEAVES, TooLarge
from webhook.core.values import Json, canonical, leaves

_Mark = TypeVar("_Mark", bound=Hashable)
_Leaf: TypeAlias = tuple[int, bytes]
"""The number of the keys that lead to a value, and the value. Numbers compare at once, unlike long keys."""
_Places: TypeAlias = dict[tuple[int, str], int]
"""The number of each key under each numbered parent. An element's own is 0."""

_NAMES = {1: "name", 2: "id", 3: "key"}
"""By Kubernetes convention these identify an element, so a difference in one outweighs any likeness."""

_ROUNDS = 3
"""Each round's pairs can make another leaf distinctive. A fixed number keeps the time linear."""


def pair(old: Mapping[int, Json], new: Mapping[int, Json], ignore: tuple[str, ...] = ()) -> dict[int, int]:
    """Map old positions to new ones. Elements in doubt stay unpaired; position never decides.

    Leaves under `ignore`, the contested field, say nothing about identity.
    """
    pairs = _unique(((_text(v), i) for i, v in old.items()), ((_text(v), i) for i, v in new.items()))
    taken = set(pairs.values())
    if len(pairs) in (len(old), len(new)):
        return pairs
    rest = [v for i, v in old.items() if i not in pairs] + [v for i, v in new.items() if i not in taken]
    if next(islice(leaves(rest), MAX_PAIRED_LEAVES, None), None):
        raise TooLarge(f"a list without keys has more than {MAX_PAIRED_LEAVES:,} values in changed elements")
    places: _Places = {(0, name): place for place, name in _NAMES.items()}
    ignored = 0
    for key in ignore:
        ignored = places.setdefault((ignored, key), len(places) + 1)
    left = {i: _content(v, places, ignored) for i, v in old.items() if i not in pairs}
    right = {i: _content(v, places, ignored) for i, v in new.items() if i not in taken}
    found = _unique(((v, i) for i, v in left.items()), ((v, i) for i, v in right.items()))
    for _ in range(_ROUNDS):
        for i, j in found.items():
            del left[i], right[j]
        pairs.update(found)
        found = _most_alike(left, right)
        if not found:
            break
    return pairs | found


def _text(value: Json) -> bytes:
    return _trimmed(canonical(value))


def _trimmed(data: bytes) -> bytes:
    """What orjson returns keeps its 4 KiB buffer, however short it is."""
    return memoryview(data).tobytes()


def _content(value: Json, places: _Places, ignored: int) -> frozenset[_Leaf]:
    found, pending = [], [(0, value)]
    for at, item in pending:
        if ignored and at == ignored:
            continue
        if isinstance(item, dict) and item:
            pending += [(places.setdefault((at, key), len(places) + 1), each) for key, each in item.items()]
        elif isinstance(item, list) and item:
            pending += [(at, each) for each in item]
        else:
            found.append((at, _text(item)))
    return frozenset(found)


def _sole(marks: Iterable[tuple[_Mark, int]]) -> dict[_Mark, int]:
    seen: dict[_Mark, int] = {}
    for mark, index in marks:
        seen[mark] = -1 if mark in seen else index
    return {mark: index for mark, index in seen.items() if index >= 0}


def _unique(old: Iterable[tuple[_Mark, int]], new: Iterable[tuple[_Mark, int]]) -> dict[int, int]:
    right = _sole(new)
    return {index: right[mark] for mark, index in _sole(old).items() if mark in right}


def _most_alike(old: dict[int, frozenset[_Leaf]], new: dict[int, frozenset[_Leaf]]) -> dict[int, int]:
    """Pair by the leaves that only one element on each side has. They must all point the same way."""
    left = _sole((leaf, index) for index, content in old.items() for leaf in content)
    right = _sole((leaf, index) for index, content in new.items() for leaf in content)
    links = {(index, right[leaf]) for leaf, index in left.items() if leaf in right}
    alike = [(i, j) for i, j in links if _alike(old[i], new[j])]
    olds, news = Counter(i for i, _ in alike), Counter(j for _, j in alike)
    return {i: j for i, j in alike if olds[i] == 1 and news[j] == 1}


def _alike(old: frozenset[_Leaf], new: frozenset[_Leaf]) -> bool:
    shared = old & new
    conflicts = {path for path, _ in old - new} & {path for path, _ in new - old}
    if not conflicts.isdisjoint(_NAMES):
        return False
    return len(shared) > len(conflicts) or any(path in _NAMES for path, _ in shared)
