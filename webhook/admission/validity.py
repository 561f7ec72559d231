"""Whether a merge is safe to answer with when it cannot be tried, and no schema is known.

It is if the fields that it keeps, or else those that the write changes, are all independent: no rule of
Kubernetes ties them to another field. A pure revert changes nothing, and so is safe.
"""

from collections.abc import Iterator

from webhook.core.values import Json, canonical

_INDEPENDENT = frozenset(["replicas", "image", "args", "command", "env"])
"""Besides labels and annotations. None is a map: a volume's `image` is one, and excludes other sources."""
_VALIDATED_ANNOTATIONS = (
    "container.apparmor.security.beta.kubernetes.io/",
    "service.beta.kubernetes.io/load-balancer-source-ranges",
    "service.kubernetes.io/topology-",
)
_ALLOCATED = (
    "clusterIP",
    "clusterIPs",
    "ipFamilies",
    "ipFamilyPolicy",
    "healthCheckNodePort",
    "allocateLoadBalancerNodePorts",
)
"""The API server puts these back into a Service after admission, so to omit one is no change."""
_MAX_DATA_BYTES = 1024 * 1024
"""Of a ConfigMap or a Secret."""
_FREE_METADATA = (
    "annotations",
    "finalizers",
    "managedFields",
    "generation",
    "resourceVersion",
    "uid",
    "creationTimestamp",
)


def is_safe(resource: str, old: Json, new: Json, merged: Json) -> bool:
    old, new, merged = (each | {"status": None} for each in (old, new, merged))
    if resource == "services":
        omitted = {key for key in _ALLOCATED if key not in _spec(merged)}
        old["spec"] = {key: value for key, value in _spec(old).items() if key not in omitted}
    # A selector that can change must match the labels of its template.
    labels = "template" in _spec(merged) and _spec(old).get("selector") != _spec(new).get("selector")
    if _agree(old, merged, frozenset(), frozenset(), labels):
        return True
    also = frozenset(_also_independent(resource, old, merged))
    if not any(_agree(side, merged, also, _INDEPENDENT, labels) for side in (old, new)):
        return False
    # Within one variable, `value` and `valueFrom` exclude each other.
    return {*_variables(merged)} <= {*_variables(old), *_variables(new)}


def _spec(obj: Json) -> dict[str, Json]:
    return spec if type(spec := obj.get("spec")) is dict else {}


def _also_independent(resource: str, old: Json, merged: Json) -> list[str]:
    """What presets keep, and what is pinned in a Secret, for which there is never a trial."""
    spec = _spec(merged)
    match resource:
        case "services":
            return ["selector", "ports"] if _ports_fit(spec, _spec(old)) else ["selector"]
        case "configmaps" | "secrets" if not merged.get("binaryData"):
            return ["data"] if len(canonical(merged.get("data"))) <= _MAX_DATA_BYTES else []
        case "clusterroles.rbac.authorization.k8s.io" if "aggregationRule" in merged:
            return ["rules"]
        case "customresourcedefinitions.apiextensions.k8s.io":
            return ["caBundle"]
        case "apiservices.apiregistration.k8s.io" if spec.get("service"):
            return [] if spec.get("insecureSkipTLSVerify") else ["caBundle"]
    return []


def _ports_fit(spec: Json, stored: Json) -> bool:
    ports = spec.get("ports") or []
    names = [port.get("name") for port in ports]
    numbers = [(key, p[key], p.get("protocol")) for p in ports for key in ("port", "nodePort") if key in p]
    distinct = len({*names}) == len(names) and len({*numbers}) == len(numbers)
    if not (ports and distinct and (len(ports) == 1 or all(names))):
        return False
    # Under another type the API server drops the node ports that are stored, and refuses new ones.
    added = {p.get("nodePort") for p in ports} - {p.get("nodePort") for p in stored.get("ports") or ()}
    return spec.get("type") in ("NodePort", "LoadBalancer") or not any(added)


def _agree(one: Json, other: Json, also: frozenset[str], plain: frozenset[str], labels: bool) -> bool:
    """Whether two values differ only in metadata, under the keys in `also`, and under `plain` if no map."""
    if one == other:
        return True
    if type(one) is type(other) is list and len(one) == len(other):
        return all(_agree(a, b, also, plain, labels) for a, b in zip(one, other, strict=True))
    if not type(one) is type(other) is dict:
        return False
    for key in (one.keys() | other.keys()) - also:
        a, b = one.get(key), other.get(key)
        if key == "metadata":
            a, b = _validated(a, labels), _validated(b, labels)
        if not (key in plain and dict not in (type(a), type(b))) and not _agree(a, b, also, plain, labels):
            return False
    return True


def _validated(metadata: Json, labels: bool) -> Json:
    """Return the part of an object's or a template's metadata that is not independent."""
    if type(metadata) is not dict:
        return metadata or {}
    rest = {key: value for key, value in metadata.items() if key not in _FREE_METADATA}
    if not labels:
        rest.pop("labels", None)
    if type(annotations := metadata.get("annotations")) is dict:
        rest |= {key: text for key, text in annotations.items() if key.startswith(_VALIDATED_ANNOTATIONS)}
    return rest


def _variables(value: Json) -> Iterator[bytes]:
    for key, item in value.items() if type(value) is dict else enumerate(value):
        if key == "env" and type(item) is list:
            yield from map(canonical, item)
        elif type(item) in (dict, list) and key != "metadata":
            yield from _variables(item)
