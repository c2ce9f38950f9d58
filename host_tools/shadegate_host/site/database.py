"""The site's SQLite file. Each transaction has its own connection, so any thread may open one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from shadegate.errors import ShadegateError

DATABASE_NAME = "site.sqlite3"
FORMAT = 2  # the first was roster.json
BUSY_S = 120

_SCHEMA = """
CREATE TABLE state (only_row INTEGER PRIMARY KEY CHECK (only_row = 1), record TEXT NOT NULL);
CREATE TABLE revisions (seq INTEGER PRIMARY KEY, revision TEXT NOT NULL UNIQUE);
CREATE TABLE people (
    id TEXT NOT NULL UNIQUE, pseudonym TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
    loose_id TEXT NOT NULL, folded_id TEXT NOT NULL, folded_name TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX people_by_name ON people (folded_name);
CREATE TABLE cards (card TEXT PRIMARY KEY, person TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE templates (
    person TEXT NOT NULL, model TEXT NOT NULL, origin TEXT NOT NULL, template BLOB NOT NULL,
    UNIQUE (person, model, origin)
);
CREATE TABLE photo_files (
    person TEXT NOT NULL, stamp TEXT NOT NULL, origin TEXT NOT NULL, PRIMARY KEY (person, stamp)
) WITHOUT ROWID;
CREATE TABLE erased (mark TEXT PRIMARY KEY, revision TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE retired_doors (name TEXT PRIMARY KEY, generations INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE history (
    seq INTEGER PRIMARY KEY, time TEXT NOT NULL, actor TEXT NOT NULL, source TEXT NOT NULL,
    action TEXT NOT NULL, person TEXT, fields TEXT NOT NULL
);
CREATE INDEX history_by_person ON history (person)
"""


@contextmanager
def transaction(path: Path, writing: bool) -> Iterator[sqlite3.Connection]:
    """It is rolled back unless the caller commits it."""
    try:
        if not path.exists():
            path.touch(0o600)
        with closing(sqlite3.connect(path, BUSY_S, isolation_level=None)) as connection:
            # What is deleted is overwritten, and no write-ahead log keeps a copy of it.
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA synchronous = EXTRA")
            # Or a large import would spill to the file, and shut readers out until it ends.
            connection.execute("PRAGMA cache_spill = OFF")
            _require_schema(connection, path)
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield connection
    except (sqlite3.Error, OSError) as error:
        raise ShadegateError(
            f"{path} cannot be used ({error}), so nothing was changed; check the folder's owner "
            "and the free space, or restore a backup"
        ) from error


def _require_schema(connection: sqlite3.Connection, path: Path) -> None:
    if _format(connection) == 0:
        connection.execute("BEGIN IMMEDIATE")
        if _format(connection) == 0:  # unless another process came first
            for statement in _SCHEMA.split(";"):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {FORMAT}")
        connection.commit()
    if _format(connection) != FORMAT:
        raise ShadegateError(f"{path} was written by a later release; upgrade Shadegate here")


def _format(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]
