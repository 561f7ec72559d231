"""Installs custom resource definitions: the stand-ins of crds.yaml, or the upstream ones."""

from pathlib import Path
from typing import Any

from tests.testbed import SHARED
from tests.testbed.api import Api, ApiError, reference
from tests.testbed.documents import Object, load_yaml
from tests.testbed.processes import wait_for

UPSTREAM = SHARED / "crds"


def stand_ins() -> list[Object]:
    return [definition(**entry) for entry in load_yaml(Path(__file__).with_suffix(".yaml"))[0]]


def upstream() -> list[Object]:
    """The upstream definitions, and stand-ins for the kinds that have none."""
    real = [crd for path in sorted(UPSTREAM.glob("*.yaml")) for crd in load_yaml(path)]
    return list({crd["metadata"]["name"]: crd for crd in stand_ins() + real}.values())


def has_upstream(obj: Object) -> bool:
    """Whether there is a file of upstream definitions for an object's API group."""
    return any(UPSTREAM.glob(f"{obj['apiVersion'].partition('/')[0]}[._]*"))


def install(api: Api, definitions: list[Object]) -> None:
    for crd in definitions:
        api.create(crd)
    wait_for(lambda: all(_is_served(api, crd["spec"]) for crd in definitions), "the CRDs to be served")


def _is_served(api: Api, spec: Object) -> bool:
    try:
        api.items(f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["kind"])
    except ApiError:
        return False
    return True


def definition(group: str, version: str, kind: str, plural: str, spec: Object, scale: bool = False) -> Object:
    subresources: Object = {"status": {}}
    if scale:
        subresources["scale"] = {
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.replicas",
        }
    schema = {"type": "object", "properties": {"spec": _schema(spec), "status": _schema({})}}
    served = {"name": version, "served": True, "storage": True, "subresources": subresources}
    crd = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}")
    if group.endswith(".k8s.io"):
        crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
    return {
        **crd,
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{**served, "schema": {"openAPIV3Schema": schema}}],
        },
    }


def _schema(shape: Any) -> Object:
    if isinstance(shape, list):
        items, keys = _schema(shape[0]), shape[1:]
        if not keys:
            return {"type": "array", "items": items}
        keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys}
        return {"type": "array", "items": {**items, "required": keys}, **keyed}
    if isinstance(shape, dict):
        properties = {name: _schema(child) for name, child in shape.items()}
        return {"type": "object", "properties": properties, "x-kubernetes-preserve-unknown-fields": True}
    return {"type": shape}
