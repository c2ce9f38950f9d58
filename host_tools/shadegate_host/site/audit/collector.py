"""Brings the archive up to date, by asking each door to replay what is not yet held.

The doors keep their journals, so nothing is lost when a collector dies: the next one asks again.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from shadegate.link.commands import new_command
from shadegate.link.messages import Reply, State
from shadegate_host.site.audit import faults
from shadegate_host.site.audit.archive import OWN_JOURNAL, Archive
from shadegate_host.site.audit.chain import Entry, read_entry
from shadegate_host.site.audit.schema import microseconds
from shadegate_host.site.broker import Broker, Message
from shadegate_host.site.doors import parse

STEP_S = 0.05
DIGESTS_EVERY_S = 10.0
RATE_PAUSE_S = 1.0
LAG_S = 3.0  # a door's state may be this far ahead of its records
RETRY_S = 300.0  # each request adds to the door's journal, so one that failed is not soon repeated
# A broker drops what a subscriber is too slow for, so doors with much to send take turns.
RECORDS_AT_ONCE, DOORS_AT_ONCE = 2000, 2
FORK_SEARCH_RECORDS = 1000


class _Replay:
    """The conversation with one door, until its chain is whole or it has no more to give."""

    def __init__(self, state: State, archive: Archive) -> None:
        self.door, self._head_seq = state.door, max(state.seq, 1)
        self._archive = archive
        # The newest record already held comes again: its hash vouches for all before it.
        held = archive.head(state.door, state.journal)
        self.wanted = range(max(min(held, state.seq), 1), self._head_seq + 1)
        self.trouble: str | None = None
        self.behind_us: int | None = None
        self._journal: str | None = None
        self._newest_seq = 0  # that it has sent
        self._tried: set[range] = set()
        self._ask_at_s: float | None = 0.0
        self._command_id = ""
        self._heard_s = 0.0
        self._ended = self._answered = self._redated = False

    def step(self, broker: Broker, patience_s: float) -> None:
        now_s = time.monotonic()
        if self._ask_at_s is not None:
            if now_s >= self._ask_at_s:
                self._ask(broker)
        elif self._ended and self._answered:
            self._plan()
        elif now_s - self._heard_s > patience_s:
            if self._answered or self._ended:
                self._plan()
            else:
                self._finish(f"it did not answer within {patience_s:g} s")

    def take_record(self, entry: Entry) -> None:
        self._journal, self._newest_seq = entry["journal"], max(self._newest_seq, entry["seq"])
        if entry["seq"] in self.wanted:
            self._heard_s = time.monotonic()
            self._ended |= entry["seq"] == self.wanted[-1]

    def take_reply(self, reply: Reply) -> None:
        if reply.id != self._command_id:
            return
        self.behind_us = microseconds(datetime.now(UTC)) - microseconds(reply.time)
        self._answered = reply.ok
        if reply.reason == "rate_limited":
            self._ask_at_s = time.monotonic() + RATE_PAUSE_S
        elif reply.reason in ("stale", "too_far_ahead") and not self._redated:
            self._redated, self._ask_at_s = True, 0.0
        elif not reply.ok:
            self._finish(f"it refused to replay ({reply.reason}: {reply.detail})")

    def _ask(self, broker: Broker) -> None:
        by_its_clock = datetime.fromtimestamp(time.time() - (self.behind_us or 0) / 1e6, UTC)
        command = new_command(
            "replay", self.door, by_its_clock, from_seq=self.wanted[0], to_seq=self.wanted[-1]
        )
        broker.publish(self.door, "command", command.payload())
        self._command_id, self._heard_s, self._ask_at_s = command.id, time.monotonic(), None
        self._ended = self._answered = False

    def _plan(self) -> None:
        if not self._journal:
            self._finish("it sent no records; check that the broker's ACL lets `audit` through")
            return
        checks = faults.unchecked(self._archive, self.door, with_holes=True)
        wanted = self._lacking([each for each in checks if each.source.journal == self._journal])
        # What a replay did not bring, the door no longer has, and that is a fault.
        if wanted and wanted not in self._tried:
            self._tried.add(wanted)
            self.wanted, self._ask_at_s = wanted, 0.0
            return
        for each in checks:
            faults.conclude(self._archive, each, self.behind_us)
        is_short = self._newest_seq < self._head_seq
        self._finish(f"it sent no record after {self._newest_seq}" if is_short else None)

    def _lacking(self, checks: list[faults.Check]) -> range:
        """It ends with a record that the door surely has, which marks the end of the replay."""
        holes = [hole for each in checks for hole in each.holes if hole.seq <= self._newest_seq]
        starts = [
            hole.number + 1 if hole.kind == "gap" else max(hole.seq - FORK_SEARCH_RECORDS, 1)
            for hole in holes
        ]
        if self._newest_seq < self._head_seq:
            return range(min([*starts, self._newest_seq]), self._head_seq + 1)
        return range(min(starts), max(hole.seq for hole in holes) + 1) if holes else range(0)

    def _finish(self, trouble: str | None) -> None:
        self.trouble, self.wanted = trouble, range(0)


class Collector:
    """For one connection and one thread. Give it each message, and call `step` between times."""

    def __init__(self, archive: Archive, broker: Broker, patience_s: float = 10.0) -> None:
        self._archive, self._broker, self._patience_s = archive, broker, patience_s
        self.troubles: dict[str, str] = {}  # by door, why its last replay failed
        self.behind_s: dict[str, float] = {}  # by door, how far its clock was behind then
        self._waiting: dict[str, _Replay] = {}
        self._active: dict[str, _Replay] = {}
        self._unsaved: list[tuple[Entry, bytes]] = []
        self._digests_s = time.monotonic()
        # For following doors as they work:
        self._states: dict[str, State] = {}
        self._online: set[str] = set()
        self._heard_seq: defaultdict[str, int] = defaultdict(int)
        self._due_s: dict[str, float] = {}  # when to ask each door that may be ahead
        self._caught_up: set[str] = set()
        broker.subscribe("audit", "reply")

    @property
    def pending(self) -> set[str]:
        return self._waiting.keys() | self._active.keys()

    def ask(self, state: State) -> None:
        """For all that this door has, once."""
        self._waiting[state.door] = _Replay(state, self._archive)

    def follow(self, message: Message) -> None:
        """Keep up with every door for good. It needs `availability` and `state` as well."""
        door = message.door
        if message.leaf == "availability":
            self._start_over(door)
            (self._online.add if message.payload == b"online" else self._online.discard)(door)
        elif message.leaf != "state":
            self.take(message)
        elif (state := parse(State, message.payload)) and state.door == door:
            before, self._states[door] = self._states.get(door, state), state
            if state.seq < before.seq or state.journal != before.journal:
                self._start_over(door)
            elif state.seq > self._heard_seq[door]:
                self._due_s.setdefault(door, time.monotonic() + LAG_S)

    def take(self, message: Message) -> None:
        door, replay = message.door, self._active.get(message.door)
        if message.retained or not (replay or door in self._online):
            return
        if replay and message.leaf == "reply" and (reply := parse(Reply, message.payload)):
            replay.take_reply(reply)
        entry = read_entry(message.payload) if message.leaf == "audit" else None
        # One door cannot speak for another, or for the site.
        if entry and entry["door"] == door and entry["journal"] != OWN_JOURNAL:
            self._unsaved.append((entry, message.payload))
            self._heard_seq[door] = max(self._heard_seq[door], entry["seq"])
            if replay:
                replay.take_record(entry)

    def step(self) -> None:
        """Saves and verifies what has come, and asks for what has not."""
        now_s = time.monotonic()
        self._save()
        for door in [door for door, due_s in self._due_s.items() if due_s <= now_s]:
            if door in self._online and door in self._states and door not in self.pending:
                del self._due_s[door]
                if door not in self._caught_up or self._states[door].seq > self._heard_seq[door]:
                    self.ask(self._states[door])
        for replay in list(self._waiting.values()):
            if self._has_room(replay):
                self._active[replay.door] = self._waiting.pop(replay.door)
        for replay in list(self._active.values()):
            if replay.wanted:
                replay.step(self._broker, self._patience_s)
            if not replay.wanted:
                self._finish(self._active.pop(replay.door))
        if now_s - self._digests_s > DIGESTS_EVERY_S:
            self._archive.update_digests()
            self._digests_s = now_s

    def _start_over(self, door: str) -> None:
        self._waiting.pop(door, None)
        self._active.pop(door, None)
        self._caught_up.discard(door)
        self._heard_seq[door], self._due_s[door] = 0, 0.0

    def _save(self) -> None:
        if not self._unsaved:
            return
        newest = {entry["door"]: entry for entry, _ in self._unsaved}
        live = (newest.keys() & self._caught_up) - self.pending
        with self._archive.transaction():
            self._archive.add(self._unsaved)
            for door in live:
                self._verify_live(door, newest[door])
        self._unsaved.clear()

    def _verify_live(self, door: str, newest: Entry) -> None:
        checks = faults.unchecked(self._archive, door, with_holes=False)
        if any(each.holes for each in checks):
            self._start_over(door)
            return
        made_us = microseconds(datetime.fromisoformat(newest["time"]))
        for each in checks:  # it was made just now, whatever its clock says
            faults.conclude(self._archive, each, microseconds(datetime.now(UTC)) - made_us)

    def _has_room(self, replay: _Replay) -> bool:
        asked = sum(len(each.wanted) for each in (*self._active.values(), replay))
        return len(self._active) < DOORS_AT_ONCE or asked <= RECORDS_AT_ONCE

    def _finish(self, replay: _Replay) -> None:
        door = replay.door
        if replay.behind_us is not None:
            self.behind_s[door] = replay.behind_us / 1e6
        if replay.trouble:
            self.troubles[door] = replay.trouble
            self._due_s[door] = time.monotonic() + RETRY_S
        else:
            self.troubles.pop(door, None)
            self._caught_up.add(door)


def collect(
    archive: Archive,
    broker: Broker,
    states: Mapping[str, State],
    patience_s: float,
    progress: Callable[[int], None],
) -> Collector:
    """Once, from these doors. `progress` is told how many are done."""
    collector = Collector(archive, broker, patience_s)
    for state in states.values():
        collector.ask(state)
    while collector.pending:
        for message in broker.messages(STEP_S):
            collector.take(message)
        collector.step()
        progress(len(states) - len(collector.pending))
    return collector
