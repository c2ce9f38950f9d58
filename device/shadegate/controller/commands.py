"""Carries out the commands that the verifier admits, and answers them."""

import logging

from shadegate.access.budget import Allowance, Rate
from shadegate.access.terms import KeptLocked
from shadegate.access.time_trust import Moment
from shadegate.controller.actions import (
    Action,
    Answer,
    CancelGrant,
    Commit,
    Continuation,
    Note,
    ReplayJournal,
    SendRosterCopy,
)
from shadegate.controller.decisions import Decisions
from shadegate.controller.enrolment import LiveEnrolment
from shadegate.controller.events import CommandReceived
from shadegate.controller.lockdown import Lockdown
from shadegate.controller.standing import StandingUnlock
from shadegate.link.commands import ENROLLING, LOOSENING, UNLOCKING, Command, Refusal
from shadegate.link.messages import Reply
from shadegate.link.verifier import CommandRefusedError, CommandVerifier
from shadegate.store.records import event_at

log = logging.getLogger(__name__)

# Refusals past this rate go unanswered, and none is journalled: a flood must fill nothing.
ANSWERED_REFUSALS = Rate(100, refill_s=1)

_DETAILS: dict[Refusal, str] = {
    "lockdown": "end the lockdown first",
    "journal_failed": "the door's journal cannot be written; check its disk",
    "stale": "the door's disk was too slow; send it again",
    "disabled": "the door lacks the [roster] table, camera, reader or synced roster for this",
    "busy": "another enrolment is under way at this door; wait a minute",
    "no_lock": "this door only sends cards to a panel; unlock it from the panel",
    "lock_not_rated": "set lock.continuous, if the lock is rated to stay released",
    "fault": "a door with a fault does not stand unlocked; see its alarms",
}


class CommandHandler:
    def __init__(
        self,
        door: str,
        verifier: CommandVerifier,
        lockdown: Lockdown,
        standing: StandingUnlock,
        enrolment: LiveEnrolment,
        decisions: Decisions,
    ) -> None:
        self._door, self._verifier, self._lockdown = door, verifier, lockdown
        self._standing, self._enrolment, self._decisions = standing, enrolment, decisions
        self._answers = Allowance(ANSWERED_REFUSALS)

    def receive(
        self,
        received: CommandReceived,
        obstacle: KeptLocked | None,
        has_sealed_roster: bool,
        now: Moment,
    ) -> list[Action]:
        """Whatever loosens access is on disk first. Whatever tightens it does not wait.

        `obstacle` is why the door may not stand unlocked now.
        """
        try:
            command, signed, by = self._verifier.admit(received.payload, received.retained, now)
        except CommandRefusedError as refused:
            return self._refuse(refused, now)
        if refusal := self._refusal(command, obstacle, has_sealed_roster, now):
            return [self._answer(command, refusal, now)]
        details = command.model_dump(include={"id", "action", "pseudonym", "for_s"})
        record = event_at(now, "command", **details, signed=signed, by=by)
        if command.action in LOOSENING:
            return [Commit(record, self._loosening(command, now.mono_s))]
        return [*self._carry_out(command), Note(record), self._answer(command, None, now)]

    def _refusal(
        self, command: Command, obstacle: KeptLocked | None, has_sealed_roster: bool, now: Moment
    ) -> Refusal | None:
        if command.action in UNLOCKING and not self._decisions.has_relay:
            return "no_lock"
        if command.action in UNLOCKING and self._lockdown.active:
            return "lockdown"
        if command.action == "hold_open" and obstacle:
            return "lock_not_rated" if obstacle == "lock_not_rated" else "fault"
        if command.action in ENROLLING:
            if not self._enrolment.is_equipped_for(command):
                return "disabled"
            return "busy" if self._enrolment.awaits(now) else None
        return "disabled" if command.action == "return_roster" and not has_sealed_roster else None

    def _carry_out(self, command: Command) -> list[Action]:
        if command.action == "lockdown":
            return self._lockdown.begin(command.id)
        if command.action == "return_roster":
            return [SendRosterCopy()]
        if command.from_seq:
            return [ReplayJournal(command.from_seq, command.to_seq)]
        self._standing.lock()
        return [CancelGrant()]

    def _loosening(self, command: Command, received_mono_s: float) -> Continuation:
        def carry_out_once_written(written: bool, now: Moment) -> list[Action]:
            if not written:
                return [self._answer(command, "journal_failed", now)]
            if command.action in UNLOCKING and not self._decisions.is_fresh(received_mono_s, now):
                return [self._answer(command, "stale", now)]
            actions: list[Action] = []
            if command.action == "unlock":
                actions = [self._decisions.grant(received_mono_s)]
            elif command.for_s:
                self._standing.hold(command.for_s, now)
            elif command.action == "end_lockdown":
                actions = self._lockdown.end()
            else:
                self._enrolment.open(command, now)
            return [*actions, self._answer(command, None, now)]

        return carry_out_once_written

    def _refuse(self, refused: CommandRefusedError, now: Moment) -> list[Action]:
        if not self._answers.left(now.mono_s):
            return []
        self._answers.spend(now.mono_s)
        log.warning("a command was refused: %s", refused.reason)
        return [self._reply(refused.command_id, refused.reason, str(refused), now)]

    def _answer(self, command: Command, refusal: Refusal | None, now: Moment) -> Answer:
        log.info("the command %s: %s", command.action, refusal or "done")
        return self._reply(command.id, refusal, refusal and _DETAILS[refusal], now)

    def _reply(
        self, command_id: str | None, reason: Refusal | None, detail: str | None, now: Moment
    ) -> Answer:
        door, ok = self._door, reason is None
        return Answer(
            Reply(id=command_id, time=now.wall, door=door, ok=ok, reason=reason, detail=detail)
        )
