"""Public names for putting stored values back, together with their owners."""

from webhook.core._cases import Edit, Restored
from webhook.core._observe.obstacles import obstacle
from webhook.core._own import own
from webhook.core._restore.values import make, undo
from webhook.core.write import Write

__all__ = ["Edit", "commit", "obstacle", "undo"]


def commit(write: Write, edits: list[Edit]) -> None:
    own(write, [], [], Restored(*make(write, edits), [], None))
