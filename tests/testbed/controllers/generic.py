"""A controller that writes what it is told to."""

from tests.testbed.api import Api, Reply, reference
from tests.testbed.documents import Object, merged
from tests.testbed.outcome import Outcome, observe


class Controller:
    """`request` is update, patch, apply or scale. Only an apply names a field manager, or heeds `force`."""

    def __init__(
        self, api: Api, user: str, agent: str = "manager", request: str = "update", force: bool = True
    ) -> None:
        self.api = api.acting_as(user, f"{agent}/v0.0.0")
        self.manager = agent
        self.request = request
        self.force = force

    def write(self, target: Object, change: Object) -> Outcome:
        """Makes a change, given as a merge patch. For an apply it is all that the controller declares."""
        return observe(self.api, target, lambda: self._send(target, change).warnings)

    def _send(self, target: Object, change: Object) -> Reply:
        match self.request:
            case "update":
                return self.api.modify(target, lambda live: merged(live, change))
            case "patch":
                return self.api.patch(target, change)
            case "apply":
                metadata = target["metadata"]
                bare = reference(
                    target["apiVersion"], target["kind"], metadata["name"], metadata.get("namespace")
                )
                return self.api.apply(merged(bare, change), self.manager, force=self.force)
            case "scale":
                scale = merged(self.api.get(target, "scale"), change)
                return self.api.request("PUT", self.api.path(target), scale, subresource="scale")
        raise ValueError(f"unknown request {self.request!r}: use update, patch, apply or scale")
