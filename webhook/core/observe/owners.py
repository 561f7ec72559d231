"""The facts about units that need no hold: those that managedFields gives to a writer, and pinned ones."""

from collections.abc import Iterator, Sequence

from webhook.core.cases import Case, Evidence, Role, Sent, Side
from webhook.core.decision import Cause
from webhook.core.holds import Hold
from webhook.core.images import repository
from webhook.core.observe import people
from webhook.core.observe.manifests import declares
from webhook.core.observe.obstacles import obstacle
from webhook.core.policy import OTHERS, Basis, Rule
from webhook.core.units import Unit
from webhook.core.values import Location, starts
from webhook.core.write import Write


def cases(write: Write, rule: Rule, rules: Sequence[Rule]) -> Iterator[Case]:
    takes = rule.basis is Basis.OWNER and _may_take_atomic(write, rule)
    units = write.units(rule, write.new, takes)
    if rule.basis is Basis.PIN:
        units = [
            part for unit in units if _is_attacked(write, rule, unit) for part in people.parts(write, unit)
        ]
        yield from freed(rule, people.taken_over(write, rule) + people.awaited(write, rule))
    holds = {u.address: write.hold(rule, u) for u in units} if rule.of_names & write.holds.writers else {}
    # Where holds say which units of an atomic value are the deployer's, the others are not.
    told = {write.claim(unit.fields[0]) for unit in units if holds.get(unit.address)} if holds else ()
    controllers_own: set[Location] | None = None
    for unit in units:
        hold, attacked = holds.get(unit.address), rule.basis is Basis.PIN or _is_attacked(write, rule, unit)
        field = unit.fields[0]
        if not (attacked or hold or (takes and not write.claim(field).exact)):
            continue
        if not hold and told and write.claim(field) in told:
            continue
        if not (found := Evidence.HOLD if hold else evidence(write, rule, unit)):
            continue
        if controllers_own is None:
            controllers_own = _controllers_own(write, rules)
        at = field.old_at or ()
        if controllers_own and not controllers_own.isdisjoint(starts(at)):
            continue
        if write.condition(rule) is not False:
            note = hold or (_note(write, rule, unit) if takes else None)
            known = Case(
                rule, unit, Side.AGAINST, Sent.NEW if attacked else Sent.SAME, found, hold, note=note
            )
            yield _attacked(write, known) if attacked else known


def _may_take_atomic(write: Write, rule: Rule) -> bool:
    """Labels and annotations are owned one by one."""
    before, incoming = write.ownership.before, write.ownership.incoming
    if not [path for path in rule.paths if path.leading_keys[0] != "metadata"]:
        return False
    return any(fields != incoming.get(m) and m.name != write.who.manager for m, fields in before.items())


def _note(write: Write, rule: Rule, unit: Unit) -> Hold | None:
    """Whoever changes any of an atomic value owns all of it. Then only a hold can say whose a unit is."""
    field = unit.fields[0]
    if write.claim(field).exact or write.hold(None, unit):
        return None
    names = [manager.name for manager in people.owners_of(write, field)]
    known = (writer for writer in rule.of if any(name in writer.field_managers for name in names))
    return Hold(next(known, rule.of[0]).name, "", ())


def freed(rule: Rule, units: list[Unit]) -> list[Case]:
    return [Case(rule, unit, Side.OTHER, Sent.FREED, Evidence.NONE) for unit in units]


def _attacked(write: Write, case: Case) -> Case:
    rule, unit = case.rule, case.unit
    detail, names = "", [rule.name, rule.name.partition("/")[0]]
    if rule.compare == "repository" and isinstance(unit.new, str) and write.request.resource != "secrets":
        detail = f"from {repository(str(unit.old))} to {repository(unit.new)}"
        names += [repository(unit.new), unit.new.partition("@")[0].rsplit(":", 1)[0], unit.new]
    if write.who.deployer and write.released(unit.address):
        return case._replace(released=True)
    if rule.basis is Basis.PIN and write.allows(*names):
        return case._replace(lapsed=Cause.ALLOWED)
    if blocked := obstacle(write, unit) if rule.action == "keep" else None:
        return case._replace(obstacle=blocked)
    return case._replace(detail=detail) if detail else case


def evidence(write: Write, rule: Rule, unit: Unit) -> Evidence:
    if not _is_protected(write, rule, unit):
        return Evidence.NONE
    return Evidence.PIN if rule.basis is Basis.PIN else Evidence.OWNERS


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


def _is_protected(write: Write, rule: Rule, unit: Unit) -> bool:
    if rule.basis is Basis.PIN:
        return not people.is_edited(write, unit)
    owners = [manager for field in unit.fields for manager in people.owners_of(write, field)]
    own = [m for m in owners if m.name == write.who.manager or m.name in rule.against_managers]
    if OTHERS in rule.of_names:
        return bool(owners) and not own
    # A field that both have set to the same value is the writer's to change, but not to remove.
    if own and not write.digests.absent(unit.new):
        return False
    if any(manager.name in rule.of_managers and write.is_deployers(manager) for manager in owners):
        return True
    # A restore may lose managedFields, and the API server merges the oldest of more than ten updaters.
    unknown = not own and not unit.fields[1:] and all(write.role(manager) is Role.OTHER for manager in owners)
    return unknown and declares(write, rule.of, unit.fields[0])


def _controllers_own(write: Write, rules: Sequence[Rule]) -> set[Location]:
    """What this writer holds, or now sets under a rule of its own, even though a deployer owns it."""
    return {
        field.old_at or ()
        for rule in rules
        if rule.basis is Basis.HOLD and not rule.annotated and write.is_of(rule)
        for unit in write.units(rule, write.new)
        if not write.digests.absent(unit.new) or write.hold(rule, unit)
        for field in unit.fields
    }
