"""The installation's key for the digests of Secrets' values, in a Secret that all replicas share.

If the Secret is deleted, `helm upgrade` must make it again before the replicas restart. With the key lost,
each hold on a Secret is void, and can be reverted once.
"""

import base64
from collections.abc import Callable
from hashlib import blake2b

from webhook.background import Complaints, Expected, Loop
from webhook.cluster.client import Client, losing_a_race
from webhook.cluster.discovery import SECRETS
from webhook.cluster.watch import Watch
from webhook.core.cluster import ClusterCache
from webhook.core.values import Json

KEY = "key"


def key_from(secret: bytes) -> bytes:
    return blake2b(secret, digest_size=32, person=b"fieldkeeper.io").digest()


class DigestKey:
    """The first replica fills the Secret in. If it is emptied, a running one puts the same key back."""

    def __init__(self, client: Client, name: str, use: Callable[[bytes], None]) -> None:
        self._client, self._name, self._use = client, name, use
        self._secret = base64.b64encode(ClusterCache.digest_key).decode()
        self._tried = False
        self._loop = Loop(
            self._step, 5, Complaints("digest-key", "cannot share the key for Secrets' digests")
        )
        self._watch: Watch[Json] = Watch(
            client, SECRETS, self._loop.wake, namespace=client.namespace, name=name, listed=self._loop.wake
        )

    def start(self) -> None:
        self._watch.start()
        self._loop.start()

    @property
    def tried(self) -> bool:
        """Without the shared key a replica takes the others' holds on Secrets for void, and serves on."""
        return self._tried or self._watch.failure is not None

    def _step(self) -> None:
        if not self._watch.synced:
            return
        try:
            self._share(self._watch.only)
        except Exception:
            self._tried = True
            raise

    def _share(self, secret: Json) -> None:
        if secret is None:
            raise Expected(f"there is no Secret {self._name}")
        if stored := (secret.get("data") or {}).get(KEY):
            self._use(key_from(base64.b64decode(stored)))
            self._secret, self._tried = stored, True
            return
        with losing_a_race():
            data = (secret.get("data") or {}) | {KEY: self._secret}
            self._client.update(SECRETS.path(self._client.namespace, self._name), secret | {"data": data})
