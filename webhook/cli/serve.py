"""`serve`: the webhook's flags."""

import os
from datetime import timedelta
from importlib import import_module
from typing import Annotated, Any

import typer
from typer import Option

from webhook.durations import duration
from webhook.logs import Level
from webhook.server.options import Options

_NEEDS = {
    "tls_cert": ["tls_key"],
    "tls_key": ["tls_cert"],
    "tls_ca": ["webhook_configuration"],
    "ca_secret": ["webhook_configuration"],
    "webhook_configuration": ["ca_secret", "tls_cert"],
    "last_good_configmap": ["policy_configmap"],
    "client_name": ["client_ca"],
    "chart_version": ["check"],
    "check": ["last_good_configmap"],
}
"""Each flag needs one of these others."""
_EXCLUDES = {"policy": "policy_configmap", "tls_cert": "ca_secret", "tls_ca": "ca_secret"}


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


def _name(text: str) -> Any:
    return Option(metavar="NAME", help=text)


def _port(text: str) -> Any:
    return Option(metavar="NUMBER", min=0, max=65535, help=text)


def _time(text: str) -> Any:
    return Option(metavar="TIME", parser=duration, help=text)


def serve(
    context: typer.Context,
    policy: Annotated[str | None, _file("The policy. Default: presets ack, flagger and kapp.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Listen there.")] = "127.0.0.1",
    port: Annotated[int, _port("Listen there.")] = 8443,
    tls_cert: Annotated[str | None, _file("The certificate chain, in PEM.")] = None,
    tls_key: Annotated[str | None, _file("Its private key.")] = None,
    kubeconfig: Annotated[str | None, _file("Contact this cluster. Default: a pod's own, or none.")] = None,
    log_level: Annotated[Level, Option(help="The least that is logged.")] = "info",
    metrics_port: Annotated[int | None, _port("Serve /metrics there, in plain HTTP.")] = None,
    shutdown_delay: Annotated[
        int, Option(metavar="SECONDS", help="After SIGTERM, retire connections for this long.")
    ] = 0,
    namespace: Annotated[
        str | None, _name("Where the ConfigMaps and the Secret are. Default: the pod's or the context's.")
    ] = None,
    policy_configmap: Annotated[str | None, _name("Watch its key policy.yaml.")] = None,
    last_good_configmap: Annotated[
        str | None, _name("Save each good policy in this existing ConfigMap.")
    ] = None,
    webhook_configuration: Annotated[
        str | None, _name("Keep its rules, match condition and caBundle current.")
    ] = None,
    no_events: Annotated[bool, Option("--no-events", help="Send no Kubernetes Events.")] = False,
    verify_merges: Annotated[
        bool | None,
        Option(
            "--verify-merges/--no-verify-merges",
            help="Try each merge as a dry run, and let go of what is refused. Default: with a cluster.",
        ),
    ] = None,
    check: Annotated[
        bool,
        Option("--check", help="Serve nothing; test that the policy is in force and a replica is reached."),
    ] = False,
    chart_version: Annotated[
        str | None, Option(metavar="VERSION", help="With --check: fail if that replica is older.")
    ] = None,
    service_account_dir: Annotated[
        str, Option(metavar="DIR", help="Where a pod's token is mounted.")
    ] = "/var/run/secrets/kubernetes.io/serviceaccount",
    ca_secret: Annotated[str | None, _name("Manage a certificate authority in this Secret.")] = None,
    digest_secret: Annotated[
        str | None,
        Option(
            metavar="NAME",
            envvar="FIELDKEEPER_DIGEST_SECRET",
            help="Keep the key for Secrets' digests in this existing Secret. Default: from --tls-key.",
        ),
    ] = None,
    ca_lifetime: Annotated[timedelta, _time("Of that authority.")] = "365d",  # type: ignore[assignment]
    leaf_lifetime: Annotated[timedelta, _time("Of what it signs.")] = "7d",  # type: ignore[assignment]
    tls_ca: Annotated[str | None, _file("Add these certificates to caBundle.")] = None,
    client_ca: Annotated[str | None, _file("Answer only clients with a certificate from it.")] = None,
    client_name: Annotated[list[str] | None, _name("And only with this name. Can be repeated.")] = None,
) -> int:
    """Run the webhook.

    With no flags: the default presets, on loopback, with a throwaway certificate.
    """
    given = [name for name, value in context.params.items() if value]
    for name in given:
        if name in _NEEDS and set(given).isdisjoint(_NEEDS[name]):
            context.fail(f"{_flag(name)} needs {' or '.join(map(_flag, _NEEDS[name]))}")
        if _EXCLUDES.get(name) in given:
            context.fail(f"{_flag(name)} does not go with {_flag(_EXCLUDES[name])}")
    _import_aiohttp()
    from webhook.server.run import run  # It brings FastAPI, which `--help` does not need.

    return run(Options(**context.params))


def _import_aiohttp() -> None:
    """Leave out 3 MiB that it would load and never use: two copies of the system's CAs, and C++ for hooks."""
    before = os.environ.copy()
    os.environ.update(SSL_CERT_FILE=os.devnull, FROZENLIST_NO_EXTENSIONS="1")
    import_module("aiohttp")
    os.environ.clear()
    os.environ.update(before)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
