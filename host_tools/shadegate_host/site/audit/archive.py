"""Every record collected from a site's doors, in SQLite. Nothing in it is ever replaced."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from shadegate.errors import ShadegateError
from shadegate.store import journal
from shadegate_host.site.audit.chain import Entry, Findings, read_entry, verified

FORMAT = 1
APPLICATION_ID = 0x53484741  # "SHGA", which tells an archive from a door's journal
BUSY_TIMEOUT_S = 30.0

_SCHEMA = f"""
BEGIN;
CREATE TABLE journals (id INTEGER PRIMARY KEY, door TEXT, journal TEXT, UNIQUE (door, journal));
CREATE TABLE records (source INTEGER, seq INTEGER, record BLOB, UNIQUE (source, seq));
-- Records that differ from the one first collected for their place, kept as evidence.
CREATE TABLE rivals (source INTEGER, seq INTEGER, record BLOB, UNIQUE (source, seq));
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Source(NamedTuple):
    """One journal of one door. A door whose journal is wiped starts another."""

    id: int
    door: str
    journal: str


class Archive:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        rows = database.execute("SELECT id, door, journal FROM journals ORDER BY id")
        self._sources = {row[1:]: Source(*row) for row in rows}

    @property
    def doors(self) -> set[str]:
        return {door for door, _ in self._sources}

    def sources(self, door: str) -> list[Source]:
        """Oldest first."""
        return [source for source in self._sources.values() if source.door == door]

    def source_of(self, entry: Entry) -> Source:
        key = entry["door"], entry["journal"]
        if key not in self._sources:
            cursor = self._database.execute("INSERT INTO journals VALUES (NULL, ?, ?)", key)
            self._sources[key] = Source(cursor.lastrowid or 0, *key)
        return self._sources[key]

    def add(self, entry: Entry, text: bytes) -> bool:
        """Returns whether its place was empty."""
        place, execute = (self.source_of(entry).id, entry["seq"]), self._database.execute
        if execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?)", (*place, text)).rowcount:
            return True
        (held,) = execute(
            "SELECT record FROM records WHERE (source, seq) = (?, ?)", place
        ).fetchone()
        if held != text and read_entry(held) != entry:
            execute("INSERT OR IGNORE INTO rivals VALUES (?, ?, ?)", (*place, text))
        return False

    def save(self) -> None:
        self._database.commit()

    def head(self, source: Source) -> int:
        query = "SELECT ifnull(max(seq), 0) FROM records WHERE source = ?"
        return self._database.execute(query, (source.id,)).fetchone()[0]

    def missing(self, source: Source, up_to: int) -> range:
        """From the first record that is not held to the last."""
        query = """
            SELECT min(before) + 1, max(seq) FROM (
                SELECT seq, lag(seq, 1, 0) OVER (ORDER BY seq) AS before FROM (
                    SELECT seq FROM records WHERE source = :id AND seq < :end UNION ALL SELECT :end
                )
            ) WHERE seq > before + 1"""
        start, stop = self._database.execute(query, {"id": source.id, "end": up_to + 1}).fetchone()
        return range(start or 0, stop or 0)

    def entries(self, source: Source, findings: Findings) -> Iterator[Entry]:
        query = "SELECT min(seq), count(*) FROM rivals WHERE source = ?"
        seq, count = self._database.execute(query, (source.id,)).fetchone()
        if count:
            findings.add(f"history was rewritten from record {seq}: {count:,} differ from before")
        query = "SELECT seq, CAST(record AS BLOB) FROM records WHERE source = ? ORDER BY seq"
        return verified(self._database.execute(query, (source.id,)), findings)

    def check_continues(self, entry: Entry, head_seq: int, findings: Findings) -> None:
        """Before adding the first record from a door that says its journal ends at `head_seq`."""
        held = self.sources(entry["door"])
        if source := self._sources.get((entry["door"], entry["journal"])):
            if head_seq < (head := self.head(source)):
                findings.add(f"its journal ends at record {head_seq}, but once reached {head}")
        elif held:
            head = self.head(held[-1])
            findings.add(f"its journal was replaced; whatever followed record {head} is lost")


@contextmanager
def open_archive(path: Path | None) -> Iterator[Archive]:
    """Without a path, it is a temporary file."""
    with _explaining(path or "the temporary archive"):
        if path and not path.exists():
            path.touch(0o600)
        with closing(sqlite3.connect(path or "", timeout=BUSY_TIMEOUT_S)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                database.executescript(_SCHEMA)
            if _marks(database) != (APPLICATION_ID, FORMAT):
                raise ShadegateError(
                    f"{path} is not an audit archive of format {FORMAT}; "
                    "a door's own file goes after --journal"
                )
            yield Archive(database)


class JournalCopy:
    """A door's journal file. It is only read."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database = path, database
        if _marks(database) != (0, journal.FORMAT):
            raise ShadegateError(f"{path} is not a door's journal of format {journal.FORMAT}")
        newest = next(filter(None, (read_entry(text) for _, text in self._rows("DESC"))), None)
        if not newest:
            raise ShadegateError(f"{path} has no records; copy {path.name}-wal along with it")
        self._newest = newest
        self.door: str = newest["door"]

    def entries(self, findings: Findings) -> Iterator[Entry]:
        return verified(self._rows("ASC"), findings)

    def add_to(self, archive: Archive, findings: Findings) -> None:
        archive.check_continues(self._newest, self._newest["seq"], findings)
        for seq, text in self._rows("ASC"):
            if entry := read_entry(text):
                archive.add(entry, text)
            else:
                findings.add(f"record {seq} of {self._path} cannot be read")
        archive.save()

    def _rows(self, order: str) -> Iterator[tuple[int, bytes]]:
        query = f"SELECT seq, CAST(ifnull(record, '') AS BLOB) FROM records ORDER BY seq {order}"
        return self._database.execute(query)


@contextmanager
def open_journal_copy(path: Path) -> Iterator[JournalCopy]:
    # `immutable` leaves no side files beside the evidence, but would overlook a write-ahead log.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"
    uri = f"{path.absolute().as_uri()}?{mode}"
    with _explaining(path), closing(sqlite3.connect(uri, uri=True)) as database:
        yield JournalCopy(path, database)


def _marks(database: sqlite3.Connection) -> tuple[int, int]:
    return database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()


@contextmanager
def _explaining(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise ShadegateError(
            f"{path} cannot be used ({error}); check its path and the disk's free space, "
            "and that no other audit is running"
        ) from error
