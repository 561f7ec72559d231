"""One twin: its namespace, its object, and the requests of those who write there."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from tests.testbed.api import ApiError, reference
from tests.testbed.deployers import DEPLOYERS, DeployError
from tests.testbed.documents import Object, annotations, merge_patch, merged
from tests.testbed.processes import wait_for
from tests.twin.bed import STAMP, Home
from tests.twin.fields import Values
from tests.twin.history import PROGRAMS
from tests.twin.story import Story
from tests.twin.thrift import RememberingApi

GUEST = "guest"


class Answer(NamedTuple):
    refusal: str = ""
    conflict: bool = False
    """An apply met a 409. A deployer was then forced once, so `refusal` is about what followed."""


class Side:
    def __init__(self, namespace: Home, story: Story, deployer: str, request: str) -> None:
        self.namespace, self.story, self._fresh = namespace, story, namespace.api
        self._replies: dict[str, Object] = {}
        if deployer not in PROGRAMS:  # What a program writes is not seen here.
            namespace.api = RememberingApi(**vars(namespace.api), replies=self._replies)
        self.api = namespace.api
        self.address = namespace.place(story.partial({}))
        self.deployer = DEPLOYERS[deployer](namespace)
        self.controller = story.controller(self, request)
        self.live: Object = {}
        self.values: Values = {}
        self.wrote = self.changed_spec = False
        """Whether the last deploy stored anything, and a new generation."""

    def look(self, live: Object | None = None) -> Values:
        self.live = live or self._fresh.get(self.address)
        self.neutral = self.namespace.neutral(self.live)
        if self.story.two_forms:
            _drop_own_namespace(self.neutral["spec"])
        for port in self.neutral["spec"].get("ports", ()) if self.live["kind"] == "Service" else ():
            port.pop("nodePort", None)  # No two Services get the same.
        self.values = self.story.read(self.neutral)
        return self.values

    def attempt(self, action: Callable[["Side"], object]) -> Answer:
        self._replies.clear()
        try:
            action(self)
        except (ApiError, DeployError) as error:
            self.look(self._fresh.find(self.address))
            return Answer(str(error).strip(), "Apply failed with" in str(error))
        self.look(self.api.get(self.address))
        return Answer()

    def deploy(self, manifest: Object) -> Answer:
        manifest = self.story.spelled(manifest)

        def send(_: Side) -> None:
            outcome = self.deployer.deploy(manifest)
            generations = {
                each["metadata"].get("generation") for each in (outcome.before, outcome.after) if each
            }
            self.wrote, self.changed_spec = outcome.wrote, len(generations) > 1

        def force(_: Side) -> None:
            self.deployer.api.apply(self.namespace.place(manifest), self.deployer.manager, force=True)
            send(self)

        answer = self.attempt(send)
        return self.attempt(force)._replace(conflict=True) if answer.conflict else answer

    def patch(self, values: Values, user: str, manager: str) -> None:
        changed = self.namespace.place(self.story.changed(self.live, values))
        self.api.acting_as(user, manager).patch(
            self.address, merge_patch(self.live, changed), manager=manager
        )

    def apply(self, values: Values, manager: str, **options: bool) -> None:
        api = self.api.acting_as(f"{manager}@example.com", manager)
        api.apply(self.namespace.place(self.story.partial(values)), manager, **options)

    def put(self, obj: Object) -> None:
        """Makes another object anew, or changes it, and waits until the webhook has seen that."""
        stamp = secrets.token_hex(4)
        placed = self.namespace.place(obj)
        stamped = {"metadata": {"annotations": {STAMP: stamp}}}
        self.api.apply(placed if "status" in obj else merged(placed, stamped), "platform", force=True)
        if "status" in obj:
            self.api.patch(placed, {"status": obj["status"]}, subresource="status")
            self.api.patch(placed, stamped)
        self.namespace.wait_until_watched(stamp, present=True)

    def remove(self, obj: Object) -> None:
        if live := self._fresh.find(self.namespace.place(obj)):
            self.api.delete(live)
            self.namespace.wait_until_watched(annotations(live)[STAMP], present=False)

    def delete(self) -> None:
        if live := self._fresh.find(self.address):
            if live["metadata"].get("finalizers"):
                self.api.patch(live, {"metadata": {"finalizers": None}})
            self.api.delete(live)
            wait_for(lambda: not self._fresh.find(live), "the object to go")

    def restore(self, with_owners: bool) -> None:
        """As Velero does: a new object from the backup, and then a patch that puts managedFields back."""
        backup = self.api.get(self.address)
        self.delete()
        metadata = backup["metadata"]
        new = reference(backup["apiVersion"], backup["kind"], metadata["name"], metadata.get("namespace"))
        new["metadata"] |= {key: metadata[key] for key in ("labels", "annotations") if key in metadata}
        new = merged(backup | new, {"status": None})
        if (new["apiVersion"], new["kind"]) == ("v1", "Service"):
            new = merged(new, {"spec": {"clusterIP": None, "clusterIPs": None}})
            for each in new["spec"]["ports"]:
                each.pop("nodePort", None)
        velero = self.api.acting_as("system:serviceaccount:velero:velero", "velero-server/v1")
        velero.create(new)
        if with_owners:
            velero.patch(new, {"metadata": {"managedFields": metadata.get("managedFields")}})


def _drop_own_namespace(value: object) -> None:
    """A Ref means the same with its object's namespace as with none."""
    if isinstance(value, dict):
        if value.get("from", {}).get("namespace") == "$namespace":
            del value["from"]["namespace"]
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        _drop_own_namespace(child)
