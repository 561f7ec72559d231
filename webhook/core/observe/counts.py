"""A count that some controller has written through `/scale`, under a rule that does not know which.

A Scale carries no hold. So the annotation has the deployer's count beforehand, and the entry in
managedFields shows who scaled.
"""

from webhook.core.cases import Role
from webhook.core.holds import HAND_BACK_MANAGER
from webhook.core.identity import Style
from webhook.core.ownership import Claim, Manager, claimed
from webhook.core.policy import CONTROLLERS, Rule, Writer
from webhook.core.units import Unit
from webhook.core.values import lookup
from webhook.core.write import Write

_AT = ("spec", "replicas")
_CLAIM = Claim(("f:spec", "f:replicas"), True)
ADDRESS = ".spec.replicas"


def is_scaled(write: Write, rule: Rule, unit: Unit) -> bool:
    """Whether the stored count is that of one of the rule's controllers."""
    if not (rule.counts and unit.address == ADDRESS and write.holds.annex.replicas.isdecimal()):
        return False
    owners = write.ownership.owners(_CLAIM)
    scalers = bool(owners) and all(_is_scaler(write, rule, manager) for manager in owners)
    return scalers and str(unit.old) != write.holds.annex.replicas


def is_revert(write: Write, unit: Unit) -> bool:
    """A count that Git has dropped is the controller's, though the write has the default."""
    return str(unit.new) == write.holds.annex.replicas or not declared(write)


def _is_scaler(write: Write, rule: Rule, manager: Manager) -> bool:
    name = manager.name
    if (manager.subresource, manager.operation) != ("scale", "Update") or claimed(name) != name:
        return False
    if name == HAND_BACK_MANAGER or write.role(Manager(name, "Update")) is not Role.OTHER:
        return False
    return any(_goes_by(member, name) for writer in rule.of for member in writer.members or (writer,))


def _goes_by(writer: Writer, name: str) -> bool:
    """The entry does not show an account. A program is mostly named as its account is."""
    named = any(user.rpartition(":")[2] == name for user in writer.users.patterns)
    return writer.name == CONTROLLERS or named or name in writer.field_managers


def declared(write: Write) -> str:
    """Return the count that this deployer's write declares, or "" for none."""
    old, new = lookup(write.old, _AT), lookup(write.new, _AT)
    owners = write.ownership.owners(_CLAIM, write.ownership.incoming)
    name, style = write.who.manager, write.who.style
    if style is Style.APPLY or (
        write.request.old is None and Manager(name, "Apply") in write.ownership.incoming
    ):
        count = new if Manager(name, "Apply") in owners else None
    elif style is not Style.REPLACE and (manifest := write.manifest(write.new_annotations)):
        count = lookup(manifest, _AT)
    else:
        # A patch that leaves another's count alone says nothing of Git's.
        if old == new and style is not Style.REPLACE and name not in (manager.name for manager in owners):
            return write.holds.annex.replicas
        count = new
    return str(count) if type(count) is int else ""
