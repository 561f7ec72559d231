"""The HTTP routes."""

import asyncio
from collections.abc import Callable, Sequence

import orjson
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from webhook import logs, metrics
from webhook.admission.review import NotAReview
from webhook.server.connection import CLIENT_NAMES
from webhook.server.reviewer import Reviewer

MAX_BODY_BYTES = 16 * 1024 * 1024
"""An API server takes 3 MiB per object. A review has two, with managedFields added and bytes in base64."""

_LARGE_BODY_BYTES = 256 * 1024
"""From here on a review runs in a thread, so that the event loop goes on answering the others."""


class _Refusal(Exception):
    def __init__(self, status: int, cause: str) -> None:
        self.status = status
        self.cause = cause


class Mutate:
    """POST /mutate, as a plain ASGI application."""

    def __init__(self, reviewer: Reviewer, clients: Sequence[str] | None) -> None:
        self._reviewer = reviewer
        self._clients = clients

    def _admit(self, scope: Scope, clients: Sequence[str]) -> None:
        names = scope["state"].get(CLIENT_NAMES)
        if names is None:
            raise _Refusal(401, "a client certificate is required")
        if clients and not set(names) & set(clients):
            raise _Refusal(403, "the client certificate has another name")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, headers = 200, [(b"content-type", b"application/json")]
        try:
            if self._clients is not None:
                self._admit(scope, self._clients)
            body = await _read(scope, receive)
            if len(body) < _LARGE_BODY_BYTES:
                reply = self._reviewer.review(body)
            else:
                reply = await asyncio.to_thread(self._reviewer.review, body)
        except (NotAReview, _Refusal) as error:
            status, cause = (error.status, error.cause) if isinstance(error, _Refusal) else (400, str(error))
            metrics.ERRORS.labels("request").inc()
            logs.log("warning", "refused a request", status=status, cause=cause)
            reply = orjson.dumps({"detail": cause})
            if status != 400:  # The rest of the body is unread.
                headers.append((b"connection", b"close"))
        headers.append((b"content-length", b"%d" % len(reply)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": reply})


async def _read(scope: Scope, receive: Receive) -> bytes:
    too_large = f"the body is larger than {MAX_BODY_BYTES >> 20} MiB"
    for name, value in scope["headers"]:
        if name == b"content-length" and int(value) > MAX_BODY_BYTES:
            raise _Refusal(413, too_large)
        if name == b"content-type" and not value.lower().startswith(b"application/json"):
            raise _Refusal(415, "the content type is not application/json")
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise _Refusal(408, "the body did not arrive")
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > MAX_BODY_BYTES:
            raise _Refusal(413, too_large)
        if not message.get("more_body"):
            return b"".join(chunks)


def create_app(
    reviewer: Reviewer, not_ready: Callable[[], list[str]] = list, clients: Sequence[str] | None = None
) -> ASGIApp:
    """`not_ready` says why the server should get no traffic.

    With `clients`, a review needs a client certificate, and one of these names if there are any.
    """
    mutate = Mutate(reviewer, clients)
    api = FastAPI(openapi_url=None, redirect_slashes=False)
    api.add_route("/mutate", mutate, methods=["POST"])  # type: ignore[arg-type]

    @api.get("/healthz")
    async def healthz() -> PlainTextResponse:
        return PlainTextResponse("ok")

    @api.get("/readyz")
    async def readyz() -> PlainTextResponse:
        waiting = not_ready()
        return PlainTextResponse("; ".join(waiting), 503) if waiting else PlainTextResponse("ok")

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # FastAPI's middleware and routing cost more than a merge, so reviews go around them.
        if scope.get("path") == "/mutate" and scope.get("method") == "POST":
            await mutate(scope, receive, send)
        else:
            await api(scope, receive, send)

    return app
