"""The decision on one write: six stages, each run once."""

from webhook.core.cases import Act, Case, Occasion, Restored, Selection, Verdict
from webhook.core.decision import LET_GO, Cause, Decision, LetGo, Outcome, Reason, Request
from webhook.core.holds import HELD, KEEP, encode
from webhook.core.judge import edited, judge
from webhook.core.limits import TooLarge, check
from webhook.core.observe import observe, recall
from webhook.core.observe.strangers import name_strangers
from webhook.core.own import own, with_owners
from webhook.core.own.debts import repay_all
from webhook.core.policy import SELF_SERVICE, Policy, Rule
from webhook.core.record import MAX_HELD_BYTES, annotate, fits, holds_of, record, refuse_false_holds
from webhook.core.restore import restore
from webhook.core.select import select, with_own_rules
from webhook.core.world import World
from webhook.core.write import Write

_UNKNOWN = World()
_OF_VALUES = {
    Act.KEEP: Outcome.KEPT,
    Act.WARN: Outcome.WARNED,
    Act.DENY: Outcome.DENIED,
    Act.PASS: Outcome.PASSED,
}
_OF_HOLDS = {Act.HOLD: Outcome.HELD, Act.END: Outcome.ENDED}


def decide(
    request: Request, policy: Policy, world: World = _UNKNOWN, let_go: LetGo | None = None
) -> Decision:
    """Decide what to store. The request is left unchanged."""
    selection = select(request, policy)
    if selection is None:
        return Decision(request.new)
    if not selection.annotated:
        return _decide(request, policy, world, selection, let_go)
    # Past a limit nothing is kept or denied. An annotation must not do that to the policy's rules.
    try:
        decision = _decide(request, policy, world, selection, let_go)
        if all(reason.cause is not Cause.NO_ROOM for reason in decision.reasons):
            return decision
    except TooLarge:
        pass
    decision = _decide(request, policy, world, selection._replace(annotated=False), let_go)
    fault = "it covers more of this object than there is room to hold; name fewer fields"
    decision.reasons.append(Reason(Outcome.WARNED, Cause.BAD_ANNOTATION, SELF_SERVICE, KEEP, detail=fault))
    return decision


def _decide(
    request: Request, policy: Policy, world: World, selection: Selection, let_go: LetGo | None
) -> Decision:
    write = Write(request, policy, world)
    if selection.annotated:
        selection = with_own_rules(write, selection)
    rules = selection.enforced + selection.audited + selection.guarded
    for obj in (write.old, write.new):
        check(obj, {root for rule in rules for root in rule.roots})
    write.admit(selection.enforced + selection.audited)
    cases = observe(write, selection.enforced)
    verdicts = judge(cases, let_go and _sparing(write, cases, let_go))
    restored = restore(write, selection.enforced, verdicts, selection.audited, not let_go or bool(let_go.but))
    merged = write.result is not write.new
    own(write, selection.guarded, verdicts, restored)
    record(write, selection, verdicts, restored.fates)

    shadow = _audit(write, selection.enforced + selection.audited) if selection.audited else None
    if verdicts or restored.fates:
        _tell(write, verdicts, restored.fates)
    if not write.who.deployer:
        name_strangers(write, selection.enforced + selection.audited)
    decision = _conclude(write, selection.guarded, restored)
    decision.shadow = shadow
    if merged and not decision.denied:
        decision.kept = edited(verdicts)
    return decision


def _sparing(write: Write, cases: list[Case], let_go: LetGo) -> LetGo:
    """With no webhook an unforced apply never owns the controller's value, so a mere doubt prunes none."""
    if let_go.cause is not Cause.UNTRIED or not write.who.deployer or write.who.deployer.forces:
        return let_go
    return let_go._replace(but=let_go.but.union(case.unit.address for case in cases if case.undeclared))


def _audit(write: Write, rules: list[Rule]) -> str | None:
    """Decide again as if every rule were enforced, and take only the audited rules' Reasons.

    Return the holds that this would leave, for the next write.
    """
    audited = Write(write.request, write.policy, write.world)
    audited.who = write.who
    recall(audited)
    verdicts = judge(observe(audited, rules))
    fates = restore(audited, rules, verdicts, []).fates
    _tell(audited, verdicts, None)
    write.reasons = [r for r in write.reasons if not r.audit] + [r for r in audited.reasons if r.audit]
    if fates is None or audited.occasion is not Occasion.UPDATE:
        return None
    text = encode(holds_of(audited, [fate for fate in fates if fate.case.rule.audit])) or ""
    return text if len(text) <= MAX_HELD_BYTES else ""


def _tell(write: Write, verdicts: list[Verdict], fates: list[Verdict] | None) -> None:
    """Make the Reasons of verdicts. They come before what restore and own have said of their repairs."""
    write.reasons[:0] = [
        write.reason(outcomes[act], cause, case.rule, case.unit.address, case.detail)
        for judged, outcomes in ((verdicts, _OF_VALUES), (fates or (), _OF_HOLDS))
        for case, act, cause, _, _ in judged
        if cause and act in outcomes
    ]
    # A count, or a field of an object that is older than the webhook, is kept with no hold that could end.
    for case, act, cause, _, _ in verdicts:
        if act is Act.END and cause in LET_GO and cause and not case.hold:
            write.say(Outcome.PASSED, cause, case.rule, case.unit.address, case.detail)


def _conclude(write: Write, guarded: list[Rule], restored: Restored) -> Decision:
    decision = Decision(write.new, write.who.label, write.reasons)
    if write.reasons and decision.denied:
        decision.reasons = [reason for reason in write.reasons if reason.outcome is Outcome.DENIED]
        return decision
    if not fits(write):
        write = _without_holds(write, guarded, restored)
        decision.reasons = [*dict.fromkeys(write.reasons), Reason(Outcome.PASSED, Cause.NO_ROOM, path=HELD)]
    decision.result = with_owners(write)
    return decision


def _without_holds(write: Write, guarded: list[Rule], restored: Restored) -> Write:
    """The annotation has no room, so settle the owners again: no deployer may own what no hold records."""
    again = Write(write.request, write.policy, write.world)
    again.who = write.who
    annotate(write, HELD, None)
    if fits(write):
        again.result, again.edited, again.kept = write.result, write.edited, write.kept
        again.reasons = [reason for reason in write.reasons if reason.outcome is not Outcome.HELD]
    else:
        # Give the merge up, but not the guards: anyone can fill an object's annotations.
        restored = Restored([], [], [], None)
        refuse_false_holds(again)
    again.doubted = None
    own(again, guarded, [], restored._replace(fates=None))
    repay_all(again, guarded, again.holds, again.digests)
    return again
