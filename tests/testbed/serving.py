"""Small HTTP servers on loopback."""

import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
