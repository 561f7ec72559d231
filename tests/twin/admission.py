"""An admission policy that can arrive in mid-history. Some of a controller's values are for it alone."""

from collections.abc import Callable
from typing import Any

from tests.testbed.admission import policy_objects
from tests.twin.story import Story

NAME = "twin-limits"
LABEL, EXEMPT = "example.com/limited", "example.com/exempt"

_LIMITS: dict[tuple[str, str], tuple[str, Callable[[Any], bool]]] = {
    ("Deployment", "replicas"): ("object.spec.replicas in [1, 2, 3, 4, 5]", lambda count: 0 < count <= 5),
    ("Deployment", "image"): (
        "object.spec.template.spec.containers.all(c, c.image != 'shop:7')",
        lambda image: image != "shop:7",
    ),
    ("Service", "selector"): (
        "!object.spec.?selector.?app.orValue('').matches('blue|-primary')",
        lambda selector: selector.get("app") not in ("blue", "web-primary"),
    ),
    ("HorizontalPodAutoscaler", "max"): ("object.spec.maxReplicas != 9", lambda count: count != 9),
    ("Machine", "size"): ("object.spec.size <= 5", lambda size: size <= 5),
}
"""By kind and field: what is allowed, in CEL and for the ledger."""
_RESOURCES = ["deployments.apps", "services", "horizontalpodautoscalers.autoscaling", "machines.example.com"]
_EXEMPT = f"request.userInfo.username == namespaceObject.metadata.annotations['{EXEMPT}']"
OBJECTS = policy_objects(
    NAME,
    _RESOURCES,
    [f"object.kind != '{kind}' || {_EXEMPT} || {check}" for (kind, _), (check, _) in _LIMITS.items()],
    {LABEL: "true"},
)


def limits(story: Story) -> dict[str, Callable[[Any], bool]]:
    """For each of a story's fields that the policy limits, whether a value is allowed."""
    return {
        name: allows
        for (kind, name), (_, allows) in _LIMITS.items()
        if kind == story.manifest["kind"] and name in story.fields
    }
