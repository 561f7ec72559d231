"""The FastAPI application."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from time import perf_counter

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.requests import ClientDisconnect

from webhook.admission.review import NotAReview
from webhook.server.bodies import BodyLimits, Turns, check_size
from webhook.server.connection import CLIENT_NAMES
from webhook.server.reply import Reply
from webhook.server.reports import report_refusal
from webhook.server.reviewer import Reviewer, Run


def application(
    reviewer: Reviewer, not_ready: Callable[[], list[str]], clients: Sequence[str] | None
) -> FastAPI:
    """`not_ready` says why the server should get no traffic.

    With `clients`, a review needs a client certificate, and one of these names if there are any.
    """
    # Telemetry would export the messages of errors, which can quote a Secret.
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.add_middleware(BodyLimits)
    turns = Turns()

    async def review(request: Request, by: Callable[[Run, float, bytes], Awaitable[Reply]]) -> Response:
        try:
            _check(request, clients)
            await request.body()
            started = perf_counter()
            reply = await by(partial(turns.run, request), started, request.scope["query_string"])
        except NotAReview as error:
            return _refusal(HTTPException(400, str(error)))
        except HTTPException as error:
            return _refusal(error)
        except ClientDisconnect:
            return Response(status_code=499)  # Nobody gets it.
        if reply.answered:  # By the loop's next turn the reply is sent.
            asyncio.get_running_loop().call_soon(reviewer.report, reply.answered, perf_counter() - started)
        return Response(reply.body, media_type="application/json")

    # `app.post` would resolve parameters, of which these have none, for some 50 µs a review.
    for name, by in (
        ("mutate", reviewer.review),
        ("backstop", partial(reviewer.review, fail_closed=True)),
        ("ignore", reviewer.review_ignored),
        ("policy", reviewer.review_policy),
    ):
        app.add_route(f"/{name}", partial(review, by=by), ["POST"], name)

    @app.get("/healthz")
    async def healthz() -> PlainTextResponse:
        return PlainTextResponse("ok")

    @app.get("/readyz")
    async def readyz() -> PlainTextResponse:
        waiting = not_ready()
        return PlainTextResponse("; ".join(waiting), 503) if waiting else PlainTextResponse("ok")

    return app


def _check(request: Request, clients: Sequence[str] | None) -> None:
    """Refuse what the headers and the client's certificate rule out, before any of the body is read."""
    if clients is not None:
        names = request.scope["state"].get(CLIENT_NAMES)
        if names is None:
            raise HTTPException(401, "a client certificate is required")
        if clients and set(names).isdisjoint(clients):
            raise HTTPException(403, "the client certificate has another name")
    check_size(int(request.headers.get("content-length", 0)))
    if not request.headers.get("content-type", "application/json").lower().startswith("application/json"):
        raise HTTPException(415, "the content type is not application/json")


def _refusal(error: HTTPException) -> Response:
    """The connection stays open while the rest of the body is discarded: a reset would lose the cause."""
    report_refusal(error.status_code, error.detail)
    return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
