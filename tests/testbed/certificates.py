"""Throwaway TLS material for servers on loopback."""

import base64
import ssl
from pathlib import Path

import trustme


class Certificate:
    """A certificate for 127.0.0.1. Its file ends with its CA, so clients use the same file as their root."""

    def __init__(self, directory: Path) -> None:
        self.cert = directory / "tls.crt"
        self.key = directory / "tls.key"
        ca = trustme.CA()
        leaf = ca.issue_cert("127.0.0.1")
        self.cert.write_bytes(leaf.cert_chain_pems[0].bytes() + ca.cert_pem.bytes())
        self.key.touch(0o600)
        self.key.write_bytes(leaf.private_key_pem.bytes())

    @property
    def bundle(self) -> str:
        return base64.b64encode(self.cert.read_bytes()).decode()

    def trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.cert)
