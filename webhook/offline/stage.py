"""Where a scenario is played: the offline model, or an API server."""

from collections.abc import Sequence
from typing import Protocol

from webhook.core.values import Json


class Refused(Exception):
    """A write was turned down."""

    def __init__(self, text: str, warnings: Sequence[str] = ()) -> None:
        super().__init__(text)
        self.warnings = list(warnings)


class Stage(Protocol):
    """`manifest` is Git's version of the object. A write returns the webhook's warnings or raises Refused."""

    def switch_webhook(self, on: bool) -> None:
        """It is off at first."""

    def create_context(self, objects: list[Json]) -> None: ...

    def change_context(self, name: str, change: Json) -> None:
        """Patch or create the object called `Kind/name`."""

    def delete_context(self, name: str) -> None: ...

    def deploy(self, deployer: str, manifest: Json) -> list[str]: ...

    def write(self, controller: str | None, manifest: Json, change: Json) -> list[str]:
        """`controller` is a name from the scenario's `controllers`, or None for its `controller`."""

    def kubectl(self, verb: str, manifest: Json, change: Json) -> list[str]:
        """A person's command, with the change as a merge patch."""

    def stored(self, manifest: Json) -> Json:
        """Return the object, or None."""

    def difference(self, before: Json, after: Json, excused: str | None) -> str | None:
        """Say what was written, if anything. The deployer `excused` may rewrite its own records."""
