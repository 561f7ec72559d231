"""Bounds on request bodies, each and all together, and where a body of each size is reviewed."""

import asyncio
import gc
from collections.abc import Callable
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 16 * 1024 * 1024
"""An API server takes 3 MiB per object. A review has two, with managedFields added and bytes in base64."""
MAX_VALUES = 1_000_000
"""Parsed, a value takes up to 200 bytes, though it may have taken 2 in the body."""
_LARGE_BYTES = 128 * 1024
_HUGE_BYTES = 1024 * 1024
_MAX_BUFFERED_BYTES = 64 * 1024 * 1024
_LARGE_SHARE_BYTES = 48 * 1024 * 1024
"""The rest is for small bodies, so that large ones cannot crowd them out."""
_PIECE_BYTES = 64 * 1024
_PAUSE_SECONDS = 0.05
"""Parsing keeps the interpreter to itself. This pause lets small reviews through between two huge ones."""

_T = TypeVar("_T")


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")


class BodyLimits:
    """Middleware that counts a body from its first byte until the client has taken the answer.

    It counts the bytes that have arrived, not those announced, which would cost a client nothing.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._buffered = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def receive_counted() -> Message:
            nonlocal size
            message = await receive()
            if arrived := len(message.get("body", b"")):
                size += arrived
                self._buffered += arrived
                check_size(size)
                if self._buffered > (_MAX_BUFFERED_BYTES if size < _LARGE_BYTES else _LARGE_SHARE_BYTES):
                    # With this header an API server tries again within its timeout.
                    raise HTTPException(503, "too many large reviews at once", {"retry-after": "1"})
            return message

        async def send_in_pieces(message: Message) -> None:
            """uvicorn waits for the client before a write, and never after the last."""
            body = message.get("body", b"")
            if len(body) <= _PIECE_BYTES:
                return await send(message)
            for at in range(0, len(body), _PIECE_BYTES):
                await send({**message, "body": body[at : at + _PIECE_BYTES], "more_body": True})
            await send({**message, "body": b""})

        try:
            await self._app(scope, receive_counted, send_in_pieces)
        finally:
            self._buffered -= size


class Turns:
    """A large body is reviewed in a thread, so that others go on meanwhile, and in turn, to bound memory."""

    def __init__(self) -> None:
        self._large, self._huge = asyncio.Lock(), asyncio.Lock()

    async def run(self, request: Request, work: Callable[[bytes], _T]) -> _T:
        body = await request.body()
        if len(body) < _LARGE_BYTES:
            return work(body)
        huge = len(body) >= _HUGE_BYTES
        async with self._huge if huge else self._large:
            if huge:
                await asyncio.sleep(_PAUSE_SECONDS)
            if await request.is_disconnected():
                raise ClientDisconnect
            return await (asyncio.to_thread(_on_huge, work, body) if huge else asyncio.to_thread(work, body))


def _on_huge(work: Callable[[bytes], _T], body: bytes) -> _T:
    # Each value follows one of these marks. Those inside strings count too, which saves parsing.
    if sum(map(body.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise HTTPException(413, f"the body has more than {MAX_VALUES:,} commas and opening brackets")
    # The collector would walk the growing tree again and again, and no other thread runs meanwhile.
    gc.disable()
    try:
        return work(body)
    finally:
        gc.enable()
