"""The flags of `fieldkeeper serve`."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from webhook.durations import duration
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
    metrics_port: int | None = None
    shutdown_delay: int = 0
    namespace: str | None = None
    service_account_dir: str = "/var/run/secrets/kubernetes.io/serviceaccount"
    no_events: bool = False
    policy_configmap: str | None = None
    last_good_configmap: str | None = None
    webhook_configuration: str | None = None
    ca_secret: str | None = None
    ca_lifetime: timedelta = timedelta(days=365)
    leaf_lifetime: timedelta = timedelta(days=7)
    tls_ca: str | None = None
    client_ca: str | None = None
    client_name: Sequence[str] = ()
    verify_merges: bool = False
    check: bool = False

    @property
    def needs_cluster(self) -> bool:
        return bool(self.policy_configmap or self.webhook_configuration or self.verify_merges)


_NEEDS = {
    "tls_cert": "tls_key",
    "tls_key": "tls_cert",
    "tls_ca": "webhook_configuration",
    "ca_secret": "webhook_configuration",
    "last_good_configmap": "policy_configmap",
    "client_name": "client_ca",
    "check": "last_good_configmap",
}
_EXCLUDES = {"policy": "policy_configmap", "tls_cert": "ca_secret", "tls_ca": "ca_secret"}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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
    add("--metrics-port", type=_port, metavar="PORT", help="serve /metrics there, in plain HTTP")
    add(
        "--shutdown-delay",
        type=int,
        metavar="SECONDS",
        help="after SIGTERM, retire connections for this long",
    )

    add = parser.add_argument_group("in a cluster").add_argument
    add("--namespace", help="where the ConfigMaps and the Secret are (default: the pod's or the context's)")
    add("--policy-configmap", metavar="NAME", help="watch its key policy.yaml")
    add("--last-good-configmap", metavar="NAME", help="save each good policy in this existing ConfigMap")
    add(
        "--webhook-configuration", metavar="NAME", help="keep its rules, match condition and caBundle current"
    )
    add("--no-events", action="store_true", help="send no Kubernetes Events")
    add(
        "--verify-merges",
        action="store_true",
        help="try each merge as a dry run, and let the write through as sent if the merge is refused",
    )
    add(
        "--check",
        action="store_true",
        help="serve nothing; test that the policy is in force and that the API server reaches a replica",
    )
    add("--service-account-dir", metavar="DIR", help="where a pod's token is mounted")

    add = parser.add_argument_group("certificates").add_argument
    add("--ca-secret", metavar="NAME", help="manage a certificate authority in this Secret")
    add("--ca-lifetime", type=duration, metavar="TIME", help="default: 365d")
    add("--leaf-lifetime", type=duration, metavar="TIME", help="default: 7d")
    add("--tls-ca", metavar="FILE", help="add these certificates to caBundle")
    add("--client-ca", metavar="FILE", help="answer reviews only for clients with a certificate from it")
    add("--client-name", action="append", metavar="NAME", help="and only with this name; can be repeated")

    given = vars(parser.parse_args(arguments))
    for name in given:
        if name in _NEEDS and _NEEDS[name] not in given:
            parser.error(f"{_flag(name)} needs {_flag(_NEEDS[name])}")
        if _EXCLUDES.get(name) in given:
            parser.error(f"{_flag(name)} does not go with {_flag(_EXCLUDES[name])}")
    if "webhook_configuration" in given and not given.keys() & {"ca_secret", "tls_cert"}:
        parser.error("--webhook-configuration needs --ca-secret or --tls-cert")
    return Options(**given)
