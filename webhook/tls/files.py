"""A certificate that someone else renews: cert-manager, or the user."""

from pathlib import Path

from webhook.tls.certificates import Pair
from webhook.tls.serving import read_pair
from webhook.tls.trust import unexpired


class Files:
    settle = 2.0

    def __init__(self, cert: str, key: str, authority: str | None) -> None:
        self._cert, self._key, self._authority = cert, key, authority

    def offer(self, served: Pair | None, host: str | None, bundle: bytes) -> Pair:
        return read_pair(self._cert, self._key)

    def bundle(self, current: bytes) -> bytes | None:
        """Add to the bundle and drop only what has expired: replicas see a new Secret at different times."""
        try:
            own = unexpired(Path(self._authority).read_bytes()) if self._authority else []
        except OSError:
            return None
        present = unexpired(current)
        return b"".join(dict.fromkeys(present + own)) if own else None
