"""A certificate authority, standing in for a team's own or for cert-manager's."""

import datetime
from dataclasses import dataclass

import trustme
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)


@dataclass(frozen=True)
class Pair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def cert_pem(self) -> bytes:
        return self.certificate.public_bytes(Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())

    def issue(self, name: str) -> "Pair":
        """A leaf for a server or a client."""
        leaf = trustme.CA.from_pem(self.cert_pem, self.key_pem).issue_cert(name, common_name=name)
        return _pair(leaf.cert_chain_pems[0], leaf.private_key_pem)


def authority() -> Pair:
    ca = trustme.CA()
    return _pair(ca.cert_pem, ca.private_key_pem)


def _pair(certificate: trustme.Blob, key: trustme.Blob) -> Pair:
    return Pair(x509.load_pem_x509_certificate(certificate.bytes()), load_pem_private_key(key.bytes(), None))


def issuer_of(leaf: x509.Certificate, candidates: list[x509.Certificate]) -> x509.Certificate | None:
    for candidate in candidates:
        try:
            leaf.verify_directly_issued_by(candidate)
        except (ValueError, InvalidSignature):
            continue
        return candidate
    return None


def lax_chain(name: str, identifiers: bool) -> tuple[Pair, Pair]:
    """A CA with no key usage, and its leaf. trustme makes only those that a strict client takes."""
    ca = _make("lax", None, x509.BasicConstraints(ca=True, path_length=None), identifiers)
    return ca, _make(name, ca, x509.SubjectAlternativeName([x509.DNSName(name)]), identifiers)


def _make(name: str, issuer: Pair | None, extension: x509.ExtensionType, identifiers: bool) -> Pair:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, signer_name = (issuer.key, issuer.certificate.subject) if issuer else (key, subject)
    now = datetime.datetime.now(datetime.UTC)
    builder = (
        x509.CertificateBuilder(signer_name, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=30))
        .add_extension(extension, critical=issuer is None)
    )
    if identifiers:
        own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        signers = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
        builder = builder.add_extension(own, critical=False).add_extension(signers, critical=False)
    return Pair(builder.sign(signer, hashes.SHA256()), key)
