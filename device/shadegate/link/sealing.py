"""What must stay private and whole on its way through a broker: rosters, and new templates."""

import hashlib
import secrets
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import BaseModel, ValidationError

from shadegate.access.roster import Card, Label, Roster, Template
from shadegate.errors import ShadegateError, describe_invalid
from shadegate.strict import Strict, read_text, require_private

KEY_BYTES, NONCE_BYTES = 32, 12
MAGIC = b"shadegate-roster-1"
ALL_DOORS = "all"  # in a door's place in the roster's topic

RosterRefusal = Literal["forged", "not_addressed", "older", "diverged", "unusable", "not_stored"]


class RosterRefusedError(ShadegateError):
    def __init__(self, reason: RosterRefusal, detail: str) -> None:
        super().__init__(detail)
        self.reason: RosterRefusal = reason


@dataclass(frozen=True)
class SecretKey:
    """AES-256-GCM. What is sealed for one purpose opens for no other."""

    secret: bytes = field(repr=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        require_private(path)
        try:
            secret = bytes.fromhex(read_text(path, 4096))
        except ValueError:
            secret = b""
        if len(secret) != KEY_BYTES:
            raise ShadegateError(f"{path} is not a door's key; `shadegate-host door-key` prints it")
        return cls(secret)

    def text(self) -> str:
        return f"{self.secret.hex()}\n"

    def seal(self, purpose: str, content: bytes) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + AESGCM(self.secret).encrypt(nonce, content, purpose.encode())

    def open(self, purpose: str, sealed: bytes) -> bytes | None:
        nonce, rest = sealed[:NONCE_BYTES], sealed[NONCE_BYTES:]
        try:
            return AESGCM(self.secret).decrypt(nonce, rest, purpose.encode())
        except (InvalidTag, ValueError):
            return None


class LiveTemplate(Strict):
    """What a door returns from a live enrolment."""

    format: Literal[1] = 1
    model: Label
    template: Template


class LiveCard(Strict):
    """What a door returns when a card is presented to be enrolled."""

    format: Literal[1] = 1
    card: Card


def enrolment_purpose(command_id: str) -> str:
    """Ties a template or a card to the one order that asked for it."""
    return f"shadegate-enrolment-1 {command_id}"


class Header(BaseModel):
    version: int
    revision: str | None
    sha256: str  # of the encrypted roster: a door knows its key, but cannot sign another
    keys: dict[str, str]  # the roster's one-time key, sealed for each reader


class SealedRoster(NamedTuple):
    """One message for a whole site, whose signature has been checked."""

    header: Header
    body: bytes

    @classmethod
    def verified(cls, payload: bytes, site_key: Ed25519PublicKey) -> Self:
        try:
            magic, header, signature, body = payload.split(b"\n", 3)
            site_key.verify(b64decode(signature, validate=True), b"\n".join([magic, header]))
        except (InvalidSignature, ValueError):
            raise RosterRefusedError("forged", "it is not signed with the site's key") from None
        if magic != MAGIC:
            raise RosterRefusedError("unusable", "its format is of another release; upgrade")
        sealed = cls(Header.model_validate_json(header), body)
        if hashlib.sha256(body).hexdigest() != sealed.header.sha256:
            raise RosterRefusedError("forged", "it was altered or cut short after it was signed")
        return sealed

    def key_for(self, reader: str, key: SecretKey) -> SecretKey | None:
        secret = key.open("roster key", b64decode(self.header.keys.get(reader, "")))
        return SecretKey(secret) if secret else None

    def open(self, reader: str, key: SecretKey) -> Roster:
        one_time_key = self.key_for(reader, key)
        if not (content := one_time_key and one_time_key.open("roster", self.body)):
            raise RosterRefusedError(
                "not_addressed", "it is not sealed for this door's name and key; check doors.toml"
            )
        try:
            return Roster.model_validate_json(content)
        except ValidationError as error:
            raise RosterRefusedError("unusable", describe_invalid(error)) from error


def seal_roster(
    roster: Roster, signing_key: Ed25519PrivateKey, readers: Mapping[str, SecretKey]
) -> bytes:
    one_time_key = SecretKey(secrets.token_bytes(KEY_BYTES))
    body = one_time_key.seal("roster", roster.model_dump_json().encode())
    keys = {name: key.seal("roster key", one_time_key.secret) for name, key in readers.items()}
    header = Header(
        version=roster.version,
        revision=roster.revision,
        sha256=hashlib.sha256(body).hexdigest(),
        keys={name: b64encode(key).decode() for name, key in keys.items()},
    )
    signed = b"\n".join([MAGIC, header.model_dump_json().encode()])
    return b"\n".join([signed, b64encode(signing_key.sign(signed)), body])
