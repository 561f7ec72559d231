"""The metrics port. Each connection there takes a thread, so their number and patience are bounded."""

import socket
import threading
from contextlib import suppress
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import MetricsHandler

from webhook.server.connection import CLIENT_SECONDS
from webhook.server.listener import bind

MAX_SCRAPES = 16


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(listening.getsockname(), MetricsHandler, bind_and_activate=False)
        self.socket.close()
        self.socket = listening
        self._places = threading.Semaphore(MAX_SCRAPES)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        deadline = threading.Timer(CLIENT_SECONDS, _cut, [request])
        deadline.start()
        try:
            with suppress(OSError):
                super().finish_request(request, client_address)
        finally:
            deadline.cancel()
            self._places.release()


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def serve_metrics(host: str, port: int) -> None:
    threading.Thread(target=_Server(bind(host, port)).serve_forever, daemon=True).start()
