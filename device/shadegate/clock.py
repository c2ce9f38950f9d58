"""The one place where the door reads the wall clock."""

import ctypes
import time
from datetime import UTC, datetime

from shadegate.access.time_trust import ClockSource, Moment, TimeTrust

_TIME_ERROR = 5  # from <sys/timex.h>; the states below it are all synchronised
_LIBC = ctypes.CDLL(None)


class Clock:
    """For one thread at a time."""

    def __init__(self, source: ClockSource) -> None:
        self._trust = TimeTrust(source)

    def now(self) -> Moment:
        wall_s, mono_s = time.time(), time.monotonic()
        trusted = self._trust.observe(wall_s, mono_s, kernel_is_synchronised())
        return Moment(datetime.fromtimestamp(wall_s, UTC), mono_s, trusted)


def kernel_is_synchronised() -> bool:
    """As timesyncd, chrony or ntpd last told it. A `struct timex` of zeros sets nothing."""
    return 0 <= _LIBC.ntp_adjtime(ctypes.create_string_buffer(512)) < _TIME_ERROR
