"""A naming convention that ties a reference (`subnetRefs`) to its resolved value (`subnetIDs`)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from webhook.core.limits import TooLarge
from webhook.core.lists import pair
from webhook.core.values import ABSENT, Json, Location, canonical, equal, is_empty, leaves, lookup

Siblings: TypeAlias = dict[str, set[str]]
"""Keys that have a value, by their lower case. Made once for a map, however many references it has."""

_SEARCH_BASE, _SEARCH_PER_ELEMENT, _BYTES_PER_TRY = 1024, 8, 256
"""How often unpaired elements are compared before a list counts as ambiguous. It keeps the time linear."""
_MAX_SPELLINGS = 16
"""Of one resolved value's key. Each is tried with each reference, which can have as many."""


def siblings(*parents: Json) -> Siblings:
    found: Siblings = {}
    for parent in parents:
        for key, value in parent.items():
            if not is_empty(value):
                found.setdefault(key.lower(), set()).add(key)
    return found


@dataclass(frozen=True, slots=True)
class References:
    suffix: str
    value_suffixes: tuple[str, ...]
    name: tuple[str, ...]
    namespace: tuple[str, ...]
    store: Literal["value", "reference"]
    targets: tuple[str, ...]

    def stem(self, key: str) -> str | None:
        """Return `subnet` for `subnetRef` and `subnetRefs`, and None for a key of another form."""
        singular = key.removesuffix("s")
        if singular.endswith(self.suffix) and singular != self.suffix:
            return singular.removesuffix(self.suffix)
        return None

    def is_reference(self, key: str, value: Json) -> bool:
        if self.suffix not in key or self.stem(key) is None:
            return False
        first = value[0] if isinstance(value, list) and value else value
        return lookup(first, self.name) is not ABSENT

    def value_keys(self, key: str, siblings: Siblings) -> list[str]:
        """Return the keys that could hold what the reference `key` resolves to."""
        names = _value_names(self.stem(key) or "", key.endswith("s"), self.value_suffixes)
        found = [name for lower in names for name in siblings.get(lower, ())]
        if found[_MAX_SPELLINGS:]:
            raise TooLarge(f"a reference has more than {_MAX_SPELLINGS} keys that could hold its value")
        return sorted(found)

    def find(self, value: Json, location: Location = ()) -> Iterator[tuple[Location, Json, str]]:
        """Yield each reference at any depth as its parent's location, the parent and its key."""
        if isinstance(value, dict):
            for key, item in value.items():
                if type(item) is dict or type(item) is list:
                    if self.suffix in key and self.is_reference(key, item):
                        yield location, value, key
                    else:
                        yield from self.find(item, (*location, key))
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.find(item, (*location, index))

    def resolves(self, key: str, old: Json, new: Json, in_new: Siblings) -> bool:
        """Whether `new` has gained the value of the reference `key` in `old`, one for one."""
        if not self.is_reference(key, old[key]):
            return False
        gained = [new[name] for name in self.value_keys(key, in_new) if is_empty(old.get(name))]
        if isinstance(old[key], list):
            return any(not isinstance(value, list) or len(value) == len(old[key]) for value in gained)
        return bool(gained)


def _value_names(stem: str, plural: bool, suffixes: tuple[str, ...]) -> set[str]:
    names = [stem + suffix for suffix in ("", *suffixes)]
    if plural:
        names = [stem, stem + "es", stem.removesuffix("y") + "ies", *(name + "s" for name in names)]
    return set(map(str.lower, names))


def extends(old: Json, new: Json, references: References | None) -> bool:
    """Whether `new` only adds to `old`, reorders its lists or resolves its references."""
    if isinstance(old, dict) and isinstance(new, dict):
        lost = []
        for key, value in old.items():
            if is_empty(value):
                continue
            if is_empty(new.get(key)):
                lost.append(key)
            elif not extends(value, new[key], references):
                return False
        in_new = siblings(new) if lost else {}
        return all(references and references.resolves(key, old, new, in_new) for key in lost)
    if isinstance(old, list) and isinstance(new, list):
        return _extends_list(old, new, references)
    return equal(old, new)


def _extends_list(old: list[Json], new: list[Json], references: References | None) -> bool:
    likely = pair(dict(enumerate(old)), dict(enumerate(new)))
    pairs = {i: j for i, j in likely.items() if extends(old[i], new[j], references)}
    taken = set(pairs.values())
    spare = {j: element for j, element in enumerate(new) if j not in taken}
    sizes = {j: len(canonical(element)) for j, element in spare.items()}
    budget = _SEARCH_BASE + _SEARCH_PER_ELEMENT * len(old)
    for i in (i for i in range(len(old)) if i not in pairs):
        size = len(canonical(old[i]))
        # To try a pair again would double the time with each level of lists.
        for j in (j for j in spare if j != likely.get(i)):
            if (budget := budget - 1 - (size + sizes[j]) // _BYTES_PER_TRY) < 0:
                return False
            if extends(old[i], spare[j], references):
                del spare[j]
                break
        else:
            return False
    return not (references and spare and _looks_resolved(old, list(spare.values()), references))


def _looks_resolved(old: list[Json], added: list[Json], references: References) -> bool:
    """A new element with a resolved value is most likely one that Git removed, written back late."""
    names = siblings({path[-1]: True for path, _ in leaves(added) if path})
    return any(references.value_keys(key, names) for _, _, key in references.find(old))
