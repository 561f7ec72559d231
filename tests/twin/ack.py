"""The stories of ACK. Its twins are compared by what reaches AWS."""

from dataclasses import replace
from typing import Any

from tests.testbed import controllers
from tests.testbed.api import reference
from tests.testbed.documents import Object, canonical
from tests.twin.controllers import Controller
from tests.twin.fields import Field, Values
from tests.twin.story import Story, named

ELB = "elbv2.services.k8s.aws/v1alpha1"
GROUPS = ("blue", "green")


class Ack(Controller, controllers.Ack):
    def __init__(self, side: Any, request: str) -> None:
        controllers.Ack.__init__(self, side.api, side.address["apiVersion"].partition(".")[0])
        self.side, self.story = side, side.story

    def tick(self, wishes: Values, stale: Object | None = None) -> None:
        if stale is None:
            self.drain(self.side.address)
        elif self.seen.get(stale["metadata"]["uid"]) != stale["metadata"]["generation"]:
            self.sync(stale)

    def sync(self, stored: Object) -> list[str]:
        """AWS refuses to update a Rule with a condition in both of the forms that it returns."""
        conditions = stored["spec"].get("conditions", ())
        refused = stored["metadata"]["uid"] in self.in_aws and any("values" in each for each in conditions)
        return [] if refused else super().sync(stored)

    def behind(self) -> Any:
        return self._meaning(self.story.read({"spec": self.in_aws.get(self.side.live["metadata"]["uid"])}))

    def wanted(self, git: Values) -> Any:
        return self._meaning(git)

    def _meaning(self, values: Values) -> Values:
        return {name: self._plain(values[name]) for name, each in self.story.fields.items() if each.of}

    def _plain(self, element: Object | None) -> str:
        """An element with its Ref resolved, and without what AWS derives from the rest of it."""
        plain = dict(element or {})
        if ref := plain.pop("targetGroupRef", None):
            group = self.api.get(reference(ELB, "TargetGroup", ref["from"]["name"], self.side.namespace.name))
            plain["targetGroupARN"] = group["status"]["ackResourceMetadata"]["arn"]
        plain.pop("forwardConfig", None)
        if "hostHeaderConfig" in plain and plain.get("values") == plain["hostHeaderConfig"]["values"]:
            del plain["values"]
        return canonical(plain)


def target_group(name: str, arn: str) -> Object:
    return named(ELB, "TargetGroup", {"name": name}, name) | {"status": {"ackResourceMetadata": {"arn": arn}}}


def _elements(path: tuple[Any, ...], variants: list[Object], optional: bool = False) -> Field:
    return Field(path, (*(path[-1] | each for each in variants), *[None] * optional), of="controller")


def _story(preset: str, name: str, manifest: Object, fields: dict[str, Field]) -> Story:
    story = Story(
        f"{preset}-{name}",
        manifest,
        fields,
        Ack,
        ("patch",),
        events=[("recreate", group) for group in GROUPS],
        context=[target_group(group, f"arn:aws:{group}/0") for group in GROUPS],
        two_forms=True,
        preset=preset,
    )
    story.manifest = story.changed(story.manifest, {name: each.git[0] for name, each in fields.items()})
    return story


_REFS = [{"targetGroupRef": {"from": {"name": group}}} for group in GROUPS]
_TARGETS = [*_REFS, {"targetGroupARN": "arn:aws:literal"}]
_BALANCER = [*_TARGETS, _REFS[0] | {"containerPort": 80}, _REFS[0] | {"containerPort": 81}]
_ECS = {
    "api": _elements(("spec", "loadBalancers", {"containerName": "api"}), _BALANCER),
    "admin": _elements(("spec", "loadBalancers", {"containerName": "admin"}), _TARGETS[::-1], optional=True),
    "count": Field(("spec", "desiredCount"), (1, 2, 3)),
}
_HOSTS = [{"hostHeaderConfig": {"values": [host]}} for host in ("a.example.com", "b.example.com")]
_RULE = {
    "action": _elements(("spec", "actions", {"type": "forward"}), [*_TARGETS, _REFS[0] | {"order": 1}]),
    "condition": replace(_elements(("spec", "conditions", {"field": "host-header"}), _HOSTS), of="deployer"),
    "priority": Field(("spec", "priority"), (1, 2, 3)),
}
STORIES = [
    _story(preset, *subject)
    for preset in ("ack", "ack-refs")
    for subject in (
        ("ecs", named("ecs.services.k8s.aws/v1alpha1", "Service", {}), _ECS),
        ("elbv2", named(ELB, "Rule", {}), _RULE),
    )
]
