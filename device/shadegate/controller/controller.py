"""The one owner of a door's state. Each event is a step, which returns what is to be done."""

import logging
import math
from datetime import timedelta
from importlib.metadata import version
from typing import Literal, NamedTuple

from shadegate.access.budget import AttemptBudget, SpoofWatch
from shadegate.access.lock import LockStatus
from shadegate.access.policy import Situation
from shadegate.access.roster import Roster
from shadegate.access.terms import Alarm, KeptLocked, Standing, Wait
from shadegate.access.time_trust import Moment
from shadegate.camera.listener import cue_for
from shadegate.config import Config
from shadegate.controller import events
from shadegate.controller.actions import Action, CancelGrant, Commit, Note, Play
from shadegate.controller.alarms import LOCK_ALARMS, Alarms
from shadegate.controller.commands import CommandHandler
from shadegate.controller.decisions import Decisions, Outcome
from shadegate.controller.enrolment import LiveEnrolment
from shadegate.controller.entry import Context, EntryHandler
from shadegate.controller.lockdown import Lockdown
from shadegate.controller.standing import StandingUnlock
from shadegate.identity.gallery import Gallery
from shadegate.link.messages import PROTOCOL, Health, State
from shadegate.link.sealing import SecretKey
from shadegate.link.verifier import CommandVerifier
from shadegate.store.journal_writer import JournalStatus
from shadegate.store.memory import Memory
from shadegate.store.records import event_at

log = logging.getLogger(__name__)

RELEASE = version("shadegate")
DARK_AFTER_CARD_S = 10.0  # whoever enters by card alone may not want to be flashed
PASSING_S = 3.0  # until then the face in view is theirs, and is not waiting
WAITING_LAPSES_S = 1.5
DAMAGE_ALARM_S = 3600.0  # the door mends itself, but its disk wants a look
# With any of these a door does not stand unlocked.
FAULTS: frozenset[Alarm] = frozenset(
    {
        "tamper",
        "journal_failed",
        "roster_rejected",
        "roster_expired",
        "camera_failed",
        "card_reader_failed",
        "panel_failed",
    }
)

Flashing = Literal["allowed", "unwanted", Wait]


class Keys(NamedTuple):
    door: SecretKey | None = None  # opens rosters, and seals what is enrolled
    shared: str | None = None  # Home Assistant's


class AccessController:
    def __init__(
        self, config: Config, keys: Keys, model_id: str | None, lockdown_marked: bool
    ) -> None:
        """`model_id` is the embedder's, or None at a door without a camera."""
        self._settings, self._rated = config.door, config.lock.continuous
        name = config.door.name
        self._alarms, self._lockdown = Alarms(name), Lockdown(lockdown_marked)
        self._standing = StandingUnlock(name)
        self._budget, self._spoofs = AttemptBudget(config.attempts), SpoofWatch(config.attempts)
        self._verifier = CommandVerifier(name, config.commands, keys.shared)
        self._enrolment = LiveEnrolment(keys.door, model_id, config.cards is not None)
        self._decisions = Decisions(config, self._person_entered)
        self._entry = EntryHandler(
            config.door.face_after_card_s,
            self._budget,
            self._spoofs,
            self._enrolment,
            self._decisions,
        )
        self._commands = CommandHandler(
            name, self._verifier, self._lockdown, self._standing, self._enrolment, self._decisions
        )
        self._people = events.RosterChanged(Roster(version=0), Gallery({}))
        self._devices, self._journal = events.Tick(), JournalStatus()
        self._lock: LockStatus | None = None  # until its first report
        self._damaged_until_s: dict[Alarm, float] = {}
        self._waiting: Wait | None = None
        self._waiting_until_s = self._dark_until_s = -math.inf
        self._time_trusted: bool | None = None
        self._stopped = False

    @property
    def roster(self) -> Roster:
        return self._people.roster

    @property
    def standing(self) -> Standing | None:
        """Why the door is to stand unlocked, if it is."""
        return self._standing.cause

    def start(self, memory: Memory | None, now: Moment) -> list[Action]:
        self._time_trusted = now.trusted
        if memory:
            self._recall(memory, now)
        return [Note(event_at(now, "started"))]

    def step(self, event: events.Event, now: Moment) -> list[Action]:
        actions = self._follow_time(now) + self._handle(event, now)
        actions += self._alarms.update(self._active_alarms(now), now)
        self._standing.update(self.roster, self._obstacle_to_standing(now), now)
        return actions

    def flashing(self, now: Moment) -> Flashing:
        """Whether the ring may flash at a new face, or else why not."""
        if self._emergency or self._stopped:
            return "unwanted"
        if self._entry.awaits_face or self._enrolment.awaits(now) == "face":
            return "allowed"
        if "face" not in self._settings.entry or self.standing:
            return "unwanted"
        if now.mono_s < self._dark_until_s:
            is_passing = self._dark_until_s - now.mono_s > DARK_AFTER_CARD_S - PASSING_S
            return "unwanted" if is_passing else "after_card"
        return "allowed" if self._budget.left("face", now.mono_s) else "attempts"

    def memory(self, delivered_seq: int, now: Moment) -> Memory:
        return Memory.model_validate(
            {
                "lockdown": self._lockdown.active,
                "lockdown_causes": self._lockdown.causes,
                "attempts_spent": self._budget.spent(now.mono_s),
                "commands": self._verifier.ledger(),
                "delivered_seq": delivered_seq,
                **self._alarms.memory(),
                **self._standing.memory(),
            }
        )

    def state(self, unreadable: bool, now: Moment) -> State:
        """`unreadable` is whether the link has trouble reading the journal."""
        lock, people, lockdown = self._lock or LockStatus(), self._people, self._lockdown.active
        usual: Literal["lockdown", "normal"] = "lockdown" if lockdown else "normal"
        reading = "unreadable" if unreadable else "ok"
        health = {
            "camera": self._devices.camera,
            "card_reader": self._devices.card_reader,
            "panel": self._devices.panel,
            "journal": "failing" if self._journal.failing else reading,
            "clock": "trusted" if now.trusted else "untrusted",
        }
        return State(
            door=self._settings.name,
            lock=("unlocked" if lock.release else "locked") if self._decisions.has_relay else None,
            release=lock.release,
            contact=None if lock.door_open is None else "open" if lock.door_open else "closed",
            mode="emergency_release" if self._emergency else usual,
            lockdown=lockdown,
            alarms=tuple(sorted(self._alarms.active)),
            health=Health.model_validate(health),
            entry=self._settings.entry,
            attempts_left=self._budget.left("face", now.mono_s),
            roster_version=people.roster.version,
            roster_revision=people.stored_revision,
            roster_refusal=people.refusal,
            face_alone_safe=people.gallery.usable,
            ring_needs_card=self._devices.ring_needs_card,
            people=len(people.roster.people),
            faces=len(people.gallery),
            waiting=self._waiting,
            held_open_until=self._standing.held_until,
            can_stand_unlocked=self._rated,
            kept_locked=self._standing.kept_locked,
            enrolling=self._enrolment.awaits(now),
            seq=self._journal.seq,
            journal=self._journal.journal_id,
            journal_key=self._journal.public_key,
            protocol=PROTOCOL,
            version=RELEASE,
        )

    def _handle(self, event: events.Event, now: Moment) -> list[Action]:
        match event:
            case events.CardShown():
                return self._entry.card_shown(event, self._context(now))
            case events.FaceJudged():
                return self._wait(None, now) + self._entry.face_judged(event, self._context(now))
            case events.CommandReceived():
                obstacle, sealed = self._obstacle_to_standing(now), self._people.has_sealed_copy
                return self._commands.receive(event, obstacle, sealed, now)
            case events.Committed(then, is_done) | events.CardSendingEnded(then, is_done):
                return then(is_done, now)
            case events.VisitorAdvised(advice):
                return [Play(cue_for(advice))]
            case events.VisitorWaiting(cause):
                return [*self._wait(cause, now), Play("wait")]
            case events.LockdownEndedAtDoor():
                record = event_at(now, "command", action="end_lockdown")
                return [Commit(record, lambda written, _: self._lockdown.end() if written else [])]
        return self._follow_parts(event, now)

    def _follow_parts(self, event: events.Event, now: Moment) -> list[Action]:
        match event:
            case events.LockChanged():
                return self._follow_lock(event, now)
            case events.RosterChanged():
                return self._follow_roster(event, now)
            case events.JournalChanged(status):
                self._follow_journal(status, now)
            case events.MemoryRecalled(memory):
                self._recall(memory, now)
            case events.Tick():
                self._devices = event
                if not self._journal.failing:  # it may have been when the roster came
                    return self._lockdown.follow_site_end(self.roster, now)
            case events.Stopping():
                return self._stop(now)
        return []

    def _follow_time(self, now: Moment) -> list[Action]:
        actions = self._entry.expire_claim(self._context(now))
        if now.mono_s > self._waiting_until_s:
            actions += self._wait(None, now)
        if now.trusted != self._time_trusted:
            self._time_trusted = now.trusted
            log.warning("the clock is %s trusted", "now" if now.trusted else "no longer")
            actions.append(Note(event_at(now, "clock")))
        return actions

    def _follow_lock(self, change: events.LockChanged, now: Moment) -> list[Action]:
        """Journal what the lock's loop has already done, at the time that it did it."""
        then = now._replace(wall=now.wall - timedelta(seconds=now.mono_s - change.mono_s))
        before, status = self._lock or LockStatus(), change.status
        self._lock, records = status, []
        if status.exits != before.exits:
            records.append(event_at(then, "exit_button"))
        if status.door_open != before.door_open:
            records.append(event_at(then, "door_opened" if status.door_open else "door_closed"))
        if (release := status.release) != before.release:
            records.append(event_at(then, "unlocked" if release else "locked", release=release))
        return [*map(Note, records), *self._alarms.update(self._active_alarms(now), then)]

    def _follow_roster(self, change: events.RosterChanged, now: Moment) -> list[Action]:
        before, self._people = self._people, change
        if change.damages > before.damages:
            self._damaged_until_s["roster_damaged"] = now.mono_s + DAMAGE_ALARM_S
        if change.roster is before.roster:
            return []
        return [
            Note(event_at(now, "roster", roster_version=change.roster.version)),
            *self._lockdown.follow_site(change.roster, now),
            *self._lockdown.follow_site_end(change.roster, now),
        ]

    def _follow_journal(self, status: JournalStatus, now: Moment) -> None:
        before, self._journal = self._journal, status
        if status.damages > before.damages:
            self._damaged_until_s["journal_damaged"] = now.mono_s + DAMAGE_ALARM_S
        if status.has_lost_memory and not before.has_lost_memory:
            self._verifier.lose_ledger(now)

    def _recall(self, memory: Memory, now: Moment) -> None:
        for part in self._alarms, self._lockdown, self._standing:
            part.recall(memory)
        self._verifier.recall(memory.commands)
        self._budget.recall(memory.attempts_spent, now.mono_s)
        if "repeated_spoofs" in memory.alarms:
            self._spoofs.raise_alarm(now.mono_s)

    def _stop(self, now: Moment) -> list[Action]:
        """The lock's loop is about to end, which locks the door. Nothing is granted afterwards."""
        self._stopped = True
        self._decisions.stop()
        actions: list[Action] = [CancelGrant()]
        if self._lock and self._lock.release:
            self._lock = self._lock._replace(release=None)
            actions.append(Note(event_at(now, "locked")))
        return [*actions, Note(event_at(now, "stopped"))]

    def _person_entered(self, outcome: Outcome, now: Moment) -> None:
        assert outcome.person
        self._budget.refund(outcome.person.pseudonym, now.mono_s)
        self._spoofs.saw_entry(outcome.person.pseudonym)
        if outcome.reason == "granted":
            self._standing.person_entered()
        if outcome.method == "card":
            self._dark_until_s = now.mono_s + DARK_AFTER_CARD_S

    def _wait(self, cause: Wait | None, now: Moment) -> list[Action]:
        before, self._waiting = self._waiting, cause
        self._waiting_until_s = now.mono_s + WAITING_LAPSES_S
        if cause == before:
            return []
        return [Note(event_at(now, "waiting", waiting=cause or before, active=bool(cause)))]

    @property
    def _emergency(self) -> bool:
        return self._lock is not None and self._lock.release == "emergency_release"

    def _context(self, now: Moment) -> Context:
        gallery = self._people.gallery
        situation = Situation(
            door=self._settings.name,
            time=now.wall if now.trusted else None,
            entry=self._settings.entry,
            lockdown=self._lockdown.active,
            emergency_release=self._emergency,
            face_alone_safe=gallery.usable,
            ring_needs_card=self._devices.ring_needs_card,
        )
        return Context(now, self.roster, gallery, situation)

    def _active_alarms(self, now: Moment) -> set[Alarm]:
        now_s, budget = now.mono_s, self._budget
        conditions: dict[Alarm, bool] = {
            "repeated_spoofs": self._spoofs.alarming(now_s),
            "attempts_spent": not budget.left("face", now_s) or budget.wants_strict_match(now_s),
            "journal_failed": self._journal.failing,
            "roster_rejected": self._people.refusal is not None,
            "roster_expired": now.trusted and self.roster.is_expired(now.wall),
            "faces_unusable": self._people.faces_unusable,
            "camera_failed": self._devices.camera not in {"starting", "ok", "unused"},
            "card_reader_failed": self._devices.card_reader == "reader_lost",
            "tamper": self._devices.card_reader == "reader_tampered",
            "panel_failed": self._devices.panel == "panel_lost",
            **{alarm: now_s < until_s for alarm, until_s in self._damaged_until_s.items()},
        }
        of_lock = self._lock.alarms if self._lock else self._alarms.active & LOCK_ALARMS
        return {*of_lock, *(alarm for alarm, active in conditions.items() if active)}

    def _obstacle_to_standing(self, now: Moment) -> KeptLocked | None:
        if not self._rated:
            return "lock_not_rated"
        if self._lockdown.active:
            return "lockdown"
        if not now.trusted:
            return "time_untrusted"
        is_starting = self._devices.is_starting
        return "fault" if self._alarms.active & FAULTS or is_starting or self._stopped else None
