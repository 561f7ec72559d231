"""What makes a long run cheap: fewer reads, and Go programs that collect garbage less often."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tests.testbed.api import Api, Reply
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object


class ThriftyPlane(ControlPlane):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory, "--enable-priority-and-fairness=false")

    def environment(self) -> dict[str, str]:
        return super().environment() | {"GOGC": "400"}


@dataclass(frozen=True)
class RememberingApi(Api):
    """Answers a read of an object with the reply to the last request for it, until `replies` is cleared."""

    replies: dict[str, Object] = field(default_factory=dict)

    def get(self, obj: Object, subresource: str = "") -> Object:
        known = None if subresource else self.replies.get(self.path(obj))
        return known or super().get(obj, subresource)

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Reply:
        if options.get("dry_run"):
            return super().request(method, path, body, **options)
        self.replies.pop(path, None)
        reply = super().request(method, path, body, **options)
        if method in ("GET", "PUT", "PATCH") and not options.get("subresource"):
            self.replies[path] = reply.object
        return reply
