"""A site's certificate authorities, and the certificates of its broker, doors and staff."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from shadegate.errors import ShadegateError
from shadegate.store.roster_file import write_private
from shadegate.strict import read_text

# A Pi has no clock of its own, and may start with the date of its image.
VALID_FROM = datetime(2020, 1, 1, tzinfo=UTC)
AUTHORITY_LIFE, LIFE = timedelta(days=30 * 365), timedelta(days=10 * 365)
RENEW_WITHIN = timedelta(days=365)
MAX_PEM_BYTES = 2**14

_AUTHORITY_USE = x509.KeyUsage(
    key_cert_sign=True,
    crl_sign=True,
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


class Holder(NamedTuple):
    """Whoever has the certificate STEM.pem and its key, STEM.key."""

    stem: Path

    @property
    def cert_file(self) -> Path:
        return self.stem.with_name(f"{self.stem.name}.pem")

    @property
    def key_file(self) -> Path:
        return self.stem.with_name(f"{self.stem.name}.key")

    @property
    def identity(self) -> str:
        """The broker's name for it. Another key gives another, which no ACL line then admits."""
        key_id = x509.SubjectKeyIdentifier.from_public_key(self.key().public_key())
        return f"{self.stem.name[:40]}-{key_id.digest.hex()[:20]}"

    def key(self) -> ec.EllipticCurvePrivateKey:
        pem = read_text(self.key_file, MAX_PEM_BYTES).encode()
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ShadegateError(f"{self.key_file} is damaged; restore it from a backup")
        return key

    def certificate(self) -> x509.Certificate:
        try:
            return x509.load_pem_x509_certificate(read_text(self.cert_file, MAX_PEM_BYTES).encode())
        except ValueError as error:
            raise ShadegateError(f"{self.cert_file} is damaged; delete it and run again") from error

    def remove(self) -> None:
        self.key_file.unlink(missing_ok=True)
        self.cert_file.unlink(missing_ok=True)

    def make_key(self) -> None:
        pem = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        write_private(self.key_file, pem)


def ensure_authority(authority: Holder) -> bool:
    """True if its certificate is new. A lost key is never replaced: all doors would be cut off."""
    if not (authority.key_file.exists() or authority.cert_file.exists()):
        authority.make_key()
    constraints = x509.BasicConstraints(ca=True, path_length=0)
    return _ensure(authority, authority, [(constraints, True), (_AUTHORITY_USE, True)])


def ensure_client(client: Holder, authority: Holder) -> bool:
    use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    return _ensure_leaf(client, authority, [use])


def ensure_server(server: Holder, authority: Holder, host: str) -> bool:
    name: x509.GeneralName
    try:
        name = x509.IPAddress(ip_address(host))
    except ValueError:
        name = x509.DNSName(host)
    use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    return _ensure_leaf(server, authority, [use, x509.SubjectAlternativeName([name])])


def _ensure_leaf(holder: Holder, authority: Holder, uses: list[x509.ExtensionType]) -> bool:
    if not holder.key_file.exists():
        holder.make_key()
    constraints = x509.BasicConstraints(ca=False, path_length=None)
    return _ensure(holder, authority, [(constraints, True), *((use, False) for use in uses)])


def _ensure(
    holder: Holder, authority: Holder, extensions: list[tuple[x509.ExtensionType, bool]]
) -> bool:
    """Issue a certificate, unless the present one says the same and has a year left."""
    key, signer, now = holder.key().public_key(), authority.key(), datetime.now(UTC)
    # Python 3.13 refuses a chain that lacks the two identifiers.
    extensions = [
        *extensions,
        (x509.SubjectKeyIdentifier.from_public_key(key), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    ]
    if holder.cert_file.exists():
        old = holder.certificate()
        says_the_same = [(each.value, each.critical) for each in old.extensions] == extensions
        if says_the_same and old.not_valid_after_utc > now + RENEW_WITHIN:
            return False
    builder = x509.CertificateBuilder(
        issuer_name=_name(authority),
        subject_name=_name(holder),
        public_key=key,
        serial_number=x509.random_serial_number(),
        not_valid_before=VALID_FROM,
        not_valid_after=now + (AUTHORITY_LIFE if holder == authority else LIFE),
    )
    for extension, is_critical in extensions:
        builder = builder.add_extension(extension, is_critical)
    certificate = builder.sign(signer, hashes.SHA256())
    write_private(holder.cert_file, certificate.public_bytes(serialization.Encoding.PEM))
    return True


def _name(holder: Holder) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, holder.identity)])
