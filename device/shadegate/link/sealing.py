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

from shadegate.access import format_1
from shadegate.access.roster import Card, Label, Person, Roster, Template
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
    """Release 0.1.0 passes over the last two keys. It reads the body, which is in format 1."""

    version: int
    revision: str | None
    sha256: str  # of the encrypted roster: a door knows its key, but cannot sign another
    keys: dict[str, str]  # the roster's one-time key, sealed for each reader
    additions: str | None = None  # what format 1 cannot say, under the one-time key
    records: str | None = None  # the site's own, which no door can open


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
        body, additions = self.contents(reader, key)
        try:
            roster = Roster.from_json(body)
            return _with_additions(roster, Roster.from_json(additions)) if additions else roster
        except ValidationError as error:
            raise RosterRefusedError("unusable", describe_invalid(error)) from error

    def contents(self, reader: str, key: SecretKey) -> tuple[bytes, bytes | None]:
        """The body and the additions, as JSON."""
        one_time_key = self.key_for(reader, key)
        if not (one_time_key and (body := one_time_key.open("roster", self.body))):
            raise RosterRefusedError(
                "not_addressed", "it is not sealed for this door's name and key; check doors.toml"
            )
        return body, one_time_key.open("additions", b64decode(self.header.additions or ""))


def seal_roster(
    roster: Roster,
    signing_key: Ed25519PrivateKey,
    readers: Mapping[str, SecretKey],
    sealed_records: bytes | None = None,
) -> bytes:
    one_time_key, narrow = SecretKey(secrets.token_bytes(KEY_BYTES)), format_1.narrowed(roster)
    body = one_time_key.seal("roster", format_1.as_json(narrow))
    additions = one_time_key.seal(
        "additions", _additions(roster, narrow).model_dump_json().encode()
    )
    keys = {name: key.seal("roster key", one_time_key.secret) for name, key in readers.items()}
    header = Header(
        version=roster.version,
        revision=roster.revision,
        sha256=hashlib.sha256(body).hexdigest(),
        keys={name: b64encode(key).decode() for name, key in keys.items()},
        additions=b64encode(additions).decode(),
        records=b64encode(sealed_records).decode() if sealed_records else None,
    )
    signed = b"\n".join([MAGIC, header.model_dump_json().encode()])
    return b"\n".join([signed, b64encode(signing_key.sign(signed)), body])


def _additions(roster: Roster, narrow: Roster) -> Roster:
    """The rules, and the people whom format 1 changes. Templates are not sent twice."""
    pairs = zip(roster.people, narrow.people, strict=True)
    people = tuple(own.model_copy(update={"templates": {}}) for own, x in pairs if own is not x)
    return roster.replaced(people=people, history=())


def _with_additions(narrow: Roster, additions: Roster) -> Roster:
    def whole(person: Person) -> Person:
        if person.id not in additions.by_id:
            return person
        templates = {name: own for name, own in person.templates.items() if own != format_1.NOBODY}
        return additions.by_id[person.id].model_copy(update={"templates": templates})

    return additions.replaced(people=tuple(map(whole, narrow.people)), history=narrow.history)
