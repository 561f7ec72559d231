"""What goes into the core, and what comes out."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from webhook.core.values import Json


class Request(NamedTuple):
    resource: str
    """`plural.group`; core kinds have no group."""
    namespace: str
    name: str
    user: str
    new: Json
    old: Json = None
    """None for a CREATE."""
    groups: tuple[str, ...] = ()
    field_manager: str = ""
    """Only what the client sent."""
    subresource: str = ""
    scaled: Json = None
    """For a write to `/scale`: the object, if it has been read."""
    asked: str | None = None
    """The request for a manual hold that this write came with."""

    @property
    def subject(self) -> tuple[str, str, str]:
        return self.resource, self.namespace, self.name


class Outcome(StrEnum):
    KEPT = "kept"
    WARNED = "warned"
    DENIED = "denied"
    REPAIRED = "repaired"
    HELD = "held"
    ENDED = "ended"
    PASSED = "passed"


class Cause(StrEnum):
    REVERT = "revert"
    OVERRIDDEN = "overridden"
    OWNED = "owned"
    PINNED = "pinned"
    RESOLVED = "resolved"
    REFERENCE_AND_VALUE = "reference-and-value"
    UNVERIFIED_MANAGER = "unverified-manager"
    CONTROLLER_WROTE = "displaced"
    CHANGED = "changed"
    ADOPTED = "adopted"
    RETURNED = "returned"
    OVERWRITTEN = "overwritten"
    DROPPED = "dropped"
    CONDITION = "condition"
    STALE_REFERENCE = "stale-reference"
    RELEASED = "released"
    ALLOWED = "allowed"
    NO_EVIDENCE = "no-evidence"
    AMBIGUOUS = "ambiguous"
    PARENT_REMOVED = "parent-removed"
    NAME_TAKEN = "name-taken"
    DAMAGED_HOLDS = "damaged-holds"
    NO_ROOM = "no-room"
    UNDECLARED = "undeclared"
    COUPLED = "coupled"
    INVALID = "invalid"
    UNTRIED = "untried"
    UNSURE = "unsure"
    BAD_ANNOTATION = "bad-annotation"
    SCALED = "scaled"
    MANUAL = "manual"
    TOO_MANY = "too-many"
    IGNORED = "ignored"
    UNNAMED_ACCOUNT = "unnamed-account"
    UNKNOWN_DEPLOYER = "unknown-deployer"


LET_GO = (Cause.COUPLED, Cause.INVALID, Cause.UNTRIED)
"""The causes for which a field that would be kept lands as it was sent, so that the write is not refused."""


class LetGo(NamedTuple):
    """Asks for a decision that keeps no field but some."""

    cause: Cause
    detail: str = ""
    still_kept: frozenset[str] = frozenset()
    """From the `kept` of an earlier decision on the same write."""


class Reason(NamedTuple):
    """One thing that was done or left. It never holds a value of a Secret."""

    outcome: Outcome
    cause: Cause
    rule: str = ""
    path: str = ""
    of: str = ""
    audit: bool = False
    detail: str = ""
    user: str = ""
    """Who wrote with a controller's field manager, and is unknown to the policy."""


class Deploy(NamedTuple):
    """A deploy of a workload that has a count in Git. A hand-back of the count goes by the last one."""

    kept: int | None = None
    """The live count, if that was kept against it."""
    changed: bool = False
    """Git's count is not the one that was noted."""


class Decision(NamedTuple):
    result: Json
    """The object to store. It shares what is unchanged with the request's new object."""
    writer: str = ""
    reasons: Sequence[Reason] = ()
    audit_holds: str | None = None
    """The holds that audited rules would have after this write, if those have changed."""
    kept: tuple[str, ...] | None = None
    """The addresses at which the content is not as it was sent. None if all of it is: there is no merge."""
    deploy: Deploy | None = None
    wants_object: bool = False
    """The write is to `/scale`, and should be decided again with the object that it scales."""

    @property
    def denied(self) -> bool:
        return any(reason.outcome is Outcome.DENIED and not reason.audit for reason in self.reasons)
