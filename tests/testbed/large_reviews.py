"""Reviews of any size, and the policy under which a server holds their changes."""

import base64

import orjson

from tests.testbed.reviews import CONTROLLER, request, review

MIB = 1024 * 1024
CHART_LIMIT_MIB = 512
PATIENCE = 60
JSON = {"content-type": "application/json"}
KEEP = ["spec.size", "spec.whole", "spec.map.*", "spec.keyed[name].weight", "spec.keyless[*].weight"]
POLICY = {
    "writers": {"operator": {"users": [CONTROLLER]}},
    "rules": [{"name": "test", "resources": ["widgets.example.com"], "keep": KEEP, "of": "operator"}],
}


def change(old: bytes, new: bytes, uid: str = "7") -> bytes:
    """The controller's write from one spec to another, both in JSON."""
    objects = ({"metadata": {"name": "web"}, "spec": mark} for mark in ("OLD", "NEW"))
    body = review(request(*objects, CONTROLLER) | {"uid": uid}).encode()
    return body.replace(b'"OLD"', old).replace(b'"NEW"', new)


SMALL = change(b'{"size":1}', b'{"size":2}')


def post(server, body):
    with server.client() as http:
        return http.post("/mutate", content=body, headers=JSON, timeout=PATIENCE)


def is_held(response):
    return b"fieldkeeper.io/held" in base64.b64decode(response.json()["response"]["patch"])


def elements(key: str, count: int, changed: int, uid: str = "7", pad: int = 0) -> bytes:
    def spec(weight):
        items = [{"name": f"n{n}" + "x" * pad, "weight": weight if n < changed else 0} for n in range(count)]
        return orjson.dumps(
            {key: {item["name"]: item["weight"] for item in items} if key == "map" else items}
        )

    return change(spec(1), spec(2), uid)


def densest() -> bytes:
    """The dearest to parse that the limits let in: nearly a million maps, each with one key."""
    chains = b",".join([b'{"":' * 100 + b"0" + b"}" * 100] * 9_800)
    return change(b'{"size":1}', b'{"size":2,"other":[%s]}' % chains).ljust(7 * MIB)
