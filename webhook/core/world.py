"""What is known of other objects than the one under review."""

from typing import NamedTuple

from webhook.core.decision import Decision, Request
from webhook.core.policy import Exists
from webhook.core.references import References


class Sighting(NamedTuple):
    identifiers: frozenset[str]
    """Empty if the target is missing, or has none yet."""
    sure: bool = True
    """False if the reference's name fits no kind, so that any object of the target's name was taken."""


class World:
    """None means not known, and this class knows nothing. For a review, answers must come from memory."""

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None:
        return None

    def identifiers(
        self, references: References, stem: str, namespace: str, name: str
    ) -> frozenset[str] | None:
        return None

    def target(self, condition: Exists, resource: str, namespace: str, name: str) -> str | None:
        """Return what the object that names this one has at the condition's `lingers`."""
        return None

    def ended_lately(self, condition: Exists, resource: str, namespace: str, name: str) -> bool:
        """Whether the condition held so recently that a controller may still be acting on it."""
        return False

    def may_scale(self, resource: str) -> bool | None:
        return None

    def sighting(self, references: References, stem: str, namespace: str, name: str) -> Sighting | None:
        return None

    def shadow(self, uid: str) -> str | None:
        """Return the holds that audited rules would have made on an object."""
        return None

    def note(self, request: Request, decision: Decision) -> None:
        """Take in a write that is no dry run, for `shadow`."""

    def now(self) -> int | None:
        """Return the seconds since 1970, if references' targets are being looked for."""
        return None
