"""Every record collected from a site's doors, in SQLite. No record is ever replaced.

Several processes may use one archive at once. Each thread opens its own, which is cheap.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from shadegate.errors import ShadegateError
from shadegate.store.records import CHAIN_START, canonical, hash_of
from shadegate_host.site.audit import digests, schema
from shadegate_host.site.audit.chain import Entry, read_entry

ARCHIVE_NAME = "audit.sqlite3"
OWN_JOURNAL = "0"  # holds what the site itself observed of a door; a door's has 16 digits
BUSY_TIMEOUT_S = 30.0


class Source(NamedTuple):
    """One journal of one door. A door whose journal is wiped starts another."""

    id: int
    door: str
    journal: str


class Archive:
    def __init__(self, database: sqlite3.Connection, digests_file: Path | None) -> None:
        self.database, self.digests_file = database, digests_file

    @property
    def doors(self) -> set[str]:
        return {source.door for source in self.sources() if source.journal != OWN_JOURNAL}

    def sources(self, door: str | None = None) -> list[Source]:
        """Oldest first."""
        query = "SELECT id, door, journal FROM journals WHERE door = ifnull(?, door) ORDER BY id"
        return [Source(*row) for row in self.database.execute(query, (door,))]

    def head(self, door: str, journal: str | None) -> int:
        """The highest `seq` that is held of that journal or, with None, of the door's newest."""
        query = """
            SELECT ifnull(max(seq), 0) FROM records WHERE source = (
                SELECT max(id) FROM journals
                WHERE door = ? AND journal = ifnull(?, nullif(journal, ?))
            )"""
        return self.database.execute(query, (door, journal, OWN_JOURNAL)).fetchone()[0]

    def add(self, records: Iterable[tuple[Entry, bytes]]) -> None:
        """Each as parsed and as it came. Those that are held already are passed over."""
        with self.transaction():
            self._insert(records)

    def note(self, door: str, event: str, time: datetime | None = None, **details: Any) -> None:
        """Record something that the site observed, such as an outage, among the door's events."""
        with self.transaction():
            query = """
                SELECT record FROM records JOIN journals ON journals.id = source
                WHERE (journals.door, journal) = (?, ?) ORDER BY seq DESC LIMIT 1"""
            (text,) = self.database.execute(query, (door, OWN_JOURNAL)).fetchone() or (b"",)
            record = details | {
                "format": 1,
                "door": door,
                "journal": OWN_JOURNAL,
                "seq": self.head(door, OWN_JOURNAL) + 1,
                "previous": (read_entry(text) or {}).get("hash", CHAIN_START),
                "event": event,
                "time": (time or datetime.now(UTC)).astimezone(UTC).isoformat(),
                "time_trusted": True,
            }
            text = canonical(record | {"hash": hash_of(record)}).encode()
            if not (entry := read_entry(text)):
                raise ValueError(f"{door!r} is not a door's name, or the event is too large")
            self._insert([(entry, text)])

    def update_digests(self) -> None:
        """Only after the records are committed, so that a crash cannot look like a deletion."""
        if self.digests_file:
            with self.transaction():  # which keeps other writers from the file too
                held = digests.load(self.digests_file)
                if held and digests.extend(self.database, held):
                    digests.save(self.digests_file, held)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self.database.in_transaction:
            yield
            return
        with self.database:
            self.database.execute("BEGIN IMMEDIATE")
            yield

    def _insert(self, records: Iterable[tuple[Entry, bytes]]) -> None:
        execute = self.database.execute
        source_ids: dict[tuple[str, str], int] = {}
        lowest_seq: dict[int, int] = {}
        for entry, text in records:
            key, seq = (entry["door"], entry["journal"]), int(entry["seq"])
            source_id = source_ids[key] = source_ids.get(key) or self._source_id(*key)
            query = "SELECT CAST(record AS BLOB) FROM records WHERE (source, seq) = (?, ?)"
            held = [other for (other,) in execute(query, (source_id, seq))]
            if text not in held and entry not in map(read_entry, held):
                execute(schema.INSERT, schema.row_of(source_id, entry, text, held))
                lowest_seq[source_id] = min(seq, lowest_seq.get(source_id, seq))
        self.database.executemany(
            "UPDATE journals SET unchecked_seq = min(?2, ifnull(unchecked_seq, ?2)) WHERE id = ?1",
            lowest_seq.items(),
        )

    def _source_id(self, door: str, journal: str) -> int:
        execute, key = self.database.execute, (door, journal)
        execute("INSERT OR IGNORE INTO journals (door, journal) VALUES (?, ?)", key)
        return execute("SELECT id FROM journals WHERE (door, journal) = (?, ?)", key).fetchone()[0]


@contextmanager
def open_archive(path: Path | None) -> Iterator[Archive]:
    """Made if it is new, and migrated if it is old. Without a path, it is a temporary file."""
    with explaining(path or "the temporary archive"):
        if path and not path.exists():
            path.touch(0o600)
        kept = path if path and os.access(path, os.W_OK) else None
        with closing(sqlite3.connect(kept or "", BUSY_TIMEOUT_S, isolation_level=None)) as database:
            if path and not kept:  # evidence that may only be read
                with closing(connect_read_only(path)) as original:
                    original.backup(database)
            archive = Archive(database, kept and digests.digests_file(kept))
            if schema.marks(database) != (schema.APPLICATION_ID, schema.FORMAT):
                _prepare(archive, path)
            if database.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                database.execute("PRAGMA journal_mode = WAL")  # searches never wait for a writer
            database.execute("PRAGMA journal_size_limit = 16000000")
            _reuse_no_id(archive)
            yield archive


def connect_read_only(path: Path) -> sqlite3.Connection:
    # `immutable` leaves no side files beside the evidence, but would overlook a write-ahead log.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)


def _prepare(archive: Archive, path: Path | None) -> None:
    database, file = archive.database, archive.digests_file
    with archive.transaction():
        is_new = not database.execute("SELECT 1 FROM sqlite_master").fetchall()
        application_id, found = schema.marks(database)  # another process may have come first
        if is_new:
            schema.create(database)
        elif application_id != schema.APPLICATION_ID:
            raise ShadegateError(
                f"{path} is not an audit archive; a door's own file goes after --journal"
            )
        elif found == 1:
            schema.migrate(database)
        elif found != schema.FORMAT:
            raise ShadegateError(f"{path} has format {found}; run the release that wrote it")
        if file and (is_new or not file.exists()):
            # An archive may be started afresh, but a journal that no door still has is missed.
            known = (digests.load(file) or digests.Digests()).journals
            expected = {key: "" for key in known if not key.endswith(f"/{OWN_JOURNAL}")}
            digests.save(file, digests.Digests(journals=expected))


def _reuse_no_id(archive: Archive) -> None:
    """If an older copy was put in its place, new records must still come after the digests."""
    held = archive.digests_file and digests.load(archive.digests_file)
    query = "SELECT ifnull(max(seq), 0) FROM sqlite_sequence"
    if held and archive.database.execute(query).fetchone()[0] < held.last_id:
        with archive.transaction():
            archive.database.execute("DELETE FROM sqlite_sequence")
            archive.database.execute(
                "INSERT INTO sqlite_sequence VALUES ('records', ?)", (held.last_id,)
            )


@contextmanager
def explaining(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise ShadegateError(
            f"{path} cannot be used ({error}); check its path and the disk's free space"
        ) from error
