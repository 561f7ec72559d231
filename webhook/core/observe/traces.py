"""What a hold records of managedFields, which will not show it once the deployer has inherited the unit."""

from webhook.core.digests import unpack
from webhook.core.fieldsets import FieldSet, Steps, members
from webhook.core.holds import Hold
from webhook.core.identity import Style
from webhook.core.ownership import Manager
from webhook.core.policy import Rule
from webhook.core.units import Unit
from webhook.core.write import Write


def _leaves(write: Write, unit: Unit, state: dict[Manager, FieldSet]) -> dict[Manager, set[Steps]]:
    found: dict[Manager, set[Steps]] = {}
    for claim in {write.claim(field) for field in unit.fields}:
        for manager, part in write.ownership.owners(claim, state).items():
            found.setdefault(manager, set()).update(members(part, claim.steps))
    return found


def _with_parents(leaves: set[Steps]) -> set[Steps]:
    return {leaf[:depth] for leaf in leaves for depth in range(len(leaf) + 1)}


def is_divided(write: Write, unit: Unit) -> bool:
    """Whether the API server owns a unit part by part. A reference and its value count as one."""
    if unit.is_reference or {type(unit.old), type(unit.new)}.isdisjoint((dict, list)):
        return False
    ownership, field = write.ownership, unit.fields[0]
    claim = write.claim(field)
    if not claim.exact or unit.old is not field.old or unit.new is not field.new:
        return claim.exact
    return any([*ownership.owners(claim).values(), *ownership.owners(claim, ownership.incoming).values()])


def dropped(write: Write, rule: Rule, unit: Unit) -> Hold | None:
    """Return the unit's hold if the controller's apply has let go. The API server may have pruned nothing."""
    hold = write.hold(rule, unit)
    if not hold or hold.by != write.who.manager or write.digests.of(unit.new) in hold.displaced:
        return None
    applied = _leaves(write, unit, write.ownership.incoming).get(write.own_entry(), ())
    return None if unpack(hold.applied) <= set(map(write.digests.place, applied)) else hold


def traced(write: Write, rule: Rule, unit: Unit, hold: Hold | None, note: Hold) -> Hold:
    """Add to the note of a controller's write, which follows the unit's `hold` if it had one."""
    ownership, place, name = write.ownership, write.digests.place, write.who.manager
    gone, applies = write.digests.absent(unit.new), write.who.style is Style.APPLY
    divided = bool(ownership.before) and is_divided(write, unit)
    if not (gone or applies or divided):
        return note
    was, now = _leaves(write, unit, ownership.before), _leaves(write, unit, ownership.incoming)
    appliers = write.appliers(rule, unit)
    mixed, deleted, by = (hold.mixed, unpack(hold.deleted), hold.by) if hold else (False, set(), "")
    if divided:
        declared = {leaf for manager in appliers for leaf in was.get(manager, ())}
        deleted.update(map(place, declared - _with_parents(set().union(*now.values()))))
        own = {leaf for manager in now if manager.name == name for leaf in now[manager]} - _with_parents(
            declared
        )
        if name not in rule.of_managers and not deleted.issuperset(map(place, own)):
            by = name
        if appliers and not hold:
            gits = _with_parents(
                {leaf for manager in filter(write.is_deployers, was) for leaf in was[manager]}
            )
            mixed = write.released(unit.address) or not all(leaves <= gits for leaves in was.values())
    applied: set[str] = set()
    if applies:
        # A part that the controller adds to a unit comes and goes freely.
        entry, earlier = write.own_entry(), unpack(hold.applied if hold and hold.by == name else "")
        taken = {
            leaf for manager in was if manager != entry for leaf in was[manager] - now.get(manager, set())
        }
        taken |= {write.claim(field).steps for field in unit.fields}
        applied = {mark for leaf in now.get(entry, ()) if (mark := place(leaf)) in earlier or leaf in taken}
    names = {m.name for m in (appliers if gone or deleted else ())}
    marks = "".join(sorted(deleted)), name if applied else by if divided else "", "".join(sorted(applied))
    return Hold(*note[:6], tuple(sorted(names)), mixed, *marks)
