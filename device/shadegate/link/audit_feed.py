"""Sends the journal from disk, in order, and moves on only as the broker acknowledges it."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from paho.mqtt.client import MQTTMessageInfo

from shadegate.store.journal import DamagedJournalError, JournalError, JournalReader

log = logging.getLogger(__name__)

WINDOW = 32  # records that may await their acknowledgement

_Row = tuple[int, str | None]  # a damaged record has no text


class AuditCursor:
    """How far one journal has been sent. It outlasts connections."""

    def __init__(self, delivered_seq: int = 0) -> None:
        self.delivered_seq = delivered_seq  # the broker has acknowledged the journal up to here
        self.replay = range(0)  # the records that were asked for and are still to be sent again
        self.damaged = False  # a record was passed over
        self.held_up = False  # the journal cannot be read just now

    @property
    def unreadable(self) -> bool:
        return self.damaged or self.held_up

    def acknowledge(self, seq: int) -> None:
        self.delivered_seq = seq

    def send_again(self, wanted: range) -> None:
        self.replay = wanted

    def pass_over(self, seq: int, error: JournalError) -> None:
        if not self.damaged:
            log.error("%s; `audit` passes over record %d, and any like it", error, seq)
        self.damaged = True

    def hold_up(self, seq: int, error: JournalError | None) -> None:
        if error and not self.held_up:
            log.error("%s; `audit` is held up at record %d", error, seq)
        self.held_up = error is not None


class AuditFeed:
    """For one connection. The next one starts again after the last acknowledged record."""

    def __init__(
        self, path: Path, cursor: AuditCursor, publish: Callable[[str], MQTTMessageInfo]
    ) -> None:
        self._path, self.cursor, self._publish = path, cursor, publish
        self._journal: JournalReader | None = None
        self._sent_seq = cursor.delivered_seq
        self._in_flight: deque[tuple[MQTTMessageInfo, int]] = deque()

    def pump(self, newest_seq: int) -> bool:
        """Returns whether to pump again at once, since no acknowledgement will prompt it."""
        cursor = self.cursor
        while self._in_flight and self._in_flight[0][0].is_published():
            cursor.acknowledge(self._in_flight.popleft()[1])
        # New records go first, so that a long replay cannot hide what is happening now.
        for seq, record in (new := self._next(range(self._sent_seq + 1, newest_seq + 1))):
            self._sent_seq = seq
            self._send(record)
        for seq, record in (old := self._next(cursor.replay)):
            cursor.send_again(range(seq + 1, cursor.replay.stop))
            if seq < cursor.replay.stop:  # it is not, if all those wanted have been dropped
                self._send(record)
        return bool(new or old) and not self._in_flight

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def _send(self, record: str | None) -> None:
        if record is not None:
            self._in_flight.append((self._publish(record), self._sent_seq))

    def _next(self, wanted: range) -> Sequence[_Row]:
        if not (room := min(WINDOW - len(self._in_flight), len(wanted))):
            return []
        try:
            self._journal = self._journal or JournalReader(self._path)
            rows = self._read(self._journal, wanted.start, room)
        except JournalError as error:
            # This may pass, so nothing is skipped. The link must live, to hear of revocations.
            self.cursor.hold_up(wanted.start, error)
            return []
        self.cursor.hold_up(wanted.start, None)
        return rows

    def _read(self, journal: JournalReader, from_seq: int, limit: int) -> Sequence[_Row]:
        """Up to the first damaged record, or else that one alone."""
        try:
            return journal.read(from_seq, limit)
        except DamagedJournalError as error:
            if limit > 1:
                return self._read(journal, from_seq, limit // 2)
            self.cursor.pass_over(from_seq, error)
            return [(from_seq, None)]
