"""The audit journal's records, and the hash chain that links them."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import AwareDatetime, Field

from shadegate.access.terms import Alarm, Method, Reason, Release, Wait
from shadegate.access.time_trust import Moment
from shadegate.strict import DoorName, Strict

CHAIN_START = "0" * 64
_HASH = r"^[0-9a-f]{64}$"

EventKind = Literal[
    "started",
    "stopped",
    "decision",
    "card_sent",
    "card_not_sent",
    "command",
    "unlocked",
    "locked",
    "exit_button",
    "door_opened",
    "door_closed",
    "alarm",
    "clock",
    "roster",
    "enrolment",
    "events_lost",
    "lockdown",
    "waiting",
    "journal_replaced",
]


class Event(Strict):
    """Something that happened at a door. Keys that do not apply to it are left out."""

    event: EventKind
    time: AwareDatetime
    time_trusted: bool
    id: str | None = Field(default=None, description="Of the decision, alarm or command")
    granted: bool | None = None
    reason: Reason | None = None
    method: Method | None = None
    pseudonym: str | None = Field(default=None, description="The person's, from the roster")
    near_miss_of: str | None = Field(
        default=None, description="The pseudonym of the person whom a refused face came near"
    )
    distance: float | None = None
    limit: float | None = None
    action: str | None = None
    signed: bool | None = None
    by: str | None = Field(default=None, description="Who sent a command; proven only if signed")
    for_s: int | None = None
    waiting: Wait | None = None
    release: Release | None = None
    alarm: Alarm | None = None
    active: bool | None = None
    roster_version: int | None = None
    count: int | None = Field(default=None, description="Of the events that were lost")


class Record(Event):
    """An event in its place in a door's journal."""

    format: Literal[1]
    door: DoorName
    journal: str = Field(description="Random; a new one means that `seq` started again from 1")
    seq: int = Field(ge=1)
    previous: str = Field(pattern=_HASH, description="The hash of the record before")
    key: str | None = Field(default=None, description="The door's Ed25519 public key, in base64")
    signature: str | None = Field(default=None, description="By that key, in base64")
    hash: str = Field(pattern=_HASH)


def event_at(now: Moment, kind: EventKind, **details: Any) -> Event:
    return Event(event=kind, time=now.wall, time_trusted=now.trusted, **details)


def key_text(key: Ed25519PrivateKey) -> str:
    """The public half, in base64."""
    return b64encode(key.public_key().public_bytes_raw()).decode()


def canonical(record: Mapping[str, Any]) -> str:
    return json.dumps(record, sort_keys=True, separators=(",", ":"))


def hash_of(record: Mapping[str, Any]) -> str:
    """Over every key but `hash`, so that keys added by a later release still verify."""
    rest = {key: value for key, value in record.items() if key != "hash"}
    return hashlib.sha256(canonical(rest).encode()).hexdigest()


def with_signature(record: Mapping[str, Any], key: Ed25519PrivateKey) -> dict[str, Any]:
    """It covers `previous`, so one signature vouches for the whole chain before it."""
    named = {**record, "key": key_text(key)}
    return named | {"signature": b64encode(key.sign(_signed_text(named))).decode()}


def signer_of(record: Mapping[str, Any]) -> str | None:
    """The public key whose valid signature the record bears. Anyone can make a key: compare it."""
    try:
        key = Ed25519PublicKey.from_public_bytes(b64decode(record["key"], validate=True))
        key.verify(b64decode(record["signature"], validate=True), _signed_text(record))
    except (KeyError, TypeError, ValueError, InvalidSignature):
        return None
    return record["key"]


def _signed_text(record: Mapping[str, Any]) -> bytes:
    rest = {key: value for key, value in record.items() if key not in {"hash", "signature"}}
    return f"shadegate-record-1\n{canonical(rest)}".encode()


class ChainFault(NamedTuple):
    seq: int
    kind: Literal["altered", "gap", "broken_link"]


def chain_faults(
    records: Iterable[Mapping[str, Any]], links_only: bool = False
) -> Iterator[ChainFault]:
    """Check one journal's records, as parsed JSON, in order of `seq` and without repeats.

    They may start anywhere. A fault names the first record that does not follow.
    """
    before: Mapping[str, Any] | None = None
    for record in records:
        seq = record["seq"]
        if not links_only and record["hash"] != hash_of(record):
            yield ChainFault(seq, "altered")
        if before is None:
            if seq == 1 and record["previous"] != CHAIN_START:
                yield ChainFault(seq, "broken_link")
        elif seq != before["seq"] + 1:
            yield ChainFault(seq, "gap")
        elif record["previous"] != before["hash"]:
            yield ChainFault(seq, "broken_link")
        before = record
