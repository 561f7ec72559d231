"""The certificate that the server presents, which can change while it runs."""

import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from webhook.tls.certificates import Pair


class BadPair(ValueError):
    pass


class Serving:
    """Each pair gets a fresh context, chosen per handshake.

    Loading into the live context would work too, but a bad pair would then destroy the good one.
    """

    def __init__(self) -> None:
        self.pair: Pair | None = None
        self._current: ssl.SSLContext | None = None
        self.context = self._blank()
        self.context.sni_callback = self._choose

    def use(self, pair: Pair) -> None:
        """Serve a pair from the next handshake on, or raise BadPair and keep the last one."""
        context = self._blank()
        try:
            certificate = pair.certificate
            with _as_file(pair.cert + b"\n" + pair.key) as path:
                context.load_cert_chain(path, password="")
        except (ssl.SSLError, ValueError):
            raise BadPair("the certificate and key are not a matching, unencrypted PEM pair") from None
        if not certificate.not_valid_before_utc <= datetime.now(UTC) <= certificate.not_valid_after_utc:
            raise BadPair("the certificate has expired or is not yet valid")
        self._current, self.pair = context, pair

    def _blank(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        return context

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, context: object) -> None:
        if self._current is not None:
            connection.context = self._current


def read_pair(cert: str, key: str) -> Pair:
    return Pair(Path(cert).read_bytes(), Path(key).read_bytes())


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """The ssl module loads keys only by path. On Linux the key stays in memory."""
    if hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with open(os.memfd_create("pair"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            yield file.name
