"""Each target takes bytes and may meet only its parser's own error. Each comes with inputs to start from."""

import base64
import gzip
import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import orjson

from webhook import manifests
from webhook.admission.patch import check_patch, make_patch
from webhook.background import Expected
from webhook.cli import helm
from webhook.core import holds, paths
from webhook.core.decision import Request
from webhook.core.merge import decide
from webhook.core.values import Json
from webhook.policy import PolicyError, default_policy, parse_policy, preset_names, preset_text

POLICY = default_policy()
FLAGGER = "system:serviceaccount:flagger-system:flagger"
WRITERS = [("ci", "kustomize-controller"), (FLAGGER, ""), ("dana", "flagger")]


class Target(NamedTuple):
    run: Callable[[bytes], None]
    seeds: list[str]


def _entry(manager: str, operation: str, fields: Json) -> Json:
    return {"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields}


def _service(app: str, port: int, entries: list[Json], held: str | None = None) -> Json:
    metadata = {"name": "web", "uid": "1", "labels": {"app": app}, "managedFields": entries}
    if held is not None:
        metadata["annotations"] = {holds.HELD: held}
    spec = {"selector": {"app": app}, "ports": [{"port": port, "protocol": "TCP"}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def _fields(port: int) -> Json:
    ports = {f'k:{{"port":{port},"protocol":"TCP"}}': {".": {}, "f:port": {}, "f:protocol": {}}}
    return {"f:metadata": {"f:labels": {"f:app": {}}}, "f:spec": {"f:selector": {}, "f:ports": ports}}


GITS = _service("web", 80, [_entry("kustomize-controller", "Apply", _fields(80))])
FLAGGERS = _service("web-primary", 81, [_entry("flagger", "Update", _fields(81))])
HELD = decide(Request("services", "shop", "web", FLAGGER, FLAGGERS, GITS), POLICY).result


def _review(old: Json, new: Json) -> None:
    """No writer's review may fail or change the stored object, and its patch must apply."""
    stored = orjson.dumps(old)
    for user, manager in WRITERS:
        sent = orjson.loads(orjson.dumps(new))
        result = decide(Request("services", "shop", "web", user, sent, old, (), manager), POLICY).result
        check_patch(make_patch(sent, result), sent, result)
    assert orjson.dumps(old) == stored


def path(data: bytes) -> None:
    text = data.decode(errors="replace")
    with suppress(paths.PathError):
        parsed = paths.parse(text)
        assert paths.parse("".join(parsed.tokens).removeprefix(".")).steps == parsed.steps
        paths.select(GITS, parsed.steps)
    # Any key of an object must survive as part of a hold's address.
    token = paths.key_token(text)
    assert paths.split("spec" + token) == [".spec", token] and paths.key_of(token) == text
    element = f"[name={paths.value_text(text)}]"
    assert paths.split("spec" + element) == [".spec", element]


def held(data: bytes) -> None:
    text = data.decode(errors="replace")
    with suppress(holds.DamagedHolds):
        decoded = holds.decode(text)[0].holds
        assert holds.decode(holds.encode(holds.Holds(decoded)))[0].holds == decoded
        _review(_service("web-primary", 81, HELD["metadata"]["managedFields"], text), GITS)


def _is_field_set(node: Json) -> bool:
    return isinstance(node, dict) and all(_is_step(step) and _is_field_set(n) for step, n in node.items())


def _is_step(step: str) -> bool:
    """The API server decodes managedFields before admission, and passes on only steps of these forms."""
    if step == "." or step.startswith("f:"):
        return True
    kinds = {"k:": dict, "v:": object, "i:": int}
    try:
        return step[:2] in kinds and isinstance(orjson.loads(step[2:]), kinds[step[:2]])
    except orjson.JSONDecodeError:
        return False


def managed_fields(data: bytes) -> None:
    try:
        fields = orjson.loads(data)
    except orjson.JSONDecodeError:
        return
    if _is_field_set(fields):
        annotation = HELD["metadata"]["annotations"][holds.HELD]
        theirs, gits = _entry("flagger", "Update", fields), _entry("kustomize-controller", "Apply", fields)
        _review(_service("web-primary", 81, [theirs]), GITS)
        _review(_service("web-primary", 81, [gits], annotation), _service("web", 80, [gits, theirs]))


def release(data: bytes) -> None:
    """The bytes stand in turn for the stored text, the packed release, and its manifest."""
    around = json.dumps({"manifest": data.decode(errors="replace")}).encode()
    for stored in (data, base64.b64encode(data), base64.b64encode(gzip.compress(around, 1))):
        with suppress(Expected):
            for obj in helm.decode(stored.decode(errors="replace"), False, "shop", "release").objects:
                json.loads(manifests.last_applied(obj, "shop"))


def policy(data: bytes) -> None:
    with suppress(PolicyError):
        parse_policy(data)


MANIFEST = """apiVersion: v1
kind: List
items:
- &a {apiVersion: v1, kind: Service, metadata: {name: "w\\U000000e9b"}, n: [0x1f, 1e3, y, ~]}
- <<: *a
  ? [key]
  : !!int 010
---
"""

TARGETS = {
    "paths": Target(path, ['metadata.labels["a/*"]', 'spec.a[name="x",b.c].d[@image]', "spec.**[*]"]),
    "holds": Target(held, [HELD["metadata"]["annotations"][holds.HELD]]),
    "managed-fields": Target(
        managed_fields, [json.dumps(_fields(81)), '{"f:spec":{"f:ports":{"v:1":{},"i:0":{},".":{}}}}']
    ),
    "releases": Target(release, [MANIFEST, json.dumps(GITS), json.dumps({"manifest": MANIFEST})]),
    "policy": Target(policy, [preset_text(name) for name in preset_names()]),
}
