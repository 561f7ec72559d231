"""What the stages hand on: the facts about one unit under one rule, and the verdict on them."""

from enum import StrEnum, auto
from typing import NamedTuple

from webhook.core.decision import Cause
from webhook.core.holds import Hold
from webhook.core.ownership import Claim
from webhook.core.policy import Rule
from webhook.core.units import Field, Unit
from webhook.core.values import Json, Location


class Selection(NamedTuple):
    enforced: list[Rule]
    audited: list[Rule]
    guarded: list[Rule]
    """The rules that make holds, and the dormant ones, which a label would bring in to trust them."""
    holding: bool
    """Whether an enforced rule makes holds."""
    annotating: bool
    """Whether fieldkeeper's annotations are looked after."""
    annotated: bool = False
    """Whether the object asks for rules of its own."""


class Occasion(StrEnum):
    UPDATE = auto()
    CREATE = auto()
    SCALE = auto()
    PURGE = auto()
    DAMAGED = auto()
    """An update of an object whose holds cannot be read."""


class Role(StrEnum):
    CONTROLLER = auto()
    DEPLOYER = auto()
    PERSON = auto()
    OTHER = auto()


class Side(StrEnum):
    """Who the writer is to a rule."""

    OF = auto()
    AGAINST = auto()
    OTHER = auto()


class Sent(StrEnum):
    """What the write brings."""

    SAME = auto()
    ADOPTED = auto()
    """The stored value, because Git now says it."""
    WITHDRAWN = auto()
    """The stored value, although Git has removed it: the write cannot carry that."""
    DISPLACED = auto()
    NEW = auto()
    DROPPED = auto()
    """An apply of the controller's that no longer declares what it had."""
    RESOLVED = auto()
    """A reference's value, where the reference is to be stored."""
    SCALED = auto()
    """A count, through `/scale`."""
    UNDUE = auto()
    """A controller's value that is not to be held, where the deployer's is owed."""
    FREED = auto()
    """A value that is Git's to correct, although managedFields will no longer show that."""


CHANGES = (Sent.DISPLACED, Sent.NEW)


class Evidence(StrEnum):
    """What shows that the stored value is worth keeping. The values are those that `explain` prints."""

    HOLD = "hold"
    OWNERS = "managedFields"
    WATCH = "watch"
    PIN = "pin"
    GUESS = "guess"
    """In audit mode: the controller wrote it, and what that displaced is not known."""
    NONE = ""


class Case(NamedTuple):
    rule: Rule
    unit: Unit
    side: Side
    sent: Sent
    evidence: Evidence
    hold: Hold | None = None
    released: bool = False
    lapsed: Cause | None = None
    """Why the rule no longer keeps the value."""
    obstacle: Cause | None = None
    """Why the value cannot be put back."""
    note: Hold | None = None
    """The hold that would record this write."""
    declares: bool | None = None
    """Whether the deployer's apply starts (True) or ceases (False) to declare a kept unit."""
    detail: str = ""
    leftovers: tuple[Field, ...] = ()
    """The controller's own parts of a unit that Git replaces, which the API server does not prune."""
    undeclared: tuple[Field, ...] = ()
    """The controller's own parts of the unit that Git has left to it, and that the API server would prune."""
    ties: frozenset[str] = frozenset()
    """The sets of fields under a `together`, in which the write changes a member of this unit."""


LOOSE = ""
"""Among a case's ties: the write also changes a member that is in no case's unit."""


class Sight(NamedTuple):
    """The targets of an object's references, as the annotation lists them."""

    known: dict[str, str]
    """As the controller last saw them."""
    fresh: dict[str, str] | None
    """As they are, which it will see if this write wakes it."""
    stirred: bool


class Act(StrEnum):
    CARRY = auto()
    PASS = auto()
    END = auto()
    REMOVE = auto()
    KEEP = auto()
    WARN = auto()
    DENY = auto()
    HOLD = auto()
    RELEASE = auto()
    HAND_BACK = auto()


class Move(StrEnum):
    """How a unit's owners change, beyond going back with a value that is put back."""

    FROM_CONTROLLER = auto()
    FROM_DEPLOYER = auto()
    FORCED = auto()
    """The deployer has what its apply took."""
    DECLARED = auto()
    """A deployer that applied the unit goes on owning it."""
    RETURNED = auto()
    """The same, and whoever put its value back does not."""
    SCALED = auto()
    REPAID = auto()
    """What Git has left to the controller is the controller's."""
    LEFT = auto()
    """So is what a bystander has left standing of a unit whose hold it ends."""
    HANDED_BACK = auto()
    """As RETURNED, through `/scale`."""


class Verdict(NamedTuple):
    case: Case
    act: Act
    cause: Cause | None = None
    hold: Hold | None = None
    """The hold to store, if it is not the case's own."""
    move: Move | None = None


class Edit(NamedTuple):
    field: Field
    value: Json
    """The stored value, one that is handed back, or ABSENT to remove the field."""

    @property
    def at(self) -> Location:
        return self.field.new_at or ()


class Restored(NamedTuple):
    """What restore did to the content, for the owners and the annotations to follow."""

    edits: list[Edit]
    emptied: list[Location]
    """Parents that went with a removed field."""
    dropped: list[Claim]
    """References and values that were taken from beside each other."""
    fates: list[Verdict] | None
    """What becomes of each hold, with its unit as the result has it. None: they stay as stored."""
