"""The facts about a controller's units when a deployer writes: telling a revert from a real change."""

from collections.abc import Iterator

from webhook.core.cases import Case, Evidence, Sent, Side
from webhook.core.conditions import is_stale
from webhook.core.decision import Cause
from webhook.core.declared import Declared, manifest_changed
from webhook.core.digests import unpack
from webhook.core.fieldsets import gains, subtree
from webhook.core.holds import RELEASE, Hold
from webhook.core.identity import Style
from webhook.core.observe import counts
from webhook.core.observe.controller import unchanged
from webhook.core.observe.evidence import controller_wrote, may_be_held
from webhook.core.observe.leftovers import without_leftovers
from webhook.core.observe.obstacles import obstacle
from webhook.core.observe.targets import stores_references
from webhook.core.observe.undeclared import with_undeclared
from webhook.core.ownership import Manager
from webhook.core.policy import Rule
from webhook.core.units import Unit
from webhook.core.values import ABSENT, Json, equal, lookup
from webhook.core.write import Write

_NO_NAME = "-"


def cases(write: Write, rule: Rule) -> Iterator[Case]:
    # Without a hold an unchanged value matters only as evidence, which Git or a release can end.
    everything = RELEASE in write.old_annotations or (
        (write.who.style is Style.REPLACE or manifest_changed(write))
        and any(manager.name in rule.of_managers for manager in write.ownership.before)
    )
    units = write.units(rule, write.new, everything)
    if not units:
        return
    facts, reverted = _Facts(write, rule), set[str]()
    for unit in units:
        at, same = unit.address, write.digests.same(unit.old, unit.new)
        # A list that is simply reverted says nothing about its elements.
        if not same and reverted and at[-1] == "]" and at.rpartition("[")[0] in reverted:
            continue
        if case := facts.case(unit, same):
            if case.hold and write.who.style is Style.APPLY and _may_be_pruned(case):
                case = with_undeclared(write, case, case.hold)
            yield case
            if case.sent is Sent.DISPLACED and not (case.released or case.lapsed or case.obstacle):
                reverted.add(at)


def _may_be_pruned(case: Case) -> bool:
    """A pruned value comes back as its default, which may be what Git had."""
    if case.sent is Sent.DISPLACED:
        return type(case.unit.new) in (bool, int, str) and not case.rule.scale
    return case.sent in (Sent.NEW, Sent.SAME)


class _Facts:
    def __init__(self, write: Write, rule: Rule) -> None:
        self._write, self._rule, self._declared = write, rule, Declared(write, rule)
        before = write.ownership.before
        self._moved = [m for m, fields in write.ownership.incoming.items() if before.get(m) != fields]
        self._moved += before.keys() - write.ownership.incoming.keys()
        """The managers whose entries this write changes."""

    def case(self, unit: Unit, same: bool) -> Case | None:
        write, rule, declared = self._write, self._rule, self._declared
        hold = write.hold(rule, unit)
        if hold and write.who.style is Style.APPLY and type(unit.new) in (dict, list):
            meant, leftovers = without_leftovers(write, rule, unit, hold)
            if leftovers:
                did = write.who.manager in hold.appliers or declared.applies(unit, "before")
                does = declared.applies(unit)
                if did or does:
                    case = self._changed(meant, hold)
                    # They go with a unit that Git changes, not with one that it takes up or gives up.
                    doomed = leftovers if did and does and self._replaces(case, hold) else ()
                    return self._as_sent(case._replace(leftovers=tuple(doomed)), unit, same)
        return self._unchanged(unit, hold) if same else self._changed(unit, hold)

    def _replaces(self, case: Case, hold: Hold) -> bool:
        """Whether the controller's parts must go. In doubt they stay, as they would with no webhook.

        Git may only seem to differ: by what others had written, or by a part that one had taken out.
        Parts that stand in place of Git's must go in any case, as two ports cannot share a name.
        """
        if hold.deleted or hold.mixed:
            return bool(hold.deleted)
        if case.released or case.lapsed:
            return True
        return case.sent is Sent.NEW and not unpack(hold.shape) <= self._write.digests.marks(case.unit.new)

    def _as_sent(self, meant: Case, unit: Unit, same: bool) -> Case:
        """Turn the case of a unit less its leftovers into that of the unit."""
        rule, sent, note = self._rule, meant.sent, meant.note
        if sent is Sent.NEW and rule.until == "changed" and meant.hold:
            note = self._write.displace(rule, meant.hold.of, meant.unit.new)
        elif same and not (meant.released or meant.lapsed):
            sent = Sent.SAME
        return meant._replace(unit=unit, sent=sent, note=note)

    def _unchanged(self, unit: Unit, hold: Hold | None) -> Case | None:
        write, rule = self._write, self._rule
        evidence = Evidence.HOLD if hold else Evidence.OWNERS
        if write.released(unit.address):
            if write.who.style is not Style.ECHO:
                return Case(rule, unit, Side.AGAINST, Sent.SAME, evidence, hold, released=True)
        elif not rule.scale and (hold or controller_wrote(write, rule, unit, False)):
            if self._withdrawn(unit, hold):
                return Case(rule, unit, Side.AGAINST, Sent.WITHDRAWN, evidence, hold)
            if self._declared.adopts(unit, hold):
                return Case(rule, unit, Side.AGAINST, Sent.ADOPTED, evidence, hold)
        return hold and unchanged(write, rule, unit, Side.AGAINST, hold)

    def _changed(self, unit: Unit, hold: Hold | None) -> Case:
        write, rule = self._write, self._rule
        scaled = not hold and counts.is_scaled(write, rule, unit)
        if not (hold or scaled or self._has_evidence(unit)):
            guess = self._guess(unit) if rule.audit else None
            return guess or Case(rule, unit, Side.AGAINST, Sent.NEW, Evidence.NONE)
        revert = self._is_revert(unit, hold) if hold else write.digests.absent(unit.new)
        revert = revert or (scaled and counts.is_revert(write, unit))
        sent, evidence = Sent.DISPLACED if revert else Sent.NEW, Evidence.HOLD if hold else Evidence.OWNERS
        known = (rule, unit, Side.AGAINST, sent, evidence, hold)
        if (released := write.released(unit.address)) or (rule.until == "changed" and not revert):
            return Case(*known, released)
        if lapsed := self._lapsed(unit, hold if revert else None):
            return Case(*known, lapsed=lapsed)
        if found := obstacle(write, unit, hold.created if hold else 0):
            return Case(*known, obstacle=found)
        declares = self._declares(unit, hold, revert) if write.who.style is Style.APPLY else None
        return Case(*known, note=self._note(unit, hold, revert, declares), declares=declares)

    def _guess(self, unit: Unit) -> Case | None:
        """The controller's write went to another replica, or came before this one started."""
        write, rule, declared = self._write, self._rule, self._declared
        if not may_be_held(write, rule, unit) or (rule.until == "changed" and declared.changed(unit)):
            return None
        recorded = declared.before is not None and declared.after is not None
        # Under a rule for any controller, a field manager does not show whose write counts.
        evidence = Evidence.OWNERS if recorded and rule.of_managers else Evidence.GUESS
        known = (rule, unit, Side.AGAINST, Sent.DISPLACED, evidence, None, write.released(unit.address))
        return Case(*known, self._lapsed(unit, None), obstacle(write, unit))

    def _withdrawn(self, unit: Unit, hold: Hold | None) -> bool:
        """Whether Git removed something in a way that the write itself could not carry."""
        declared = self._declared
        if unit.is_reference:
            return bool(
                hold and declared.changed(unit) and (declared.after or {}).get(unit.address) is ABSENT
            )
        return self._rule.additions_only and declared.clears(unit)

    def _has_evidence(self, unit: Unit) -> bool:
        write, rule = self._write, self._rule
        if rule.until == "released":
            return controller_wrote(write, rule, unit, False)
        if not write.digests.absent(unit.new) or unit.is_reference:
            return False
        # A deployer that merges never drops a field it does not declare, unless Git clears it on purpose.
        if rule.additions_only and write.who.style in (Style.APPLY, Style.PATCH):
            return False
        return controller_wrote(write, rule, unit, True) and not self._declared.was_declared(unit)

    def _is_revert(self, unit: Unit, hold: Hold) -> bool:
        write, digests = self._write, self._write.digests
        if self._declared.changed(unit):
            return False
        if digests.of(unit.new) in hold.displaced:
            return True
        written = write.written(unit, write.new)
        if digests.of(written) in hold.displaced:
            return True
        if not hold.shape or write.who.style is Style.REPLACE or self._in_atomic_list(unit):
            return False
        # What follows takes the controller's parts for leftovers, which an apply can show they are not.
        if write.who.style is Style.APPLY:
            if not digests.marks(self._declared.applied(unit)) <= unpack(hold.shape):
                return False
        elif self._only_restores(unit, hold):
            return True
        return any(
            digests.of(digests.own_part(value, stored, hold.shape, bias)) in hold.displaced
            for value, stored in ((unit.new, unit.old), (written, write.written(unit, write.old)))
            for bias in (0.5, 1)
        )

    def _only_restores(self, unit: Unit, hold: Hold) -> bool:
        """Whether the same manifest as before moves the value towards the displaced one, and nowhere else.

        It falls short where the controller replaced a default, which a patch does not put back.
        """
        write, declared = self._write, self._declared
        if not write.built_in or declared.after is None or not declared.was_declared(unit):
            return False
        old, new, shape = write.digests.marks(unit.old), write.digests.marks(unit.new), unpack(hold.shape)
        return bool(new - old) and new - old <= shape and shape.isdisjoint(old - new)

    def _in_atomic_list(self, unit: Unit) -> bool:
        return not self._write.built_in and any(isinstance(step, int) for step in unit.fields[0].new_at or ())

    def _lapsed(self, unit: Unit, reverted: Hold | None) -> Cause | None:
        write, rule = self._write, self._rule
        if rule.unless_incoming and any(equal(unit.new, value) for value in rule.unless_incoming):
            return Cause.CHANGED
        if write.lapsed(rule, reverted) or any(equal(unit.old, value) for value in rule.unless_stored):
            return Cause.CONDITION
        references = rule.references
        if not references:
            return None
        if next(references.find(unit.new), None) and stores_references(write, rule, write.new):
            return Cause.CHANGED
        if is_stale(references, unit.new, unit.old, write.request.namespace, write.world):
            return Cause.STALE_REFERENCE
        # Git's form of the object wakes the controller, as it did on every apply with no webhook.
        if write.sight and write.sight.stirred:
            return Cause.STALE_REFERENCE
        return None

    def _declares(self, unit: Unit, hold: Hold | None, revert: bool) -> bool | None:
        write, rule, declared = self._write, self._rule, self._declared
        ownership, entry = write.ownership, write.own_entry()
        if not self._moved:
            return None

        def loses(manager: Manager) -> bool:
            before, now = ownership.before.get(manager), ownership.incoming.get(manager)
            for field in unit.fields:
                steps = write.claim(field).steps
                if (was := subtree(before, steps)) is not None and gains(subtree(now, steps), was):
                    return True
            return False

        applies = declared.applies(unit)
        # Were the deployer to go on owning what it no longer declares, it would prune it in an outage.
        if rule.until == "released" and not (applies and (revert or unit.is_reference)) and loses(entry):
            return False
        if not applies:
            return None
        if hold and not declared.applies(unit, "before"):
            return True
        # Ending a conflict can cost a write, which a deployer that always forces has no use for.
        if not hold and (not write.who.deployer or write.who.deployer.forces):
            return None
        recorded = not rule.scale or write.condition(rule)
        return (recorded and any(loses(m) for m in self._moved if m != entry)) or None

    def _note(self, unit: Unit, hold: Hold | None, revert: bool, declares: bool | None) -> Hold | None:
        """Note Git's new value where that is worth a write."""
        write, rule = self._write, self._rule
        missing = max([field.new_missing for field in unit.fields])
        if rule.until == "changed" and hold:
            return self._completed(unit, hold, min(missing, hold.created))
        # A deployer owns the controller's value only while a hold says whose it is. And Flux applies only
        # when it sees a difference, which the new hold is.
        noted = hold and (revert or write.digests.absent(unit.old))
        moves = declares is False or (declares and not noted and not rule.scale)
        # In an outage the API server knows of nothing but holds.
        moves = moves or (rule.refuses and not hold)
        hands_back = rule.hand_back and rule.until == "released" and not revert
        if not moves and not (hands_back and (hold or write.condition(rule))):
            return self._completed(unit, hold, hold.created) if hold and revert else None
        sent = unit.new
        if write.who.style is Style.PATCH:
            sent = write.digests.own_part(sent, unit.old, hold.shape if hold else "")
        created = missing if rule.until == "changed" else 0
        note = write.displace(rule, hold.of if hold else rule.of[0].name, sent, created)
        if rule.lingering:
            note = note._replace(via=self._via(unit, hold, sent))
        return note._replace(mixed=hold.mixed, by=hold.by, applied=hold.applied) if hold else note

    def _completed(self, unit: Unit, hold: Hold, created: int) -> Hold | None:
        """Return a reverted hold with what it lacks to be let go in time, if that is anything."""
        write, rule = self._write, self._rule
        value, via = hold.value, hold.via or (write.via(rule) if rule.lingering else "")
        if rule.hand_back and value is ABSENT and write.digests.of(unit.new) in hold.displaced:
            value = write.displace(rule, hold.of, unit.new).value
        stored = hold is write.holds.by_address[unit.address]
        if stored and (created, via) == (hold.created, hold.via) and value is hold.value:
            return None
        return hold._replace(created=created, value=value, via=via)

    def _via(self, unit: Unit, hold: Hold | None, sent: Json) -> str:
        """A hold lingers only while Git says the same as before of the keys that the controller has set."""
        if not hold:
            return self._write.via(self._rule)
        keys = [(key,) for key in unit.old] if type(unit.old) is dict else [()]
        same = all(equal(lookup(hold.value, key), lookup(sent, key)) for key in keys)
        return hold.via if same else _NO_NAME
