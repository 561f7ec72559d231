"""Small HTTP servers on loopback, and a way to keep one of their requests waiting."""

import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.peers.waiting import PATIENCE
from tests.testbed.certificates import Certificate

Answer = tuple[int, bytes]
Handler = Callable[[str, Message, bytes], Answer]


class _Request(BaseHTTPRequestHandler):
    server: "Server"

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.server.handler(self.path.partition("?")[0], self.headers, sent)
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", self.server.content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    """Serves at once. The handler gets the path, the headers and the body."""

    request_queue_size = 128

    def __init__(self, handler: Handler, content_type: str, certificate: Certificate | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Request)
        self.handler, self.content_type = handler, content_type
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.cert, certificate.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Gate:
    """Stops a peer in the middle of its work, so that a race has one known order."""

    def __init__(self) -> None:
        self._open, self._reached = threading.Event(), threading.Event()
        self._open.set()

    @contextmanager
    def shut(self) -> Iterator[None]:
        self._reached.clear()
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()

    def go_through(self) -> None:
        self._reached.set()
        self._open.wait()

    def wait_until_reached(self, what: str) -> None:
        if not self._reached.wait(PATIENCE):
            raise TimeoutError(f"waited {PATIENCE} s for {what}")
