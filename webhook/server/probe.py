"""Answering `fieldkeeper doctor`, which reaches a replica the way that every write does."""

from binascii import b2a_base64

import orjson

from webhook.core.holds import PROBE
from webhook.core.values import Json, lookup


def is_probe(asked: Json) -> bool:
    """Only a dry run can be one, so the answer is never stored."""
    return asked.get("dryRun") is True and lookup(asked, ("object", "metadata", "annotations", PROBE)) == "?"


def probe_response(asked: Json, status: Json) -> dict[str, Json]:
    pointer = "/metadata/annotations/" + PROBE.replace("/", "~1")
    patch = orjson.dumps([{"op": "replace", "path": pointer, "value": orjson.dumps(status).decode()}])
    encoded = b2a_base64(patch, newline=False).decode()
    return {"uid": asked["uid"], "allowed": True, "patchType": "JSONPatch", "patch": encoded}
