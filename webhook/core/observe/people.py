"""A person's edits inside pinned units. Each frees the leaves that it touched, and no others."""

from collections.abc import Iterator

import orjson

from webhook.core.cases import Role
from webhook.core.fieldsets import subtree
from webhook.core.holds import NO_HOLDS
from webhook.core.identity import Style
from webhook.core.ownership import Manager
from webhook.core.paths import Elements, Keys, ListKey, Step
from webhook.core.policy import Rule
from webhook.core.units import Field, Unit, Walk
from webhook.core.write import Write


def owners_of(write: Write, field: Field) -> list[Manager]:
    if write.digests.absent(field.old):
        return []
    claim = write.claim(field)
    parts = write.ownership.owners(claim)
    # Whoever put a keyed element there owns the element itself; others may own a field in it.
    if claim.steps and claim.steps[-1].startswith("k:"):
        return [manager for manager, part in parts.items() if not part or "." in part]
    return list(parts)


def is_edited(write: Write, unit: Unit) -> bool:
    """Whether only a person owns what the write changes. Fields that move together go with any one."""
    changed = [field for field in unit.fields if not write.digests.same(field.old, field.new)]
    return any(
        {*map(write.role, owners_of(write, field))} == {Role.PERSON} for field in changed or unit.fields
    )


def parts(write: Write, unit: Unit, everything: bool = False) -> Iterator[Unit]:
    """Split a unit as far down as a person has edited some of it, or a release has marked it."""
    roles = {*map(write.role, write.ownership.owners(write.claim(unit.fields[0])))}
    marked = write.marks and write.marks.below(unit.address)
    below = (
        _below(write, unit, everything)
        if (marked or Role.PERSON in roles) and roles != {Role.PERSON}
        else None
    )
    if not below:
        yield unit
        return
    # What Git adds may stand in place of what the person had. Holding it back could leave neither.
    absent = write.digests.absent
    replaced = any(absent(p.new) and (write.released(p.address) or is_edited(write, p)) for p in below)
    for part in below:
        if not (replaced and absent(part.old)):
            yield from parts(write, part, everything)


def removed(write: Write, rule: Rule) -> list[Unit]:
    """Return what a person's write takes out of pinned units, or reorders. No owner will tell of that."""
    if write.role(write.own_entry()) is not Role.PERSON:
        return []
    return [part for unit in write.units(rule, write.new) for part in _removed_within(write, unit)]


def _removed_within(write: Write, unit: Unit) -> Iterator[Unit]:
    absent, below = write.digests.absent, _below(write, unit, False)
    if below == [] or (
        not absent(unit.new) and any(absent(f.new) and not absent(f.old) for f in unit.fields)
    ):
        yield unit
    for part in below or ():
        yield from [part] if absent(part.new) else _removed_within(write, part)


def awaited(write: Write, rule: Rule) -> list[Unit]:
    """Return the marked parts of pinned units that this apply does not declare. They await another's."""
    if not write.marks or write.who.style is not Style.APPLY:
        return []
    entry, found = write.ownership.incoming.get(write.own_entry()), []
    for unit in write.units(rule, write.new, True):
        if unit.old == unit.new and all(subtree(entry, write.claim(f).steps) is None for f in unit.fields):
            found += [unit._replace(address=at) for at in write.marks.below(unit.address)]
    return found


def taken_over(write: Write, rule: Rule) -> list[Unit]:
    """Return what only a person's edit owned of pinned units, if this write takes over such entries.

    Flux and Pulumi do that just before they apply, which would pass the person's value off as Git's.
    """
    gone = write.ownership.before.keys() - write.ownership.incoming if write.who.style is Style.ECHO else ()
    units = write.units(rule, write.new, True) if Role.PERSON in map(write.role, gone) else ()
    return [part for unit in units for part in parts(write, unit, True) if is_edited(write, part)]


def _below(write: Write, unit: Unit, everything: bool) -> list[Unit] | None:
    """Return a unit's keys or elements, if the API server owns them one by one."""
    field = unit.fields[0]
    if unit.old is not field.old or type(field.old) is not type(field.new):
        return None
    claim = write.claim(field)
    nodes = write.ownership.owners(claim).values() if claim.exact else ()
    child = next((step for node in nodes for step in node if step != "."), None)
    if child is None:
        return None
    step: Step = Keys("*")
    if not child.startswith("f:"):
        names = orjson.loads(child[2:]) if child.startswith("k:") else ["@value"]
        step = Elements(tuple(ListKey(name, (name,), None) for name in names))
    return Walk(NO_HOLDS, write.digests, None, everything).split(field, step)
