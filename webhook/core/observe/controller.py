"""The facts about held units when the rule's controller writes, or a bystander."""

from collections.abc import Iterator

from webhook.core.cases import Case, Evidence, Occasion, Role, Sent, Side
from webhook.core.conditions import is_stale
from webhook.core.decision import Cause
from webhook.core.digests import unpack
from webhook.core.holds import HAND_BACK_MANAGER, PROBE_MANAGER, Hold
from webhook.core.identity import Style
from webhook.core.observe import counts, removals, traces
from webhook.core.observe.evidence import controller_wrote
from webhook.core.observe.manifests import declares
from webhook.core.observe.obstacles import obstacle
from webhook.core.observe.targets import stores_references
from webhook.core.policy import Rule
from webhook.core.references import References, extends
from webhook.core.units import Unit
from webhook.core.values import ABSENT, equal
from webhook.core.write import Write


def cases(write: Write, rule: Rule) -> Iterator[Case]:
    references, applies = rule.references, write.who.style is Style.APPLY
    keeps_references = (
        references and write.occasion is Occasion.UPDATE and stores_references(write, rule, write.old)
    )
    lists = removals.answered(write, rule) if write.removed and rule.additions_only else {}
    if lists:
        write.removed = {at: marks for at, marks in write.removed.items() if at not in lists}
    for unit in write.units(rule, write.new):
        if keeps_references and references and _resolves(write, unit, references):
            yield Case(rule, unit, Side.OF, Sent.RESOLVED, Evidence.PIN, write.hold(rule, unit))
        elif applies and (hold := traces.dropped(write, rule, unit)):
            # The rest of a unit would go on as evidence for all of it, or be held again with the stale part.
            if traces.is_divided(write, unit):
                yield Case(rule, unit, Side.OF, Sent.FREED, Evidence.OWNERS)
            yield Case(rule, unit, Side.OF, Sent.DROPPED, Evidence.HOLD, hold)
        elif not write.digests.same(unit.old, unit.new):
            late = bool(lists) and lists.get(unit.address, lists.get(unit.address.rpartition("[")[0], False))
            if case := _changed(write, rule, unit, late):
                yield case
        elif hold := write.hold(rule, unit):
            yield unchanged(write, rule, unit, Side.OF, hold)


def bystander(write: Write, rule: Rule) -> Iterator[Case]:
    for unit in write.units(rule, write.new):
        if hold := write.hold(rule, unit):
            if write.digests.same(unit.old, unit.new):
                yield unchanged(write, rule, unit, Side.OTHER, hold)
            else:
                sent = Sent.DISPLACED if write.digests.of(unit.new) in hold.displaced else Sent.NEW
                yield Case(rule, unit, Side.OTHER, sent, Evidence.HOLD, hold)


def unchanged(write: Write, rule: Rule, unit: Unit, side: Side, hold: Hold) -> Case:
    return Case(rule, unit, side, Sent.SAME, Evidence.HOLD, hold, lapsed=write.lapsed(rule, hold))


def scaled(write: Write, rule: Rule) -> Iterator[Case]:
    """A Scale has no annotations, so only a watch can stand in for a hold."""
    watched = write.condition(rule)
    for unit in write.units(rule, write.new) if watched is not False else ():
        yield Case(rule, unit, Side.OF, Sent.SCALED, Evidence.WATCH if watched else Evidence.NONE)


def handed_back(write: Write, rule: Rule) -> Iterator[Case]:
    """Describe the webhook's own write to `/scale`, or the trial before it."""
    sent = {HAND_BACK_MANAGER: Sent.SCALED, PROBE_MANAGER: Sent.UNDUE}.get(write.request.field_manager)
    if sent:
        for unit in write.units(rule, write.new):
            yield Case(rule, unit, Side.OTHER, sent, Evidence.NONE)


def _resolves(write: Write, unit: Unit, references: References) -> bool:
    """A list with any reference in it goes back as it was."""
    whole = unit.is_reference or isinstance(unit.old, list)
    if not whole or unit.new is ABSENT or equal(unit.old, unit.new):
        return False
    return bool(next(references.find(unit.old), None)) and not obstacle(write, unit)


def _changed(write: Write, rule: Rule, unit: Unit, late: bool) -> Case | None:
    digests, hold = write.digests, write.hold(None, unit)
    stored = digests.of(unit.new)
    if hold and stored in hold.displaced:
        return Case(rule, unit, Side.OF, Sent.DISPLACED, Evidence.HOLD, hold)
    lapsed = None
    if rule.scale or write.lapsed(rule, hold):
        lapsed = Cause.CONDITION
    elif (
        late or not _is_held(rule, unit) or (rule.additions_only and not _only_adds(write, rule, unit, hold))
    ):
        lapsed = Cause.OVERWRITTEN
    if lapsed:
        if rule.hand_back and _is_undue(write, rule, unit, hold):
            return Case(rule, unit, Side.OF, Sent.UNDUE, Evidence.HOLD if hold else Evidence.WATCH, hold)
        return hold and Case(rule, unit, Side.OF, Sent.NEW, Evidence.HOLD, hold, lapsed=lapsed)

    of = next(writer.name for writer in rule.of if writer.name in write.who.names)
    note = hold or _first_hold(write, rule, unit, of)
    if note is None or stored in note.displaced:
        return None
    if rule.references and not hold:
        # Asking starts a watch on a kind installed just now, in time for the next apply.
        is_stale(rule.references, unit.old, unit.new, write.request.namespace, write.world)
    note = traces.traced(write, rule, unit, hold, Hold(of, *note[1:6]) if hold else note)
    if rule.is_open and not note.by:
        note = note._replace(by=write.who.manager)
    if rule.lingering:
        note = note._replace(via=write.via(rule) or (hold.via if hold else ""))
    return Case(rule, unit, Side.OF, Sent.NEW, Evidence.HOLD if hold else Evidence.NONE, hold, note=note)


def _is_held(rule: Rule, unit: Unit) -> bool:
    return not rule.only or any(equal(unit.new, value) for value in rule.only)


def _is_undue(write: Write, rule: Rule, unit: Unit, hold: Hold | None) -> bool:
    """Whether a write that is not held would cost the deployer the value that it is to be handed.

    With no hold, that is a write which was under way as the condition ended, and follows the hand-back.
    """
    if hold:
        return hold.value is not ABSENT and hold.of in rule.of_names
    request, ask = write.request, write.world.ended_lately
    return (
        write.condition(rule) is False
        and any(ask(each, request.resource, request.namespace, request.name) for each in rule.watched)
        and _is_held(rule, unit)
        and not write.digests.absent(unit.old)
        and not controller_wrote(write, rule, unit, False)
        and not obstacle(write, unit)
    )


def _only_adds(write: Write, rule: Rule, unit: Unit, hold: Hold | None) -> bool:
    """A controller that patches without a precondition may bring back what Git has since changed."""
    if unit.old is ABSENT or unit.new is ABSENT or not isinstance(unit.old, (dict, list)):
        return False
    # It has answered this list before, and the references that would expose a stale element are gone.
    if hold and isinstance(unit.old, list) and isinstance(unit.new, list) and len(unit.new) > len(unit.old):
        return False
    if extends(unit.old, unit.new, rule.references):
        return True
    if hold is None or not hold.shape:
        return False
    lost = write.digests.marks(unit.old) - write.digests.marks(unit.new)
    return lost.isdisjoint(unpack(hold.shape))


def _first_hold(write: Write, rule: Rule, unit: Unit, of: str) -> Hold | None:
    created = max(field.old_missing for field in unit.fields)
    if write.digests.absent(unit.old) or rule.additions_only:
        hold = write.displace(rule, of, unit.old, created)
        if rule.hand_back and write.digests.absent(unit.old) and _would_be_removed(write, rule, unit):
            return hold._replace(value={} if rule.together else None)
        return hold
    if counts.is_scaled(write, rule, unit):
        return write.displace(rule, of, int(write.holds.annex.replicas))
    if controller_wrote(write, rule, unit, True):
        return write.displace(rule, of, ABSENT)
    claims = map(write.claim, unit.fields)
    roles = {write.role(m) for claim in claims if claim.exact for m in write.ownership.owners(claim)}
    if roles and Role.DEPLOYER not in roles:
        if write.digests.absent(unit.new):
            return None
        # A person's edit came between, so what the deployer sends is not known.
        if roles == {Role.PERSON}:
            return Hold(of, "", ()) if rule.until == "released" else None
        # Some controller has written before, and its value must not be taken for Git's.
        if rule.is_open:
            return write.displace(rule, of, ABSENT)
    hold, written = write.displace(rule, of, unit.old), write.written(unit, write.old)
    if hold.value is not ABSENT:
        unsure = rule.by_scale and not _is_gits_count(write, rule, unit, roles)
        hold = hold._replace(value=ABSENT if unsure else written)
    bare = write.digests.of(written)
    return hold if bare in hold.displaced else hold._replace(displaced=(*hold.displaced, bare))


def _would_be_removed(write: Write, rule: Rule, unit: Unit) -> bool:
    """Whether a deploy would take out what Git lacks. Only then is its absence to be handed back."""
    if claims := [claim for claim in map(write.claim, unit.fields) if not claim.exact]:
        return any(write.is_deployers(manager) for manager in write.ownership.owners(claims[0]))
    replacers = [writer for writer in rule.against if writer.client_side == "replace"]
    return any(m.name in writer.field_managers for writer in replacers for m in write.ownership.before)


def _is_gits_count(write: Write, rule: Rule, unit: Unit, roles: set[Role]) -> bool:
    """A count of 1 may be a default. If nothing here tells, its first revert will."""
    if write.appliers(rule, unit) or declares(write, rule.against, unit.fields[0]):
        return True
    replaced = any(
        writer.client_side == "replace" and writer.manifest_annotation in write.old_annotations
        for writer in rule.against
    )
    return roles <= {Role.DEPLOYER} and (unit.old != 1 or replaced)
