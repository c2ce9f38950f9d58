"""The audit journal in SQLite, with the few values that a door remembers across restarts."""

import json
import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from shadegate.errors import ShadegateError
from shadegate.store.records import (
    CHAIN_START,
    Event,
    canonical,
    chain_faults,
    hash_of,
    with_signature,
)

FORMAT = 1
MIN_CAPACITY = 1_000_000
BUSY_TIMEOUT_S = 0.5
_DAMAGE_CODES = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_ERROR,  # "no such table", as after a flipped bit in its name
)

_SCHEMA = f"""
BEGIN;
CREATE TABLE records (seq INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE memory (key TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class JournalError(ShadegateError):
    pass


class DamagedJournalError(JournalError):
    """Trying again will not help."""


class JournalReader:
    """One connection, for one thread at a time. Readers and the writer never block each other."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explaining():
            self._database = self._connect()

    def read(self, from_seq: int, limit: int) -> list[tuple[int, str]]:
        """Each record's `seq` and JSON, starting at the oldest that is still kept if need be."""
        with self._explaining():
            query = "SELECT seq, CAST(record AS BLOB) FROM records WHERE seq >= ? ORDER BY seq"
            rows = self._database.execute(f"{query} LIMIT ?", (from_seq, limit)).fetchall()
            return [(seq, _json_text(content)) for seq, content in rows]

    def close(self) -> None:
        self._database.close()

    def _connect(self) -> sqlite3.Connection:
        address = f"{self._path.absolute().as_uri()}?mode=ro"
        return sqlite3.connect(address, timeout=BUSY_TIMEOUT_S, uri=True)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, LookupError, TypeError) as error:
            code = getattr(error, "sqlite_errorcode", 0)
            # Plain read-only, of a file that can be written, is a flag in its header.
            is_damage = code & 0xFF in _DAMAGE_CODES or code == sqlite3.SQLITE_READONLY
            is_passing = isinstance(error, sqlite3.Error | OSError) and not is_damage
            raise (JournalError if is_passing else DamagedJournalError)(
                f"the journal {self._path} cannot be used ({error})"
                + ("; check the disk's free space and the folder's owner" if is_passing else "")
            ) from error


class Journal(JournalReader):
    def __init__(
        self,
        path: Path,
        door: str,
        capacity: int = MIN_CAPACITY,
        key: Ed25519PrivateKey | None = None,
    ) -> None:
        """`key` signs each new record."""
        self._door, self._capacity, self._key = door, capacity, key
        super().__init__(path)

    def commit(self, events: Sequence[Event], memory: Mapping[str, Any]) -> tuple[str, int]:
        """Append the events and remember the values, all or nothing. Returns the new `head`."""
        with self._explaining(), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            last = self._last()
            for event in events:
                last = self._following(last, event)
                database.execute(
                    "INSERT INTO records VALUES (?, ?)", (last["seq"], canonical(last))
                )
            database.execute("DELETE FROM records WHERE seq <= ?", (last["seq"] - self._capacity,))
            values = [(key, json.dumps(value)) for key, value in memory.items()]
            database.executemany("REPLACE INTO memory VALUES (?, ?)", values)
        return last["journal"], last["seq"]

    def head(self) -> tuple[str, int]:
        """The newest record's `journal` and `seq`."""
        with self._explaining():
            last = self._last()
            return last["journal"], last["seq"]

    def is_whole_from(self, seq: int) -> bool:
        try:
            with self._explaining():
                records = (json.loads(text) for _, text in self.read(seq, self._capacity))
                return not any(chain_faults(records))
        except DamagedJournalError:
            return False

    def recall(self) -> dict[str, Any]:
        with self._explaining():
            rows = self._database.execute(
                "SELECT CAST(key AS BLOB), CAST(value AS BLOB) FROM memory"
            )
            return {_text(key): json.loads(value) for key, value in rows}

    def _connect(self) -> sqlite3.Connection:
        path = self._path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its side files this file's mode. An existing file is not opened here,
        # since closing it would drop the locks of this process's other connections.
        if not path.exists():
            path.touch(0o600)
        path.chmod(0o600)
        database = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, check_same_thread=False)
        with ExitStack() as on_failure:
            on_failure.callback(database.close)
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found == 0:
                database.executescript(_SCHEMA)
            elif found != FORMAT:
                raise DamagedJournalError(
                    f"{path} has format {found}; only the release that wrote it can read it"
                )
            on_failure.pop_all()
        return database

    def _last(self) -> dict[str, Any]:
        query = "SELECT seq, CAST(record AS BLOB) FROM records ORDER BY seq DESC LIMIT 1"
        if not (row := self._database.execute(query).fetchone()):
            return {"journal": secrets.token_hex(8), "seq": 0, "hash": CHAIN_START}
        last = dict(json.loads(row[1]))
        if (last["seq"], last["hash"]) != (row[0], hash_of(last)):
            raise ValueError("its last record is damaged")
        return last

    def _following(self, last: Mapping[str, Any], event: Event) -> dict[str, Any]:
        record = event.model_dump(mode="json", exclude_none=True) | {
            "format": FORMAT,
            "door": self._door,
            "journal": last["journal"],
            "seq": last["seq"] + 1,
            "previous": last["hash"],
        }
        if self._key:
            record = with_signature(record, self._key)
        return record | {"hash": hash_of(record)}


def _json_text(content: bytes | None) -> str:
    json.loads(text := _text(content))
    return text


def _text(content: bytes | None) -> str:
    """SQLite has no checksums, so it hands over whatever a damaged page holds."""
    return (content or b"").decode()
