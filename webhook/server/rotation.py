"""Choosing when to start serving a new certificate."""

import time
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from webhook import logs, metrics
from webhook.background import Complaints, Expected, Loop
from webhook.cluster.registration import Registration, ca_bundle
from webhook.core.values import Json
from webhook.tls.certificates import Pair
from webhook.tls.serving import Serving, load_context
from webhook.tls.trust import is_trusted

_READY_SECONDS = 1.0
"""About what an API server takes to act on a changed webhook configuration."""
_PATIENCE_SECONDS = 30


class Source(Protocol):
    settle: float
    """How long caBundle must have trusted a new pair before it is served."""

    def offer(self, served: Pair | None, host: str | None, bundle: bytes) -> Pair | None: ...

    def bundle(self, current: bytes) -> bytes | None: ...


class Rotation:
    """A new pair replaces a trusted one only after caBundle has trusted it too for a while."""

    def __init__(
        self, serving: Serving, source: Source, registration: Registration | None, client_ca: str | None
    ) -> None:
        self.ready = registration is None
        """It stays set: an unready replica would only delay recovery from an overwritten caBundle."""
        self._serving, self._source, self._registration = serving, source, registration
        self._client_ca = client_ca
        self._offered: Pair | None = None
        self._offered_at = 0.0
        self._trusted_at: float | None = None
        self.loop = Loop(self._step, 0.25, Complaints("certificate", "cannot use the new certificate"))

    def _step(self) -> None:
        config = self._registration.client_config() if self._registration else None
        served = self._serving.pair
        if served:
            metrics.CERTIFICATE_EXPIRY.labels("leaf").set(served.certificate.not_valid_after_utc.timestamp())
            if (
                self._client_ca
                and (authority := Path(self._client_ca).read_bytes()) != self._serving.client_authority
            ):
                self._serving.use(served, authority)
        offer = self._source.offer(served, _host(config), ca_bundle(config or {}))
        if offer is None or (offer == served and self.ready):
            return
        now = time.monotonic()
        if offer != self._offered:
            load_context(offer)
            self._offered, self._offered_at, self._trusted_at = offer, now, None
            if self._registration:
                self._registration.wake()
        trusted = _trusts(config, offer)
        self._trusted_at = (self._trusted_at or now) if trusted else None
        trusted_for = now - self._trusted_at if self._trusted_at else -1.0
        if offer != served and (trusted_for >= self._source.settle or not _trusts(config, served)):
            self._serving.use(offer)
            logs.log("info", "serving a new certificate", expires=offer.certificate.not_valid_after_utc)
        self.ready = self.ready or (self._serving.pair == offer and trusted_for >= _READY_SECONDS)
        overdue = not trusted and now - self._offered_at > _PATIENCE_SECONDS
        if overdue and self._registration and not self._registration.refusal:
            raise Expected(f"caBundle does not trust it for {_host(config)}")


def _host(config: Json) -> str | None:
    if not config:
        return None
    service = config.get("service")
    return f"{service['name']}.{service['namespace']}.svc" if service else urlsplit(config["url"]).hostname


def _trusts(config: Json, pair: Pair | None) -> bool:
    host = _host(config)
    return bool(pair and host and is_trusted(pair, ca_bundle(config), host))
