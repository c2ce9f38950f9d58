"""Carries out the commands that the gate admits, and answers them."""

import logging

from shadegate.access.budget import AttemptBudget, BudgetSettings
from shadegate.access.time_trust import Moment
from shadegate.link.commands import Command, Refusal
from shadegate.link.messages import Reply
from shadegate.link.verifier import CommandRefusedError, CommandSettings, CommandVerifier
from shadegate.store.records import Event
from shadegate.terminal.door import Door
from shadegate.terminal.logbook import event_at

log = logging.getLogger(__name__)

# Refusals past this rate go unanswered, and none is journalled: a flood must fill nothing.
ANSWERED_REFUSALS = BudgetSettings(budget=100, refill_s=1)

_DETAILS: dict[Refusal, str] = {
    "lockdown": "end the lockdown first",
    "journal_failed": "the door's journal cannot be written; check its disk",
    "stale": "the door's disk was too slow; send it again",
    "disabled": "the door lacks the [roster] table, camera or synced roster that this needs",
    "busy": "another enrolment is under way at this door; wait a minute",
}


class CommandDesk:
    def __init__(self, door: Door, settings: CommandSettings) -> None:
        self._door = door
        self._gate = CommandVerifier(
            door.settings.name, settings, door.logbook.recall("commands", {})
        )
        self._answers = AttemptBudget(ANSWERED_REFUSALS)

    def receive(self, payload: bytes, retained: bool) -> Reply | None:
        with self._door.turn() as now:
            try:
                command = self._gate.admit(payload, retained, now)
            except CommandRefusedError as refused:
                return self._refusal(refused, now)
            self._door.logbook.remember("commands", self._gate.ledger())
            signed = self._gate.is_signed(command)
            event = event_at(
                now, "command", id=command.id, action=command.action, signed=signed, by=command.by
            )
            failure = self._carry_out(command, event, now)
            log.info("the command %s: %s", command.action, failure or "done")
            return self._reply(command.id, failure, failure and _DETAILS[failure], now)

    def _carry_out(self, command: Command, event: Event, now: Moment) -> Refusal | None:
        """Whatever loosens access is on disk first. Whatever tightens it does not wait."""
        door = self._door
        if command.action == "unlock":
            return "lockdown" if door.lockdown else door.release(event, now.mono_s)
        if command.action == "end_lockdown":
            return None if door.end_lockdown(event) else "journal_failed"
        if command.action == "enrol":
            return door.enrolling.open(command, event, now)
        if command.action in {"hold_open", "enrol_card"}:
            return "disabled"
        if command.action == "return_roster":
            return self._return_roster(event)
        if command.from_seq:
            last_seq = min(command.to_seq or door.logbook.seq, door.logbook.seq)
            door.outbox.replay = range(command.from_seq, last_seq + 1)
        else:
            door.lock.cancel_grant()
        if command.action == "lockdown":
            door.begin_lockdown()
        door.logbook.note(event)
        return None

    def _return_roster(self, event: Event) -> Refusal | None:
        """As it came, still sealed, for a site that was restored from an older backup."""
        try:
            sealed = self._door.settings.sealed_roster_file.read_bytes()
        except OSError:
            return "disabled"
        self._door.outbox.parcels.append(("roster_copy", sealed))
        self._door.logbook.note(event)
        return None

    def _refusal(self, refused: CommandRefusedError, now: Moment) -> Reply | None:
        if not self._answers.left(now.mono_s):
            return None
        self._answers.spend(now.mono_s)
        log.warning("a command was refused: %s", refused.reason)
        return self._reply(refused.command_id, refused.reason, str(refused), now)

    def _reply(
        self, command_id: str | None, reason: Refusal | None, detail: str | None, now: Moment
    ) -> Reply:
        door = self._door.settings.name
        return Reply(
            id=command_id, time=now.wall, door=door, ok=not reason, reason=reason, detail=detail
        )
