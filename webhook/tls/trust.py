"""Whether the API server would accept a certificate."""

import ssl
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from webhook.tls.certificates import Pair
from webhook.tls.serving import BadPair, load_context


def is_trusted(pair: Pair, bundle: bytes, host: str) -> bool:
    now, certificate = datetime.now(UTC), pair.certificate
    valid = certificate.not_valid_before_utc <= now <= certificate.not_valid_after_utc
    return valid and _shakes_hands(pair, bundle, host)


@lru_cache(maxsize=8)
def _shakes_hands(pair: Pair, bundle: bytes, host: str) -> bool:
    """Try it, in memory. The verifier in `cryptography` follows web rules, and refuses what Go accepts."""
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    client.hostname_checks_common_name = False
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    try:
        client.load_verify_locations(cadata=bundle.decode())
        caller = client.wrap_bio(back, there, server_hostname=host)
        callee = load_context(pair).wrap_bio(there, back, server_side=True)
        for _ in range(4):
            with suppress(ssl.SSLWantReadError):
                caller.do_handshake()
                return True
            with suppress(ssl.SSLWantReadError):
                callee.do_handshake()
    except (ssl.SSLError, ValueError, BadPair):
        pass
    return False


def unexpired(bundle: bytes) -> list[bytes]:
    """Return a bundle's certificates that are still valid; none if it cannot be read."""
    try:
        certificates = x509.load_pem_x509_certificates(bundle)
    except ValueError:
        return []
    now = datetime.now(UTC)
    return [each.public_bytes(Encoding.PEM) for each in certificates if each.not_valid_after_utc > now]
