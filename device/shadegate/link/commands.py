"""Commands to a door, and their signatures."""

import hashlib
import json
import re
import secrets
from base64 import b64decode, b64encode
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, field_validator, model_validator

from shadegate.access.terms import Pseudonym
from shadegate.strict import DoorName, Strict

MAX_COMMAND_BYTES = 64 * 1024
MAX_AHEAD_S = 60
ENROL_WINDOW_S = 60
MAX_HOLD_S = 24 * 3600

Action = Literal[
    "unlock",
    "hold_open",
    "lock",
    "lockdown",
    "end_lockdown",
    "replay",
    "enrol",
    "enrol_card",
    "return_roster",
]
UNLOCKING: frozenset[Action] = frozenset({"unlock", "hold_open"})
ENROLLING: frozenset[Action] = frozenset({"enrol", "enrol_card"})
LOOSENING: frozenset[Action] = UNLOCKING | ENROLLING | {"end_lockdown"}
# For these, no broker can vouch in place of the signature.
ALWAYS_SIGNED: frozenset[Action] = ENROLLING | {"return_roster"}

Refusal = Literal[
    "too_large",
    "malformed",
    "retained",
    "wrong_door",
    "disabled",
    "unauthorised",
    "time_untrusted",
    "stale",
    "too_far_ahead",
    "repeated",
    "rate_limited",
    "lockdown",
    "journal_failed",
    "busy",
    "no_lock",
    "lock_not_rated",
    "fault",
]

CommandId = Annotated[str, Field(pattern=r"^[ -~]{1,128}$")]
Sender = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]{1,128}$")]
_Seq = Annotated[int, Field(ge=1, lt=2**53)]
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)")


class Command(Strict):
    """An order to one door."""

    id: CommandId = Field(description="Never used before at this door")
    action: Action
    # Kept as it was sent, since the signature covers its exact spelling.
    expires: str = Field(
        description=f"At most {MAX_AHEAD_S} s ahead", json_schema_extra={"format": "date-time"}
    )
    door: DoorName | None = Field(default=None, description="Signed actions need it")
    from_seq: _Seq | None = Field(default=None, description="`replay` needs it")
    to_seq: _Seq | None = Field(default=None, description="The last record to replay")
    pseudonym: Pseudonym | None = Field(default=None, description="Whom to enrol")
    wrong_face: Literal[True] | None = Field(
        default=None, description="For `enrol`: the face that is on the roster is somebody else's"
    )
    for_s: int | None = Field(
        default=None, ge=1, le=MAX_HOLD_S, description="`hold_open` needs it: for how long"
    )
    by: Sender | None = Field(default=None, description="Who sent it, for the journal")
    signature: str | None = Field(
        default=None, max_length=88, description="Ed25519 in base64, or with the shared key, hex"
    )

    @property
    def expires_s(self) -> float:
        return datetime.fromisoformat(self.expires.upper()).timestamp()

    def signed_by(self, key: Ed25519PrivateKey) -> Self:
        signature = b64encode(key.sign(self._signed_text())).decode()
        return self.model_copy(update={"signature": signature})

    def is_signed_by(self, key: Ed25519PublicKey) -> bool:
        try:
            key.verify(b64decode(self.signature or "", validate=True), self._signed_text())
        except (InvalidSignature, ValueError):
            return False
        return True

    def is_signed_with(self, shared_key: str) -> bool:
        """Home Assistant's templates have SHA-256 but no HMAC. The outer hash stops extension."""
        inner = hashlib.sha256(shared_key.encode() + self._signed_text()).hexdigest()
        outer = hashlib.sha256((shared_key + inner).encode()).hexdigest()
        return secrets.compare_digest(outer.encode(), (self.signature or "").encode())

    def payload(self) -> str:
        return self.model_dump_json(exclude_none=True)

    def _signed_text(self) -> bytes:
        if self.by or self.for_s or self.wrong_face:
            keys = self.model_dump(exclude_none=True, exclude={"signature"})
            text = json.dumps(keys, sort_keys=True, separators=(",", ":"))
            return f"shadegate-command-2\n{text}".encode()
        lines = ["shadegate-command-1", self.door or "", self.action, self.id, self.expires]
        return "\n".join(lines + ([self.pseudonym] if self.pseudonym else [])).encode()

    @field_validator("expires")
    @classmethod
    def _is_rfc_3339(cls, text: str) -> str:
        if not _RFC_3339.fullmatch(text.upper()):
            raise ValueError("give an RFC 3339 time with its offset, such as 2027-01-31T09:30:00Z")
        datetime.fromisoformat(text.upper())
        return text

    @model_validator(mode="after")
    def _suits_its_action(self) -> Self:
        if self.action in LOOSENING | ALWAYS_SIGNED and self.door is None:
            raise ValueError(f"{self.action} must name the door")
        if (self.action in ENROLLING) != bool(self.pseudonym):
            raise ValueError("enrol and enrol_card need a pseudonym, and no other action takes one")
        if self.wrong_face and self.action != "enrol":
            raise ValueError("only enrol takes wrong_face")
        if (self.action == "hold_open") != bool(self.for_s):
            raise ValueError("hold_open needs for_s, and no other action takes it")
        if self.action == "replay" and self.from_seq is None:
            raise ValueError("replay needs from_seq")
        if self.action != "replay" and (self.from_seq or self.to_seq):
            raise ValueError("only replay takes from_seq and to_seq")
        if self.from_seq and self.to_seq and self.to_seq < self.from_seq:
            raise ValueError("to_seq is before from_seq")
        return self


def new_command(action: Action, door: str, now: datetime, **details: Any) -> Command:
    """Unsigned. It lasts half the limit, which allows for clocks that differ either way."""
    expires = (now + timedelta(seconds=MAX_AHEAD_S / 2)).isoformat(timespec="seconds")
    identifier = secrets.token_hex(12)
    return Command(id=identifier, action=action, expires=expires, door=door, **details)


def public_key_text(key: Ed25519PrivateKey) -> str:
    """What a door's configuration holds as commands.site_key."""
    return b64encode(key.public_key().public_bytes_raw()).decode()


def read_public_key(text: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(b64decode(text, validate=True))
