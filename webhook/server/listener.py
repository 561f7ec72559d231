"""Accepting connections, and bounding how many there are, those in their handshake included."""

import asyncio
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from ssl import SSLContext

from webhook.background import Complaints, Expected
from webhook.server.connection import CLIENT_SECONDS, Connection

MAX_CONNECTIONS = 512
"""An API server keeps 25 idle ones, and by default has at most 200 writes in flight."""

_BACKLOG = 1024


def bind(host: str, port: int) -> socket.socket:
    found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    listening = socket.create_server(address, family=family, backlog=_BACKLOG)
    listening.setblocking(False)
    return listening


class Listener:
    """Stands in for an asyncio server, which shows a connection only after its handshake.

    When full it drops a connection rather than refuse the new one, or idle clients could lock the API server
    out.
    """

    def __init__(
        self,
        listening: socket.socket,
        context: SSLContext,
        connect: Callable[[], Connection],
        connections: Collection[Connection],
    ) -> None:
        self._listening, self._context = listening, context
        self._connect, self._connections = connect, connections
        self._handshakes: set[asyncio.Task[None]] = set()
        self._unproven: dict[Connection, asyncio.Task[None]] = {}
        """Those not known to have had an answer, oldest first, each with its handshake."""
        self._complaints = Complaints("connection", "cannot keep a connection")
        self._loop = asyncio.get_running_loop()
        self._tasks = [asyncio.create_task(self._accept()), asyncio.create_task(self._keep_time())]

    def close(self) -> None:
        for task in (self._tasks[0], *self._handshakes):
            task.cancel()

    async def wait_closed(self) -> None:
        self._tasks[1].cancel()

    async def _accept(self) -> None:
        with self._listening:
            while True:
                try:
                    client, _ = await self._loop.sock_accept(self._listening)
                except OSError as error:
                    self._complaints.report(error)
                    await asyncio.sleep(0.1)
                    continue
                if len(self._handshakes) + len(self._connections) >= MAX_CONNECTIONS:
                    self._make_room()
                connection = self._connect()
                self._unproven[connection] = task = asyncio.create_task(self._shake_hands(client, connection))
                self._handshakes.add(task)
                task.add_done_callback(self._handshakes.discard)
                await asyncio.sleep(0)

    async def _shake_hands(self, client: socket.socket, connection: Connection) -> None:
        with suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._loop.connect_accepted_socket(
                lambda: connection,
                client,
                ssl=self._context,
                ssl_handshake_timeout=CLIENT_SECONDS,
                ssl_shutdown_timeout=CLIENT_SECONDS,
            )

    def _make_room(self) -> None:
        self._complaints.report(Expected(f"there are {MAX_CONNECTIONS} already, so the least used one goes"))
        self._forget_proven()
        victim = next((each for each in self._unproven if not each.in_review), None)
        victim = victim or max(
            self._connections, key=lambda each: (not each.in_review, each.idle_seconds), default=None
        )
        if victim is not None:
            handshake = self._unproven.pop(victim, None)
            if victim in self._connections:
                victim.transport.abort()
            elif handshake:
                handshake.cancel()

    def _forget_proven(self) -> None:
        self._unproven = {
            connection: handshake
            for connection, handshake in self._unproven.items()
            if not connection.answered and (connection in self._connections or not handshake.done())
        }

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._forget_proven()
            for connection in list(self._connections):
                connection.tick()
