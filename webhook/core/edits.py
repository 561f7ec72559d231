"""Putting stored values back into the incoming object, together with their owners."""

from typing import NamedTuple

from webhook.core.decision import Cause
from webhook.core.draft import APPEND, Draft
from webhook.core.units import Field, Unit
from webhook.core.values import ABSENT, Json, Location, equal, lookup
from webhook.core.write import Write


class Edit(NamedTuple):
    field: Field
    value: Json
    """The stored value, or ABSENT to remove the field."""

    @property
    def at(self) -> Location:
        return self.field.new_at or ()


def obstacle(write: Write, unit: Unit, created: int = 0) -> Cause | None:
    """Say why a unit cannot be put back safely. On an invalid object Flux may delete and recreate."""
    for field in unit.fields:
        if write.digests.absent(field.old):
            continue
        at = field.new_at
        if at is None:
            return Cause.PARENT_REMOVED
        # An empty map of labels or a built-in kind's empty list vanishes without anyone removing it.
        vanishes = (at[0] == "metadata" and len(at) == 3) or (write.built_in and at[-1] == APPEND)
        if field.new_missing > max(created, vanishes):
            return Cause.PARENT_REMOVED
        if at[-1] == APPEND and _name_taken(write, field):
            return Cause.NAME_TAKEN
    return None


def _name_taken(write: Write, field: Field) -> bool:
    """Ports are keyed by number but must also differ in name; so must any list where names did before."""
    name = lookup(field.old, ("name",))
    if name is ABSENT:
        return False
    before, after = write.names(write.old, field.old_at or ()), write.names(write.new, field.new_at or ())
    return before[str(name)] == 1 and after[str(name)] > 0


def undo(write: Write, unit: Unit) -> list[Edit]:
    return [Edit(field, field.old) for field in unit.fields if not write.digests.same(field.old, field.new)]


def commit(write: Write, edits: list[Edit]) -> None:
    """Make the edits, all of which were found in the incoming object, and repair their ownership."""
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
    _repair_ownership(write, edits)
    for at in emptied:
        if (claim := write.ownership.claim(write.new, at)).exact:
            write.ownership.restore(claim)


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
    """Kept elements follow the writer's own. But if the list is otherwise as stored, leave it as stored."""
    kept = {(field.old_at or ())[-1] for field in fields}
    stored = lookup(write.old, (fields[0].old_at or ())[:-1])
    own = [element for index, element in enumerate(stored) if index not in kept]
    if equal(own, lookup(draft.root, at)[: -len(fields)]):
        draft.put(at, stored)


def _repair_ownership(write: Write, edits: list[Edit]) -> None:
    ownership = write.ownership
    done = set()
    for field, value in edits:
        claim = write.claim(field)
        if claim in done:
            continue
        done.add(claim)
        if value is not field.old:
            if claim.exact:
                ownership.transfer(claim, list(ownership.after), [])
        elif claim.exact or not write.who.deployer or _wholly_undone(write, field, len(claim.steps)):
            ownership.restore(claim)


def _wholly_undone(write: Write, field: Field, depth: int) -> bool:
    """An atomic value with a real change in it stays with the deployer that made the change."""
    stored = lookup(write.old, (field.old_at or field.new_at or ())[:depth])
    return write.digests.same(stored, lookup(write.result, (field.new_at or ())[:depth]))
