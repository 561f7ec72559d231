"""What uvicorn leaves out: the client's certificate, bounds on slow clients, and one write for an answer."""

import asyncio
import time

import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from webhook.server.reports import report_refusal

CLIENT_NAMES = "client_names"
"""In a request's state, if the client has shown a verified certificate."""

CLIENT_SECONDS = 10
"""What a client gets for sending a request, and for taking the answer."""
MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 8
MAX_CONNECTIONS = 512
"""An API server keeps 25 idle ones, and by default has at most 200 writes in flight."""
_TOO_SLOW = f"the client took more than {CLIENT_SECONDS} s"


class _OneWrite:
    """The transport of one answer. uvicorn writes head and body apart, which would make two packets."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._write, self.close, self.is_closing = transport.write, transport.close, transport.is_closing
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None and data.startswith(STATUS_LINE[200]):
            self._head = data
        else:
            self._write((self._head or b"") + data)
            self._head = b""


class Connection(HttpToolsProtocol):
    _reading: asyncio.TimerHandle | None = None
    _writing: asyncio.TimerHandle | None = None
    _head_bytes = 0
    _unfinished = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= MAX_CONNECTIONS:
            # To refuse the new one would let idle clients lock the API server out.
            ours = (each for each in self.connections if isinstance(each, Connection))
            least_used = min(ours, key=lambda each: each.use)
            self.connections.discard(least_used)
            least_used.transport.abort()
            report_refusal(503, f"there are {MAX_CONNECTIONS} connections, so the least used one goes")
        super().connection_made(transport)
        self.use = (False, time.monotonic())
        """Whether it has ever sent a whole request, and when it was last of use."""
        # An API server pools a connection that it dialled for a request which another one then took.
        self._idle()
        if certificate := transport.get_extra_info("peercert"):
            subject = [pair for part in certificate.get("subject", ()) for pair in part]
            named = [*subject, *certificate.get("subjectAltName", ())]
            self.app_state = {CLIENT_NAMES: [value for key, value in named if key in ("commonName", "DNS")]}

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # After a reset uvicorn leaves its own timer running, which would hold the TLS buffers for minutes.
        for timer in filter(None, (self._reading, self._writing, self.timeout_keep_alive_task)):
            timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        self._unfinished = True
        super().data_received(data)
        if self._unfinished and not self._reading:  # Most requests come in one piece, and need no timer.
            self._reading = self.loop.call_later(CLIENT_SECONDS, self._refuse, 408, _TOO_SLOW)
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(431, f"the headers are larger than {MAX_HEAD_BYTES >> 10} KiB")

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            raise OverflowError("too many pipelined requests")  # Stops the parser; uvicorn answers 400.
        super().on_headers_complete()
        if self.scope["method"] == "POST" and self.cycle:  # After the head of a HEAD, nothing is written.
            self.cycle.transport = _OneWrite(self.transport)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._reading:
            self._reading.cancel()
        self._reading, self._unfinished = None, False
        self._head_bytes, self.use = 0, (True, time.monotonic())
        super().on_message_complete()
        if self.cycle.response_complete:  # It was refused early, and the rest of its body stopped the timer.
            self._idle()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._writing = self.loop.call_later(CLIENT_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._writing:
            self._writing.cancel()

    def _idle(self) -> None:
        if self.timeout_keep_alive_task is None:
            self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def _refuse(self, status: int, cause: str) -> None:
        if self.transport.is_closing():
            return
        report_refusal(status, cause)
        cycle, body = self.cycle, orjson.dumps({"detail": cause})
        if cycle is None or not cycle.response_started or (cycle.response_complete and not cycle.more_body):
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[status] + head % len(body) + body)
        if cycle is not None:
            cycle.disconnected = True
            cycle.message_event.set()
        self.transport.close()
