"""Starting and stopping the server."""

import asyncio
import gc
import socket
from typing import cast

import uvicorn

from webhook import __version__, logs
from webhook._build import BUILD
from webhook.background import Expected
from webhook.policy import PolicyError
from webhook.server._check import check
from webhook.server.app import Mutate, _routes
from webhook.server.connection import Connection
from webhook.server.exposition import serve_metrics
from webhook.server.listener import Listener, bind
from webhook.server.options import Options
from webhook.server.replica import Replica, _connect

KEEP_ALIVE_SECONDS = 120
"""The API server keeps idle connections for 90 s, and does not retry a POST that races with our close."""
CONNECTION_SECONDS = 300
"""A connection this old closes after its next answer, so that a new replica gets its share."""


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, replica: Replica, listening: socket.socket, mutate: Mutate
    ) -> None:
        super().__init__(config)
        self._replica, self._listening, self._mutate = replica, listening, mutate

    def _connection(self) -> Connection:
        connection = Connection(self.config, self.server_state, {})
        connection._short_cut = self._mutate._at_once
        return connection

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets=[])
        connections = cast(set[Connection], self.server_state.connections)
        listener = Listener(self._listening, self._replica.serving.context, self._connection, connections)
        self.servers.append(cast(asyncio.Server, listener))
        self._replica.start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._replica.stop()
        logs.log("info", "stopping", delay=self.config.timeout_lame_duck)
        await super().shutdown(sockets)
        logs._flush()  # uvicorn goes on to raise the signal again, which skips `atexit`.


def calm_collector() -> None:
    """A review makes thousands of short-lived containers. By default, every 700 start a collection."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


def serve(options: Options) -> int:
    """Run until a signal comes, and return the exit status."""
    logs.configure(options.log_level)
    try:
        if options.check and (client := _connect(options)):
            check(client, options.policy_configmap or "", options.last_good_configmap or "")
            return 0
        replica = Replica(options)
        listening = bind(options.host, options.port)
        if options.metrics_port is not None:
            serve_metrics(options.host, options.metrics_port)
    except (PolicyError, Expected, OSError) as error:
        for line in str(error).splitlines():
            logs.log("error", "the check failed" if options.check else "cannot start", cause=line)
        return 1
    clients = options.client_name if options.client_ca else None
    mutate = Mutate(replica.reviewer, clients, replica._verifier)
    config = uvicorn.Config(
        _routes(mutate, replica.not_ready),
        http=Connection,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        limit_connection_max_age=CONNECTION_SECONDS,
        # Pooled connections outlive a pod's removal from its Service. During the delay each answer
        # says `Connection: close`, which moves them to the other replicas.
        timeout_lame_duck=options.shutdown_delay,
        timeout_graceful_shutdown=5,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
    )
    logs.log(
        "info",
        "starting",
        version=__version__,
        build=BUILD,
        host=options.host,
        port=listening.getsockname()[1],
    )
    calm_collector()
    try:
        _Server(config, replica, listening, mutate).run()
    except KeyboardInterrupt:
        return 130
    return 0
