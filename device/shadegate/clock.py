"""The one place where the door reads the wall clock."""

from datetime import UTC, datetime

from shadegate.access.time_trust import ClockSource, Moment, TimeTrust
from shadegate.hardware.system_clock import read_clock


class Clock:
    """For one thread at a time."""

    def __init__(self, source: ClockSource) -> None:
        self._trust = TimeTrust(source)

    def now(self) -> Moment:
        wall_s, mono_s, synchronised = read_clock()
        trusted = self._trust.observe(wall_s, mono_s, synchronised)
        return Moment(datetime.fromtimestamp(wall_s, UTC), mono_s, trusted)
