"""The lock's state machine: switches and monotonic time in, the lock's status out."""

import math
from typing import NamedTuple

from pydantic import Field

from shadegate.access.terms import Alarm, Release, Standing
from shadegate.strict import Strict

DEBOUNCE_S = 0.03
# A door pushed as the lock falls, or one that rebounds from its frame, has not been forced.
GRACE_S = 1.0


class LockRules(Strict):
    pulse_s: float = Field(default=3.0, ge=0.1, le=30)
    """How long a grant releases the lock. Keep it within the strike's rating."""
    held_open_s: float = Field(default=30.0, ge=0.1, le=3600)
    """How long the door may stand open before it raises an alarm."""
    forced_alarm: bool = True
    """Turn it off if an inside handle opens the door without the exit button."""
    continuous: bool = False
    """The lock is rated to stay released, so the door may stand unlocked."""


class Switches(NamedTuple):
    """True while active. None is a switch that is not fitted, or has not settled since start."""

    door_open: bool | None = None
    exit_pressed: bool | None = None
    tampered: bool | None = None
    emergency: bool | None = None


class LockStatus(NamedTuple):
    release: Release | None = None  # None is locked
    door_open: bool | None = None
    alarms: frozenset[Alarm] = frozenset()
    exits: int = 0  # presses of the exit button since start


class Debouncer:
    def __init__(self) -> None:
        self._settled: bool | None = None
        self._reading: bool | None = None
        self._since_s = 0.0

    def step(self, reading: bool | None, now_s: float) -> bool | None:
        if reading != self._reading:
            self._reading, self._since_s = reading, now_s
        elif now_s - self._since_s >= DEBOUNCE_S:
            self._settled = reading
        return self._settled

    @property
    def is_settling(self) -> bool:
        return self._reading != self._settled


class LockMachine:
    def __init__(self, rules: LockRules) -> None:
        self._rules = rules
        self._debouncers = [Debouncer() for _ in Switches._fields]
        self._switches = Switches()
        self._pulse_ends_s: dict[Release, float] = {}
        self._standing: tuple[Standing, float] | None = None  # why, and until when
        self._released_s = -math.inf  # when the lock was last seen released
        self._opened_s = -math.inf
        self._pulse_began_s = -math.inf
        self._forced = False
        self._exits = 0

    @property
    def is_settling(self) -> bool:
        """Whether a switch has moved, and is not yet believed."""
        return any(each.is_settling for each in self._debouncers)

    def grant(self, expires_s: float, now_s: float) -> None:
        if now_s <= expires_s:
            self._pulse("grant", now_s)

    def cancel_grant(self) -> None:
        self._pulse_ends_s.pop("grant", None)

    def stand_unlocked(self, why: Standing | None, until_s: float) -> None:
        """It must be renewed, so that it ends by itself if whoever ordered it hangs."""
        self._standing = (why, until_s) if why and self._rules.continuous else None

    def step(self, readings: Switches, now_s: float) -> LockStatus:
        before = self._switches
        self._switches = Switches(
            *(each.step(read, now_s) for each, read in zip(self._debouncers, readings, strict=True))
        )
        # Only a button that was seen released can be pressed: a stuck one never opens the door.
        if self._switches.exit_pressed and before.exit_pressed is False:
            self._exits += 1
            self._pulse("exit_button", now_s)
        if self._release(now_s):
            self._released_s = now_s
        self._follow_door(before.door_open, now_s)
        return LockStatus(
            self._release(now_s), self._switches.door_open, self._alarms(now_s), self._exits
        )

    def _pulse(self, release: Release, now_s: float) -> None:
        self._pulse_ends_s[release] = now_s + self._rules.pulse_s
        self._pulse_began_s = now_s

    def _release(self, now_s: float) -> Release | None:
        if self._switches.emergency:
            return "emergency_release"
        if standing := self._standing_cause(now_s):
            return standing
        return next((why for why, end_s in self._pulse_ends_s.items() if now_s < end_s), None)

    def _standing_cause(self, now_s: float) -> Standing | None:
        return self._standing[0] if self._standing and now_s < self._standing[1] else None

    def _follow_door(self, was_open: bool | None, now_s: float) -> None:
        is_open = self._switches.door_open
        if is_open and not was_open:
            self._opened_s = now_s
            self._forced = was_open is False and now_s - self._released_s > GRACE_S
        elif was_open and not is_open:
            self._forced = False
            # A pulse that began while the door stood open is for the next person, and runs on.
            if self._pulse_began_s <= self._opened_s:
                self._pulse_ends_s.clear()
        if self._switches.emergency or self._standing_cause(now_s):
            self._opened_s = now_s  # anyone may pass, so holding the door is right

    def _alarms(self, now_s: float) -> frozenset[Alarm]:
        switches, open_s = self._switches, now_s - self._opened_s
        conditions: dict[Alarm, bool | None] = {
            "forced": self._forced and self._rules.forced_alarm,
            "held_open": switches.door_open and open_s >= self._rules.held_open_s,
            "tamper": switches.tampered,
            "emergency_release": switches.emergency,
        }
        return frozenset(alarm for alarm, active in conditions.items() if active)
