"""Reads journal records that came from elsewhere, and verifies their chain on the way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from shadegate.store.journal import MIN_CAPACITY
from shadegate.store.records import chain_faults, hash_of
from shadegate.strict import DOOR_NAME_PATTERN
from shadegate_host.site.doors import MAX_MESSAGE_BYTES

Entry = dict[str, Any]

BATCH = 100
FAULTS_TOLD = 10

_FAULTS = {
    "gap": "records are missing before {}",
    "broken_link": "record {} does not follow from the one before it",
}


def _is_a_time(text: str) -> str:
    datetime.fromisoformat(text)
    return text


class _Envelope(TypedDict):
    """No more than the tools rely on, so that the events of a later release are kept too."""

    __pydantic_config__ = ConfigDict(strict=True, extra="allow")  # type: ignore[misc]

    format: Literal[1]
    door: Annotated[str, Field(pattern=DOOR_NAME_PATTERN)]
    journal: Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]
    seq: Annotated[int, Field(ge=1, lt=2**53)]
    previous: str
    hash: str
    event: str
    time: Annotated[str, Field(pattern=r"^[1-8].*(Z|[+-]\d\d:\d\d)$"), AfterValidator(_is_a_time)]


_ENVELOPE = TypeAdapter(_Envelope).validator


def read_entry(text: str | bytes) -> Entry | None:
    try:
        return _ENVELOPE.validate_json(text) if len(text) <= MAX_MESSAGE_BYTES else None
    except ValidationError:
        return None


@dataclass
class Findings:
    """What is wrong with one door's history."""

    records: int = 0
    faults: int = 0
    told: list[str] = field(default_factory=list)

    def add(self, fault: str) -> None:
        self.faults += 1
        if len(self.told) < FAULTS_TOLD:
            self.told.append(fault)


def verified(rows: Iterable[tuple[int, bytes]], findings: Findings) -> Iterator[Entry]:
    """One journal's records, in order. `findings` is complete once they have all been taken."""
    entries = _readable(rows, findings)
    last: list[Entry] = []
    first_seq = None
    while batch := list(islice(entries, BATCH)):
        first_seq = first_seq or batch[0]["seq"]
        for seq, kind in chain_faults(last + batch, links_only=True):
            findings.add(_FAULTS[kind].format(seq))
        findings.records += len(batch)
        last = batch[-1:]
        yield from batch
    # A door drops its oldest records only to make room.
    if first_seq and first_seq > 1 and last[0]["seq"] - first_seq + 1 < MIN_CAPACITY:
        findings.add(_FAULTS["gap"].format(first_seq))


def _readable(rows: Iterable[tuple[int, bytes]], findings: Findings) -> Iterator[Entry]:
    for seq, text in rows:
        if not (entry := read_entry(text)):
            findings.add(f"record {seq} cannot be read")
            continue
        if not _matches_its_hash(entry, text):
            findings.add(f"record {seq} was altered")
        yield entry


def _matches_its_hash(entry: Entry, text: bytes) -> bool:
    # A door sends the canonical text, and cutting the hash out of that is four times as quick.
    hashed = text.replace(f'"hash":"{entry["hash"]}",'.encode(), b"", 1)
    return entry["hash"] == sha256(hashed).hexdigest() or entry["hash"] == hash_of(entry)
