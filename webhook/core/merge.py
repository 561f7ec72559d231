"""The decision on one write, stage by stage."""

from webhook.core.conditions import UnknownWorld, World
from webhook.core.decision import Cause, Decision, Outcome, Reason, Request
from webhook.core.draft import Draft
from webhook.core.edits import Edit, commit
from webhook.core.evidence import refuse_false_claims, refuse_false_owner
from webhook.core.holds import HELD, IGNORE, PURGE_MANAGER, RELEASE, encode
from webhook.core.identity import Style, same_content
from webhook.core.notes import keep_owned, leave_with_deployer, note
from webhook.core.owned import edits_taken_over, protect
from webhook.core.policy import Basis, Policy, Rule
from webhook.core.resolved import keep_references, separate
from webhook.core.reverts import Reverts
from webhook.core.values import ABSENT, metadata_map
from webhook.core.write import Write

MAX_ANNOTATION_BYTES = 256 * 1024
"""The API server's limit on all of an object's annotations, keys and values together."""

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
        elif _is_dormant(rule, request):
            dormant.append(rule)
    if not rules and not dormant and request.old is not None:
        return Decision(request.new)

    write = Write(request, policy, world)
    holding = [rule for rule in rules if rule.basis is Basis.HOLD]
    if request.subresource:
        _scale(write, [rule for rule in holding if rule.scale and not rule.audit])
    elif request.old is None:
        _create(write, rules, holding)
    elif request.field_manager == PURGE_MANAGER and _only_drops_holds(write):
        _check_claims(write, holding)
    elif write.damaged:
        _heal(write, holding)
    else:
        _update(write, rules, holding)
    if dormant:
        if all(rule.audit for rule in holding):
            _refuse_false_holds(write)
        _check_claims(write, holding + dormant)
    return _conclude(write, holding + dormant)


def in_scope(rule: Rule, request: Request) -> bool:
    """Labels count on either object, as in an objectSelector: a write may be what wipes them."""
    for obj in (request.new, request.old or request.new):
        labels = metadata_map(obj, "labels")
        for scope in rule.scopes:
            if scope.excludes(request.namespace, request.name, labels):
                break
        else:
            return True
    return False


def _is_dormant(rule: Rule, request: Request) -> bool:
    """Whether a label would bring the object under a rule that then trusts its holds and managedFields."""
    return (
        rule.basis is Basis.HOLD
        and not rule.audit
        and all(s.excludes(request.namespace, request.name, {}) in (None, "labels") for s in rule.scopes)
    )


def _refuse_false_holds(write: Write) -> None:
    if write.unguarded or write.new_annotations.get(HELD) != write.old_annotations.get(HELD):
        _annotate(write, HELD, None)


def _only_drops_holds(write: Write) -> bool:
    rest = {key: text for key, text in write.old_annotations.items() if key not in (HELD, RELEASE)}
    return write.new_annotations == rest and same_content(write.old, write.new, ("labels",))


def _create(write: Write, rules: list[Rule], holding: list[Rule]) -> None:
    """A new object holds nothing; Deployments, for one, copy their annotations to ReplicaSets."""
    if not all(rule.audit for rule in rules or write.policy.rules):
        _annotate(write, HELD, None)
        _annotate(write, RELEASE, None)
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
        _annotate(write, HELD, encode(holds))
    elif not all(rule.audit for rule in holding):
        _refuse_false_holds(write)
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
        _store_holds(write, holding)
        _check_claims(write, holding)
    if RELEASE in write.old_annotations and not all(rule.audit for rule in rules):
        _carry_release_mark(write)
    if addresses := edits_taken_over(write, rules):
        marked = metadata_map(write.result, "annotations").get(RELEASE, "").splitlines()
        _annotate(write, RELEASE, "\n".join(sorted({*marked, *(at.removeprefix(".") for at in addresses)})))


def _store_holds(write: Write, holding: list[Rule]) -> None:
    if write.edited and not write.ended and not write.renewed and write.undone and _all_kept(write):
        return
    stored = write.old_annotations.get(HELD)
    holds = note(write, holding)
    if holds == write.holds.by_address:
        return _annotate(write, HELD, stored if holds else None)
    _annotate(write, HELD, stored)
    # Void holds are swept along with a real write, and are never the cause of one.
    if write.ended or write.renewed or not write.undone:
        _annotate(write, HELD, encode(holds))


def _all_kept(write: Write) -> bool:
    """Whether each hold, or the list that it is in, has just proved its worth."""
    held = write.holds.by_address
    return bool(held) and all(at in write.kept or at.rpartition("[")[0] in write.kept for at in held)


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


def _carry_release_mark(write: Write) -> None:
    """The mark lasts until a deployer's real write, also across a controller that wipes annotations."""
    used = Cause.RELEASED in write.ended.values()
    if write.who.deployer and (write.who.style is not Style.ECHO or used):
        _annotate(write, RELEASE, None)
    elif RELEASE not in write.new_annotations and write.who.names:
        _annotate(write, RELEASE, write.old_annotations[RELEASE])


def _annotate(write: Write, key: str, text: str | None) -> None:
    annotations = metadata_map(write.result, "annotations")
    if annotations.get(key) != text:
        draft = Draft(write.result)
        if text is None and len(annotations) == 1:
            draft.put(("metadata", "annotations"), ABSENT)
        else:
            draft.put(("metadata", "annotations", key), ABSENT if text is None else text)
        write.result = draft.root


def annotations_fit(annotations: dict[str, str]) -> bool:
    return len("".join([*annotations, *annotations.values()]).encode()) <= MAX_ANNOTATION_BYTES


def _conclude(write: Write, holding: list[Rule]) -> Decision:
    decision = Decision(write.new, write.who.label, write.reasons)
    if decision.denied:
        decision.reasons = [reason for reason in write.reasons if reason.outcome is Outcome.DENIED]
        return decision
    annotations = metadata_map(write.result, "annotations")
    if (annotations is not write.new_annotations or HELD in annotations) and not annotations_fit(annotations):
        no_room = Reason(Outcome.PASSED, Cause.NO_ROOM, path=HELD)
        _annotate(write, HELD, None)
        if not annotations_fit(metadata_map(write.result, "annotations")):
            # Give the merge up, but not the guards: anyone can fill an object's annotations.
            write = Write(write.request, write.policy, write.world)
            _refuse_false_holds(write)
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
