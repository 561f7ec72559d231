"""Rules of a user's own: each subject under each combination of `until`, `while` and `handBack`."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from tests.testbed import crds
from tests.testbed.documents import Object, merged
from tests.twin.controllers import Controller
from tests.twin.fields import Field, Values, annotation, label
from tests.twin.story import APP, AUTOSCALER, DEPLOYMENT, NAME, SERVICE, Story, named, port

WRITERS = {"operator": {"users": ["system:serviceaccount:ops:operator"], "fieldManagers": ["operator"]}}
_KEEP = "fieldkeeper.io/keep"
held = partial(Field, of="controller")


class Subject(NamedTuple):
    manifest: Object
    resource: str
    rules: list[Object]
    fields: dict[str, Field]
    wishes: list[Values]
    settings: dict[str, Any]


def _each(name: str, *values: Any) -> list[Values]:
    return [{name: value} for value in values]


def _both(first: str, second: str, *pairs: tuple[Any, Any]) -> list[Values]:
    return [{first: one, second: other} for one, other in pairs]


_ALL = {"requests": ("update", "patch", "apply")}
_CONTAINER = "spec.template.spec.containers[name]"
_NODES = ("spec", "template", "spec", "nodeSelector")
_DEPLOYMENT = Subject(
    merged(DEPLOYMENT, {"spec": {"template": {"spec": {"nodeSelector": {"zone": "a"}}}}}),
    "deployments.apps",
    [
        {"keep": ["spec.replicas", f"{_CONTAINER}.image", f"{_CONTAINER}.resources.*.memory"]},
        {"keep": ["spec.template.spec.nodeSelector"]},
    ],
    {
        "replicas": held(("spec", "replicas"), (None, 2, 3, 4), default=1),
        "image": held((*APP, "image"), (None, "shop:1", "shop:2", "shop:3"), required=True),
        "request": held((*APP, "resources", "requests", "memory"), ("128Mi", "256Mi"), coupled="memory"),
        "limit": held((*APP, "resources", "limits", "memory"), ("256Mi", "512Mi"), coupled="memory"),
        "zone": held((*_NODES, "zone"), ("a", "b"), unit="nodes"),
        "disk": held((*_NODES, "disk"), unit="nodes"),
        "sidecar": Field((*APP[:-1], {"name": "proxy"}), (None, True), element={"image": "proxy:1"}),
        "history": Field(("spec", "revisionHistoryLimit"), (None, 3, 4), default=10),
    },
    [
        *_each("replicas", 0, 4, 7),
        *_each("image", "shop:3", "shop:7"),
        *_both("request", "limit", ("1Gi", "1Gi"), ("64Mi", "64Mi")),
        *_both("zone", "disk", ("x", None), ("y", "ssd")),
    ],
    _ALL,
)

_HTTP = ("spec", "ports", {"port": 8080, "protocol": "TCP"})
_SERVICE = Subject(
    merged(SERVICE, {"metadata": {"labels": {"track": "a"}}}),
    "services",
    [
        {
            "keep": [
                "spec.selector",
                "spec.ports[port,protocol].targetPort",
                "metadata.labels.track",
                "spec.type",
            ]
        }
    ],
    {
        "selector": held(("spec", "selector"), ({"app": NAME}, {"app": NAME, "tier": "a"}, {"app": "shop"})),
        "target port": held((*_HTTP, "targetPort"), (80, 81, 8080), default=8080),
        "track": held(label("track"), (None, "a", "b", "c")),
        "type": held(("spec", "type"), (None, "ClusterIP", "NodePort"), default="ClusterIP", coupled="type"),
        "admin": Field((*_HTTP[:-1], {"port": 90}), (None, True), element=port("admin", 90)),
    },
    [
        *_each("selector", {"app": "blue"}, {"app": NAME, "colour": "green"}),
        *_each("target port", 81, 9000),
        *_each("track", None, "c", "x"),
        *_each("type", "NodePort", "LoadBalancer"),
    ],
    _ALL,
)

_AUTOSCALER = Subject(
    AUTOSCALER,
    "horizontalpodautoscalers.autoscaling",
    [{"keep": ["spec.minReplicas", "spec.maxReplicas"]}],
    {
        "min": held(("spec", "minReplicas"), (None, 2, 3), default=1, coupled="range"),
        "max": held(("spec", "maxReplicas"), (4, 5, 20), coupled="range"),
    },
    _both("min", "max", (8, 9), (1, 1), (3, 20)),
    _ALL,
)

_PART = {"name": "string", "weight": "integer"}
_SHAPE = {"size": "integer", "low": "integer", "high": "integer", "parts": [_PART, "name"], "steps": [_PART]}
DEFINITION = crds.definition(
    "example.com", "v1", "Machine", "machines", _SHAPE | {"split": {}, "settings": {}}
)
DEFINITION["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] |= {
    "required": ["size", "low", "high"],
    "x-kubernetes-validations": [{"rule": "self.low <= self.high"}],
}


def _machine(parts: str, settings: dict[str, Any]) -> Subject:
    """`parts` is a keyed list, and `steps` an atomic one."""
    spec = {"size": 1, "low": 2, "high": 4, "split": {"left": 1, "right": 1}, "settings": {"mode": "a"}}
    spec[parts] = [{"name": "a", "weight": 1}, {"name": "b", "weight": 1}]
    return Subject(
        named("example.com/v1", "Machine", spec),
        "machines.example.com",
        [
            {"keep": ["spec.size", "spec.low", "spec.high", f"spec.{parts}[name].weight", "spec.settings"]},
            {"keep": ["spec.split.left", "spec.split.right"], "together": "spec.split"},
        ],
        {
            "size": held(("spec", "size"), (None, 1, 2, 3), required=True),
            "low": held(("spec", "low"), (2, 3), coupled="range"),
            "high": held(("spec", "high"), (4, 5), coupled="range"),
            "left": held(("spec", "split", "left"), (1, 2), unit="split"),
            "right": held(("spec", "split", "right"), (1, 2), unit="split"),
            "mode": held(("spec", "settings", "mode"), ("a", "b"), unit="settings"),
            "guest setting": Field(("spec", "settings", "guest"), unit="settings"),
            "weight": held(("spec", parts, {"name": "a"}, "weight"), (None, 1, 2, 3)),
            "other part": Field(("spec", parts, {"name": "b"}), (None, True), element={"weight": 1}),
        },
        [
            *_each("size", 3, 7),
            *_both("low", "high", (8, 9), (1, 1)),
            *_both("left", "right", (7, 8), (8, 7)),
            *_each("mode", "x", "y"),
            *_each("weight", None, 3, 7),
        ],
        settings | {"guest": ("guest", "guest setting")},
    )


SUBJECTS = {
    "deployment": _DEPLOYMENT,
    "service": _SERVICE,
    "hpa": _AUTOSCALER,
    "keyed": _machine("parts", _ALL),
    "atomic": _machine("steps", {}),
}
_EXISTS = {"while": {"exists": "widgets.example.com", "name": "spec.target"}}
CONDITIONS: dict[str, Object] = {
    "always": {},
    "has": {"while": {"has": 'metadata.annotations["example.com/tuned"]'}},
    "exists": _EXISTS,
    "handback": _EXISTS | {"handBack": True},
}


def _held(kind: str, until: str, condition: str) -> Story:
    subject, name = SUBJECTS[kind], f"{kind}-{until}-{condition}"
    facts = {"released": until == "released", "urgent": condition == "handback"}
    fields = {key: replace(each, **facts) if each.of else each for key, each in subject.fields.items()}
    manifest, reason = subject.manifest, None
    if condition == "has":
        fields["tuned"], reason = Field(annotation("example.com/tuned")), "tuned"
        manifest = merged(manifest, {"metadata": {"annotations": {"example.com/tuned": "yes"}}})
    elif condition != "always":
        reason = named("example.com/v1", "Widget", {"target": NAME})
    terms = {"of": "operator", "until": until, **CONDITIONS[condition]}
    return _story(name, subject._replace(manifest=manifest, fields=fields), terms, reason)


def _annotated(kind: str, request: str = "") -> Story:
    """The object's own annotation is the rule, and the policy does not know the controller."""
    subject = SUBJECTS[kind]
    keep = "\n".join(path for rule in subject.rules for path in rule["keep"])
    fields = {
        key: replace(each, unit=None) if each.unit == "split" else each
        for key, each in subject.fields.items()
    }
    wishes = _each("replicas", 6, 7) if request else subject.wishes
    return Story(
        f"annotated-{request or kind}",
        merged(subject.manifest, {"metadata": {"annotations": {_KEEP: keep}}}),
        fields | {"keep": Field(annotation(_KEEP))},
        partial(Controller, account="shop:resizer", agent="resizer"),
        wishes=wishes,
        reason="keep",
        annotated=True,
        **subject.settings | ({"requests": (request,)} if request else {}),
    )


def _annotated_whole() -> Story:
    """The annotation keeps a container's `resources` as one field."""
    story, keep = _annotated("deployment"), f"{_CONTAINER}.resources"
    request, limit = (replace(story.fields[name], unit="resources") for name in ("request", "limit"))
    return replace(
        story,
        name="annotated-resources",
        manifest=merged(story.manifest, {"metadata": {"annotations": {_KEEP: keep}}}),
        fields={"request": request, "limit": limit, "keep": story.fields["keep"]},
        wishes=[*_each("request", "64Mi", "96Mi"), *_both("request", "limit", ("1Gi", "1Gi"))],
        commits=[],
    )


def _open(kind: str) -> Story:
    return _story(f"{kind}-controllers", SUBJECTS[kind], {"of": "controllers"})


def _guarded(kind: str, action: str) -> Story:
    """The other way round: Git's fields against the controller. A rule that only warns asks for nothing."""
    subject, of = SUBJECTS[kind], "deployer" if action == "keep" else None
    fields = {key: replace(each, of=of) if each.of else each for key, each in subject.fields.items()}
    terms = {"of": "gitops", "against": "operator", "action": action}
    return _story(f"{kind}-git-{action}", subject._replace(fields=fields), terms)


def _story(name: str, subject: Subject, terms: Object, reason: Object | str | None = None) -> Story:
    common = {"resources": [subject.resource], **terms}
    return Story(
        name,
        subject.manifest,
        subject.fields,
        partial(Controller, account="ops:operator", agent="operator"),
        wishes=subject.wishes,
        reason=reason,
        rules=[{"name": f"{name}-{index}", **common, **rule} for index, rule in enumerate(subject.rules)],
        **subject.settings,
    )


STORIES = [_held(*each) for each in product(SUBJECTS, ("changed", "released"), CONDITIONS)]
STORIES += [_guarded(*each) for each in product(SUBJECTS, ("keep", "warn"))]
ANNOTATED = [*map(_annotated, SUBJECTS), _annotated("deployment", "scale"), _annotated_whole()]
STORIES += map(_open, SUBJECTS)
