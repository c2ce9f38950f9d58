"""The wall clock, and whether the kernel calls it synchronised."""

import ctypes
import time
from typing import NamedTuple

TIME_ERROR = 5  # from <sys/timex.h>; the states below it are all synchronised
libc = ctypes.CDLL(None)


class ClockReading(NamedTuple):
    wall_s: float
    mono_s: float
    synchronised: bool  # as timesyncd, chrony or ntpd last told the kernel


def read_clock() -> ClockReading:
    state = libc.ntp_adjtime(ctypes.create_string_buffer(512))  # a timex of zeros sets nothing
    return ClockReading(time.time(), time.monotonic(), 0 <= state < TIME_ERROR)
