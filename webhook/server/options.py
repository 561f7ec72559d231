"""The flags of `fieldkeeper serve`."""

import argparse
from dataclasses import dataclass

from webhook.logs import LEVELS


@dataclass(frozen=True)
class Options:
    policy: str | None = None
    host: str = "127.0.0.1"
    port: int = 8443
    tls_cert: str | None = None
    tls_key: str | None = None
    kubeconfig: str | None = None
    log_level: str = "info"


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port")
    return int(text)


def parse(arguments: list[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="fieldkeeper serve",
        description="Run the webhook. With no flags: default presets, loopback, a throwaway certificate.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--policy", metavar="FILE", help="the policy (default: presets ack, flagger and kapp)")
    add("--host", help=f"address to listen on (default: {Options.host})")
    add("--port", type=_port, help=f"port to listen on (default: {Options.port})")
    add("--tls-cert", metavar="FILE", help="certificate chain in PEM")
    add("--tls-key", metavar="FILE", help="its private key")
    add(
        "--kubeconfig",
        metavar="FILE",
        help="contact this cluster; outside a pod, none is contacted without it",
    )
    add("--log-level", choices=list(LEVELS), help=f"default: {Options.log_level}")
    options = Options(**vars(parser.parse_args(arguments)))
    if bool(options.tls_cert) != bool(options.tls_key):
        parser.error("--tls-cert and --tls-key go together")
    return options
