"""What a write changes among the members of a set, and which sets a field can belong to."""

from collections import Counter
from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from webhook.core.globs import matches
from webhook.core.observe.coupled_fields import COUPLINGS
from webhook.core.observe.sets import Coupling, Member
from webhook.core.pairing import pair
from webhook.core.paths import Elements, Key, Keys, Step, parse
from webhook.core.values import ABSENT, Json, Location, lookup


class Place(NamedTuple):
    """One field in both objects. Its location is None where it is absent."""

    old: Json
    new: Json
    old_at: Location | None
    new_at: Location | None
    key: str = ""
    """The last key or element name that a wildcard took on the way."""


class Flip(NamedTuple):
    """A member that a write changes."""

    place: Place
    label: Hashable
    """Which of the sets at this scope it belongs to."""
    was: bool | None
    """Whether the member was true, and no longer is; None if it is its value that counts."""


Scoped = tuple[str, int]
"""One of a coupling's scopes, and the coupling's position in the resource's list."""


@dataclass(slots=True)
class _Node:
    children: dict[str | None, "_Node"] = field(default_factory=dict)
    """By key: `*` for a pattern, and None for a list's elements."""
    here: set[Scoped] = field(default_factory=set)
    below: set[Scoped] = field(default_factory=set)


@cache
def _steps(path: str) -> tuple[Step, ...]:
    return parse(path).steps if path else ()


@cache
def _tree(resource: str) -> _Node:
    root = _Node()
    for index, coupling in enumerate(COUPLINGS[resource]):
        for scope in coupling.scopes:
            for member in {*coupling.left, *coupling.right}:
                node = root
                for step in _steps(scope) + _steps(member.path):
                    node.below.add((scope, index))
                    name = step.name if type(step) is Key else "*" if type(step) is Keys else None
                    node = node.children.setdefault(name, _Node())
                node.here.add((scope, index))
    return root


def near(resource: str, at: Location) -> Set[Scoped]:
    """Return the sets that may have a member at, above or below a location."""
    found: set[Scoped] = set()
    nodes = [_tree(resource)]
    for step in at:
        names = (step, "*") if type(step) is str else (None,)
        nodes = [node.children[name] for node in nodes for name in names if name in node.children]
        if not nodes:
            return found
        for node in nodes:
            found |= node.here
    return found.union(*[node.below for node in nodes])


class Comparison:
    """Walks two objects at once. Unless `everything` is set, it skips what they agree in."""

    def __init__(self, old: Json, new: Json, everything: bool = False) -> None:
        self._root, self._everything = Place(old, new, (), ()), everything
        self._scopes: dict[str, list[Place]] = {}
        self._paired: dict[tuple[int, int, Elements], list[tuple[int | None, int | None]]] = {}

    def scopes(self, path: str) -> list[Place]:
        """An element that only one object has is kept or lost whole, so nothing within it can disagree."""
        if path not in self._scopes:
            self._scopes[path] = self._follow(self._root, path, False)
        return self._scopes[path]

    def places(self, scope: Place, member: Member) -> list[Place]:
        return self._follow(scope, member.path, True)

    def flips(self, scope: Place, members: tuple[Member, ...]) -> list[Flip]:
        return [flip for m in members for place in self.places(scope, m) for flip in _flips(m, place)]

    def _follow(self, start: Place, path: str, unpaired: bool) -> list[Place]:
        places, steps = [start], _steps(path)
        # Most walks end at their first key.
        if steps and type(steps[0]) is Key and type(start.old) is type(start.new) is dict:
            name = steps[0].name
            if start.old.get(name) == start.new.get(name) and not self._everything:
                return []
        for step in steps:
            if not places:
                break
            below = [each for place in places for each in self._step(place, step, unpaired)]
            places = below if self._everything else [each for each in below if each.old != each.new]
        return places

    def _step(self, place: Place, step: Step, unpaired: bool) -> Iterator[Place]:
        if type(step) is Key:
            yield _child(place, step.name, step.name, place.key)
        elif type(step) is Keys:
            maps = [each for each in (place.old, place.new) if type(each) is dict]
            for name in {name: None for each in maps for name in each if matches(step.pattern, name)}:
                # After a pattern's domain, as in an annotation, stands the name of something else.
                yield _child(place, name, name, name.removeprefix(step.pattern.partition("/*")[0] + "/"))
        elif type(step) is Elements:
            old, new = (each if type(each) is list else [] for each in (place.old, place.new))
            key = (id(place.old), id(place.new), step)
            if key not in self._paired:
                self._paired[key] = _pairs(old, new, step)
            for i, j in self._paired[key]:
                if unpaired or None not in (i, j):
                    name = lookup(new[j or 0] if i is None else old[i], ("name",))
                    yield _child(place, i, j, name if type(name) is str else "")


def _child(place: Place, was: str | int | None, now: str | int | None, key: str) -> Place:
    old = ABSENT if was is None else lookup(place.old, (was,))
    new = ABSENT if now is None else lookup(place.new, (now,))
    old_at = None if was is None or old is ABSENT or old is None else (*(place.old_at or ()), was)
    new_at = None if now is None or new is ABSENT or new is None else (*(place.new_at or ()), now)
    return Place(old if old_at else ABSENT, new if new_at else ABSENT, old_at, new_at, key)


def _pairs(old: list[Json], new: list[Json], step: Elements) -> list[tuple[int | None, int | None]]:
    """Pair by key, and by content where there is none or several share it."""
    before, after = (
        {i: step.identify(e) for i, e in enumerate(each) if e is not None} for each in (old, new)
    )
    doubled = {
        token for each in (before, after) for token, count in Counter(each.values()).items() if count > 1
    }
    positions = {token: j for j, token in after.items() if token not in doubled}
    pairs = {i: positions[token] for i, token in before.items() if token in positions}
    if doubled:
        left = {i: old[i] for i, token in before.items() if token in doubled}
        pairs |= pair(left, {j: new[j] for j, token in after.items() if token in doubled})
    taken = set(pairs.values())
    return [*((i, pairs.get(i)) for i in before), *((None, j) for j in after if j not in taken)]


def label(member: Member, place: Place, found: Json) -> Hashable:
    return place.key if member.by == "key" else str(found) if member.by else ""


def passes(member: Member, found: Json) -> bool:
    """Whether a value passes the member's test, before any negation."""
    return found is not ABSENT and member.test is not None and member.test(found)


def _flips(member: Member, place: Place) -> Iterator[Flip]:
    if member.filled and place.new is ABSENT:
        return
    if member.test is None:
        yield Flip(place, label(member, place, None), None)
        return
    was, now = passes(member, place.old), passes(member, place.new)
    if was and (not now or member.by == "value"):
        yield Flip(place, label(member, place, place.old), not member.negated)
    if now and (not was or member.by == "value"):
        yield Flip(place, label(member, place, place.new), member.negated)


def coupling_of(resource: str, scoped: Scoped) -> Coupling:
    return COUPLINGS[resource][scoped[1]]
