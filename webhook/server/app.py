"""The HTTP routes."""

import asyncio
import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from webhook.admission.review import NotAReview
from webhook.server._verifier import Verifier
from webhook.server.bodies import LARGE_BODY_BYTES, Bodies, Refusal, check_values
from webhook.server.connection import CLIENT_NAMES, report_refusal
from webhook.server.reviewer import Reviewer

_HUGE_BODY_BYTES = 1024 * 1024
_BREATH_SECONDS = 0.05
"""Parsing keeps the interpreter to itself. This pause lets small reviews through between two huge ones."""
_PIECE_BYTES = 64 * 1024
_BACKSTOP = "/backstop"

_T = TypeVar("_T")


class Mutate:
    """POST /mutate and /backstop, as a plain ASGI application."""

    def __init__(
        self, reviewer: Reviewer, clients: Sequence[str] | None, _verifier: Verifier | None = None
    ) -> None:
        self._reviewer, self._verifier = reviewer, _verifier
        self._clients = clients
        self._bodies = Bodies()
        self._large_turn, self._huge_turn = asyncio.Lock(), asyncio.Lock()

    def _admit(self, scope: Scope, clients: Sequence[str]) -> None:
        names = scope["state"].get(CLIENT_NAMES)
        if names is None:
            raise Refusal(401, "a client certificate is required")
        if clients and not set(names) & set(clients):
            raise Refusal(403, "the client certificate has another name")

    def _at_once(
        self, url: bytes, headers: list[tuple[bytes, bytes]], names: list[str] | None, body: bytes
    ) -> bytes | None:
        """Answer a small, plain review. All else, and each refusal, goes the long way."""
        clients = self._clients
        if self._verifier or len(body) >= LARGE_BODY_BYTES or url.partition(b"?")[0] != b"/mutate":
            return None
        if clients is not None and (names is None or (clients and set(names).isdisjoint(clients))):
            return None
        if [value for name, value in headers if name == b"content-type"] != [b"application/json"]:
            return None
        try:
            return self._reviewer.review(body)
        except NotAReview:
            return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = b""
        try:
            if self._clients is not None:
                self._admit(scope, self._clients)
            body = await self._bodies.read(scope, receive)
            if len(body) >= LARGE_BODY_BYTES:
                return await self._answer_large(body, scope, receive, send)
            again = scope.get("path") == _BACKSTOP
            if self._verifier:
                reply = await self._verifier.review(body, scope["query_string"], _at_once, again)
            else:
                reply = self._reviewer._review_again(body) if again else self._reviewer.review(body)
            await send(_start(200, reply))
            await send({"type": "http.response.body", "body": reply})
        except (NotAReview, Refusal) as error:
            # The connection stays open while the rest of the body is discarded: a reset would lose the cause.
            status, cause = (error.status, error.cause) if isinstance(error, Refusal) else (400, str(error))
            reply = report_refusal(status, cause)
            start = _start(status, reply)
            if status == 503:  # With this header an API server tries again within its timeout.
                start["headers"].append((b"retry-after", b"1"))
            await send(start)
            await send({"type": "http.response.body", "body": reply})
        except ConnectionAbortedError:
            pass
        finally:
            self._bodies.release(body)

    async def _answer_large(self, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        """In a thread, so that the others are answered meanwhile, and in turn, to bound memory."""
        gone = asyncio.ensure_future(receive())
        huge, again = len(body) >= _HUGE_BODY_BYTES, scope.get("path") == _BACKSTOP

        async def in_turn(work: Callable[[bytes], _T], body: bytes) -> _T:
            async with self._huge_turn if huge else self._large_turn:
                if huge:
                    await asyncio.sleep(_BREATH_SECONDS)
                if gone.done():
                    raise ConnectionAbortedError
                return await asyncio.to_thread(partial(_on_huge, work) if huge else work, body)

        try:
            if self._verifier:
                reply = await self._verifier.review(body, scope["query_string"], in_turn, again)
            else:
                reply = await in_turn(self._reviewer._review_again if again else self._reviewer.review, body)
        finally:
            gone.cancel()
        await send(_start(200, reply))
        # In pieces, so that a client that does not read keeps its share of the buffers, and runs out of time.
        for at in range(0, len(reply), _PIECE_BYTES):
            more = at + _PIECE_BYTES < len(reply)
            await send(
                {"type": "http.response.body", "body": reply[at : at + _PIECE_BYTES], "more_body": more}
            )


async def _at_once(work: Callable[[bytes], _T], body: bytes) -> _T:
    return work(body)


def _on_huge(work: Callable[[bytes], _T], body: bytes) -> _T:
    check_values(body)
    # The collector would walk the growing tree again and again, and no other thread runs meanwhile.
    gc.disable()
    try:
        return work(body)
    finally:
        gc.enable()


def _start(status: int, reply: bytes) -> Message:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
    return {"type": "http.response.start", "status": status, "headers": headers}


def create_app(
    reviewer: Reviewer,
    not_ready: Callable[[], list[str]] = list,
    clients: Sequence[str] | None = None,
    _verifier: Verifier | None = None,
) -> ASGIApp:
    """`not_ready` says why the server should get no traffic.

    With `clients`, a review needs a client certificate, and one of these names if there are any.
    """
    return _routes(Mutate(reviewer, clients, _verifier), not_ready)


def _routes(mutate: Mutate, not_ready: Callable[[], list[str]]) -> ASGIApp:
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
        if scope.get("path") in ("/mutate", _BACKSTOP) and scope.get("method") == "POST":
            await mutate(scope, receive, send)
        else:
            await api(scope, receive, send)

    return app
