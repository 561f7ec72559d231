"""Putting stored values back into the incoming object."""

from webhook.core.cases import Edit
from webhook.core.draft import APPEND, Draft
from webhook.core.pairing import pair
from webhook.core.policy import Rule
from webhook.core.units import Field, Unit
from webhook.core.values import ABSENT, Json, Location, equal, lookup
from webhook.core.write import Write


def undo(write: Write, unit: Unit) -> list[Edit]:
    return [Edit(field, field.old) for field in unit.fields if not write.digests.same(field.old, field.new)]


def handed_back(rule: Rule, unit: Unit, value: Json) -> list[Edit]:
    """Return the edits that give a unit the value from its hold."""
    if not rule.together:
        return [Edit(unit.fields[0], ABSENT if value is None else value)]
    start = len(unit.address) - len("".join(unit.path.tokens[rule.together :]))
    edits = [Edit(field, value.get(field.address[start:], ABSENT)) for field in unit.fields]
    return [edit for edit in edits if not equal(edit.value, edit.field.new)]


def make(write: Write, edits: list[Edit]) -> tuple[list[Edit], list[Location]]:
    """Make the edits, all of which were found in the incoming object.

    Return those that no other encloses, and the parents that went with a removed field.
    """
    edits = _outermost(edits)
    draft = Draft(write.new)
    appended: dict[Location, list[Field]] = {}
    for edit in edits:
        if edit.value is not ABSENT:
            draft.put(edit.at, edit.value)
            if edit.at[-1] == APPEND:
                appended.setdefault(edit.at[:-1], []).append(edit.field)
    removals = {edit.at: edit.field for edit in edits if edit.value is ABSENT}
    emptied = []
    # From the end and from the inside, so that no removal moves an element that is still to be found.
    for at in sorted([*removals, *appended], key=lambda at: [(type(s) is int, s) for s in at], reverse=True):
        if at in removals:
            emptied += _remove(draft, at, removals[at].old_missing)
        else:
            _keep_order(write, draft, at, appended[at])
    write.result = draft.root
    return edits, emptied


def _remove(draft: Draft, at: Location, new_parents: int) -> list[Location]:
    """Remove a field, and return the parents that go with it: the stored object lacks them too."""
    draft.put(at, ABSENT)
    emptied = []
    for parent in (at[:-up] for up in range(1, min(new_parents + 1, len(at)))):
        if lookup(draft.root, parent):
            break
        draft.put(parent, ABSENT)
        emptied.append(parent)
    return emptied


def _outermost(edits: list[Edit]) -> list[Edit]:
    if len(edits) == 1:
        return edits
    whole = {edit.at for edit in edits}
    distinct = {
        (edit.at, edit.field.old_at if edit.at[-1] == APPEND else None): edit
        for edit in edits
        if not any(edit.at[:depth] in whole for depth in range(1, len(edit.at)))
    }
    return list(distinct.values())


def _keep_order(write: Write, draft: Draft, at: Location, fields: list[Field]) -> None:
    """Move the appended elements to their places, which matter for routes, variables and init containers."""
    indexes = [int((field.old_at or ())[-1]) for field in fields]
    stored = lookup(write.old, (fields[0].old_at or ())[:-1])
    kept, merged = set(indexes), lookup(draft.root, at)
    others = {index: element for index, element in enumerate(stored) if index not in kept}
    own, last = merged[: -len(fields)], max(others, default=-1)
    places: dict[int, int] = {}
    if inside := {index for index in kept if 0 <= index < last}:
        if equal(list(others.values()), own):
            survivors = {index: place for place, index in enumerate(others)}
        else:
            survivors = pair(others, dict(enumerate(own)))
        places = _places(inside, last, survivors)
    ranks = [(place, len(stored)) for place in range(len(own))]
    ranks += [(places.get(index, len(own)), len(stored) if index == APPEND else index) for index in indexes]
    draft.put(at, [merged[i] for i in sorted(range(len(merged)), key=ranks.__getitem__)])


def _places(inside: set[int], last: int, survivors: dict[int, int]) -> dict[int, int]:
    """Each goes before the next stored element that is still there, or else after all that are."""
    places, place = {}, max(survivors.values(), default=-1) + 1
    for index in range(last, -1, -1):
        if index in inside:
            places[index] = place
        place = survivors.get(index, place)
    return places
