"""Keeping fields that need no hold: those that managedFields gives to another writer, and pinned ones."""

from webhook.core.decision import Cause, Outcome
from webhook.core.edits import Edit, obstacle, undo
from webhook.core.identity import Style, is_edit
from webhook.core.images import repository
from webhook.core.ownership import Manager
from webhook.core.policy import OTHERS, Basis, Rule
from webhook.core.units import Unit
from webhook.core.values import Location
from webhook.core.write import Write

_OUTCOMES = {"keep": Outcome.KEPT, "warn": Outcome.WARNED, "deny": Outcome.DENIED}


def protect(write: Write, rule: Rule, rules: list[Rule]) -> list[Edit]:
    """Judge one rule's units on a write by a writer that the rule is against."""
    edits = []
    controllers_own: set[Location] | None = None
    for unit in write.units(rule, write.new):
        if not _is_attacked(write, rule, unit) or not is_protected(write, rule, unit):
            continue
        if controllers_own is None:
            controllers_own = _controllers_own(write, rules)
        at = unit.fields[0].old_at or ()
        if any(at[:depth] in controllers_own for depth in range(1, len(at) + 1)):
            continue
        if write.condition(rule) is False:
            continue
        detail, names = "", [rule.name, rule.name.partition("/")[0]]
        if rule.compare == "repository" and isinstance(unit.new, str) and write.request.resource != "secrets":
            detail = f"from {repository(str(unit.old))} to {repository(unit.new)}"
            names += [repository(unit.new), unit.new.partition("@")[0].rsplit(":", 1)[0], unit.new]
        if write.released(unit.address) and write.who.deployer:
            write.say(Outcome.PASSED, Cause.RELEASED, rule, unit.address)
        elif rule.basis is Basis.PIN and write.allows(*names):
            write.say(Outcome.PASSED, Cause.ALLOWED, rule, unit.address)
        elif rule.action == "keep" and (cause := obstacle(write, unit)):
            write.say(Outcome.PASSED, cause, rule, unit.address)
        else:
            cause = Cause.PINNED if rule.basis is Basis.PIN else Cause.OWNED
            write.say(_OUTCOMES[rule.action], cause, rule, unit.address, detail)
            if rule.action == "keep" and not rule.audit:
                write.kept.add(unit.address)
                edits += undo(write, unit)
    return edits


def edits_taken_over(write: Write, rules: list[Rule]) -> list[str]:
    """Return the pinned units that only a person's edit owned, if this write takes over such entries.

    Flux and Pulumi do that just before they apply, which would pass the person's value off as Git's.
    """
    ownership = write.ownership
    if write.who.style is not Style.ECHO or not any(
        map(is_edit, ownership.before.keys() - ownership.incoming)
    ):
        return []
    return [
        unit.address
        for rule in rules
        if rule.basis is Basis.PIN and not rule.audit and write.is_against(rule)
        for unit in write.units(rule, write.new, True)
        if not is_protected(write, rule, unit)
    ]


def _is_attacked(write: Write, rule: Rule, unit: Unit) -> bool:
    digests = write.digests
    if digests.absent(unit.old) or digests.same(unit.old, unit.new):
        return False
    if rule.removals_only:
        return digests.absent(unit.new)
    if rule.compare == "repository":
        strings = isinstance(unit.old, str) and isinstance(unit.new, str)
        return strings and repository(unit.old) != repository(unit.new)
    return True


def is_protected(write: Write, rule: Rule, unit: Unit) -> bool:
    owners: dict[Manager, None] = {}
    for field in unit.fields:
        if not write.digests.absent(field.old):
            claim = write.claim(field)
            parts = write.ownership.owners(claim)
            # Whoever put a keyed element there owns the element itself; others may own a field in it.
            if claim.steps and claim.steps[-1].startswith("k:"):
                parts = {manager: part for manager, part in parts.items() if not part or "." in part}
            owners.update(dict.fromkeys(parts))
    if rule.basis is Basis.PIN:
        return not owners or any(write.is_deployers(m) or not is_edit(m) for m in owners)
    own = [m for m in owners if m.name == write.who.manager or m.name in rule.against_managers]
    if OTHERS in rule.of_names:
        return bool(owners) and not own
    # A field that both have set to the same value is the writer's to change, but not to remove.
    if own and not write.digests.absent(unit.new):
        return False
    return any(manager.name in rule.of_managers and write.is_deployers(manager) for manager in owners)


def _controllers_own(write: Write, rules: list[Rule]) -> set[Location]:
    """What this writer holds, or now sets under a rule of its own, even though a deployer owns it."""
    return {
        field.old_at or ()
        for rule in rules
        if rule.basis is Basis.HOLD and write.is_of(rule)
        for unit in write.units(rule, write.new)
        if not write.digests.absent(unit.new) or write.hold(rule, unit)
        for field in unit.fields
    }
