"""The archive's tables, and the migration from format 1."""

import sqlite3
from datetime import UTC, datetime, timedelta
from typing import Any

from shadegate_host.site.audit.chain import Entry, read_entry

FORMAT = 2
APPLICATION_ID = 0x53484741  # "SHGA", which tells an archive from a door's journal

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)

_TABLES = """
CREATE TABLE journals (
    id INTEGER PRIMARY KEY, door TEXT NOT NULL, journal TEXT NOT NULL,
    checked_id INTEGER NOT NULL DEFAULT 0,  -- records with a later id are yet to be verified
    unchecked_seq INTEGER,                  -- the lowest seq among those
    UNIQUE (door, journal)
);
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT, source INTEGER NOT NULL, seq INTEGER NOT NULL,
    door TEXT NOT NULL,
    kind TEXT,                 -- null if it is no event: unreadable, or another's altered twin
    person TEXT,               -- a pseudonym
    time_us INTEGER NOT NULL,  -- by the door's clock
    trusted INTEGER NOT NULL,
    at_us INTEGER NOT NULL,    -- the same or, if that clock was wrong, the latest true time
    record BLOB NOT NULL
);
CREATE TABLE faults (
    door TEXT NOT NULL, journal TEXT NOT NULL, kind TEXT NOT NULL, seq INTEGER NOT NULL,
    number INTEGER NOT NULL, found_us INTEGER NOT NULL, acknowledged_by TEXT,
    PRIMARY KEY (door, journal, kind, seq, number)
);
CREATE VIEW rivals AS SELECT source, seq, record FROM records AS later WHERE EXISTS (
    SELECT 1 FROM records WHERE (source, seq) = (later.source, later.seq) AND id < later.id
);
CREATE INDEX by_place ON records (source, seq)
"""
# Each search reads one of these in order, so its time does not grow with the archive.
_SEARCH_INDEXES = """
CREATE INDEX by_time ON records (at_us, seq);
CREATE INDEX by_door ON records (door, at_us, seq);
CREATE INDEX by_kind ON records (kind, at_us, seq, id, person, door);
CREATE INDEX by_door_and_kind ON records (door, kind, at_us, seq);
CREATE INDEX by_person ON records (person, at_us, seq, id, kind, door) WHERE person IS NOT NULL;
CREATE INDEX by_doubt ON records (at_us, seq, id, time_us) WHERE at_us > time_us
"""
INSERT = "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_microseconds(time_us: int) -> datetime:
    return _EPOCH + time_us * _MICROSECOND


def row_of(source_id: int, entry: Entry, text: bytes, held: list[bytes]) -> tuple[Any, ...]:
    """`held` are the records that its place has already."""
    time_us = microseconds(datetime.fromisoformat(entry["time"]))
    person = entry.get("pseudonym") or entry.get("near_miss_of")
    # At the same instant it is the same event, rewritten. At another, the door was restored.
    is_twin = any((read_entry(other) or {}).get("time") == entry["time"] for other in held)
    kind = None if is_twin else _kind_of(entry, person)
    trusted = bool(entry.get("time_trusted"))
    place = source_id, entry["seq"], entry["door"]
    return *place, kind, str(person) if person else None, time_us, trusted, time_us, text


def _kind_of(entry: Entry, person: object) -> str:
    if entry["event"] != "decision":
        return entry["event"]
    if entry.get("granted"):
        return "admitted"
    if entry.get("reason") == "left_to_panel":  # nobody here knows whether the door opened
        return "left_to_panel"
    if entry.get("reason") == "stale":
        return "too_late"
    return "near_miss" if person and person == entry.get("near_miss_of") else "refused"


def marks(database: sqlite3.Connection) -> tuple[int, int]:
    return database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()


def create(database: sqlite3.Connection) -> None:
    """Within the caller's transaction, as `migrate` is: an interruption changes nothing."""
    _run(database, f"{_TABLES}; {_SEARCH_INDEXES}")
    _run(database, f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}")


def migrate(database: sqlite3.Connection) -> None:
    for table in ("journals", "records", "rivals"):
        database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    _run(database, _TABLES)
    database.execute("INSERT INTO journals SELECT id, door, journal, 0, 1 FROM old_journals")
    old = """
        SELECT source, seq, ifnull(door, ''), CAST(ifnull(record, '') AS BLOB), {}
        FROM {} AS old LEFT JOIN old_journals ON id = source ORDER BY source, seq"""
    first = (
        "SELECT CAST(record AS BLOB) FROM old_records WHERE (source, seq) = (old.source, old.seq)"
    )
    for query in (old.format("NULL", "old_records"), old.format(f"({first})", "old_rivals")):
        database.executemany(INSERT, (_migrated(*row) for row in database.execute(query)))
    _run(database, "DROP TABLE old_journals; DROP TABLE old_records; DROP TABLE old_rivals")
    _run(database, f"{_SEARCH_INDEXES}; PRAGMA user_version = {FORMAT}")


def _migrated(
    source_id: int, seq: int, door: str, text: bytes, first: bytes | None
) -> tuple[Any, ...]:
    if entry := read_entry(text):
        return row_of(source_id, entry | {"seq": seq}, text, [first] if first else [])
    return source_id, seq, door, None, None, 0, True, 0, text  # kept as evidence


def _run(database: sqlite3.Connection, script: str) -> None:
    for statement in script.split(";"):  # executescript would commit
        database.execute(statement)
