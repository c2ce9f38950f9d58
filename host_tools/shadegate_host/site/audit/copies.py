"""A copy of a door's own journal file, for a door that cannot be reached. It is only read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate.store import journal
from shadegate_host.site.audit.archive import Archive, connect_read_only, explaining
from shadegate_host.site.audit.chain import read_entry
from shadegate_host.site.audit.schema import marks

BATCH = 10_000  # other writers wait for no more than these


class JournalCopy:
    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database = path, database
        if marks(database) != (0, journal.FORMAT):
            raise ShadegateError(f"{path} is not a door's journal of format {journal.FORMAT}")
        newest = next(filter(None, (read_entry(text) for _, text in self._rows("DESC"))), None)
        if not newest:
            raise ShadegateError(f"{path} has no records; copy {path.name}-wal along with it")
        self._newest = newest
        self.door: str = newest["door"]

    def add_to(self, archive: Archive) -> list[str]:
        """Returns what is wrong with the copy itself."""
        troubles = []
        if (end := self._newest["seq"]) < (
            head := archive.head(self.door, self._newest["journal"])
        ):
            troubles.append(f"its journal ends at record {end}, but once reached {head}")
        rows = self._rows("ASC")
        while batch := [(seq, read_entry(text), text) for seq, text in islice(rows, BATCH)]:
            archive.add((entry, text) for _, entry, text in batch if entry)
            troubles += [
                f"record {seq} of {self._path} cannot be read"
                for seq, entry, _ in batch
                if not entry
            ]
        return troubles

    def _rows(self, order: str) -> Iterator[tuple[int, bytes]]:
        query = f"SELECT seq, CAST(ifnull(record, '') AS BLOB) FROM records ORDER BY seq {order}"
        return self._database.execute(query)


@contextmanager
def open_journal_copy(path: Path) -> Iterator[JournalCopy]:
    with explaining(path), closing(connect_read_only(path)) as database:
        yield JournalCopy(path, database)
