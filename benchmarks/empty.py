"""A webhook that allows everything, with a fixed patch if it is given one. GET returns the last review."""

import sys

import orjson
import uvicorn
from starlette.types import Receive, Scope, Send

last, patching = b"", {}


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    global last
    reply = last
    if scope["method"] == "POST":
        chunks = [await receive()]
        while chunks[-1].get("more_body"):
            chunks.append(await receive())
        last = b"".join(chunk["body"] for chunk in chunks)
        response = {"uid": orjson.loads(last)["request"]["uid"], "allowed": True} | patching
        reply = orjson.dumps(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        )
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": reply})


if __name__ == "__main__":
    port, cert, key, patch = sys.argv[1:]
    patching = {"patchType": "JSONPatch", "patch": patch} if patch else {}
    quiet = {"log_level": "error", "access_log": False, "proxy_headers": False, "lifespan": "off"}
    uvicorn.run(app, port=int(port), ssl_certfile=cert, ssl_keyfile=key, timeout_keep_alive=120, **quiet)
