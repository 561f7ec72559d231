"""What `fieldkeeper serve` is asked to do. `webhook.cli.serve` says what each flag means."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from webhook.logs import Level


@dataclass(frozen=True)
class Options:
    policy: str | None
    host: str
    port: int
    tls_cert: str | None
    tls_key: str | None
    kubeconfig: str | None
    log_level: Level
    metrics_port: int | None
    shutdown_delay: int
    namespace: str | None
    service_account_dir: str
    no_events: bool
    policy_configmap: str | None
    last_good_configmap: str | None
    webhook_configuration: str | None
    ca_secret: str | None
    digest_secret: str | None
    ca_lifetime: timedelta
    leaf_lifetime: timedelta
    tls_ca: str | None
    client_ca: str | None
    client_name: Sequence[str] | None
    verify_merges: bool | None
    """None: if there is a cluster."""
    check: bool
    chart_version: str | None

    @property
    def needs_cluster(self) -> bool:
        return bool(
            self.policy_configmap or self.digest_secret or self.webhook_configuration or self.verify_merges
        )
