"""Putting values back into the sent object."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.core.decision import Reason
from webhook.core.draft import APPEND, Draft
from webhook.core.lists import pair
from webhook.core.managed_fields import FieldPath
from webhook.core.review import Review
from webhook.core.values import ABSENT, Json, Location, equal, lookup
from webhook.core.verdict import Edit
from webhook.core.walk import Part


class Merged(NamedTuple):
    """The content to store."""

    result: Json
    edits: Sequence[Edit] = ()
    """Those that no other encloses."""
    removed: Sequence[FieldPath] = ()
    """What has gone besides: parents that a removal has emptied, and one of a reference and its value."""
    respelled: bool = False
    repairs: Sequence[Reason] = ()


def _at(edit: Edit) -> Location:
    return edit.part.sent_at or ()


def restore(review: Review, edits: list[Edit]) -> Merged:
    """Make the edits, all of which were found in the sent object."""
    if not edits:
        return Merged(review.sent, respelled=review.holds.respelled)
    edits = _outermost(edits)
    draft = Draft(review.sent)
    appended: dict[Location, list[Part]] = {}
    for edit in edits:
        if edit.value is not ABSENT:
            draft.put(_at(edit), edit.value)
            if _at(edit)[-1] == APPEND:
                appended.setdefault(_at(edit)[:-1], []).append(edit.part)
    removals = {_at(edit): edit.part for edit in edits if edit.value is ABSENT}
    emptied = []
    # From the end and from the inside, so that no removal moves an element that is still to be found.
    for at in sorted([*removals, *appended], key=lambda at: [(type(s) is int, s) for s in at], reverse=True):
        if at in removals:
            emptied += _remove(draft, at, removals[at].live_missing)
        else:
            _keep_order(review, draft, at, appended[at])
    removed = [review.managed.locate(review.sent, at) for at in emptied]
    return Merged(draft.root, edits, removed, review.holds.respelled)


def _remove(draft: Draft, at: Location, new_parents: int) -> list[Location]:
    """Remove a part, and return the parents that go with it: the stored object lacks them too."""
    draft.put(at, ABSENT)
    emptied = []
    for parent in (at[:-up] for up in range(1, min(new_parents + 1, len(at)))):
        if lookup(draft.root, parent):
            break
        draft.put(parent, ABSENT)
        emptied.append(parent)
    return emptied


def _outermost(edits: list[Edit]) -> list[Edit]:
    if len(edits) <= 1:
        return edits
    whole = {_at(edit) for edit in edits}
    distinct = {
        (_at(edit), edit.part.live_at if _at(edit)[-1] == APPEND else None): edit
        for edit in edits
        if not any(_at(edit)[:depth] in whole for depth in range(1, len(_at(edit))))
    }
    return list(distinct.values())


def _keep_order(review: Review, draft: Draft, at: Location, parts: list[Part]) -> None:
    """Move the appended elements to their places, which matter for routes, variables and init containers."""
    indexes = [int((part.live_at or ())[-1]) for part in parts]
    stored = lookup(review.stored, (parts[0].live_at or ())[:-1])
    kept, merged = set(indexes), lookup(draft.root, at)
    others = {index: element for index, element in enumerate(stored) if index not in kept}
    own, last = merged[: -len(parts)], max(others, default=-1)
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
