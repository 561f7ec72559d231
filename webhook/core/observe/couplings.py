"""Fields that must agree, and so move together: those of built-in kinds, and those under one `together`.

A merge has some fields as they are stored and the rest as they are sent. So two fields can disagree in it
only if the write changes both, one is kept and the other lands.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from webhook.core.cases import CHANGES, LOOSE, Case, Sent, Side
from webhook.core.draft import Draft
from webhook.core.observe.coupled_fields import COUPLINGS
from webhook.core.observe.flips import Comparison, Flip, Place, Scoped, coupling_of, near
from webhook.core.observe.spared import sparing
from webhook.core.paths import split
from webhook.core.policy import Basis, Rule
from webhook.core.values import ABSENT, Json, Location, starts
from webhook.core.write import Write

_Ties = defaultdict[int, set[str]]
"""By a case's position."""


def tied(write: Write, cases: list[Case]) -> list[Case]:
    """Give the cases their ties. One that could never be kept gets none: what it changes counts as loose."""
    resource = write.request.resource
    built_in = resource in COUPLINGS
    contested: dict[int, Case] = {}
    sets: set[Scoped] = set()
    joined = pruned = False
    for index, case in enumerate(cases):
        rule = case.rule
        if (built_in or rule.together) and _is_contested(case):
            contested[index] = case
            joined = joined or bool(rule.together and rule.paths[1:])
            pruned = pruned or bool(case.leftovers)
            for field in case.unit.fields if built_in else ():
                sets.update(near(resource, field.new_at or field.old_at or ()))
    if not (sets or joined):
        return cases
    ties: _Ties = defaultdict(set)
    if sets:
        cases = sparing(write, cases, sets) if pruned else cases
        _tie_built_in(write, _without_leftovers(write.new, cases), contested, sets, ties)
    if joined:
        _tie_together(write, contested, ties)
    return [case._replace(ties=frozenset(ties[i])) if i in ties else case for i, case in enumerate(cases)]


def _is_contested(case: Case) -> bool:
    if case.side is not Side.AGAINST:
        return case.sent in (Sent.RESOLVED, Sent.UNDUE)
    keeps = case.evidence and (case.rule.basis is Basis.HOLD or case.rule.action == "keep")
    return bool(keeps and (case.sent in CHANGES or case.leftovers))


def _without_leftovers(new: Json, cases: list[Case]) -> Json:
    """A null stands for each, so that no element moves."""
    draft = Draft(new)
    for at in sorted(
        {field.new_at or () for case in cases for field in case.leftovers}, key=len, reverse=True
    ):
        draft.put(at, None)
    return draft.root


def _tie_together(write: Write, contested: dict[int, Case], ties: _Ties) -> None:
    members: dict[Rule, dict[str, list[int]]] = {}
    for index, case in contested.items():
        if case.rule.together and case.rule.paths[1:]:
            members.setdefault(case.rule, {}).setdefault(case.unit.address, []).append(index)
    for rule, by_address in members.items():
        changed = (u for u in write.units(rule, write.new) if not write.digests.same(u.old, u.new))
        loose = {_start(rule, unit.address) for unit in changed if unit.address not in by_address}
        for address, indexes in by_address.items():
            start = _start(rule, address)
            for index in indexes:
                ties[index].update([f"{rule.name} {start}", *([LOOSE] if start in loose else [])])


def _start(rule: Rule, address: str) -> str:
    return "".join(split(address.removeprefix("."))[: rule.together])


def _tie_built_in(
    write: Write, new: Json, contested: dict[int, Case], sets: set[Scoped], ties: _Ties
) -> None:
    units = None
    for name, staying, landing in _hazards(write, new, sets):
        units = units or _Units(contested)
        keepers = [(flip, units.touching(flip.place)) for flip in staying]
        if not any(indexes for _, indexes in keepers):
            continue
        loose = [flip.place for flip in landing if not units.cover(flip.place)]
        for flip, indexes in keepers:
            alone = all(place is flip.place for place in loose)
            for index in indexes:
                ties[index].update([name] if alone else [name, LOOSE])
        for flip in landing:
            for index in units.touching(flip.place):
                ties[index].add(name)


def _hazards(write: Write, new: Json, sets: set[Scoped]) -> Iterator[tuple[str, list[Flip], list[Flip]]]:
    """Yield each set in which some members must not stay as stored while others land, with those members."""
    comparison = Comparison(write.old, new)
    for scoped in sets:
        coupling = coupling_of(write.request.resource, scoped)
        mutual = coupling.left is coupling.right
        for scope in comparison.scopes(scoped[0]):
            left = comparison.flips(scope, coupling.left)
            right = left if mutual or not left else comparison.flips(scope, coupling.right)
            for side, (one, other) in enumerate(
                [(left, right)] if mutual else [(left, right), (right, left)]
            ):
                staying = _by_label(one, False if coupling.exclusive else None)
                for label, landing in _by_label(other, True if coupling.exclusive else None).items():
                    if label in staying and len({id(flip.place) for flip in staying[label] + landing}) > 1:
                        name = f"{coupling.name} {scoped[1]} {scope.new_at or scope.old_at} {label} {side}"
                        yield name, staying[label], landing


def _by_label(flips: list[Flip], but: bool | None) -> dict[Hashable, list[Flip]]:
    """Group the flips, less those of members that were `but`."""
    groups: dict[Hashable, list[Flip]] = {}
    for flip in flips:
        if but is None or flip.was is not but:
            groups.setdefault(flip.label, []).append(flip)
    return groups


class _Units:
    """Where the cases' fields lie, in the old object and in the new."""

    def __init__(self, cases: dict[int, Case]) -> None:
        self._at: defaultdict[tuple[bool, Location], set[int]] = defaultdict(set)
        self._below: defaultdict[tuple[bool, Location], set[int]] = defaultdict(set)
        for index, case in cases.items():
            for field in case.unit.fields:
                for stored, _, at in _sides(Place(field.old, field.new, field.old_at, field.new_at)):
                    self._at[stored, at].add(index)
                    for start in starts(at):
                        self._below[stored, start].add(index)

    def _around(self, place: Place) -> Iterator[int]:
        for stored, _, at in _sides(place):
            for start in starts(at):
                yield from self._at.get((stored, start), ())

    def touching(self, place: Place) -> set[int]:
        """Return the cases that have a member, or a part of it."""
        parts = (self._below.get((stored, at), ()) for stored, _, at in _sides(place))
        return set(self._around(place)).union(*parts)

    def cover(self, place: Place) -> bool:
        """Whether the member is as it was once all cases are kept."""
        if next(self._around(place), None) is not None:
            return True
        sides = list(_sides(place))
        return bool(self.touching(place)) if sides[1:] else self._fill(*sides[0])

    def _fill(self, stored: bool, value: Json, at: Location) -> bool:
        if (stored, at) in self._at or (stored, at) not in self._below:
            return (stored, at) in self._at
        items = value.items() if type(value) is dict else enumerate(value)
        return all(self._fill(stored, item, (*at, key)) for key, item in items)


def _sides(place: Place) -> Iterator[tuple[bool, Json, Location]]:
    for stored, value, at in ((True, place.old, place.old_at), (False, place.new, place.new_at)):
        if at is not None and value is not ABSENT:
            yield stored, value, at
