"""The cluster's own authority, and the certificate by which hosts know its broker and its database."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_AUTHORITY_DAYS = 20 * 365
_SERVER_DAYS = 2 * 365
_PEM = serialization.Encoding.PEM


def new_authority(cluster: str) -> tuple[str, str]:
    """A certificate and its key, as PEM."""
    key, name = ec.generate_private_key(ec.SECP256R1()), _name(f"qyard {cluster}")
    unused = ("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement")
    usage = dict.fromkeys((*unused, "encipher_only", "decipher_only"), False)
    draft = (
        _draft(name, name, key, _AUTHORITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.KeyUsage(key_cert_sign=True, crl_sign=True, **usage), critical=True)
    )
    return _texts(draft.sign(key, hashes.SHA256()), key)


def issue(authority: str, authority_key: str, address: str, days: int = _SERVER_DAYS) -> tuple[str, str]:
    """A server's certificate and key. It is good at the address, and on the server's own machine."""
    signer = serialization.load_pem_private_key(authority_key.encode(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    issuer = x509.load_pem_x509_certificate(authority.encode()).subject
    key = ec.generate_private_key(ec.SECP256R1())
    names = [_alternative(name) for name in dict.fromkeys((address, "localhost", "127.0.0.1"))]
    draft = (
        _draft(_name(address), issuer, key, days)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    return _texts(draft.sign(signer, hashes.SHA256()), key)


def expiry(certificates: str) -> datetime:
    """Of the one that lasts longest. Raises ValueError if there is none."""
    return max(one.not_valid_after_utc for one in x509.load_pem_x509_certificates(certificates.encode()))


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    # It starts a day early, for hosts whose clocks are behind.
    span = now - timedelta(days=1), now + timedelta(days=days)
    draft = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *span)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text[:64])])


def _alternative(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _texts(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> tuple[str, str]:
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(_PEM).decode(), private.decode()
