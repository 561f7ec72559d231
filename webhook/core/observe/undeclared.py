"""The controller's values that an apply would prune, because Git has left them to the controller."""

from webhook.core.cases import Case, Sent
from webhook.core.debts import debts
from webhook.core.draft import APPEND
from webhook.core.fieldsets import element_step, subtree
from webhook.core.holds import Hold
from webhook.core.ownership import Claim
from webhook.core.units import Field, Unit
from webhook.core.values import Json, Location, equal, lookup
from webhook.core.write import Write


def with_undeclared(write: Write, case: Case, hold: Hold) -> Case:
    """Leftovers then stay as well, unless they stand in place of Git's parts."""
    rule = case.rule
    overridden = rule.until == "released" and case.sent is Sent.NEW
    if overridden or case.released or rule.additions_only or rule.references:
        return case
    if not (fields := _undeclared(write, case.unit, hold)) or write.lapsed(rule, hold):
        return case
    return case._replace(undeclared=fields, leftovers=case.leftovers if hold.deleted else ())


def _undeclared(write: Write, unit: Unit, hold: Hold) -> tuple[Field, ...]:
    """What was derived from Git's value goes with it, as does all inside a removed element or parent."""
    ownership, entry = write.ownership, write.own_entry()
    before, now = ownership.before.get(entry), ownership.incoming.get(entry)
    if before == now:
        return ()
    homes = {f.old_at: f for f in unit.fields if write.claim(f).exact and _has_its_parent(write, f)}
    found = []
    for at, steps in debts(write, unit, hold, before, write.digests) if homes else ():
        home = next((homes[at[:depth]] for depth in range(len(at), 0, -1) if at[:depth] in homes), None)
        if home and subtree(now, steps) is None and (new_at := _locate(write, home, at, steps)):
            old, new = lookup(write.old, at), lookup(write.new, new_at)
            # A pruned value may have come back as its default.
            if not equal(old, new) or not ownership.owners(Claim(steps, True), ownership.incoming):
                found.append(Field(old, new, at, new_at, "", "", claim=Claim(steps, True)))
    return tuple(found)


def _has_its_parent(write: Write, field: Field) -> bool:
    """An empty map of labels vanishes without anyone removing it, as does the `data` of a built-in kind."""
    at = field.new_at
    if at is None or at[-1] == APPEND:
        return False
    return field.new_missing <= (len(at) == 3 if at[0] == "metadata" else write.built_in and len(at) == 2)


def _locate(write: Write, home: Field, at: Location, steps: tuple[str, ...]) -> Location | None:
    """Follow a leaf from its unit into the incoming object. Maps can be made again, and elements cannot."""
    found, node = list(home.new_at or ()), home.new
    for depth in range(len(home.old_at or ()), len(at)):
        step = at[depth]
        if isinstance(step, int):
            elements: list[Json] = node if type(node) is list else []
            keyed: list[Json] = [{steps[depth]: {}}]
            step = next(
                (i for i, item in enumerate(elements) if element_step(keyed, item) == steps[depth]), -1
            )
            if step < 0:
                return None
        found.append(step)
        node = lookup(node, (step,))
    return tuple(found)
