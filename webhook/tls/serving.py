"""The certificate that the server presents, which can change while it runs."""

import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from webhook.background import Expected
from webhook.tls.certificates import Pair


class BadPair(Expected):
    pass


class Serving:
    """Each pair gets a fresh context, chosen per handshake.

    Loading into the live context would work too, but a bad pair would then destroy the good one.
    """

    def __init__(self, client_authority: bytes | None = None) -> None:
        self.pair: Pair | None = None
        self.client_authority = client_authority
        self._current: ssl.SSLContext | None = None
        self.context = _blank(client_authority)
        self.context.sni_callback = self._choose

    def use(self, pair: Pair, client_authority: bytes | None = None) -> None:
        """Serve a pair from the next handshake on, or raise BadPair and keep the last one."""
        client_authority = client_authority or self.client_authority
        self._current = load_context(pair, client_authority)
        self.pair, self.client_authority = pair, client_authority

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, context: object) -> None:
        if self._current is not None:
            connection.context = self._current


def _blank(client_authority: bytes | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if client_authority is not None:
        # Probes have no certificate, so /mutate is what insists on one.
        context.verify_mode = ssl.CERT_OPTIONAL
        try:
            context.load_verify_locations(cadata=client_authority.decode())
        except (ssl.SSLError, ValueError):
            raise BadPair("the client CA is not a PEM certificate") from None
    return context


def load_context(pair: Pair, client_authority: bytes | None = None) -> ssl.SSLContext:
    context = _blank(client_authority)
    try:
        certificate = pair.certificate
        with _as_file(pair.cert + b"\n" + pair.key) as path:
            context.load_cert_chain(path, password="")
    except (ssl.SSLError, ValueError):
        raise BadPair("the certificate and key are not a matching, unencrypted PEM pair") from None
    if not certificate.not_valid_before_utc <= datetime.now(UTC) <= certificate.not_valid_after_utc:
        raise BadPair("the certificate has expired or is not yet valid")
    return context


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
