"""What uvicorn leaves out of a connection: the client's certificate, bounds on a request, and a short cut."""

import asyncio
import time
from collections.abc import Callable

import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from webhook import logs, metrics

CLIENT_NAMES = "client_names"
"""In a request's state, if the client has shown a verified certificate."""

CLIENT_SECONDS = 10
"""What a client gets for its handshake, for sending a request, and for taking the answer."""
MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 8

_ShortCut = Callable[[bytes, list[tuple[bytes, bytes]], list[str] | None, bytes], bytes | None]
"""Answers a POST from its URL, headers, client's names and body, or leaves it to the application."""
_OK = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


def report_refusal(status: int, cause: str) -> bytes:
    """Count and log it, and return the answer's body."""
    metrics.ERRORS.labels("request").inc()
    logs.log("warning", "refused a request", status=status, cause=cause)
    return orjson.dumps({"detail": cause})


class Connection(HttpToolsProtocol):
    """Time is counted by `tick`, so that a request sets no timer.

    A POST that arrives whole in one read may be answered at once and in one write. ASGI's task, events and
    two writes would cost as much as the review.
    """

    answered = False
    idle_seconds = 0
    _waited_seconds = 0
    _head_bytes = 0
    _short_cut: _ShortCut | None = None
    _unshown: list[bytes] | None = None
    """The body so far of a request that uvicorn has not been told of."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if certificate := transport.get_extra_info("peercert"):
            subject = [pair for part in certificate.get("subject", ()) for pair in part]
            named = [*subject, *certificate.get("subjectAltName", ())]
            self.app_state = {CLIENT_NAMES: [value for key, value in named if key in ("commonName", "DNS")]}

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # After a reset uvicorn leaves this timer running, and it would hold the TLS buffers for two minutes.
        self._unset_keepalive_if_required()

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._unshown is not None:
            self._show()
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(431, f"the headers are larger than {MAX_HEAD_BYTES >> 10} KiB")

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            raise OverflowError("too many pipelined requests")  # Stops the parser; uvicorn answers 400.
        parser, cycle = self.parser, self.cycle
        if (
            self._short_cut
            and (cycle is None or cycle.response_complete)
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (self.expect_100_continue or self.flow.write_paused or parser.should_upgrade())
            and time.monotonic() < self.deadline
        ):
            self._unshown = []
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._unshown is None:
            super().on_body(body)
        else:
            self._unshown.append(body)

    def on_message_complete(self) -> None:
        if self._unshown is not None and self._short_cut:
            names = self.app_state.get(CLIENT_NAMES)
            if reply := self._short_cut(self.url, self.headers, names, b"".join(self._unshown)):
                self.transport.write(_OK % (len(reply), reply))
                self._unshown, self.cycle, self.answered = None, None, True  # type: ignore[assignment]
                self.idle_seconds = self._waited_seconds = self._head_bytes = 0
                return
            self._show()
        super().on_message_complete()

    def _show(self) -> None:
        pieces, self._unshown = self._unshown, None
        if not self.transport.is_closing():
            super().on_headers_complete()
            if pieces:
                super().on_body(b"".join(pieces))

    def on_response_complete(self) -> None:
        self.answered = True
        self.idle_seconds = self._waited_seconds = self._head_bytes = 0
        super().on_response_complete()

    @property
    def in_review(self) -> bool:
        """The request is all here, and the next step is the server's."""
        return self.cycle is not None and not self.cycle.more_body and not self.cycle.response_started

    def tick(self) -> None:
        """A second has passed."""
        if self.timeout_keep_alive_task is not None:
            self.idle_seconds += 1
        elif self.cycle is None and not self._head_bytes:
            # An API server pools a connection that it dialled for a request which another one then took.
            self.idle_seconds += 1
            if self.idle_seconds > self.timeout_keep_alive:
                self.transport.close()
        elif not self.in_review:
            self._waited_seconds += 1
            if self._waited_seconds == CLIENT_SECONDS + 1:
                self._refuse(408, f"the client took more than {CLIENT_SECONDS} s")
            elif self._waited_seconds > CLIENT_SECONDS:
                self.transport.abort()

    def _refuse(self, status: int, cause: str) -> None:
        if self.transport.is_closing():
            return
        body, cycle = report_refusal(status, cause), self.cycle
        if cycle is None or not cycle.response_started or (cycle.response_complete and not cycle.more_body):
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[status] + head % len(body) + body)
        if cycle is not None:
            cycle.disconnected = True
            cycle.message_event.set()
        self.transport.close()
