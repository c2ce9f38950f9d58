"""The door's way into its journal. It waits out a failing disk, and replaces a damaged file."""

import logging
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from shadegate.access.time_trust import Moment
from shadegate.store.checked_file import DamagedFileError, read_checked, with_checksum
from shadegate.store.journal import DamagedJournalError, Journal, JournalError
from shadegate.store.memory import Memory
from shadegate.store.records import Event, event_at, key_text
from shadegate.store.roster_file import write_private

log = logging.getLogger(__name__)

MAX_PENDING = 10_000
RETRY_S = 1.0
REPLACE_AT_MOST_EVERY_S = 60.0  # a disk that spoils each new journal must not fill with them
CHECKED_RECORDS = 1000  # at each start; `audit` checks the rest


class JournalStatus(NamedTuple):
    failing: bool = False
    damages: int = 0  # found since the start
    has_lost_memory: bool = False  # it was replaced before what it remembered could be read
    journal_id: str | None = None
    seq: int = 0
    public_key: str | None = None


class JournalWriter:
    """For one thread. What cannot be written now is kept, and written later."""

    def __init__(self, path: Path, door: str, capacity: int) -> None:
        self._path, self._door, self._capacity = path, door, capacity
        self._files = [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm")]
        self._key_file, self._head_file = path.with_suffix(".key"), path.with_suffix(".head")
        self._journal: Journal | None = None
        self._key: Ed25519PrivateKey | None = None
        self._pending: list[Event] = []
        self._saved: dict[str, Any] = {}
        self._inode = self._size = 0
        self._failed_s = self._replaced_s = -math.inf
        self.status = JournalStatus()

    def open_if_closed(self, now: Moment) -> Memory | None:
        """Returns what the journal remembers, if it has just been opened."""
        if self._journal and not self._is_in_place():
            self.close()
        if self._journal or now.mono_s - self._failed_s < RETRY_S:
            return None
        try:
            try:
                return self._open()
            except DamagedJournalError as error:
                self._set_aside(error, now)
                return self._open()
        except (JournalError, OSError) as error:
            self._fail(error, now)
            self.close()
            return None

    def note(self, event: Event) -> None:
        if len(self._pending) >= MAX_PENDING:  # the journal will say how many, and until when
            count = (self._pending.pop().count or 1) + 1
            event = Event(
                event="events_lost", time=event.time, time_trusted=event.time_trusted, count=count
            )
        self._pending.append(event)

    def flush(self, memory: Memory, now: Moment) -> None:
        if now.mono_s - self._failed_s >= RETRY_S:
            self.commit([], memory, now)

    def commit(self, events: Sequence[Event], memory: Memory, now: Moment) -> bool:
        """Write what is pending, and then `events`, which are not kept if that fails."""
        values = {key: value for key, value in memory if value != self._saved.get(key)}
        if not (self._journal and (events or values or self._pending or self.status.failing)):
            return False
        try:
            changed = memory.model_dump(mode="json", include=set(values))
            journal_id, seq = self._journal.commit([*self._pending, *events], changed)
        except JournalError as error:
            self._fail(error, now)
            if isinstance(error, DamagedJournalError):
                with suppress(OSError):
                    self._set_aside(error, now)
            return False
        self._saved |= values
        self._pending, self._failed_s = [], -math.inf
        if seq != self.status.seq:
            self._write_head(journal_id, seq)
        self._report(failing=False, journal_id=journal_id, seq=seq)
        return True

    def close(self) -> None:
        if self._journal:
            self._journal.close()
        self._journal = None

    def _open(self) -> Memory:
        self._require_usable_files()
        self._key = self._key or self._load_key()
        self._journal = Journal(self._path, self._door, self._capacity, self._key)
        try:
            memory = Memory.model_validate(self._journal.recall())
            self._check_records(self._journal)
        except ValidationError as error:
            raise DamagedJournalError(f"{self._path} remembers a damaged value") from error
        status = self._path.stat()
        self._inode, self._size = status.st_ino, status.st_size
        self._saved = dict(memory)
        self._report(public_key=key_text(self._key))
        return memory

    def _require_usable_files(self) -> None:
        for file in self._files:
            with suppress(OSError):
                file.chmod(0o600)
            if file.exists() and not (file.is_file() and os.access(file, os.R_OK | os.W_OK)):
                raise DamagedJournalError(f"{file} cannot be written")
        if self._path.exists() and not self._path.stat().st_size:  # SQLite would call it new
            raise DamagedJournalError(f"{self._path} is empty")

    def _check_records(self, journal: Journal) -> None:
        journal_id, seq = journal.head()
        self._report(journal_id=journal_id if seq else None, seq=seq)
        # SQLite drops the damaged end of its write-ahead log without a word.
        noted_id, noted_seq = self._read_head()
        if noted_seq > seq and (noted_id == journal_id or not seq):
            raise DamagedJournalError(f"{self._path} has lost records up to {noted_seq}")
        if not journal.is_whole_from(max(seq - CHECKED_RECORDS, 1)):
            self._found_damage(f"{self._path} has a damaged record")

    def _is_in_place(self) -> bool:
        """SQLite would go on writing to a file that has been deleted or cut short."""
        try:
            status = self._path.stat()
        except OSError:
            return False
        size_before, self._size = self._size, status.st_size
        return status.st_ino == self._inode and status.st_size >= size_before

    def _set_aside(self, cause: Exception, now: Moment) -> None:
        self.close()
        if now.mono_s - self._replaced_s < REPLACE_AT_MOST_EVERY_S:
            return
        earlier = len(list(self._path.parent.glob("damaged-journal-*")))
        folder = self._path.with_name(f"damaged-journal-{now.wall:%Y%m%d-%H%M%S}-{earlier + 1}")
        folder.mkdir(mode=0o700)
        try:
            for file in filter(Path.exists, (*self._files, self._head_file)):
                file.rename(folder / file.name)
        finally:
            with suppress(OSError):  # only an empty one goes, so that retries leave no litter
                folder.rmdir()
        self._found_damage(f"{cause}. It is now in {folder}, and a new journal begins")
        self._report(journal_id=None, seq=0, has_lost_memory=not self._saved)
        self._replaced_s = now.mono_s
        self._pending.insert(0, event_at(now, "journal_replaced"))

    def _load_key(self) -> Ed25519PrivateKey:
        """It is made here and never leaves the door, so nobody else can rewrite the chain."""
        try:
            if secret := read_checked(self._key_file):
                return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(secret.decode()))
        except DamagedFileError as error:
            self._found_damage(f"{error}; the journal gets a new key")
        key = Ed25519PrivateKey.generate()
        try:
            write_private(self._key_file, with_checksum(key.private_bytes_raw().hex().encode()))
        except OSError as error:
            self._found_damage(f"{self._key_file} cannot be written ({error.strerror})")
        return key

    def _read_head(self) -> tuple[str | None, int]:
        try:
            journal_id, seq = (read_checked(self._head_file) or b"none 0").split()
        except DamagedFileError as error:
            self._found_damage(str(error))
            with suppress(OSError):
                self._head_file.unlink()
            return None, 0
        return journal_id.decode(), int(seq)

    def _write_head(self, journal_id: str, seq: int) -> None:
        """In place and without a sync: after a power cut it may lag, but it is never ahead."""
        head = with_checksum(f"{journal_id} {seq:020}".encode())
        try:
            with self._head_file.open("r+b") as file:
                file.write(head)
        except OSError:
            with suppress(OSError):
                write_private(self._head_file, head)

    def _found_damage(self, message: str) -> None:
        log.error("%s", message)
        self._report(damages=self.status.damages + 1)

    def _fail(self, error: Exception, now: Moment) -> None:
        if not self.status.failing:
            log.error("%s; nobody is admitted until the journal can be written", error)
        self._failed_s = now.mono_s
        self._report(failing=True)

    def _report(self, **changes: Any) -> None:
        self.status = self.status._replace(**changes)
