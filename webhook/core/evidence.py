"""Public names for reading and guarding what managedFields shows of a controller."""

from webhook.core._cases import Role
from webhook.core._observe.evidence import controller_wrote
from webhook.core._own.guards import refuse_false_claims, refuse_false_owner
from webhook.core.ownership import Claim, Manager
from webhook.core.policy import Rule
from webhook.core.write import Write

__all__ = ["controller_wrote", "disown", "refuse_false_claims", "refuse_false_owner"]


def disown(write: Write, rule: Rule, claim: Claim, heirs: list[Manager]) -> None:
    """Take a field from the rule's controller, so that managedFields is no longer evidence for it."""
    owners = write.ownership.owners(claim, write.ownership.after)
    write.ownership.transfer(claim, [m for m in owners if write.role(m, rule) is Role.CONTROLLER], heirs)
