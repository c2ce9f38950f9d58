"""When a door stands unlocked: on its schedule, or held open by a command."""

import math
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from shadegate.access.roster import Roster
from shadegate.access.schedule import covered_since
from shadegate.access.terms import KeptLocked, Standing
from shadegate.access.time_trust import Moment
from shadegate.store.memory import Memory


class StandingUnlock:
    def __init__(self, door: str) -> None:
        self._door = door
        self._hold_ends_mono_s = -math.inf
        # Each names a span of the schedule by its start, so that it lapses with that span.
        self._span: str | None = None
        self._first_person_in: str | None = None
        self._locked_by_command: str | None = None
        self.cause: Standing | None = None
        self.held_until: datetime | None = None
        self.kept_locked: KeptLocked | None = None

    def recall(self, memory: Memory) -> None:
        self._first_person_in = self._first_person_in or memory.first_person_in
        self._locked_by_command = self._locked_by_command or memory.locked_by_command

    def memory(self) -> dict[str, str | None]:
        return {
            "first_person_in": self._first_person_in,
            "locked_by_command": self._locked_by_command,
        }

    def person_entered(self) -> None:
        self._first_person_in = self._span

    def hold(self, duration_s: float, now: Moment) -> None:
        self._hold_ends_mono_s = now.mono_s + duration_s
        self.held_until = now.wall + timedelta(seconds=duration_s)

    def lock(self) -> None:
        """End a hold, and the schedule's present span if the door stands unlocked in it."""
        if self.cause and self._span:
            self._locked_by_command = self._span
        self._hold_ends_mono_s = -math.inf

    def update(self, roster: Roster, obstacle: KeptLocked | None, now: Moment) -> None:
        """An obstacle ends a hold for good. The schedule takes up again once it has gone."""
        if obstacle or now.mono_s >= self._hold_ends_mono_s:
            self._hold_ends_mono_s, self.held_until = -math.inf, None
        if obstacle == "lockdown":  # the building may have been emptied
            self._first_person_in = None
        self._span = self._present_span(roster, now)
        self.kept_locked = (obstacle or self._schedule_obstacle(roster)) if self._span else None
        if self.held_until:
            self.cause, self.kept_locked = "hold_open", None
        else:
            self.cause = "schedule" if self._span and not self.kept_locked else None

    def _present_span(self, roster: Roster, now: Moment) -> str | None:
        if not (rule := roster.unlocked.get(self._door)):
            return None
        local = now.wall.astimezone(ZoneInfo(roster.time_zone))
        start = covered_since(roster.schedules[rule.schedule], local, roster.holidays)
        return start.isoformat() if start else None

    def _schedule_obstacle(self, roster: Roster) -> KeptLocked | None:
        if self._locked_by_command == self._span:
            return "locked_by_command"
        awaits_person = roster.unlocked[self._door].first_person_in
        return "nobody_in_yet" if awaits_person and self._first_person_in != self._span else None
