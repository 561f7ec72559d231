"""Which parts of an object merge and which are replaced whole, without the kind's schema."""

import json
from collections.abc import Collection

from webhook.core.values import ABSENT, Json, canonical, lookup

Steps = tuple[str, ...]
"""A field as managedFields names it, such as `f:spec`, `f:ports`, `k:{"port":80}`."""

ELEMENT = object()

_BY_NAME = ("containers", "initContainers", "volumes", "env", "imagePullSecrets", "webhooks")
_KEYS = {f"f:{name}": ("name",) for name in _BY_NAME} | {"f:volumeMounts": ("mountPath",)}
_ATOMIC_MAPS = ("f:selector", "f:nodeSelector", "f:roleRef")
_WORKLOADS = ("Deployment", "StatefulSet", "ReplicaSet")


class Layout:
    """Lists are atomic, unless the object's managedFields or a table of built-in lists gives their keys."""

    def __init__(self, built_in: bool, live: Json, server_side: bool = True) -> None:
        self._built_in, self._server_side = built_in, server_side
        self._learned: dict[Steps, tuple[str, ...]] = {}
        if built_in or server_side:
            for entry in (live or {}).get("metadata", {}).get("managedFields") or ():
                self._learn(entry.get("fieldsV1") or {}, ())

    def _learn(self, fields: Json, names: Steps) -> None:
        for step, child in fields.items():
            if step.startswith("k:"):
                self._learned[names] = tuple(json.loads(step[2:]))
            self._learn(child, (*names, step) if step.startswith("f:") else names)

    def _children(self, value: Json, steps: Steps) -> dict[str, Json] | None:
        if isinstance(value, dict):
            atomic = self._built_in and self._server_side and steps and steps[-1] in _ATOMIC_MAPS
            return None if atomic else {f"f:{key}": item for key, item in value.items()}
        keys = self._keys(steps) if isinstance(value, list) else None
        if keys is None or not all(isinstance(item, dict) for item in value):
            return None
        elements = {
            "k:" + canonical({k: item[k] for k in keys if k in item}).decode(): item for item in value
        }
        return elements if len(elements) == len(value) else None

    def _keys(self, steps: Steps) -> tuple[str, ...] | None:
        names = tuple(step for step in steps if step.startswith("f:"))
        if names in self._learned or not self._built_in:
            return self._learned.get(names)
        if names[-1] == "f:ports":
            return ("port", "protocol") if names == ("f:spec", "f:ports") else ("containerPort", "protocol")
        return _KEYS.get(names[-1])

    def fields(self, obj: Json) -> dict[Steps, Json]:
        """Return what can be owned: each atomic value, and each keyed element."""
        found: dict[Steps, Json] = {}

        def visit(value: Json, steps: Steps) -> None:
            children = self._children(value, steps)
            if children is None or (steps and steps[-1].startswith("k:")):
                found[steps] = value if children is None else ELEMENT
            for step, child in (children or {}).items():
                visit(child, (*steps, step))

        metadata = {key: value for key in ("labels", "annotations") if (value := obj["metadata"].get(key))}
        visit(
            {k: v for k, v in obj.items() if k not in ("apiVersion", "kind", "status")}
            | {"metadata": metadata},
            (),
        )
        return found

    def merge(self, live: Json, sent: Json, steps: Steps = ()) -> Json:
        old, new = self._children(live, steps), self._children(sent, steps)
        if new is None:
            return sent
        old = old if old is not None and type(live) is type(sent) else {}
        merged = {
            step: self.merge(old.get(step), new[step], (*steps, step))
            for step in new
            if new[step] is not None
        }
        return _rebuilt(sent, merged | {step: item for step, item in old.items() if step not in new})

    def prune(self, value: Json, doomed: Collection[Steps], steps: Steps = ()) -> Json:
        """Remove fields, and the containers that this empties."""
        children = self._children(value, steps)
        if steps in doomed or not children:
            return ABSENT if steps in doomed else value
        pruned = {step: self.prune(child, doomed, (*steps, step)) for step, child in children.items()}
        left = {step: child for step, child in pruned.items() if child is not ABSENT}
        return _rebuilt(value, left) if left or steps in ((), ("f:metadata",), ("f:spec",)) else ABSENT


def _rebuilt(like: Json, children: dict[str, Json]) -> Json:
    return (
        list(children.values())
        if isinstance(like, list)
        else {step[2:]: item for step, item in children.items()}
    )


def with_keys(obj: Json) -> Json:
    """Fill in the default that is part of a list key."""
    ports = lookup(obj, ("spec", "ports"))
    if (obj["apiVersion"], obj["kind"]) != ("v1", "Service") or not isinstance(ports, list):
        return obj
    return obj | {"spec": obj["spec"] | {"ports": [{"protocol": "TCP"} | port for port in ports]}}


def with_defaults(obj: Json) -> Json:
    """Fill in the defaults that are commonly fought over."""
    keyed = with_keys(obj)
    if keyed is not obj:
        ports = [{"targetPort": port.get("port")} | port for port in keyed["spec"]["ports"]]
        return keyed | {"spec": {"type": "ClusterIP"} | keyed["spec"] | {"ports": ports}}
    if obj["apiVersion"] == "apps/v1" and obj["kind"] in _WORKLOADS:
        return obj | {"spec": {"replicas": 1} | (obj.get("spec") or {})}
    return obj


def merge_patch(target: Json, patch: Json) -> Json:
    """Apply a JSON merge patch (RFC 7386)."""
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    changed = {key: merge_patch(base.get(key), value) for key, value in patch.items() if value is not None}
    return {key: value for key, value in base.items() if key not in patch} | changed
