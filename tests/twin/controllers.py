"""The controllers of the stories. Each twin has its own, which knows only what it reads there."""

from typing import TYPE_CHECKING, Any

from tests.testbed import controllers
from tests.testbed.documents import Object, merge_patch, merged
from tests.twin.fields import Values

if TYPE_CHECKING:
    from tests.twin.side import Side


class Controller:
    """Writes its wishes, by an update, a patch, a forced apply or `/scale`."""

    def __init__(self, side: "Side", request: str, account: str, agent: str) -> None:
        self.side, self.story, self.request, self.agent = side, side.story, request, agent
        self.api = side.api.acting_as(f"system:serviceaccount:{account}", f"{agent}/v0.0.0")

    def tick(self, wishes: Values, stale: Object | None = None) -> None:
        """One reconcile. `stale` is what it had read before somebody else wrote."""
        address, place = self.side.address, self.side.namespace.place
        if self.request == "apply":
            self.api.apply(place(self.story.partial(wishes)), self.agent, force=True)
        elif self.request == "update":
            self.api.modify(address, lambda live: place(self.story.changed(live, wishes)))
        elif self.request == "scale":
            self._scale(wishes.get("replicas"))
        else:
            seen = stale or self.api.get(address)
            # Late, it sends all its wishes, so that both twins get the write.
            base = self.story.changed(seen, dict.fromkeys(wishes, "other")) if stale else seen
            self.api.patch(address, merge_patch(base, place(self.story.changed(seen, wishes))))

    def behind(self) -> Any:
        """What it has made of the object elsewhere."""

    def wanted(self, git: Values) -> Any:
        """What `behind` is once Git has reached it."""

    def _scale(self, count: int | None) -> None:
        scale = self.api.get(self.side.address, "scale")
        if count is not None and count != scale["spec"].get("replicas", 0):
            scale["spec"]["replicas"] = count
            self.api.request("PUT", self.api.path(self.side.address), scale, subresource="scale")


class Person(Controller):
    """Someone who runs `kubectl rollout restart`."""

    def __init__(self, side: "Side", request: str) -> None:
        self.side, self.story, self.request = side, side.story, request
        self.api = side.api.acting_as("sam@example.com", "kubectl-rollout")


class Autoscaler(Controller):
    """An HPA leaves a workload at 0 alone."""

    def tick(self, wishes: Values, stale: Object | None = None) -> None:
        if self.side.values["replicas"]:
            super().tick(wishes)


class Analysis(Controller):
    """Flagger and its target: a new image is scaled up, promoted or rolled back, and scaled to 0 again."""

    BAD = "shop:bad"
    _image: str | None = None
    _primary: int | None = None
    _promoted = False

    def tick(self, wishes: Values, stale: Object | None = None) -> None:
        image, count = self.side.values["image"], self.side.values["replicas"]
        self._promoted = image not in (self._image, self.BAD)
        if image == self._image:
            return
        self._image, count = image, count or self._primary or 1
        super().tick({"replicas": count})
        if self._promoted:
            self._primary = self.api.get(self.side.address)["spec"]["replicas"]
        super().tick({"replicas": 0})

    def behind(self) -> Any:
        return self._promoted and f"a primary with {self._primary} replicas"

    def wanted(self, git: Values) -> Any:
        return f"a primary with {git['replicas']} replicas"


class Wiper(Controller):
    """Rebuilds the object's labels and annotations from nothing but its wishes."""

    def tick(self, wishes: Values, stale: Object | None = None) -> None:
        def rebuilt(live: Object) -> Object:
            wiped = merged(live, {"metadata": {"labels": None, "annotations": None}})
            return self.story.changed(wiped, wishes)

        self.api.modify(self.side.address, rebuilt)


class Skiperator(Controller):
    def __init__(self, side: "Side", request: str) -> None:
        self.side, self._operator = side, controllers.Skiperator(side.api, request)

    def tick(self, wishes: Values, stale: Object | None = None) -> None:
        self._operator.reconcile(self.side.address)
