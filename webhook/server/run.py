"""Starting and stopping the server."""

import gc
import socket
import sys

import uvicorn
from prometheus_client import start_http_server

from webhook import __version__, logs
from webhook.background import Expected
from webhook.policy import PolicyError
from webhook.server.app import application
from webhook.server.check import check
from webhook.server.connection import CLIENT_SECONDS, Connection
from webhook.server.options import Options
from webhook.server.replica import Replica, connect

KEEP_ALIVE_SECONDS = 120
"""The API server keeps idle connections for 90 s, and does not retry a POST that races with our close."""
CONNECTION_SECONDS = 300
"""A connection this old closes after its next answer, so that a new replica gets its share."""
MAX_OPEN_FILES = 4096
"""Bounds the connections that uvicorn does not see: those in their handshake, at 50 KB each, and scrapes.
The event loop ends a handshake after 60 s."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, replica: Replica) -> None:
        super().__init__(config)
        self._replica = replica

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._replica.stop()
        logs.log("info", "stopping", delay=self.config.timeout_lame_duck)
        await super().shutdown(sockets)
        if self._replica.async_client:
            await self._replica.async_client.close()
        logs.flush()  # uvicorn goes on to raise the signal again, which skips `atexit`.


def calm_collector() -> None:
    """A review makes thousands of short-lived containers. By default, every 700 start a collection."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


def _limit_open_files() -> None:
    if sys.platform != "win32":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if not 0 <= most < MAX_OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_OPEN_FILES, most))


def _serve_metrics(host: str, port: int) -> None:
    # Python's HTTP server would look its own name up in DNS, and hold the start up while that is slow.
    socket.getfqdn = str  # type: ignore[assignment]
    server, _ = start_http_server(port, host)
    # Each connection takes a thread. One that times out or is reset would print a traceback.
    server.RequestHandlerClass.timeout = CLIENT_SECONDS  # type: ignore[attr-defined]
    server.handle_error = lambda request, client_address: None  # type: ignore[method-assign]


def run(options: Options) -> int:
    """Run until a signal comes, and return the exit status."""
    logs.configure(options.log_level)
    try:
        if options.check and (client := connect(options)):
            check(
                client,
                options.policy_configmap or "",
                options.last_good_configmap or "",
                options.chart_version or "",
            )
            return 0
        replica = Replica(options)
        host = options.host or "0.0.0.0"
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, options.port), family=family)
        if options.metrics_port is not None:
            _serve_metrics(host, options.metrics_port)
    except (PolicyError, Expected, OSError) as error:
        for line in str(error).splitlines():
            logs.log("error", "the check failed" if options.check else "cannot start", cause=line)
        return 1
    except Exception as error:
        logs.log("error", "cannot start", cause=type(error).__name__, trace=logs.trace(error))
        return 1
    clients = (options.client_name or ()) if options.client_ca else None
    config = uvicorn.Config(
        application(replica.reviewer, replica.not_ready, clients),
        http=Connection,
        ssl_context_factory=lambda *_: replica.serving.context,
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
    logs.log("info", "starting", version=__version__, host=options.host, port=listening.getsockname()[1])
    _limit_open_files()
    calm_collector()
    replica.start()
    try:
        _Server(config, replica).run([listening])
    except KeyboardInterrupt:
        return 130
    return 0
