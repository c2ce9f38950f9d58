"""Reads journal records that came from elsewhere, and verifies their chain and signatures."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from shadegate.store.records import CHAIN_START, hash_of, signer_of
from shadegate.strict import DOOR_NAME_PATTERN

Entry = dict[str, Any]
FlawKind = Literal[
    "unreadable", "altered", "gap", "broken_link", "fork", "forged", "unsigned", "new_key"
]

MAX_RECORD_BYTES = 64 * 1024


class Flaw(NamedTuple):
    kind: FlawKind
    seq: int
    number: int = 0  # for a gap, the last `seq` before it; for a fork, how many histories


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
        return _ENVELOPE.validate_json(text) if len(text) <= MAX_RECORD_BYTES else None
    except ValidationError:
        return None


def find_flaws(rows: Iterable[tuple[int, bytes]], after_seq: int = 0) -> Iterator[Flaw]:
    """In one journal's records, in order of `seq`. Those at `after_seq` are taken as verified.

    Where history forked, several records share a `seq`, and each must follow one before it.
    """
    before: list[Entry] = []
    level: list[Entry] = []
    for seq, text in rows:
        if not (entry := read_entry(text)):
            yield Flaw("unreadable", seq)
            continue
        if not _matches_its_hash(entry, text):
            yield Flaw("altered", seq)
        if level and entry["seq"] != level[0]["seq"]:
            if level[0]["seq"] != after_seq and not _simply_follows(before, level):
                yield from _flaws_between(before, level)
            before, level = level, []
        level.append(entry)
    if level and level[0]["seq"] != after_seq:
        yield from _flaws_between(before, level)
    yield from _forgeries(level)


def _simply_follows(before: list[Entry], level: list[Entry]) -> bool:
    if not len(before) == len(level) == 1:
        return False
    parent, child = before[0], level[0]
    is_next = child["seq"] == parent["seq"] + 1 and child["previous"] == parent["hash"]
    return is_next and child.get("key") == parent.get("key")


def _flaws_between(before: list[Entry], level: list[Entry]) -> Iterator[Flaw]:
    seq, last_seq = level[0]["seq"], before[0]["seq"] if before else 0
    parents = {entry["hash"]: entry for entry in before}
    if seq != last_seq + 1:
        yield Flaw("gap", seq, last_seq)
    elif any(entry["previous"] not in (parents or {CHAIN_START}) for entry in level):
        yield Flaw("broken_link", seq)
    if (histories := max(Counter(entry["previous"] for entry in level).values())) > 1:
        yield Flaw("fork", seq, histories)
    vouched = set()
    for entry in level if before else ():
        parent = parents.get(entry["previous"], before[0])
        if parent.get("key") == entry.get("key"):
            vouched.add(entry["previous"])
        elif parent.get("key"):
            yield Flaw("new_key" if entry.get("key") else "unsigned", seq)
    yield from _forgeries(entry for entry in before if entry["hash"] not in vouched)


def _forgeries(last_of_runs: Iterable[Entry]) -> Iterator[Flaw]:
    """A signature vouches for the chain before it, so only the last of each run is verified."""
    for entry in last_of_runs:
        if ("key" in entry or "signature" in entry) and not signer_of(entry):
            yield Flaw("forged", entry["seq"])


def _matches_its_hash(entry: Entry, text: bytes) -> bool:
    # A door sends the canonical text, and cutting the hash out of that is four times as quick.
    hashed = text.replace(f'"hash":"{entry["hash"]}",'.encode(), b"", 1)
    return entry["hash"] == sha256(hashed).hexdigest() or entry["hash"] == hash_of(entry)
