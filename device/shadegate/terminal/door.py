"""How the door stands, and the one path by which software releases its lock."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from importlib.metadata import version
from typing import Any, Literal
from uuid import uuid4

from shadegate.access.budget import AttemptBudget, SpoofWatch
from shadegate.access.lock import LockStatus
from shadegate.access.policy import Situation
from shadegate.access.roster import Roster
from shadegate.access.terms import Alarm, Method
from shadegate.access.time_trust import Moment
from shadegate.clock import Clock
from shadegate.config import Config
from shadegate.identity.gallery import Gallery
from shadegate.link.messages import PROTOCOL, AlarmChange, Health, State
from shadegate.link.outbox import Outbox
from shadegate.link.sealing import RosterRefusal, SecretKey
from shadegate.outputs.lock import LockProcess, Report
from shadegate.store.records import Event, EventKind
from shadegate.terminal.enrolling import Enrolling
from shadegate.terminal.logbook import Logbook, event_at

log = logging.getLogger(__name__)

RELEASE = version("shadegate")
SAVE_DELIVERY_EVERY_S = 10.0  # spares the SD card; a crash only sends those records again

_LOCK_ALARMS: tuple[Alarm, ...] = "forced", "held_open", "tamper", "emergency_release"
# Apart, so that a photo cannot slow those who also carry a card.
_BUDGETED: tuple[Method, ...] = "face", "card_and_face"


class Door:
    """Shared by the daemon's threads. Each reads and changes it only inside `turn`."""

    def __init__(self, config: Config, lock: LockProcess, logbook: Logbook, clock: Clock) -> None:
        self.settings, self.lock, self.logbook = config.door, lock, logbook
        self._clock, self._mutex = clock, threading.Lock()
        self.outbox = Outbox(logbook.recall("delivered_seq", 0))
        self.roster, self.gallery = Roster(version=0), Gallery({})
        self.ring_needs_card = False
        self.stored_revision: str | None = None
        self.roster_refusal: RosterRefusal | None = None
        self.key = SecretKey.read(config.roster.key_file) if config.roster else None
        self.enrolling = Enrolling(self.key, logbook, self.outbox)
        self.devices: dict[str, Any] = {"camera": "starting", "card_reader": "starting"}
        self.status = LockStatus()
        self.spoofs = SpoofWatch(config.attempts)
        self._alarms: set[Alarm] = set(logbook.recall("alarms", []))
        self._delivery_saved_s = -math.inf
        self._stopped = False
        now = clock.now()
        self._time_trusted = now.trusted
        # The time spent stopped gives nothing back, so a power cut buys no attempts.
        spent = logbook.recall("attempts_spent", {})
        self.budgets = {
            method: AttemptBudget(config.attempts, spent.get(method, 0), now.mono_s)
            for method in _BUDGETED
        }
        if "repeated_spoofs" in self._alarms:
            self.spoofs.raise_alarm(now.mono_s)
        if self.settings.lockdown_file.exists():
            self.begin_lockdown()
        self.note(now, "started")

    @property
    def lockdown(self) -> bool:
        return self.logbook.recall("lockdown", False)

    @property
    def emergency_release(self) -> bool:
        return self.status.release == "emergency_release"

    @contextmanager
    def turn(self) -> Iterator[Moment]:
        """Sole use of the door. Afterwards, what changed is journalled and published."""
        with self._mutex:
            now = self._clock.now()
            self._follow_clock(now)
            try:
                yield now
            finally:
                self._settle(now)

    def situation(self, now: Moment) -> Situation:
        time = now.wall if now.trusted else None
        door, entry = self.settings.name, self.settings.entry
        modes = self.lockdown, self.emergency_release
        return Situation(door, time, entry, *modes, self.gallery.usable, self.ring_needs_card)

    def release(
        self, event: Event, since_mono_s: float
    ) -> Literal["stale", "journal_failed"] | None:
        """Journal `event`, and only then let the lock go. Returns why not, or None."""
        if self._stopped or not self._is_fresh(since_mono_s):
            return "stale"
        if not self.logbook.write_now(event, {}):
            return "journal_failed"
        if not self._is_fresh(since_mono_s):  # the disk was slow, and the visitor may have gone
            return "stale"
        self.lock.grant(since_mono_s + self.settings.max_grant_age_s)
        return None

    def note(self, now: Moment, kind: EventKind, **details: Any) -> None:
        self.logbook.note(event_at(now, kind, **details))

    def set_alarm(self, alarm: Alarm, active: bool, now: Moment) -> None:
        if active == (alarm in self._alarms):
            return
        self._alarms ^= {alarm}
        log.warning("the alarm %s is %s", alarm, "raised" if active else "cleared")
        change = AlarmChange(
            id=str(uuid4()), time=now.wall, door=self.settings.name, alarm=alarm, active=active
        )
        self.note(now, "alarm", id=change.id, alarm=alarm, active=active)
        self.logbook.remember("alarms", sorted(self._alarms))
        self.outbox.alarms.append(change)

    def follow_lock(self, report: Report, now: Moment) -> None:
        """Journal what the lock's loop has already done, at the time that it did it."""
        then = now._replace(wall=now.wall - timedelta(seconds=now.mono_s - report.mono_s))
        before, self.status = self.status, report.status
        if self.status.exits != before.exits:
            self.note(then, "exit_button")
        if (is_open := self.status.door_open) != before.door_open:
            self.note(then, "door_opened" if is_open else "door_closed")
        if (release := self.status.release) != before.release:
            self.note(then, "unlocked" if release else "locked", release=release)
        for alarm in _LOCK_ALARMS:
            self.set_alarm(alarm, alarm in self.status.alarms, then)

    def begin_lockdown(self) -> None:
        self.logbook.remember("lockdown", True)
        # An empty file too, which a full disk still takes and which outlasts a damaged journal.
        with suppress(OSError):
            self.settings.lockdown_file.touch(0o600)

    def end_lockdown(self, event: Event) -> bool:
        if ended := self.logbook.write_now(event, {"lockdown": False}):
            self.settings.lockdown_file.unlink(missing_ok=True)
        return ended

    def obey_local_request(self, now: Moment) -> None:
        """The way out of a lockdown for an owner who has no broker, key or trusted time."""
        with suppress(OSError):  # as a rule, there is no such file
            self.settings.end_lockdown_file.unlink()
            self.end_lockdown(event_at(now, "command", action="end_lockdown"))

    def stop(self, now: Moment) -> None:
        """End the lock's loop, which locks the door. Nothing is granted afterwards."""
        self._stopped = True
        self.lock.close()
        if self.status.release:
            self.note(now, "locked")
        self.status = self.status._replace(release=None)
        self.note(now, "stopped")
        self._delivery_saved_s = -math.inf

    def _is_fresh(self, since_mono_s: float) -> bool:
        # Written as a pass, so that a NaN denies.
        return 0 <= self._clock.now().mono_s - since_mono_s <= self.settings.max_grant_age_s

    def _follow_clock(self, now: Moment) -> None:
        if now.trusted != self._time_trusted:
            self._time_trusted = now.trusted
            log.warning("the clock is %s trusted", "now" if now.trusted else "no longer")
            self.note(now, "clock")

    def _settle(self, now: Moment) -> None:
        self.set_alarm("repeated_spoofs", self.spoofs.alarming(now.mono_s), now)
        self.set_alarm("roster_expired", now.trusted and self.roster.is_expired(now.wall), now)
        spent = {method: budget.spent(now.mono_s) for method, budget in self.budgets.items()}
        self.logbook.remember("attempts_spent", spent)
        if now.mono_s - self._delivery_saved_s >= SAVE_DELIVERY_EVERY_S:
            self._delivery_saved_s = now.mono_s
            self.logbook.remember("delivered_seq", self.outbox.delivered_seq)
        # Before the flush, so that one failed write alarms even if the next succeeds.
        self.set_alarm("journal_failed", self.logbook.failing, now)
        self.logbook.flush()
        outbox, before = self.outbox, self.outbox.state
        outbox.state = self._state(now)
        if outbox.state != before or outbox.decisions:
            outbox.wake()

    def _state(self, now: Moment) -> State:
        status = self.status
        usual: Literal["lockdown", "normal"] = "lockdown" if self.lockdown else "normal"
        reading: Literal["unreadable", "ok"] = "unreadable" if self.outbox.unreadable else "ok"
        return State(
            door=self.settings.name,
            lock="unlocked" if status.release else "locked",
            release=status.release,
            contact=None if status.door_open is None else "open" if status.door_open else "closed",
            mode="emergency_release" if self.emergency_release else usual,
            lockdown=self.lockdown,
            alarms=tuple(sorted(self._alarms)),
            health=Health(
                **self.devices,
                journal="failing" if self.logbook.failing else reading,
                clock="trusted" if now.trusted else "untrusted",
            ),
            entry=self.settings.entry,
            attempts_left=self.budgets["face"].left(now.mono_s),
            roster_version=self.roster.version,
            roster_revision=self.stored_revision,
            roster_refusal=self.roster_refusal,
            face_alone_safe=self.gallery.usable,
            ring_needs_card=self.ring_needs_card,
            people=len(self.roster.people),
            seq=self.logbook.seq,
            protocol=PROTOCOL,
            version=RELEASE,
        )
