"""What uvicorn leaves out of a connection: the client's certificate, and bounds on a request."""

import asyncio

import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from webhook import logs, metrics

CLIENT_NAMES = "client_names"
"""In a request's state, if the client has shown a verified certificate."""

CLIENT_SECONDS = 10
"""What a client gets for its handshake, for sending a request, and for taking the answer."""
MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 8


def report_refusal(status: int, cause: str) -> bytes:
    """Count and log it, and return the answer's body."""
    metrics.ERRORS.labels("request").inc()
    logs.log("warning", "refused a request", status=status, cause=cause)
    return orjson.dumps({"detail": cause})


class Connection(HttpToolsProtocol):
    """Time is counted by `tick`, so that a request sets no timer and reads no clock."""

    answered = False
    idle_seconds = 0
    _waited_seconds = 0
    _head_bytes = 0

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
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(431, f"the headers are larger than {MAX_HEAD_BYTES >> 10} KiB")

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            raise OverflowError("too many pipelined requests")  # Stops the parser; uvicorn answers 400.
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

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
