"""Following each hold into the result, which another unit's verdict may have changed under it."""

from webhook.core.cases import CHANGES, Act, Case, Evidence, Move, Occasion, Sent, Side, Verdict
from webhook.core.decision import Cause
from webhook.core.fieldsets import subtree
from webhook.core.identity import Style
from webhook.core.policy import Basis, Rule
from webhook.core.units import Unit
from webhook.core.write import Write


def fates(write: Write, rules: list[Rule], verdicts: list[Verdict]) -> list[Verdict] | None:
    """Return one verdict for each address: hold, carry or end. A hold ends only if no rule carries it."""
    held, renewed = write.holds.by_address, write.renewed
    if write.occasion not in (Occasion.UPDATE, Occasion.DAMAGED) or not (held or verdicts):
        return []
    if write.edited and not (write.ended or renewed) and _all_kept(write) and write.undone:
        return None
    judged = {(v.case.rule, v.case.unit.path.text, v.case.unit.address): v for v in verdicts}
    addresses = {at for rule, _, at in judged if rule.basis is Basis.HOLD}
    noting = {each.case.rule for each in verdicts if each.hold}
    # A kept unit is unchanged in the result, and without a hold the walk would pass it by.
    everything = not renewed.keys() <= held.keys()
    lasting: dict[str, Verdict] = {}
    ends: dict[str, Verdict] = {}
    for rule in rules:
        owning = rule.basis is not Basis.HOLD
        if not (rule in noting or rule.of_names & write.holds.writers or (held and not owning)):
            continue
        for unit in write.units(rule, write.result, everything or (owning and rule in noting)):
            at = unit.address
            if at in lasting:
                continue
            verdict = judged.get((rule, unit.path.text, at))
            if verdict is None and at not in addresses and (hold := write.hold(rule, unit)):
                sent = Sent.SAME if write.digests.same(unit.old, unit.new) else Sent.NEW
                verdict = Verdict(Case(rule, unit, write.side(rule), sent, Evidence.HOLD, hold), Act.CARRY)
            if fate := verdict and (_owners_fate if owning else _fate)(write, verdict, unit):
                if fate.act is not Act.END:
                    lasting[at] = fate
                elif at not in ends:
                    ends[at] = fate
    ended = [fate for at, fate in ends.items() if at not in lasting]
    write.ended |= {fate.case.unit.address: fate.cause for fate in ended if fate.cause}
    return [*lasting.values(), *ended]


def _all_kept(write: Write) -> bool:
    """Whether each hold, or the list that it is in, has just proved its worth."""
    held = write.holds.by_address
    return bool(held) and all(at in write.kept or at.rpartition("[")[0] in write.kept for at in held)


def _owners_fate(write: Write, verdict: Verdict, unit: Unit) -> Verdict | None:
    """A deployer's hold ends once the deployer has changed the atomic value, and so owns it again."""
    case = verdict.case._replace(unit=unit)
    if verdict.hold and not write.digests.absent(unit.new):
        return Verdict(case, Act.HOLD, hold=verdict.hold)
    if not case.hold:
        return None
    if case.side is Side.OF and (
        write.changes_around(unit.fields[0], write.result) or _gives_up(write, case)
    ):
        return Verdict(case, Act.END, Cause.CHANGED)
    return Verdict(case, Act.CARRY if write.digests.same(unit.old, unit.new) else Act.END)


def _gives_up(write: Write, case: Case) -> bool:
    """An apply that stops declaring the value leaves it standing, since the controller owns it."""
    if write.who.style is not Style.APPLY or not case.hold or case.hold.of not in write.who.names:
        return False
    entry = write.ownership.incoming.get(write.own_entry())
    return subtree(entry, write.claim(case.unit.fields[0]).steps) is None


def _fate(write: Write, verdict: Verdict, unit: Unit) -> Verdict | None:
    case, act, cause, note, move = verdict
    if unit is case.unit:
        changed = case.sent in CHANGES
    else:
        case, changed = Case(case.rule, unit, *case[2:]), not write.digests.same(unit.old, unit.new)
        displaced = case.hold.displaced if case.hold and case.side is not Side.AGAINST else ()
        if changed and displaced and write.digests.of(unit.new) in displaced:
            return Verdict(case, Act.END, Cause.RETURNED, move=Move.RETURNED)
    if changed and note and case.side is Side.OF:
        return Verdict(case, act, cause, note, move)
    if unit.address in write.renewed:
        return Verdict(case, Act.HOLD, hold=write.renewed[unit.address])
    if not case.hold:
        return None
    if unit.address in write.ended:
        return Verdict(case, Act.END, write.ended[unit.address])
    if act is Act.END and (changed or cause in (Cause.CONDITION, Cause.DROPPED)):
        return Verdict(case, act, cause, move=move)
    if changed:
        return Verdict(case, Act.END, Cause.CHANGED if case.side is Side.AGAINST else Cause.OVERWRITTEN)
    return Verdict(case, Act.CARRY, move=Move.DECLARED if move and case.side is Side.OF else None)
