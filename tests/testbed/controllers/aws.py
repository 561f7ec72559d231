"""What AWS answers to a create or an update: the request, with its own expansions and defaults."""

from tests.testbed.documents import Object, canonical, merged


def respond(kind: str, request: Object, reorder: bool) -> Object:
    spec = merged(request, {})
    if expand := _EXPANSIONS.get(kind):
        expand(spec)
    if reorder:
        _reorder(spec)
    return spec


def _reorder(struct: Object) -> None:
    """AWS has an order of its own, whatever the request's. This one is descending."""
    for value in struct.values():
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, dict):
                _reorder(child)
        if isinstance(value, list):
            value.sort(key=canonical, reverse=True)


def _rule(spec: Object) -> None:
    for action in spec["actions"]:
        if arn := action.get("targetGroupARN"):
            action.setdefault("forwardConfig", {"targetGroups": [{"targetGroupARN": arn, "weight": 1}]})
        if "forwardConfig" in action:
            action["forwardConfig"].setdefault("targetGroupStickinessConfig", {"enabled": False})
    for condition in spec["conditions"]:
        if config := condition.get("hostHeaderConfig") or condition.get("pathPatternConfig"):
            condition["values"] = list(config["values"])


def _task_definition(spec: Object) -> None:
    for container in spec["containerDefinitions"]:
        container.setdefault("cpu", 0)
        container.setdefault("essential", True)
        for mapping in container.get("portMappings", []):
            mapping.setdefault("hostPort", mapping["containerPort"])
            mapping.setdefault("protocol", "tcp")


def _cluster(spec: Object) -> None:
    spec.setdefault("kubernetesNetworkConfig", {"ipFamily": "ipv4", "serviceIPv4CIDR": "10.100.0.0/16"})


def _db_instance(spec: Object) -> None:
    spec.setdefault("engineVersion", "16.3")


_EXPANSIONS = {
    "Rule": _rule,
    "TaskDefinition": _task_definition,
    "Cluster": _cluster,
    "DBInstance": _db_instance,
}
