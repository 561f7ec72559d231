"""Observe: the facts, as one Case for each rule and unit. Only this stage asks the World.

A unit that is unchanged and has no hold gets no Case, and a dear fact is worked out only while the cheap
ones leave its row of the table open.
"""

from collections.abc import Iterator

from webhook.core.cases import Case, Evidence, Occasion, Sent, Side
from webhook.core.holds import Holds, decode
from webhook.core.identity import Style
from webhook.core.observe import controller, counts, deployer, owners, people, removals, targets
from webhook.core.observe.evidence import controller_wrote
from webhook.core.observe.together import tied
from webhook.core.paths import is_within
from webhook.core.policy import Basis, Rule
from webhook.core.units import Unit
from webhook.core.values import equal
from webhook.core.write import Write


def observe(write: Write, rules: list[Rule]) -> list[Case]:
    cases: list[Case] = []
    update, scale = write.occasion is Occasion.UPDATE, write.occasion is Occasion.SCALE
    for rule in rules if update or scale or write.occasion is Occasion.DAMAGED else ():
        side = write.side(rule)
        if scale:
            if rule.scale and side is Side.OF:
                cases += controller.scaled(write, rule)
            elif rule.by_scale:
                cases += controller.handed_back(write, rule)
        elif rule.basis is not Basis.HOLD:
            if side is Side.AGAINST and update:
                cases += owners.cases(write, rule, rules)
            elif rule.basis is Basis.PIN:
                cases += owners.freed(rule, people.removed(write, rule))
        elif side is Side.OF:
            found = list(controller.cases(write, rule))
            if rule.annotated and found:
                found = _beside_the_platform(write, found, rules, cases)
            if rule.references and update and any(case.note or case.sent is Sent.RESOLVED for case in found):
                write.sight = targets.by_controller(write, rule, rule.references)
            cases += found
        elif side is Side.AGAINST and update:
            if rule.references and write.who.style is not Style.ECHO:
                write.sight = targets.by_deployer(write, rule, rule.references)
            found = list(deployer.cases(write, rule))
            if rule.additions_only:
                write.removed = removals.removed(write, found)
            if rule.scale:  # A watch vouches for any count that a deployer owns.
                found += owners.freed(rule, people.taken_over(write, rule))
            cases += found
        elif write.holds.by_address:
            cases += controller.bystander(write, rule)
    if write.who.deployer and not scale and write.who.style is not Style.ECHO:
        counting = [rule for rule in rules if rule.counts and rule.paths and not rule.withdrawn]
        if not counting or any(map(write.is_against, counting)):
            write.replicas = counts.declared(write) if counting else ""
    return tied(write, cases) if cases and update else cases


def _beside_the_platform(write: Write, found: list[Case], rules: list[Rule], cases: list[Case]) -> list[Case]:
    """Leave to the policy's rules for this controller what they hold, or have their own way to let go."""
    own = [rule for rule in rules if not rule.annotated and rule.basis is Basis.HOLD and write.is_of(rule)]
    units = [case.unit for case in cases if case.rule in own]
    units += [unit for rule in own if rule.conditions for unit in write.units(rule, write.new)]
    taken = {field.address for unit in units for field in unit.fields}
    return [
        case
        for case in found
        if not any(is_within(at, case.unit.address) or is_within(case.unit.address, at) for at in taken)
    ]


def recall(write: Write) -> None:
    """Give audited rules the holds that they would have made."""
    uid = write.old.get("metadata", {}).get("uid")
    if type(uid) is str and (text := write.world.shadow(uid)):
        stored = write.holds
        write.holds = Holds(decode(text).by_address | stored.by_address, stored.doubted, stored.annex)


def at_rest(write: Write, rule: Rule, everything: bool) -> Iterator[Case]:
    """Describe a stored object that nobody is writing: its held units, or all."""
    for unit in write.units(rule, write.new, everything):
        hold = write.hold(rule, unit)
        evidence = Evidence.HOLD if hold else _evidence(write, rule, unit)
        if any(equal(unit.old, value) for value in rule.unless_stored):
            evidence = Evidence.NONE
        lapsed = write.lapsed(rule, hold)
        yield Case(rule, unit, Side.OTHER, Sent.SAME, evidence, hold, write.released(unit.address), lapsed)


def _evidence(write: Write, rule: Rule, unit: Unit) -> Evidence:
    if write.digests.absent(unit.old):
        return Evidence.NONE
    if rule.basis is not Basis.HOLD:
        return owners.evidence(write, rule, unit)
    if counts.is_scaled(write, rule, unit):
        return Evidence.OWNERS
    if rule.additions_only or not controller_wrote(write, rule, unit, rule.until == "changed"):
        return Evidence.NONE
    return Evidence.WATCH if rule.scale and write.condition(rule) else Evidence.OWNERS
