"""Brings the archive up to date, by asking each door to replay what is not yet held."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from shadegate.link.commands import new_command
from shadegate.link.messages import Reply
from shadegate.link.verifier import RATE
from shadegate_host.site.audit.archive import Archive, Source
from shadegate_host.site.audit.chain import Entry, Findings, read_entry
from shadegate_host.site.broker import Broker, Message
from shadegate_host.site.doors import parse

STEP_S = 0.05
SAVE_EVERY_S = 2.0
# A broker drops what a subscriber is too slow for, so doors with much to send take turns.
RECORDS_AT_ONCE = 2000
DOORS_AT_ONCE = 2


class _Errand:
    """The conversation with one door."""

    def __init__(self, door: str, head_seq: int, archive: Archive, findings: Findings) -> None:
        self.door, self._head_seq = door, max(head_seq, 1)
        self._archive, self._findings = archive, findings
        self._source: Source | None = None
        self._newest_seq = self._head_seq  # rises as the door goes on working
        # The newest record already held comes again: its hash vouches for all before it.
        held = max((archive.head(source) for source in archive.sources(door)[-1:]), default=1)
        self.wanted = range(max(min(held, head_seq), 1), self._head_seq + 1)
        self._ask_at_s: float | None = 0.0
        self._command_id = ""
        self._heard_s = 0.0
        self._filling = self._gained = self._ended = self._answered = False

    def step(self, broker: Broker, patience_s: float) -> None:
        now_s = time.monotonic()
        if self._ask_at_s is not None:
            if now_s >= self._ask_at_s:
                self._ask(broker)
        elif self._ended:
            self._plan()
        elif now_s - self._heard_s > patience_s:
            if self._answered and (self._gained or not self._filling):
                self._plan()
            else:
                self._fail(f"it did not answer within {patience_s:g} s")

    def take_record(self, entry: Entry, text: bytes) -> None:
        if not self._source:
            self._archive.check_continues(entry, self._head_seq, self._findings)
            self._source = self._archive.source_of(entry)
        is_new = self._archive.add(entry, text)
        self._newest_seq = max(self._newest_seq, entry["seq"])
        if entry["seq"] in self.wanted:
            self._heard_s = time.monotonic()
            self._gained |= is_new
            self._ended |= entry["seq"] == self.wanted[-1]

    def take_reply(self, reply: Reply) -> None:
        if reply.id != self._command_id:
            return
        self._answered = reply.ok
        if reply.reason == "rate_limited":
            self._ask_at_s = time.monotonic() + RATE.refill_s
        elif not reply.ok:
            self._fail(f"it refused to replay ({reply.reason}: {reply.detail})")

    def _ask(self, broker: Broker) -> None:
        now = datetime.now(UTC)
        command = new_command(
            "replay", self.door, now, from_seq=self.wanted[0], to_seq=self.wanted[-1]
        )
        broker.publish(self.door, "command", command.payload())
        self._command_id, self._heard_s, self._ask_at_s = command.id, time.monotonic(), None
        self._gained = self._ended = self._answered = False

    def _plan(self) -> None:
        if not self._source:
            self._fail("it sent no records; check that the broker's ACL lets `audit` through")
            return
        missing = self._archive.missing(self._source, self._newest_seq)
        # What a whole replay did not bring, the door no longer has; verification reports it.
        if not missing or (self._filling and not self._gained):
            self.wanted = range(0)
            return
        # One more, since a record that the door surely has must mark the end.
        self.wanted = range(missing.start, missing.stop + (missing.stop <= self._newest_seq))
        self._filling, self._ask_at_s = True, 0.0

    def _fail(self, why: str) -> None:
        self._findings.add(why)
        self.wanted = range(0)


def collect(
    broker: Broker,
    archive: Archive,
    heads: Mapping[str, int],
    findings: Mapping[str, Findings],
    patience_s: float,
    finished: Callable[[], None],
) -> None:
    """`heads` has the newest `seq` of each door to ask. `finished` is called once for each."""
    waiting = deque(_Errand(door, seq, archive, findings[door]) for door, seq in heads.items())
    active: dict[str, _Errand] = {}
    broker.subscribe("audit", "reply")
    saved_s = time.monotonic()
    try:
        while waiting or active:
            while waiting and _has_room(active, waiting[0]):
                active[waiting[0].door] = waiting[0]
                waiting.popleft()
            for errand in list(active.values()):
                errand.step(broker, patience_s)
                if not errand.wanted:
                    del active[errand.door]
                    finished()
            for message in broker.messages(STEP_S):
                if message.door in active and not message.retained:
                    _hand_over(message, active[message.door])
            if time.monotonic() - saved_s > SAVE_EVERY_S:
                archive.save()
                saved_s = time.monotonic()
    finally:
        archive.save()


def _has_room(active: Mapping[str, _Errand], errand: _Errand) -> bool:
    asked = sum(len(each.wanted) for each in (*active.values(), errand))
    return len(active) < DOORS_AT_ONCE or asked <= RECORDS_AT_ONCE


def _hand_over(message: Message, errand: _Errand) -> None:
    if message.leaf == "reply" and (reply := parse(Reply, message.payload)):
        errand.take_reply(reply)
    entry = read_entry(message.payload) if message.leaf == "audit" else None
    if entry and entry["door"] == message.door:  # one door cannot speak for another
        errand.take_record(entry, message.payload)
