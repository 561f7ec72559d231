"""Starting and stopping the server."""

import uvicorn

from webhook import __version__, logs
from webhook.policy import PolicyError, default_policy, load_policy
from webhook.server.app import create_app
from webhook.server.options import Options
from webhook.server.reviewer import Reviewer
from webhook.tls.certificates import throwaway
from webhook.tls.serving import BadPair, Serving, read_pair

KEEP_ALIVE_SECONDS = 120
"""The API server keeps idle connections for 90 s, and does not retry a POST that races with our close."""


def serve(options: Options) -> int:
    """Run until a signal comes, and return the exit status."""
    logs.configure(options.log_level)
    serving = Serving()
    try:
        policy = load_policy(options.policy) if options.policy else default_policy()
        own = options.tls_cert and options.tls_key and read_pair(options.tls_cert, options.tls_key)
        serving.use(own or throwaway())
    except (PolicyError, BadPair, OSError) as error:
        for line in str(error).splitlines():
            logs.log("error", "cannot start", cause=line)
        return 1
    config = uvicorn.Config(
        create_app(Reviewer(policy)),
        host=options.host,
        port=options.port,
        ssl_context_factory=lambda *_: serving.context,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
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
        "info", "starting", version=__version__, host=options.host, port=options.port, rules=len(policy.rules)
    )
    uvicorn.Server(config).run()
    return 0
