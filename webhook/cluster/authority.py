"""The self-managed certificate authority: one Secret that all replicas share, and a leaf of one's own.

A rotation puts the new authority beside the previous certificate. Both go into caBundle, each replica
switches its leaf once that has settled, and the previous certificate goes after an overlap. Deleting the
Secret starts the same rotation.
"""

import base64
from datetime import UTC, datetime, timedelta

from cryptography import x509

from webhook import logs, metrics
from webhook.cluster.client import Client, losing_a_race
from webhook.cluster.discovery import SECRETS
from webhook.cluster.watch import Watch
from webhook.core.values import Json
from webhook.tls.certificates import BACKDATE, Pair, make_authority, make_leaf
from webhook.tls.trust import unexpired

CERT, KEY, PREVIOUS = "tls.crt", "tls.key", "previous.crt"


class Authority:
    def __init__(self, client: Client, name: str, lifetime: timedelta, leaf_lifetime: timedelta) -> None:
        self._client, self._name = client, name
        self._lifetime, self._leaf_lifetime = lifetime, leaf_lifetime
        self._overlap = min(timedelta(minutes=10), lifetime / 3)
        self.settle = min(timedelta(seconds=10), lifetime / 12, leaf_lifetime / 6).total_seconds()
        self._path = SECRETS.path(client.namespace, name)
        self._watch: Watch[Json] = Watch(client, SECRETS, namespace=client.namespace, name=name)
        self._issuers: dict[Pair, bytes] = {}
        self._leaf: Pair | None = None
        self._hosts: list[str] = []
        self._checked: tuple[Pair, bool] | None = None
        self._watch.start()

    def offer(self, served: Pair | None, host: str | None, bundle: bytes) -> Pair | None:
        """Look after the Secret, and return the leaf that should be served."""
        if not self._watch.synced or host is None:
            return None
        secret = self._watch.only
        data = _data(secret)
        wanted = self._wanted(data, self._issuers.get(served) if served else None, bundle)
        if wanted != data:
            self._write(secret, wanted)
            return None
        authority = Pair(data[CERT], data[KEY])
        leaf = self._leaf
        if not leaf or self._issuers[leaf] != authority.cert or self._hosts != [host] or self._leaf_due(leaf):
            self._hosts = [host]
            self._leaf = leaf = make_leaf(authority, self._hosts, self._leaf_lifetime)
            self._issuers = {pair: cert for pair, cert in self._issuers.items() if pair == served}
            self._issuers[leaf] = authority.cert
        metrics.CERTIFICATE_EXPIRY.labels("ca").set(authority.certificate.not_valid_after_utc.timestamp())
        return leaf

    def _leaf_due(self, leaf: Pair) -> bool:
        return _age(leaf.certificate) > self._leaf_lifetime * 2 / 3

    def bundle(self, current: bytes) -> bytes | None:
        if not self._watch.synced or _bundle(_data(self._watch.only)) == current:
            return None
        # This replica's copy may lag, and must not undo a rotation that another has just published.
        return _bundle(_data(self._client.find(self._path)))

    def _wanted(self, data: dict[str, bytes], in_use: bytes | None, bundle: bytes) -> dict[str, bytes]:
        authority = Pair(data.get(CERT, b""), data.get(KEY, b""))
        if not self._is_sound(authority):
            # Other replicas serve what caBundle trusts now, perhaps from another set-up.
            return self._rotated(b"".join(unexpired(bundle)) or in_use)
        certificate = authority.certificate
        age, left = _age(certificate), certificate.not_valid_after_utc - datetime.now(UTC)
        if age > min(age + left, self._lifetime) * 2 / 3:
            return self._rotated(authority.cert)
        if age > self._overlap:
            return {CERT: authority.cert, KEY: authority.key}
        if in_use and in_use != authority.cert and PREVIOUS not in data:
            return data | {PREVIOUS: in_use}
        return data

    def _is_sound(self, authority: Pair) -> bool:
        if not self._checked or self._checked[0] != authority:
            try:
                make_leaf(authority, ["localhost"], self._leaf_lifetime)
                self._checked = (authority, True)
            except (ValueError, TypeError):
                self._checked = (authority, False)
        return self._checked[1]

    def _rotated(self, previous: bytes | None) -> dict[str, bytes]:
        fresh = make_authority(self._lifetime)
        return {CERT: fresh.cert, KEY: fresh.key} | ({PREVIOUS: previous} if previous else {})

    def _write(self, secret: Json, data: dict[str, bytes]) -> None:
        """The resourceVersion makes this a compare-and-swap, so replicas agree on one authority."""
        encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
        with losing_a_race():
            if secret is None:
                fresh = {"metadata": {"name": self._name}, "data": encoded}
                self._client.create(SECRETS.path(self._client.namespace), fresh)
            else:
                foreign = {
                    k: v for k, v in (secret.get("data") or {}).items() if k not in (CERT, KEY, PREVIOUS)
                }
                self._client.update(self._path, secret | {"data": foreign | encoded})
            logs.log("info", "updated the certificate authority", secret=self._name, overlap=PREVIOUS in data)


def _data(secret: Json) -> dict[str, bytes]:
    data = (secret or {}).get("data") or {}
    return {key: base64.b64decode(data[key]) for key in (CERT, KEY, PREVIOUS) if data.get(key)}


def _bundle(data: dict[str, bytes]) -> bytes | None:
    bundle = data.get(CERT, b"") + data.get(PREVIOUS, b"")
    try:
        x509.load_pem_x509_certificates(bundle)
    except ValueError:
        return None
    return bundle if CERT in data else None


def _age(certificate: x509.Certificate) -> timedelta:
    return datetime.now(UTC) - certificate.not_valid_before_utc - BACKDATE
