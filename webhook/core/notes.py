"""Working out the holds that the object carries after a write."""

from webhook.core.conditions import is_stale
from webhook.core.decision import Cause, Outcome
from webhook.core.digests import unpack
from webhook.core.evidence import controller_wrote, disown
from webhook.core.holds import Hold
from webhook.core.identity import is_edit
from webhook.core.ownership import Manager, subtree
from webhook.core.policy import Rule
from webhook.core.references import extends
from webhook.core.units import Unit
from webhook.core.values import ABSENT, Json, canonical
from webhook.core.write import Write

_MAX_HAND_BACK_BYTES = 8192


def displace(write: Write, rule: Rule, of: str, value: Json, created: int = 0) -> Hold:
    """Make a hold for a deployer's value. Its stored digest is filled in when it is noted."""
    digests = write.digests
    hand_back = (
        rule.hand_back
        and write.request.resource != "secrets"
        and not digests.absent(value)
        and len(canonical(value)) <= _MAX_HAND_BACK_BYTES
    )
    return Hold(of, "", (digests.of(value),), digests.shape(value), created, value if hand_back else ABSENT)


def note(write: Write, rules: list[Rule]) -> dict[str, Hold]:
    """Carry, end and make holds. Each is addressed anew, as elements may have moved or changed."""
    holds: dict[str, Hold] = {}
    ends: dict[str, tuple[Rule, Unit, Cause]] = {}
    carried = set()
    # A kept unit is unchanged in the result, and without a hold the walk would pass it by.
    everything = not write.renewed.keys() <= write.holds.by_address.keys()
    for rule in rules:
        is_of = write.is_of(rule) and not rule.audit
        if not (is_of or write.holds.by_address or write.renewed):
            continue
        for unit in write.units(rule, write.result, everything):
            if unit.address in carried:
                continue
            old = write.hold(rule, unit)
            outcome: Hold | Cause | None
            if is_of and not write.digests.same(unit.old, unit.new):
                outcome = _after_controller(write, rule, unit)
            else:
                outcome = _after_other(write, rule, unit, old)
            if isinstance(outcome, Hold):
                carried.add(unit.address)
                holds[unit.next_address] = outcome
                if is_of:
                    leave_with_deployer(write, rule, unit)
            elif outcome and write.hold(None, unit):
                ends.setdefault(unit.address, (rule, unit, outcome))
    for address, (rule, unit, cause) in ends.items():
        if address not in carried:
            write.ended[address] = cause
            write.say(Outcome.ENDED, cause, rule, address)
            if cause is Cause.RETURNED:
                _give_back(write, rule, unit)
    return holds


def _after_other(write: Write, rule: Rule, unit: Unit, old: Hold | None) -> Hold | Cause | None:
    if unit.address in write.renewed:
        return _seal(write, unit, write.renewed[unit.address])
    if old is None:
        return None
    if unit.address in write.ended:
        return write.ended[unit.address]
    if not write.digests.same(unit.old, unit.new):
        if write.is_against(rule):
            return Cause.CHANGED
        return Cause.RETURNED if write.digests.of(unit.new) in old.displaced else Cause.OVERWRITTEN
    # A value that is still to be handed back outlives its condition.
    if old.value is ABSENT and write.condition(rule) is False:
        return Cause.CONDITION
    return old


def _after_controller(write: Write, rule: Rule, unit: Unit) -> Hold | Cause | None:
    digests = write.digests
    of = next(writer.name for writer in rule.of if writer.name in write.who.names)
    stored = digests.of(unit.new)
    hold = write.hold(None, unit)
    if hold and stored in hold.displaced:
        return Cause.RETURNED
    if rule.scale or write.condition(rule) is False:
        return Cause.CONDITION
    if rule.additions_only and not _only_adds(write, rule, unit, hold):
        return Cause.OVERWRITTEN
    if hold is None:
        hold = _first_hold(write, rule, unit, of)
        if hold is None or stored in hold.displaced:
            return None
        write.say(Outcome.HELD, Cause.DISPLACED, rule, unit.address)
        if rule.references:  # Asking starts a watch on a kind installed just now, in time for the next apply.
            is_stale(rule.references, unit.old, unit.new, write.request.namespace, write.world)
    appliers = _appliers(write, rule, unit) if digests.absent(unit.new) else []
    return _seal(write, unit, hold._replace(of=of, appliers=tuple(sorted(m.name for m in appliers))))


def _seal(write: Write, unit: Unit, hold: Hold) -> Hold:
    return hold._replace(stored=write.digests.of(write.written(unit, write.result)))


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
        return displace(write, rule, of, unit.old, created)
    if controller_wrote(write, rule, unit, True):
        return displace(write, rule, of, ABSENT)
    claims = [write.claim(field, write.result) for field in unit.fields]
    owners = [manager for claim in claims if claim.exact for manager in write.ownership.owners(claim)]
    if owners and not any(map(write.is_deployers, owners)):
        if write.digests.absent(unit.new):
            return None
        # A person's edit came between, so what the deployer sends is not known.
        if all(map(is_edit, owners)):
            return Hold(of, "", ()) if rule.until == "released" else None
    hold = displace(write, rule, of, unit.old)
    bare = write.digests.of(write.written(unit, write.old))
    return hold if bare in hold.displaced else hold._replace(displaced=(*hold.displaced, bare))


def _appliers(write: Write, rule: Rule, unit: Unit) -> list[Manager]:
    claims = [write.claim(field, write.result) for field in unit.fields]
    # Nobody owns a deleted field, so only its hold knows who declares it.
    hold = write.hold(None, unit) if write.digests.absent(unit.old) else None
    noted = hold.appliers if hold else ()
    return [
        manager
        for manager, fields in write.ownership.before.items()
        if manager.operation == "Apply"
        and manager.name in rule.against_managers
        and (manager.name in noted or any(subtree(fields, claim.steps) is not None for claim in claims))
    ]


def leave_with_deployer(write: Write, rule: Rule, unit: Unit) -> None:
    """Let a deployer that applied a field server-side go on owning it, in the controller's form.

    Its next apply then meets no conflict, which would be refused before admission, and a removal from
    Git arrives as a removal.
    """
    if heirs := _appliers(write, rule, unit):
        for field in unit.fields:
            claim = write.claim(field, write.result)
            owners = write.ownership.owners(claim, write.ownership.after)
            own = [m for m in owners if m.name == write.who.manager or m.name in rule.of_managers]
            write.ownership.transfer(
                claim, own if write.who.manager else [m for m in owners if m not in heirs], heirs
            )


def keep_owned(write: Write, rule: Rule, unit: Unit) -> None:
    """Give an autoscaler's count the owner that the API server leaves out.

    A Scale omits 0, so it takes scaling to 0 for a removal, and it tracks no write to a Scale with no owner.
    """
    ownership, watched = write.ownership, write.condition(rule)
    if ownership.after or (watched and not ownership.before):
        return
    names = [name for name in rule.of_managers.patterns if "*" not in name]
    own = [Manager(name, "Update", "scale", write.new.get("apiVersion", "")) for name in names[:1]]
    for manager in (_appliers(write, rule, unit) if watched else []) or own:
        for field in unit.fields:
            ownership.put(manager, write.claim(field), {})


def _give_back(write: Write, rule: Rule, unit: Unit) -> None:
    """The value is the deployer's again, so whoever put it back must not own it."""
    heirs = _appliers(write, rule, unit)
    for field in unit.fields:
        claim = write.claim(field, write.result)
        disown(write, rule, claim, heirs)
        write.ownership.transfer(
            claim, [m for m in write.ownership.after if m.name == write.who.manager], heirs
        )
