"""A story: one object, the rule that binds it, and the controller that the rule is for."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tests.testbed.api import reference
from tests.testbed.deployers.kapp import NO_SCOPING
from tests.testbed.documents import Object, merged
from tests.twin.fields import Field, Values, annotation, label

NAME = "web"
EVERYWHERE = {
    "note": Field(annotation("example.com/note"), (None, "a", "b")),
    "guest": Field(label("example.com/guest")),
    "namesake": Field(label("example.com/namesake")),
    "second": Field(label("example.com/second")),
}
"""One field each for Git, two third parties and a second deployer."""


@dataclass
class Story:
    name: str
    manifest: Object
    fields: dict[str, Field]
    controller: Callable[..., Any]
    """Makes a `Controller` from a `Side` and one of `requests`."""
    requests: tuple[str, ...] = ("update", "patch")
    wishes: list[Values] = field(default_factory=list)
    """What the controller may come to want."""
    commits: list[Values] = field(default_factory=list)
    """Commits of several fields, besides those that each field lists."""
    reason: Object | str | None = None
    """What the controller works for: another object, or the name of a field of Git's."""
    annotated: bool = False
    """That field is the annotation, which counts only as a deployer declares it."""
    timed: bool = False
    """The reason is a manual hold, which only the twin with the webhook can have."""
    elsewhere: Object | None = None
    """A change to that object after which it is about something else."""
    events: list[tuple[str, Any]] = field(default_factory=list)
    """Steps that only this story has."""
    context: list[Object] = field(default_factory=list)
    deployers: tuple[str, ...] = ()
    """Empty for all."""
    guest: tuple[str, ...] = ("guest",)
    """The third party's own fields."""
    keeps_metadata: bool = False
    """The rule keeps any label and annotation, such as those that deployers add."""
    two_forms: bool = False
    """The rule has `references`: Git's form of a field is as good as the controller's."""
    spelled: Callable[[Object], Object] = dict
    """Turns the manifest into what the deployer is given."""
    preset: str | None = None
    rules: list[Object] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.fields = EVERYWHERE | self.fields
        self.manifest = merged(self.manifest, {"metadata": {"annotations": {NO_SCOPING: ""}}})
        self.commits = self.commits + [{name: v} for name, each in self.fields.items() for v in each.git]

    @property
    def is_custom(self) -> bool:
        group = self.manifest["apiVersion"].rpartition("/")[0]
        return "." in group and group != "rbac.authorization.k8s.io"

    @property
    def is_namespaced(self) -> bool:
        return "$namespace" not in self.manifest["metadata"]["name"]

    def read(self, obj: Object) -> Values:
        return {name: each.read(obj) for name, each in self.fields.items()}

    def changed(self, obj: Object, values: Values, make_elements: bool = False) -> Object:
        result = copy.deepcopy(obj)
        for name, value in values.items():
            self.fields[name].write(result, value, make_elements)
        return result

    def partial(self, values: Values) -> Object:
        """What a writer applies to declare only these."""
        bare = reference(
            self.manifest["apiVersion"], self.manifest["kind"], self.manifest["metadata"]["name"]
        )
        return self.changed(bare, values, make_elements=True)


def named(api_version: str, kind: str, spec: Object, name: str = NAME) -> Object:
    return reference(api_version, kind, name) | {"spec": spec}


def port(name: str, number: int, target: int | None = None) -> Object:
    return {"name": name, "port": number, "protocol": "TCP", "targetPort": target or number}


APP = ("spec", "template", "spec", "containers", {"name": "app"})
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME}
SERVICE = named("v1", "Service", {"selector": {"app": NAME}, "ports": [port("http", 8080)]})
_MEMORY = {"requests": {"memory": "256Mi"}, "limits": {"memory": "256Mi"}}
_POD = {"containers": [{"name": "app", "image": "shop:1", "resources": _MEMORY}]}
DEPLOYMENT = named(
    "apps/v1",
    "Deployment",
    {
        "replicas": 2,
        "selector": {"matchLabels": {"app": NAME}},
        "template": {"metadata": {"labels": {"app": NAME}}, "spec": _POD},
    },
)
AUTOSCALER = named(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    {"scaleTargetRef": TARGET, "minReplicas": 2, "maxReplicas": 4},
)
