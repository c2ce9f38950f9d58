"""The audit journal in SQLite, with the few values that a door remembers across restarts."""

import json
import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from shadegate.errors import ShadegateError
from shadegate.store.records import CHAIN_START, Event, canonical, hash_of, with_signature

FORMAT = 1
MIN_CAPACITY = 1_000_000
BUSY_TIMEOUT_S = 0.5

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


class Journal:
    """One connection, for one thread at a time. Readers and the writer never block each other."""

    def __init__(
        self,
        path: Path,
        door: str,
        capacity: int = MIN_CAPACITY,
        key: Ed25519PrivateKey | None = None,
    ) -> None:
        """`key` signs each new record."""
        self._path, self._door, self._capacity, self._key = path, door, capacity, key
        with self._explaining():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite gives its side files this file's mode. An existing file is not opened here,
            # since closing it would drop the locks of this process's other connections.
            if not path.exists():
                path.touch(0o600)
            path.chmod(0o600)
            self._database = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, check_same_thread=False)
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
            self._prepare()

    def commit(self, events: Sequence[Event], memory: Mapping[str, Any]) -> int:
        """Append the events and remember the values, all or nothing. Returns the last `seq`."""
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
        return last["seq"]

    def read(self, from_seq: int, limit: int) -> list[tuple[int, str]]:
        """Each record's `seq` and JSON, starting at the oldest that is still kept if need be."""
        with self._explaining():
            query = "SELECT seq, CAST(record AS BLOB) FROM records WHERE seq >= ? ORDER BY seq"
            rows = self._database.execute(f"{query} LIMIT ?", (from_seq, limit)).fetchall()
            return [(seq, _json_text(content)) for seq, content in rows]

    def newest_seq(self) -> int:
        with self._explaining():
            return self._last()["seq"]

    def recall(self) -> dict[str, Any]:
        with self._explaining():
            rows = self._database.execute("SELECT key, value FROM memory")
            return {key: json.loads(value) for key, value in rows}

    def close(self) -> None:
        self._database.close()

    def _prepare(self) -> None:
        (found,) = self._database.execute("PRAGMA user_version").fetchone()
        if found == 0:
            self._database.executescript(_SCHEMA)
        elif found != FORMAT:
            raise JournalError(f"{self._path} has format {found}; run the release that wrote it")

    def _last(self) -> dict[str, Any]:
        query = "SELECT record FROM records ORDER BY seq DESC LIMIT 1"
        if row := self._database.execute(query).fetchone():
            return json.loads(row[0])
        return {"journal": secrets.token_hex(8), "seq": 0, "hash": CHAIN_START}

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

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
            is_corrupt = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT
            is_damaged = is_corrupt or isinstance(error, ValueError)
            raise (DamagedJournalError if is_damaged else JournalError)(
                f"the journal {self._path} cannot be used ({error}); check the disk's free space "
                "and the folder's owner, and move the file aside if it is damaged"
            ) from error


def _json_text(content: bytes | None) -> str:
    """SQLite has no checksums, so it hands over whatever a damaged page holds."""
    text = (content or b"").decode()
    json.loads(text)
    return text
