"""Which alarms stand, and the record and message for each change."""

import logging
from collections.abc import Set
from typing import get_args
from uuid import uuid4

from shadegate.access.terms import Alarm
from shadegate.access.time_trust import Moment
from shadegate.controller.actions import Action, Announce, Note
from shadegate.link.messages import AlarmChange
from shadegate.store.memory import Memory
from shadegate.store.records import event_at

log = logging.getLogger(__name__)

LOCK_ALARMS: frozenset[Alarm] = frozenset({"forced", "held_open", "tamper", "emergency_release"})
# After a rollback, release 0.1.0 could not start with any other in its memory.
_FIRST_RELEASE_ALARMS = LOCK_ALARMS | {
    "repeated_spoofs",
    "journal_failed",
    "roster_rejected",
    "roster_expired",
}


class Alarms:
    def __init__(self, door: str) -> None:
        self._door = door
        self.active: frozenset[Alarm] = frozenset()

    def recall(self, memory: Memory) -> None:
        remembered = {*memory.alarms, *memory.newer_alarms}
        self.active |= {alarm for alarm in get_args(Alarm) if alarm in remembered}

    def memory(self) -> dict[str, list[Alarm]]:
        return {
            "alarms": sorted(self.active & _FIRST_RELEASE_ALARMS),
            "newer_alarms": sorted(self.active - _FIRST_RELEASE_ALARMS),
        }

    def update(self, active: Set[Alarm], now: Moment) -> list[Action]:
        actions: list[Action] = []
        for alarm in sorted(self.active ^ active):
            raised, alarm_id = alarm in active, str(uuid4())
            log.warning("the alarm %s is %s", alarm, "raised" if raised else "cleared")
            record = event_at(now, "alarm", id=alarm_id, alarm=alarm, active=raised)
            change = AlarmChange(
                id=alarm_id, time=now.wall, door=self._door, alarm=alarm, active=raised
            )
            actions += [Note(record), Announce(change)]
        self.active = frozenset(active)
        return actions
