"""A digest of each archived journal, in a file beside the archive.

A chain cannot show that its own end, its signatures or the whole of it has gone. These can.
"""

import sqlite3
from hashlib import sha256
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from shadegate.store.roster_file import write_private

# With the columns that searches go by, since changing those would hide a record as well.
_CONTENT = "CAST(printf('%d %s %s %s %d ', seq, door, kind, person, time_us) || record AS BLOB)"


class Digests(BaseModel):
    format: Literal[1] = 1
    last_id: int = 0  # of the records that they cover
    journals: dict[str, str] = {}  # by door/journal


def digests_file(archive: Path) -> Path:
    return archive.with_name(f"{archive.name}.digests")


def load(file: Path) -> Digests | None:
    try:
        return Digests.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def save(file: Path, digests: Digests) -> None:
    write_private(file, digests.model_dump_json().encode())


def extend(database: sqlite3.Connection, digests: Digests) -> bool:
    """Returns whether there were new records."""
    keys = dict(database.execute("SELECT id, door || '/' || journal FROM journals"))
    query = f"SELECT id, source, {_CONTENT} FROM records WHERE id > ? ORDER BY id"
    first_id, journals = digests.last_id, digests.journals
    last_id = first_id
    for last_id, source_id, content in database.execute(query, (first_id,)):  # noqa: B007
        if key := keys.get(source_id):
            journals[key] = _folded(journals.get(key, ""), content)
    digests.last_id = last_id
    return last_id > first_id


def recompute(database: sqlite3.Connection, key: str, last_id: int) -> str | None:
    """None if the archive has no such journal."""
    door, _, journal = key.partition("/")
    query = "SELECT id FROM journals WHERE (door, journal) = (?, ?)"
    if not (source := database.execute(query, (door, journal)).fetchone()):
        return None
    query = f"""
        SELECT {_CONTENT} FROM records
        WHERE id IN (SELECT id FROM records WHERE +id <= ? AND source = ?) ORDER BY id"""
    digest = ""
    for (content,) in database.execute(query, (last_id, *source)):
        digest = _folded(digest, content)
    return digest


def _folded(digest: str, content: bytes) -> str:
    return sha256(digest.encode() + content).hexdigest()
