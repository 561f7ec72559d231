"""What all deployers share."""

import subprocess
from abc import ABC, abstractmethod

from tests.testbed.documents import Object, content, merge_patch
from tests.testbed.namespace import Namespace
from tests.testbed.outcome import Outcome, observe


class DeployError(Exception):
    """A real tool exited with an error. Imitated ones raise ApiError."""


class Deployer(ABC):
    manager: str
    # The user to impersonate; None is the administrator.
    user: str | None = None
    # Annotations that the tool rewrites whenever it updates an object.
    bookkeeping: tuple[str, ...] = ()

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.api = namespace.api.acting_as(self.user, f"{self.manager}/v0.0.0")

    def deploy(self, manifest: Object) -> Outcome:
        placed = self.namespace.place(manifest)
        return observe(self.namespace.api, placed, lambda: self.send(placed))

    def drift(self, manifest: Object) -> Object | None:
        """What a dry run would change, as a merge patch. None if the tool has no dry run."""
        placed = self.namespace.place(manifest)
        result = self.dry_run(placed)
        return None if result is None else merge_patch(content(self.api.get(placed)), content(result))

    @abstractmethod
    def send(self, manifest: Object) -> list[str]:
        """Makes the tool's requests and returns their warnings."""

    def dry_run(self, manifest: Object) -> Object | None:
        return None


def checked(result: subprocess.CompletedProcess[str]) -> subprocess.CompletedProcess[str]:
    if result.returncode:
        raise DeployError(result.stderr)
    return result


def printed_warnings(result: subprocess.CompletedProcess[str]) -> list[str]:
    # Helm passes warnings through a logger that quotes them.
    return checked(result).stderr.replace('\\"', '"').splitlines()
