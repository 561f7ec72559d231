"""Judge: the table. It sees facts, and no JSON."""

from webhook.core.cases import CHANGES, LOOSE, Act, Case, Evidence, Move, Sent, Side, Verdict
from webhook.core.decision import Cause, LetGo
from webhook.core.policy import Basis
from webhook.core.values import ABSENT

_EDITS = (Act.KEEP, Act.HAND_BACK)
_KEPT_MOVES = {None: None, True: Move.FORCED, False: Move.FROM_DEPLOYER}


def judge(cases: list[Case], let_go: LetGo | None = None) -> list[Verdict]:
    verdicts = [_row(case) for case in cases]
    if verdicts[1:]:
        verdicts = _overlapped(verdicts)
    verdicts = _coupled(verdicts)
    if let_go:
        cause, detail, but = let_go
        return _coupled([v if v.case.unit.address in but else _as_sent(v, cause, detail) for v in verdicts])
    return verdicts


def edited(verdicts: list[Verdict]) -> tuple[str, ...]:
    """Return the addresses of the units that do not stay as the write has them."""
    editing = (case for case, act, *_ in verdicts if act in _EDITS or act is Act.REMOVE or case.leftovers)
    return tuple(dict.fromkeys(case.unit.address for case in editing))


def _as_sent(verdict: Verdict, cause: Cause, detail: str = "") -> Verdict:
    case = verdict.case._replace(leftovers=())
    if verdict.act in _EDITS or verdict.act is Act.REMOVE:
        return Verdict(
            case._replace(detail=detail), Act.END if case.rule.basis is Basis.HOLD else Act.PASS, cause
        )
    return verdict._replace(case=case)


def _row(case: Case) -> Verdict:
    """The first row that fits wins."""
    rule, hold = case.rule, case.hold
    holding, changes = rule.basis is Basis.HOLD, case.sent in CHANGES
    ends = Act.END if holding else Act.PASS
    match case.side, case.sent:
        case Side.AGAINST, _ if changes and not case.evidence:
            return Verdict(case, Act.PASS, Cause.NO_EVIDENCE)
        case Side.AGAINST, _ if case.released:
            return Verdict(case, ends, Cause.RELEASED, move=None if changes else Move.FROM_CONTROLLER)
        case Side.AGAINST, Sent.ADOPTED:
            return Verdict(case, Act.END, Cause.ADOPTED, move=Move.FROM_CONTROLLER)
        case Side.AGAINST, Sent.WITHDRAWN:
            return Verdict(case, Act.REMOVE, Cause.CHANGED)
        case Side.AGAINST, _ if case.undeclared:
            return Verdict(case, Act.KEEP, Cause.UNDECLARED, move=Move.REPAID)
        case Side.AGAINST, Sent.NEW if holding and rule.until == "changed":
            return Verdict(case, Act.END, Cause.CHANGED)
        case Side.AGAINST, _ if changes and case.lapsed:
            return Verdict(case, ends, case.lapsed)
        case Side.AGAINST, _ if changes and case.obstacle:
            return Verdict(case, Act.PASS, case.obstacle)
        case Side.AGAINST, _ if changes and holding:
            cause = Cause.REVERT if case.sent is Sent.DISPLACED else Cause.OVERRIDDEN
            cause = Cause.UNSURE if case.evidence is Evidence.GUESS else cause
            return Verdict(case, Act.KEEP, cause, case.note, _KEPT_MOVES[case.declares])
        case Side.AGAINST, _ if changes:
            cause = Cause.PINNED if rule.basis is Basis.PIN else Cause.OWNED
            return Verdict(case, Act(rule.action), cause, case.note if rule.action == "keep" else None)
        case _, Sent.FREED:
            return Verdict(case, Act.RELEASE)
        case Side.OF, Sent.SCALED:
            return Verdict(case, Act.CARRY, move=Move.SCALED)
        case Side.OTHER, Sent.SCALED:
            return Verdict(case, Act.CARRY, move=Move.HANDED_BACK)
        case Side.OF, Sent.UNDUE if not hold:
            return Verdict(case, Act.KEEP, Cause.CONDITION)
        case _, Sent.UNDUE:
            return Verdict(case, Act.HAND_BACK)
        case Side.OF, Sent.RESOLVED:
            return Verdict(case, Act.KEEP, Cause.RESOLVED, move=Move.DECLARED)
        case _, Sent.DISPLACED:
            return Verdict(case, Act.END, Cause.RETURNED, move=Move.RETURNED)
        case Side.OF, Sent.DROPPED:
            return Verdict(case, Act.END, Cause.DROPPED)
        case Side.OF, Sent.NEW if case.lapsed:
            return Verdict(case, Act.END, case.lapsed)
        case Side.OF, Sent.NEW:
            return Verdict(case, Act.HOLD, None if hold else Cause.DISPLACED, case.note, Move.DECLARED)
        case Side.OTHER, Sent.NEW:
            return Verdict(case, Act.END, Cause.OVERWRITTEN, move=Move.LEFT)
        # A value that is still to be handed back outlives its condition.
        case _ if case.lapsed and hold and hold.value is ABSENT:
            return Verdict(case, Act.END, case.lapsed)
        case _:
            move = Move.DECLARED if case.side is Side.OF else _KEPT_MOVES[case.declares]
            return Verdict(case, Act.CARRY, case.lapsed, case.note, move)


def _overlapped(verdicts: list[Verdict]) -> list[Verdict]:
    """Where units or rules overlap, a keep beats an end."""
    kept: set[str] = set()
    for index, (case, act, *_) in enumerate(verdicts):
        if case.side is Side.AGAINST and case.sent in CHANGES:
            at = case.unit.address
            if kept and case.rule.basis is Basis.HOLD and at[-1] == "]" and at.rpartition("[")[0] in kept:
                verdicts[index] = Verdict(case, Act.CARRY)
            elif act is Act.KEEP:
                kept.add(at)
    lists = {at[:end] for at in kept if "[" in at for end, letter in enumerate(at) if letter == "["}
    for index, (case, act, cause, *_) in enumerate(verdicts if kept else ()):
        if act is Act.END and case.side is Side.AGAINST:
            if case.unit.address in kept:
                verdicts[index] = Verdict(case, Act.CARRY)
            elif cause is Cause.CHANGED and case.hold and case.unit.address in lists:
                # A list that Git changed, with elements kept inside it, is held again as Git now sends it.
                verdicts[index] = Verdict(case, Act.HOLD, hold=case.note)
    return verdicts


def _coupled(verdicts: list[Verdict]) -> list[Verdict]:
    """Where one of the fields under a `together` lands, all do. Each that does can free another set."""
    if not any(each.case.ties for each in verdicts):
        return verdicts
    kept = {case.unit.address for case, act, *_ in verdicts if act in _EDITS}
    keeps: dict[str, list[int]] = {}
    landing = [LOOSE]
    for index, (case, act, *_) in enumerate(verdicts):
        if act in _EDITS:
            for tie in case.ties:
                keeps.setdefault(tie, []).append(index)
        elif act is not Act.CARRY and case.unit.address not in kept:
            landing += case.ties
    while landing:
        for index in keeps.pop(landing.pop(), ()):
            verdicts[index] = _as_sent(verdicts[index], Cause.COUPLED)
            landing += verdicts[index].case.ties
    return verdicts
