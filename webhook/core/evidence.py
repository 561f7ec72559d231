"""What managedFields, ownerReferences and watches show about a value that has no hold."""

from collections.abc import Iterable

from webhook.core.decision import Cause, Outcome
from webhook.core.ownership import Claim, Manager, gains, members, subtree
from webhook.core.paths import Elements, Key
from webhook.core.policy import Rule
from webhook.core.units import Field, Unit
from webhook.core.values import ABSENT, Json
from webhook.core.write import Write

_NOBODY = "before-first-apply"
"""The API server's name for the owner of fields that predate field tracking."""


def controller_wrote(write: Write, rule: Rule, unit: Unit, all_of_it: bool) -> bool:
    """Whether the rule's controller wrote the stored value, or some of it and a deployer the rest."""
    if write.unguarded:
        return False
    theirs: set[tuple[str, ...]] = set()
    deployers: set[tuple[str, ...]] = set()
    strangers: set[tuple[str, ...]] = set()
    present = [field for field in unit.fields if not write.digests.absent(field.old)]
    for field in present:
        claim = write.claim(field)
        if not claim.exact and not _singled_out(unit, field):
            return False
        for manager, part in write.ownership.owners(claim).items():
            if manager.name != _NOBODY:
                is_theirs = manager.name in rule.of_managers
                side = theirs if is_theirs else deployers if write.is_deployers(manager) else strangers
                side.update(members(part, claim.steps))
    if not present or strangers - theirs - deployers:
        return False
    # A write to /scale can leave no hold, and its ownership stays with the deployer.
    if rule.scale and write.condition(rule):
        return True
    if not theirs and not deployers:
        return _controls(write.old, rule)
    return bool(theirs - deployers) and not (all_of_it and deployers)


def _singled_out(unit: Unit, field: Field) -> bool:
    """Whoever changes any part of an atomic value owns all of it, Git's parts included.

    So that counts as evidence only where the rule names the one key or element that the controller writes.
    """
    last = unit.path.steps[-1]
    if isinstance(last, Elements):
        return bool(last.keys) and all(key.pattern is not None for key in last.keys)
    return isinstance(last, Key) and all(isinstance(step, str) for step in field.old_at or ())


def _controls(obj: Json, rule: Rule) -> bool:
    kinds = {kind for writer in rule.of for kind in writer.owner_kinds}
    return any(
        owner.get("controller")
        and f"{owner.get('kind')}.{owner.get('apiVersion', '').split('/')[0]}" in kinds
        for owner in obj.get("metadata", {}).get("ownerReferences") or ()
    )


def disown(write: Write, rule: Rule, claim: Claim, heirs: list[Manager]) -> None:
    """Take a field from the rule's controller, so that managedFields is no longer evidence for it."""
    owners = write.ownership.owners(claim, write.ownership.after)
    write.ownership.transfer(claim, [m for m in owners if m.name in rule.of_managers], heirs)


def refuse_false_claims(write: Write, rule: Rule) -> None:
    """Rename the controller's field manager where another user has put it on a field of the rule."""
    ownership = write.ownership
    suspects = [manager for manager in ownership.after if manager.name in rule.of_managers]
    before = {} if write.unguarded else ownership.before
    gainers = [m for m in suspects if gains(before.get(m), ownership.after[m])]
    if write.who.manager:
        suspects = [m for m in suspects if m in gainers or m.name == write.who.manager]
    for unit in write.units(rule, write.result, bool(gainers)) if suspects else ():
        for field in unit.fields:
            if field.new is ABSENT:
                continue
            claim = write.claim(field, write.result)
            for manager in suspects:
                part = subtree(ownership.after.get(manager), claim.steps)
                if part is not None and (
                    not write.digests.same(field.old, field.new)
                    or gains(subtree(before.get(manager), claim.steps), part)
                ):
                    renamed = manager._replace(name=f"unverified-{manager.name}"[:128])
                    ownership.transfer(claim, [manager], [renamed])
                    write.say(Outcome.REPAIRED, Cause.UNVERIFIED_MANAGER, rule, unit.address, manager.name)


def refuse_false_owner(write: Write, rule: Rule) -> None:
    """An ownerReference vouches for fields that nobody owns, so no other user may add to those."""
    if not _controls(write.result, rule):
        return
    ownership = write.ownership
    vouched = _controls(write.old, rule) and not write.unguarded
    for unit in write.units(rule, write.result, True):
        for field in unit.fields if unit.address not in write.kept else ():
            claim = write.claim(field, write.result)
            if write.digests.absent(field.new) or _is_owned(ownership.owners(claim, ownership.after)):
                continue
            if (
                not vouched
                or not write.digests.same(field.old, field.new)
                or _is_owned(ownership.owners(claim))
            ):
                ownership.put(Manager("unverified", "Update", "", write.new.get("apiVersion", "")), claim, {})


def _is_owned(owners: Iterable[Manager]) -> bool:
    return any(manager.name != _NOBODY for manager in owners)
