"""Restore: the content. No other stage changes it."""

from webhook.core.cases import Act, Edit, Occasion, Restored, Side, Verdict
from webhook.core.decision import Cause
from webhook.core.identity import Style
from webhook.core.policy import Basis, Rule
from webhook.core.restore.fates import fates
from webhook.core.restore.references import nudge, separate
from webhook.core.restore.values import handed_back, make, undo
from webhook.core.units import Field
from webhook.core.values import ABSENT, starts
from webhook.core.write import Write


def restore(
    write: Write, rules: list[Rule], verdicts: list[Verdict], carried: list[Rule], repair: bool = True
) -> Restored:
    """Of the `carried` rules only the holds are followed into the result. `repair` is about references."""
    edits = plan(write, verdicts) if verdicts else []
    edits, emptied = make(write, edits) if edits else ([], [])
    write.edited = bool(edits)
    dropped = []
    if repair and write.occasion is Occasion.UPDATE and write.who.style is not Style.ECHO:
        for rule in rules:
            if rule.references and write.side(rule) is not Side.OTHER:
                dropped += separate(write, rule, rule.references)
                if write.sight and write.who.deployer and rule.references.store == "reference":
                    nudge(write, rule, write.sight.stirred)
    return Restored(edits, emptied, dropped, fates(write, rules + carried, verdicts))


def plan(write: Write, verdicts: list[Verdict]) -> list[Edit]:
    """Return the edits, and enter what a deployer's write has settled for all rules at an address."""
    edits: list[Edit] = []
    leftovers: list[Field] = []
    for case, act, cause, hold, _ in verdicts:
        unit = case.unit
        if act is Act.KEEP and case.undeclared:
            edits += [Edit(field, field.old) for field in case.undeclared]
            write.ended[unit.address] = Cause.UNDECLARED
            leftovers += case.leftovers
            continue
        if act is Act.KEEP:
            edits += undo(write, unit) if unit.fields[1:] else [Edit(unit.fields[0], unit.fields[0].old)]
        elif act is Act.REMOVE:
            edits += [Edit(field, ABSENT) for field in unit.fields if field.new is not ABSENT]
        elif act is Act.HAND_BACK:
            edits += handed_back(case.rule, unit, case.hold.value) if case.hold else undo(write, unit)
        if case.side is not Side.AGAINST:
            continue
        if act is Act.KEEP:
            write.kept.add(unit.address)
        elif act is Act.HOLD and case.hold and not hold:
            hold = write.displace(case.rule, case.hold.of, unit.new)
        elif act in (Act.END, Act.REMOVE) and cause and cause is not Cause.CONDITION:
            write.ended[unit.address] = cause
        if hold and case.rule.basis is Basis.HOLD:
            write.renewed[unit.address] = hold
        if case.leftovers and act in (Act.END, Act.HOLD):
            leftovers += case.leftovers
    if leftovers:
        # A part with a hold of its own stays.
        held = {f.new_at for v in verdicts if v.case.hold and v.act is Act.CARRY for f in v.case.unit.fields}
        for field in leftovers:
            if held.isdisjoint(starts(field.new_at or ())):
                edits.append(Edit(field, ABSENT))
    return edits
