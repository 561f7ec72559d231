"""What a World may know beyond the two questions that each must answer."""

from typing import NamedTuple

from mypy_extensions import mypyc_attr

from webhook.core.policy import Exists
from webhook.core.references import References


class Sighting(NamedTuple):
    identifiers: frozenset[str]
    """Empty if the target is missing, or has none yet."""
    sure: bool = True
    """False if the reference's name fits no kind, so that any object of the target's name was taken."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Insight:
    """As it stands, it knows nothing. Answers come from memory."""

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

    def now(self) -> int | None:
        """Return the seconds since 1970, if references' targets are being looked for."""
        return None


_NONE = Insight()


def insight(world: object) -> Insight:
    return world if isinstance(world, Insight) else _NONE
