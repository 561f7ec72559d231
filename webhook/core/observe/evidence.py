"""What managedFields, ownerReferences and watches show about a value that has no hold."""

from webhook.core.cases import Role
from webhook.core.fieldsets import Steps, members
from webhook.core.identity import has_owner_of
from webhook.core.ownership import NOBODY
from webhook.core.paths import Elements, Key
from webhook.core.policy import Rule
from webhook.core.units import Field, Unit
from webhook.core.values import equal
from webhook.core.write import Write


def controller_wrote(write: Write, rule: Rule, unit: Unit, all_of_it: bool) -> bool:
    """Whether the rule's controller wrote the stored value, or some of it and a deployer the rest."""
    if write.unguarded:
        return False
    theirs, deployers, strangers = set[Steps](), set[Steps](), set[Steps]()
    sides = {Role.CONTROLLER: theirs, Role.DEPLOYER: deployers}
    present = [field for field in unit.fields if not write.digests.absent(field.old)]
    for field in present:
        claim = write.claim(field)
        if not claim.exact and not _singled_out(unit, field):
            return False
        for manager, part in write.ownership.owners(claim).items():
            if manager.name != NOBODY:
                sides.get(write.role(manager, rule), strangers).update(members(part, claim.steps))
    if not present or strangers - theirs - deployers:
        return False
    # A write to /scale can leave no hold, and its ownership stays with the deployer.
    if rule.scale and write.condition(rule):
        return True
    if not theirs and not deployers:
        return has_owner_of(write.old, rule)
    return bool(theirs - deployers) and not (all_of_it and deployers)


def may_be_held(write: Write, rule: Rule, unit: Unit) -> bool:
    """Whether an audited rule might have a hold on a unit, had it been enforced when the controller wrote."""
    if rule.only and not any(equal(unit.old, value) for value in rule.only):
        return False
    if rule.additions_only and not (unit.is_reference or type(unit.old) is type(unit.new) is list):
        return False
    claims = [write.claim(field) for field in unit.fields if not write.digests.absent(field.old)]
    # The controller owns all of an atomic value. Any hold that is remembered says which parts it wrote.
    told = bool(rule.of_names & write.holds.writers)
    owners = [m for claim in claims if claim.exact or not told for m in write.ownership.owners(claim)]
    if rule.of_managers:
        return any(write.role(manager, rule) is Role.CONTROLLER for manager in owners)
    return any(write.role(manager) is Role.OTHER and manager.name != NOBODY for manager in owners)


def _singled_out(unit: Unit, field: Field) -> bool:
    """Whoever changes any part of an atomic value owns all of it, Git's parts included.

    So that counts as evidence only where the rule names the one key or element that the controller writes.
    """
    last = unit.path.steps[-1]
    if isinstance(last, Elements):
        return bool(last.keys) and all(key.pattern is not None for key in last.keys)
    return isinstance(last, Key) and all(isinstance(step, str) for step in field.old_at or ())
