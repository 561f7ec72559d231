"""Reading request bodies, within a bound on each and on all of them together."""

from starlette.types import Receive, Scope

MAX_BODY_BYTES = 16 * 1024 * 1024
"""An API server takes 3 MiB per object. A review has two, with managedFields added and bytes in base64."""
LARGE_BODY_BYTES = 128 * 1024
MAX_BUFFERED_BYTES = 64 * 1024 * 1024
_LARGE_SHARE_BYTES = 48 * 1024 * 1024
"""The rest is for small bodies, so that large ones cannot crowd them out."""
MAX_VALUES = 1_000_000
"""Parsed, a value takes up to 200 bytes, though it may have taken 2 in the body."""

_TOO_LARGE = f"the body is larger than {MAX_BODY_BYTES >> 20} MiB"


class Refusal(Exception):
    def __init__(self, status: int, cause: str) -> None:
        self.status = status
        self.cause = cause


class Bodies:
    """Counts the bytes that have arrived, not those announced, which would cost a client nothing."""

    def __init__(self) -> None:
        self._buffered = 0

    async def read(self, scope: Scope, receive: Receive) -> bytes:
        """The caller must `release` what this returns."""
        for name, value in scope["headers"]:
            if name == b"content-length" and int(value) > MAX_BODY_BYTES:
                raise Refusal(413, _TOO_LARGE)
            if name == b"content-type" and not value.lower().startswith(b"application/json"):
                raise Refusal(415, "the content type is not application/json")
        message = await receive()
        if message.get("more_body") is False:
            body: bytes = message["body"]
            self._buffered += len(body)
            return body
        gathered = bytearray()
        try:
            while message["type"] != "http.disconnect":
                gathered += message["body"]
                self._buffered += len(message["body"])
                self._check(len(gathered))
                if not message["more_body"]:
                    return bytes(gathered)
                message = await receive()
            raise ConnectionAbortedError
        except BaseException:
            self._buffered -= len(gathered)
            gathered.clear()
            raise

    def release(self, body: bytes) -> None:
        self._buffered -= len(body)

    def _check(self, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise Refusal(413, _TOO_LARGE)
        if self._buffered > (MAX_BUFFERED_BYTES if size < LARGE_BODY_BYTES else _LARGE_SHARE_BYTES):
            raise Refusal(503, "too many large reviews at once")


def check_values(body: bytes) -> None:
    """Each value follows one of these marks. Those inside strings count too, which saves parsing."""
    if sum(map(body.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise Refusal(413, f"the body has more than {MAX_VALUES:,} commas and opening brackets")
