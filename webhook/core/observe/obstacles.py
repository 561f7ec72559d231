"""Whether a stored value can be put back."""

from webhook.core.decision import Cause
from webhook.core.draft import APPEND
from webhook.core.units import Field, Unit
from webhook.core.values import ABSENT, lookup
from webhook.core.write import Write


def obstacle(write: Write, unit: Unit, created: int = 0) -> Cause | None:
    """Say why a unit cannot be put back safely. On an invalid object Flux may delete and recreate."""
    for field in unit.fields:
        if write.digests.absent(field.old):
            continue
        at = field.new_at
        if at is None:
            return Cause.PARENT_REMOVED
        # An empty map of labels or a built-in kind's empty list vanishes without anyone removing it.
        vanishes = (at[0] == "metadata" and len(at) == 3) or (write.built_in and at[-1] == APPEND)
        if field.new_missing > max(created, vanishes):
            return Cause.PARENT_REMOVED
        if at[-1] == APPEND and _name_taken(write, field):
            return Cause.NAME_TAKEN
    return None


def _name_taken(write: Write, field: Field) -> bool:
    """Ports are keyed by number but must also differ in name; so must any list where names did before."""
    name = lookup(field.old, ("name",))
    if name is ABSENT:
        return False
    before, after = write.names(write.old, field.old_at or ()), write.names(write.new, field.new_at or ())
    return before[str(name)] == 1 and after[str(name)] > 0
