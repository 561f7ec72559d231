"""The decision on one write, stage by stage."""

from webhook.core.annotations import (
    annotate,
    annotations_fit,
    carry_release_mark,
    only_drops_holds,
    refuse_false_holds,
    store_holds,
)
from webhook.core.conditions import UnknownWorld, World
from webhook.core.decision import Cause, Decision, Outcome, Reason, Request
from webhook.core.edits import Edit, commit
from webhook.core.evidence import refuse_false_claims, refuse_false_owner
from webhook.core.holds import HELD, IGNORE, PURGE_MANAGER, RELEASE, encode
from webhook.core.identity import Style
from webhook.core.notes import keep_owned, leave_with_deployer, note
from webhook.core.owned import edits_taken_over, protect
from webhook.core.policy import Basis, Policy, Rule
from webhook.core.resolved import keep_references, separate
from webhook.core.reverts import Reverts
from webhook.core.scope import in_scope, is_dormant
from webhook.core.values import metadata_map
from webhook.core.write import Write

_UNKNOWN = UnknownWorld()


def decide(request: Request, policy: Policy, world: World = _UNKNOWN) -> Decision:
    """Decide what to store. The request is left unchanged."""
    metadata = request.new.get("metadata") or {}
    labels = metadata.get("labels") or {}
    deleting = metadata.get("deletionTimestamp") or (request.old or {}).get("metadata", {}).get(
        "deletionTimestamp"
    )
    if deleting or labels.get(IGNORE) == "true" or request.subresource not in ("", "scale"):
        return Decision(request.new)
    rules, dormant = [], []
    for rule in policy.rules_for(request.resource):
        if not rule.scopes or in_scope(rule, request):
            rules.append(rule)
        elif is_dormant(rule, request):
            dormant.append(rule)
    if not rules and not dormant and request.old is not None:
        return Decision(request.new)

    write = Write(request, policy, world)
    holding = [rule for rule in rules if rule.basis is Basis.HOLD]
    if request.subresource:
        _scale(write, [rule for rule in holding if rule.scale and not rule.audit])
    elif request.old is None:
        _create(write, rules, holding)
    elif request.field_manager == PURGE_MANAGER and only_drops_holds(write):
        _check_claims(write, holding)
    elif write.damaged:
        _heal(write, holding)
    else:
        _update(write, rules, holding)
    if dormant:
        if all(rule.audit for rule in holding):
            refuse_false_holds(write)
        _check_claims(write, holding + dormant)
    return _conclude(write, holding + dormant)


def _create(write: Write, rules: list[Rule], holding: list[Rule]) -> None:
    """A new object holds nothing; Deployments, for one, copy their annotations to ReplicaSets."""
    if not all(rule.audit for rule in rules or write.policy.rules):
        annotate(write, HELD, None)
        annotate(write, RELEASE, None)
    _check_claims(write, holding)


def _scale(write: Write, rules: list[Rule]) -> None:
    """A Scale has no annotations. Ownership moves only while a watch can stand in as evidence."""
    for rule in rules:
        if write.is_of(rule) and write.condition(rule) is not False:
            for unit in write.units(rule, write.new):
                keep_owned(write, rule, unit)
                if write.condition(rule):
                    leave_with_deployer(write, rule, unit)
    _check_claims(write, rules)


def _heal(write: Write, holding: list[Rule]) -> None:
    """With damaged holds nothing is kept. The controller's next change starts them afresh."""
    if holds := note(write, holding):
        annotate(write, HELD, encode(holds))
    elif not all(rule.audit for rule in holding):
        refuse_false_holds(write)
    _check_claims(write, holding)


def _update(write: Write, rules: list[Rule], holding: list[Rule]) -> None:
    edits: list[Edit] = []
    judged = []
    for rule in rules:
        if write.is_against(rule):
            if rule.basis is Basis.HOLD:
                judged.append(Reverts(write, rule).judge())
                edits += judged[-1].edits
            else:
                edits += protect(write, rule, rules)
        elif rule.references and rule.references.store == "reference" and write.is_of(rule):
            edits += keep_references(write, rule, rule.references)
    if edits:
        commit(write, edits)
        write.edited = True
    for reverts in judged:
        reverts.settle()
    for rule in holding:
        if (
            rule.references
            and write.who.style is not Style.ECHO
            and (write.is_against(rule) or write.is_of(rule))
        ):
            separate(write, rule, rule.references)

    if not all(rule.audit for rule in holding):
        store_holds(write, holding)
        _check_claims(write, holding)
    if RELEASE in write.old_annotations and not all(rule.audit for rule in rules):
        carry_release_mark(write)
    if addresses := edits_taken_over(write, rules):
        marked = metadata_map(write.result, "annotations").get(RELEASE, "").splitlines()
        annotate(write, RELEASE, "\n".join(sorted({*marked, *(at.removeprefix(".") for at in addresses)})))


def _check_claims(write: Write, holding: list[Rule]) -> None:
    # Nothing can be claimed by a write that leaves the owners as they were, and the content too.
    if write.ownership.after == write.ownership.before and not write.unguarded and write.undone:
        return
    trusted = {pattern for rule in holding if write.is_of(rule) for pattern in rule.of_managers.patterns}
    for rule in holding:
        if not rule.audit and trusted.isdisjoint(rule.of_managers.patterns):
            refuse_false_claims(write, rule)
        if not rule.audit and not write.is_of(rule):
            refuse_false_owner(write, rule)


def _conclude(write: Write, holding: list[Rule]) -> Decision:
    decision = Decision(write.new, write.who.label, write.reasons)
    if decision.denied:
        decision.reasons = [reason for reason in write.reasons if reason.outcome is Outcome.DENIED]
        return decision
    annotations = metadata_map(write.result, "annotations")
    if (annotations is not write.new_annotations or HELD in annotations) and not annotations_fit(annotations):
        no_room = Reason(Outcome.PASSED, Cause.NO_ROOM, path=HELD)
        annotate(write, HELD, None)
        if not annotations_fit(metadata_map(write.result, "annotations")):
            # Give the merge up, but not the guards: anyone can fill an object's annotations.
            write = Write(write.request, write.policy, write.world)
            refuse_false_holds(write)
            _check_claims(write, holding)
        decision.reasons = [reason for reason in write.reasons if reason.outcome is not Outcome.HELD] + [
            no_room
        ]

    result = write.result
    if write.ownership.repaired or (result is not write.new and write.ownership.before):
        undone = write.undone
        # An update that is undone entirely never happened. An apply may still have declared something.
        if undone and write.edited and write.who.style is not Style.APPLY:
            entries = write.old["metadata"].get("managedFields")
        else:
            entries = write.ownership.entries(undone)
        if entries is not None and entries != result["metadata"].get("managedFields"):
            result = result | {"metadata": result["metadata"] | {"managedFields": entries}}
    decision.result = result
    return decision
