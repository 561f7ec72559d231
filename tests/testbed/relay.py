"""A TCP relay on loopback whose open connections can be made to go silent."""

import select
import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target_port: int) -> None:
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._generation = 0
        self._sockets = [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self) -> None:
        """Open connections stay open and carry nothing more. New ones work."""
        self._generation += 1

    def close(self) -> None:
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(self._target)
                self._sockets += [near, far]
                threading.Thread(target=self._pump, args=(near, far, self._generation), daemon=True).start()

    def _pump(self, near: socket.socket, far: socket.socket, generation: int) -> None:
        with suppress(OSError, ValueError):
            while True:
                for source in select.select([near, far], [], [])[0]:
                    data = source.recv(65536)
                    if generation != self._generation:
                        return
                    other = far if source is near else near
                    if not data:
                        return other.shutdown(socket.SHUT_RDWR)
                    other.sendall(data)
