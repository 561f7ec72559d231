"""What a deployer's write reveals of its manifest. The webhook never sees the manifest itself."""

from itertools import compress

from webhook.core.digests import unpack
from webhook.core.fieldsets import subtree
from webhook.core.holds import Hold
from webhook.core.identity import Style
from webhook.core.ownership import Manager
from webhook.core.policy import Rule
from webhook.core.units import Unit
from webhook.core.values import ABSENT, Json, equal
from webhook.core.write import Write


class Declared:
    """The manifest's view of one rule's units, before and after this write."""

    def __init__(self, write: Write, rule: Rule) -> None:
        self._write = write
        self._rule = rule
        self._read: dict[bool, dict[str, Json] | None] = {}

    @property
    def before(self) -> dict[str, Json] | None:
        return self._recorded(True)

    @property
    def after(self) -> dict[str, Json] | None:
        return self._recorded(False)

    def _recorded(self, stored: bool) -> dict[str, Json] | None:
        if stored not in self._read:
            write = self._write
            manifest = write.manifest(write.old_annotations if stored else write.new_annotations)
            units = None if manifest is None else write.units(self._rule, manifest, True)
            self._read[stored] = None if units is None else {unit.address: unit.new for unit in units}
        return self._read[stored]

    def was_declared(self, unit: Unit) -> bool:
        return self.before is not None and not self._write.digests.absent(
            self.before.get(unit.address, ABSENT)
        )

    def changed(self, unit: Unit) -> bool:
        """Whether the recorded manifest says something else about the unit than it did before."""
        if not manifest_changed(self._write) or self.before is None or self.after is None:
            return False
        return not self._write.digests.same(
            self.before.get(unit.address, ABSENT), self.after.get(unit.address, ABSENT)
        )

    def clears(self, unit: Unit) -> bool:
        """Whether the recorded manifest sets the unit to null, which the API server has dropped."""
        write = self._write
        if write.built_in or not manifest_changed(write) or self.after is None:
            return False
        return self.after.get(unit.address, ABSENT) is None

    def applies(self, unit: Unit, state: str = "incoming") -> bool:
        """Whether this deployer's server-side apply declares the unit now, or did `before`."""
        write = self._write
        entries = write.ownership.incoming if state == "incoming" else write.ownership.before
        entry = entries.get(write.own_entry())
        return any(subtree(entry, write.claim(field).steps) is not None for field in unit.fields)

    def applied(self, unit: Unit) -> Json:
        """Return what this deployer's server-side apply declares of the unit."""
        write = self._write
        own = write.own_entry()
        entry = write.ownership.incoming[own]
        value = write.owned(unit, write.new, {own: entry})
        present = [field for field in unit.fields if field.new is not ABSENT]
        declared = [subtree(entry, write.claim(field).steps) is not None for field in present]
        if not any(declared):
            return ABSENT
        return value if all(declared) else dict(compress(value.items(), declared))

    def adopts(self, unit: Unit, hold: Hold | None) -> bool:
        """Whether a write that brings the stored value does so because Git now says it."""
        write = self._write
        style = write.who.style
        if hold and self._is_anothers(unit, hold):
            return False
        if style is Style.APPLY:
            return hold is not None and (write.digests.absent(unit.old) or self.applies(unit))
        if style is Style.REPLACE:
            # It may have copied the stored value. Where Git's own has no effect, wait for its manifest.
            return self._rule.until == "changed" or self.before is None
        if manifest_changed(write) and self.after is not None:
            if self.before is None:
                return equal(self.after.get(unit.address, ABSENT), unit.old)
            return self.changed(unit)
        return style is Style.PATCH and hold is not None and self._would_have_reverted(unit, hold)

    def _is_anothers(self, unit: Unit, hold: Hold) -> bool:
        """That one deployer lacks a deleted field says nothing of the manifest of another."""
        write, name = self._write, self._write.who.manager
        if name in hold.appliers:
            return False
        if hold.appliers:
            return any(Manager(each, "Apply") in write.ownership.incoming for each in hold.appliers)
        # No apply had declared it, so it was some client-side deployer's.
        lacks = write.who.style is Style.APPLY and write.digests.absent(unit.old)
        return lacks and any(m.name != name and write.is_deployers(m) for m in write.ownership.incoming)

    def _would_have_reverted(self, unit: Unit, hold: Hold) -> bool:
        """Helm records no manifest on the object, but on a built-in kind it resets all that it declares."""
        write = self._write
        if not write.built_in or not write.who.deployer or write.who.deployer.client_side != "merge":
            return False
        if not hold.displaced or "" in hold.displaced:
            return False
        return not hold.shape or not unpack(hold.shape) <= write.digests.marks(unit.old)


def manifest_changed(write: Write) -> bool:
    key = write.who.deployer.manifest_annotation if write.who.deployer else None
    return key is not None and write.new_annotations.get(key) != write.old_annotations.get(key)
