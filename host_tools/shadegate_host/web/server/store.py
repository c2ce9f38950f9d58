"""The server's own SQLite file in the site's folder: accounts, and its settings."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from shadegate.errors import ShadegateError

STORE_NAME = "server.sqlite3"
FORMAT = 1
BUSY_S = 30

Setting = Literal["url", "visitor_groups", "verified_s"]

# Only digests of secrets are kept, so a copy of this file signs nobody in.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS accounts (
    key TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, password TEXT, signed_in_s REAL
);
CREATE TABLE IF NOT EXISTS sessions (
    digest TEXT PRIMARY KEY, account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    expires_s REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS links (
    digest TEXT PRIMARY KEY, account TEXT REFERENCES accounts ON DELETE CASCADE,
    expires_s REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS tokens (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL, role TEXT NOT NULL, made_s REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS destinations (id TEXT PRIMARY KEY, name TEXT, url TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Store:
    def __init__(self, site_folder: Path) -> None:
        self._path = site_folder / STORE_NAME
        with self._connection() as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise ShadegateError(f"{self._path} is of a later release; upgrade Shadegate here")
            if not found:
                database.executescript(_SCHEMA)

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self._connection() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as database, database:
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            yield database

    def setting(self, name: Setting, default: Any = None) -> Any:
        found = self.rows("SELECT value FROM settings WHERE name = ?", name)
        return json.loads(found[0][0]) if found else default

    def set(self, name: Setting, value: Any) -> None:
        with self.writing() as database:
            database.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._path.exists():
                self._path.touch(0o600)
            with closing(sqlite3.connect(self._path, BUSY_S, isolation_level=None)) as database:
                yield database
        except (sqlite3.Error, OSError) as error:
            raise ShadegateError(
                f"{self._path} cannot be used ({error}); check its owner and the free space"
            ) from error
