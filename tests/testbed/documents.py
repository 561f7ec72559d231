"""Kubernetes objects as plain JSON: merge patches, pointers and ownership."""

import copy
import json
from pathlib import Path
from typing import Any

import yaml

Object = dict[str, Any]

ABSENT = "$absent"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def objects_in(text: str) -> list[Object]:
    """The objects of a manifest, in order, with each List unpacked."""
    documents = filter(None, yaml.safe_load_all(text))
    return [obj for each in documents for obj in (each["items"] if each["kind"] == "List" else [each])]


def load_yaml(path: Path) -> list[Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [document for document in yaml.load_all(path.read_text(), loader) if document]


def canonical(value: Any) -> str:
    """Compact JSON with sorted keys. Comparing it tells `true` from `1`, which `==` does not."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def merged(target: Any, patch: Any) -> Any:
    """A copy of `target` with a JSON merge patch applied."""
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    result = copy.deepcopy(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def merge_patch(before: Object, after: Object) -> Object:
    """The JSON merge patch from one to the other."""
    patch: Object = dict.fromkeys(before.keys() - after.keys())
    for key, value in after.items():
        old = before.get(key)
        if canonical(old) != canonical(value):
            patch[key] = (
                merge_patch(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
            )
    return patch


def labels(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def content(obj: Object) -> Object:
    """What deployers compare: labels, annotations, and everything outside metadata and status."""
    rest = {key: value for key, value in obj.items() if key != "status"}
    return {**rest, "metadata": {"labels": labels(obj), "annotations": annotations(obj)}}


def _segments(pointer: str) -> list[str]:
    if not pointer.startswith("/"):
        raise ValueError(f"{pointer!r} is not a JSON pointer")
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def value_at(value: Any, pointer: str) -> Any:
    """The value at a JSON pointer, or ABSENT."""
    for part in _segments(pointer):
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and int(part) < len(value):
            value = value[int(part)]
        else:
            return ABSENT
    return value


def owners(obj: Object, pointer: str) -> list[str]:
    """The managers that list a field. Nobody lists the inside of an atomic list or map."""
    entries = obj["metadata"].get("managedFields", [])
    return sorted(
        {entry["manager"] for entry in entries if _lists(entry["fieldsV1"], obj, _segments(pointer))}
    )


def _lists(fields: Object, value: Any, path: list[str]) -> bool:
    if not path:
        return True
    if isinstance(value, list):
        child = value_at(value, f"/{path[0]}")
        key = next((key for key in fields if _names_element(key, child)), None)
    else:
        child = value.get(path[0]) if isinstance(value, dict) else None
        key = f"f:{path[0]}"
    return key in fields and _lists(fields[key], child, path[1:])


def _names_element(key: str, element: Any) -> bool:
    if key.startswith("k:") and isinstance(element, dict):
        return json.loads(key[2:]).items() <= element.items()
    return key.startswith("v:") and json.loads(key[2:]) == element
