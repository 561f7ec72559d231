"""Keeping a controller's fields against a deployer: telling a revert from a real change."""

from functools import cached_property

from webhook.core.conditions import is_stale
from webhook.core.decision import Cause, Outcome
from webhook.core.declared import Declared, manifest_changed
from webhook.core.digests import unpack
from webhook.core.edits import Edit, obstacle, undo
from webhook.core.evidence import controller_wrote, disown
from webhook.core.holds import RELEASE, Hold
from webhook.core.identity import Style
from webhook.core.notes import displace
from webhook.core.policy import Rule
from webhook.core.units import Unit
from webhook.core.values import ABSENT, Json, equal
from webhook.core.write import Write


class Reverts:
    """Judges one rule's units on a write by a writer that the rule is against."""

    def __init__(self, write: Write, rule: Rule) -> None:
        self._write = write
        self._rule = rule
        self._declared = Declared(write, rule)
        self.edits: list[Edit] = []
        self.let_go: list[tuple[Unit, Cause]] = []
        """Units that are no longer the controller's, unless another rule keeps them."""
        self.undeclared: list[Unit] = []
        """Kept units that the deployer owned, and no longer declares."""
        self.forced: list[Unit] = []
        """Held units that the deployer's apply has just taken by force, and would conflict on again."""

    def judge(self) -> "Reverts":
        write, rule = self._write, self._rule
        # Without a hold an unchanged value matters only as evidence, which Git or a release can end.
        everything = RELEASE in write.old_annotations or (
            (write.who.style is Style.REPLACE or manifest_changed(write))
            and any(manager.name in rule.of_managers for manager in write.ownership.before)
        )
        for unit in write.units(rule, write.new, everything):
            hold = write.hold(rule, unit)
            if write.digests.same(unit.old, unit.new):
                self._unchanged(unit, hold)
            elif not self._within_kept(unit):
                self._changed(unit, hold)
        return self

    def _within_kept(self, unit: Unit) -> bool:
        return unit.address.endswith("]") and unit.address.rpartition("[")[0] in self._write.kept

    def _unchanged(self, unit: Unit, hold: Hold | None) -> None:
        write, rule, declared = self._write, self._rule, self._declared
        if write.released(unit.address):
            if write.who.style is not Style.ECHO:
                self.let_go.append((unit, Cause.RELEASED))
        elif rule.scale or (hold is None and not controller_wrote(write, rule, unit, False)):
            return
        elif self._withdrawn(unit, hold):
            self.let_go.append((unit, Cause.CHANGED))
            if not rule.audit:
                self.edits += [Edit(field, ABSENT) for field in unit.fields if field.new is not ABSENT]
        elif declared.adopts(unit, hold):
            self.let_go.append((unit, Cause.ADOPTED))

    def _withdrawn(self, unit: Unit, hold: Hold | None) -> bool:
        """Whether Git removed something in a way that the write itself could not carry."""
        declared = self._declared
        if unit.is_reference:
            return bool(
                hold and declared.changed(unit) and (declared.after or {}).get(unit.address) is ABSENT
            )
        return self._rule.additions_only and declared.clears(unit)

    def _changed(self, unit: Unit, hold: Hold | None) -> None:
        write, rule = self._write, self._rule
        revert = hold is not None and self._is_revert(unit, hold)
        if hold is None and not self._has_evidence(unit):
            return write.say(Outcome.PASSED, Cause.NO_EVIDENCE, rule, unit.address)
        cause = self._reason_to_let_go(unit, revert or hold is None)
        if cause:
            return self.let_go.append((unit, cause))
        cause = obstacle(write, unit, hold.created if hold else 0)
        if cause:
            return write.say(Outcome.PASSED, cause, rule, unit.address)

        revert = revert or (hold is None and write.digests.absent(unit.new))
        write.say(Outcome.KEPT, Cause.REVERT if revert else Cause.OVERRIDDEN, rule, unit.address)
        if not rule.audit:
            write.kept.add(unit.address)
            self.edits += undo(write, unit)
            self._renew(unit, hold, revert)
            applied = hold and write.who.style is Style.APPLY and self._declared.applies(unit)
            if applied and not self._declared.applies(unit, "before"):
                self.forced.append(unit)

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

    def _reason_to_let_go(self, unit: Unit, revert: bool) -> Cause | None:
        write, rule = self._write, self._rule
        if write.released(unit.address):
            return Cause.RELEASED
        if not revert and rule.until == "changed":
            return Cause.CHANGED
        if any(equal(unit.new, value) for value in rule.unless_incoming):
            return Cause.CHANGED
        if write.condition(rule) is False or any(equal(unit.old, value) for value in rule.unless_stored):
            return Cause.CONDITION
        references = rule.references
        if references and references.store == "reference" and next(references.find(unit.new), None):
            return Cause.CHANGED
        if references and is_stale(references, unit.new, unit.old, write.request.namespace, write.world):
            return Cause.STALE_REFERENCE
        return None

    def _renew(self, unit: Unit, hold: Hold | None, revert: bool) -> None:
        """Note Git's new value where that is worth a write."""
        write, rule = self._write, self._rule
        if rule.until == "changed":
            missing = max(field.new_missing for field in unit.fields)
            if hold and missing < hold.created:
                write.renewed[unit.address] = hold._replace(created=missing)
            return
        applied = write.who.style is Style.APPLY
        # Were the deployer to go on owning what it no longer declares, it would prune it in an outage.
        # Flux applies only when it sees a difference, and the new hold is that difference.
        if applied and not self._declared.applies(unit) and self._declared.applies(unit, "before"):
            self.undeclared.append(unit)
        elif revert or not rule.hand_back or (hold is None and not write.condition(rule)):
            return
        sent: Json = unit.new
        if write.who.style is Style.PATCH:
            sent = write.digests.own_part(sent, unit.old, hold.shape if hold else "")
        write.renewed[unit.address] = displace(write, rule, hold.of if hold else rule.of[0].name, sent)

    def settle(self) -> None:
        """Once all rules have kept what they keep: end the other holds, and the evidence behind them."""
        write, rule = self._write, self._rule
        for unit in self.undeclared:
            for field in unit.fields:
                write.ownership.transfer(write.claim(field), [write.own_entry()], [])
        for unit in self.forced:
            for field in unit.fields:
                disown(write, rule, write.claim(field), [write.own_entry()])
        for unit, cause in self.let_go:
            if unit.address in write.kept or rule.audit:
                continue
            write.ended[unit.address] = cause
            if cause in (Cause.ADOPTED, Cause.RELEASED) and write.digests.same(unit.old, unit.new):
                declares = cause is Cause.ADOPTED and write.who.manager and write.who.style is not Style.APPLY
                for field in unit.fields:
                    disown(write, rule, write.claim(field), [write.own_entry()] if declares else [])
            elif cause is Cause.CHANGED and write.kept and unit.address in write.holds.by_address:
                self._outlive_change(unit)

    @cached_property
    def _lists_with_kept(self) -> set[str]:
        return {at[:end] for at in self._write.kept for end, letter in enumerate(at) if letter == "["}

    def _outlive_change(self, unit: Unit) -> None:
        """A list that Git changed, with elements kept inside it, is held again as Git now sends it."""
        write = self._write
        if isinstance(unit.new, list) and unit.address in self._lists_with_kept:
            of = write.holds.by_address[unit.address].of
            write.renewed[unit.address] = displace(write, self._rule, of, unit.new)
            del write.ended[unit.address]
