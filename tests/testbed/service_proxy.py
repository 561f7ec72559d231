"""Plays kube-proxy for one port of a Service."""

import itertools
import select
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

Address = tuple[str, int]


class ServiceProxy(socketserver.ThreadingTCPServer):
    """Gives each new connection to the next endpoint. An open one stays with its pod, whatever its state."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, address: Address, endpoints: Callable[[], list[Address]]) -> None:
        super().__init__(address, socketserver.BaseRequestHandler)
        self._endpoints = endpoints
        self._open: WeakSet[socket.socket] = WeakSet()
        self._turns = itertools.count()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def finish_request(self, request: socket.socket, client_address: Address) -> None:
        self._open.add(request)
        if endpoints := self._endpoints():
            endpoint = endpoints[next(self._turns) % len(endpoints)]
            with suppress(OSError), socket.create_connection(endpoint) as pod:
                for end in (request, pod):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                relay(request, pod)


def relay(client: socket.socket, pod: socket.socket) -> None:
    peers = {client: pod, pod: client}
    while peers:
        for source in select.select(list(peers), [], [])[0]:
            if data := source.recv(65536):
                peers[source].sendall(data)
            else:
                peers.pop(source).shutdown(socket.SHUT_WR)
