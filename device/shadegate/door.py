"""Joins the controller to the journal, the lock and the link's outbox. For one thread."""

import logging
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from shadegate.access.terms import Standing
from shadegate.access.time_trust import Moment
from shadegate.config import Config
from shadegate.controller import actions, events
from shadegate.controller.controller import AccessController, Flashing, Keys
from shadegate.hardware.feedback import Cue
from shadegate.link.messages import Reply
from shadegate.link.outbox import Outbox
from shadegate.store.journal_writer import JournalStatus, JournalWriter
from shadegate.store.memory import Memory

log = logging.getLogger(__name__)

SAVE_DELIVERY_EVERY_S = 10.0  # spares the SD card; a crash only sends those records again


class Output(Protocol):
    """What lets people in and tells them so."""

    def grant(self, expires_mono_s: float) -> None: ...
    def cancel_grant(self) -> None: ...
    def cue(self, cue: Cue) -> None: ...
    def heartbeat(self, standing: Standing | None) -> None: ...


class Panel(Protocol):
    def send(self, order: actions.SendCard) -> None: ...
    def cancel(self) -> None: ...


class Door:
    def __init__(
        self,
        config: Config,
        keys: Keys,
        model_id: str | None,
        output: Output,
        now: Callable[[], Moment],
        judge_again: Callable[[bool], None] = lambda _: None,
        panel: Panel | None = None,
    ) -> None:
        self._settings = settings = config.door
        self._output, self._now, self._judge_again = output, now, judge_again
        self._panel = panel
        self._journal = JournalWriter(settings.journal_file, settings.name, settings.journal_events)
        self._journal_status = JournalStatus()
        self._delivered_seq, self._delivery_noted_s = 0, -math.inf
        self.controller = AccessController(config, keys, model_id, self._is_marked_locked_down())
        self.outbox = Outbox()
        self.flashing: Flashing = "unwanted"  # the camera's thread reads it
        for action in self.controller.start(self._open_journal(), now()):
            self._perform(action)

    def handle(self, event: events.Event) -> Reply | None:
        """Step the controller until it is at rest, and publish. Returns any command's reply."""
        pending = deque([event])
        if memory := self._open_journal():
            pending.appendleft(events.MemoryRecalled(memory))
        done = self._step_through(pending)
        # Twice, since a write that fails or recovers changes an alarm, which is written too.
        for _ in range(2):
            self._journal.flush(self._memory(), self._now())
            done += self._step_through(deque())
        self._publish(done)
        return next((each.reply for each in done if isinstance(each, actions.Answer)), None)

    def tick(self, devices: events.Tick) -> None:
        with suppress(OSError):  # as a rule, there is no such file
            self._settings.end_lockdown_file.unlink()
            self.handle(events.LockdownEndedAtDoor())
        self.handle(devices)

    def close(self) -> None:
        self._delivery_noted_s = -math.inf
        self._journal.flush(self._memory(), self._now())
        self._journal.close()
        self.outbox.wakeup.close()

    def _step_through(self, pending: deque[events.Event]) -> list[actions.Action]:
        done: list[actions.Action] = []
        while pending or self._journal.status != self._journal_status:
            if self._journal.status != self._journal_status:
                self._journal_status = self._journal.status
                pending.appendleft(events.JournalChanged(self._journal_status))
            for action in self.controller.step(pending.popleft(), self._now()):
                done.append(action)
                if isinstance(action, actions.Commit):
                    written = self._journal.commit([action.record], self._memory(), self._now())
                    pending.appendleft(events.Committed(action.then, written))
                else:
                    self._perform(action)
            # Before the disk, so that a door that stands unlocked locks at once.
            self._output.heartbeat(self.controller.standing)
        return done

    def _perform(self, action: actions.Action) -> None:
        match action:
            case actions.Note(record):
                self._journal.note(record)
            case actions.Grant() | actions.SendCard() | actions.CancelGrant() | actions.Play():
                self._work_outputs(action)
            case actions.JudgeAgain(wanted):
                self._judge_again(wanted)
            case actions.MarkLockdown(active):
                self._mark_lockdown(active)
            case actions.SendEnrolment(sealed):
                self.outbox.parcels.append(("enrolment", sealed))
            case actions.SendRosterCopy():
                self._send_roster_copy()
            case actions.ReplayJournal(from_seq, to_seq):
                newest_seq = self._journal.status.seq
                self.outbox.audit.send_again(
                    range(from_seq, min(to_seq or newest_seq, newest_seq) + 1)
                )

    def _work_outputs(self, action: actions.Action) -> None:
        match action:
            case actions.Grant(expires_mono_s):
                self._output.grant(expires_mono_s)
            case actions.SendCard() if self._panel:
                self._panel.send(action)
            case actions.CancelGrant():
                self._output.cancel_grant()
                if self._panel:
                    self._panel.cancel()
            case actions.Play(cue):
                self._output.cue(cue)

    def _publish(self, done: list[actions.Action]) -> None:
        now, outbox = self._now(), self.outbox
        self.flashing = self.controller.flashing(now)
        outbox.publish_state(self.controller.state(outbox.audit.unreadable, now))
        for action in done:
            if isinstance(action, actions.Announce):
                outbox.announce(action.message, now.mono_s)

    def _open_journal(self) -> Memory | None:
        if memory := self._journal.open_if_closed(self._now()):
            self._delivered_seq = min(memory.delivered_seq, self._journal.status.seq)
            self.outbox.begin_audit(self._delivered_seq)
        return memory

    def _memory(self) -> Memory:
        now = self._now()
        if now.mono_s - self._delivery_noted_s >= SAVE_DELIVERY_EVERY_S:
            self._delivered_seq = self.outbox.audit.delivered_seq
            self._delivery_noted_s = now.mono_s
        return self.controller.memory(self._delivered_seq, now)

    def _is_marked_locked_down(self) -> bool:
        with suppress(OSError):  # a folder that cannot be read has no journal, and admits nobody
            return self._settings.lockdown_file.exists()
        return False

    def _mark_lockdown(self, active: bool) -> None:
        try:
            if active:
                self._settings.lockdown_file.touch(0o600)
            else:
                self._settings.lockdown_file.unlink(missing_ok=True)
        except OSError as error:
            log.error("%s cannot be changed (%s)", self._settings.lockdown_file, error.strerror)

    def _send_roster_copy(self) -> None:
        """As it came, still sealed, for a site that was restored from an older backup."""
        try:
            sealed = self._settings.sealed_roster_file.read_bytes()
        except OSError as error:
            log.error("the sealed roster cannot be read (%s)", error)
        else:
            self.outbox.parcels.append(("roster_copy", sealed))
