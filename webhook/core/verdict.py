"""One row's answer for one field: the value to store, and what becomes of the hold."""

from typing import NamedTuple

from webhook.core.decision import Cause, Outcome
from webhook.core.holds import Hold
from webhook.core.values import ABSENT, Json
from webhook.core.walk import Field, Part


class Edit(NamedTuple):
    part: Part
    value: Json
    """The live value, one that is handed back, or ABSENT to remove the part."""


class Verdict(NamedTuple):
    field: Field
    cause: Cause | None = None
    hold: Hold | None = None
    """The next hold. With none, the field's hold ends."""
    edits: tuple[Edit, ...] = ()
    """With none, the value is stored as it was sent."""
    outcome: Outcome | None = None
    """What is said of the value. That a hold is made or ends is said by itself."""
    detail: str = ""

    @property
    def keeps(self) -> bool:
        return self.outcome is Outcome.KEPT and self.cause is not Cause.UNDECLARED


def stays(field: Field) -> Verdict:
    return Verdict(field, hold=field.hold)


def ends(field: Field, cause: Cause, edits: tuple[Edit, ...] = ()) -> Verdict:
    return Verdict(field, cause, None, edits)


def undeclared(field: Field, edits: tuple[Edit, ...]) -> Verdict:
    """The hold ends. The field counts as kept if the edits put any of its value back."""
    outcome = Outcome.KEPT if any(edit.value is not ABSENT for edit in edits) else None
    return Verdict(field, Cause.UNDECLARED, None, edits, outcome)


def passes(field: Field, cause: Cause) -> Verdict:
    return Verdict(field, cause, outcome=Outcome.PASSED)


def keeps(field: Field, cause: Cause, hold: Hold | None) -> Verdict:
    edits = tuple(Edit(part, part.live) for part in field.parts if part.live is not part.sent)
    return Verdict(field, cause, hold, edits, Outcome.KEPT)
