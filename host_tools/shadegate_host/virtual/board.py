"""The virtual Pi's pins, kept in files so that they outlive the program that drives them."""

import fcntl
import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

PIN_COUNT = 54
# What sets a pin's level, strongest first. NaN means that it has no say.
_OUTPUT, _OUTSIDE, _PULL = range(3)
_LEASED = 3  # a fourth column: 1 while the pin is to become an input when its program ends
_CHANGE = np.dtype([("time_s", "f8"), ("pin", "i8"), ("level", "f8")])


class PinChange(NamedTuple):
    time_s: float  # monotonic
    pin: int
    level: float  # 0 or 1, or in between for the share of time that pulses are high


class Board:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._history = folder / "history"
        if not self._history.exists():
            np.full((PIN_COUNT, 4), np.nan).tofile(folder / "pins")
            self._history.touch()
        self._sources = np.memmap(folder / "pins", np.float64, "r+", shape=(PIN_COUNT, 4))

    def level(self, pin: int) -> float:
        """A pin that nothing drives or pulls reads low."""
        self._release_if_abandoned(pin)
        return self._level(pin)

    def is_output(self, pin: int) -> bool:
        self._release_if_abandoned(pin)
        return not np.isnan(self._sources[pin, _OUTPUT])

    def pull(self, pin: int) -> bool | None:
        """True for up, and False for down. With None, the pin floats once it is released."""
        pull = self._sources[pin, _PULL]
        return None if np.isnan(pull) else bool(pull)

    def drive(self, pin: int, level: bool | None) -> None:
        """Act as a switch wired to an input. None opens it, leaving the pin to its pull."""
        self._set(pin, _OUTSIDE, level)

    def pulse_low(self, pulses: Iterable[tuple[int, float]], width_s: float) -> None:
        """Record pulses from outside, each a pin and a time, which are too short to be polled."""
        edges = [(s + level * width_s, pin, level) for pin, s in pulses for level in (0, 1)]
        with self._history.open("ab") as history:
            history.write(np.array(edges, _CHANGE).tobytes())

    def write(self, pin: int, level: float) -> None:
        self._set(pin, _OUTPUT, level)

    def configure(self, pin: int, level: bool | None, pull: bool | None) -> None:
        """Make the pin an output at `level`, or with None an input."""
        steps = [(_OUTPUT, level), (_PULL, pull)]
        for source, value in reversed(steps) if level is None else steps:
            self._set(pin, source, value)

    def lease(self, pin: int) -> BinaryIO:
        """The pin becomes an input, and keeps its pull, when the file closes or the process dies.

        Nothing runs at that moment, so the change is recorded when the pin is next looked at.
        """
        self._release_if_abandoned(pin)
        lease = (self._folder / f"lease-{pin}").open("wb")
        fcntl.flock(lease, fcntl.LOCK_EX)
        self._sources[pin, _LEASED] = 1
        return lease

    def claim(self, pin: int | str) -> BinaryIO:
        """Hold a pin or device until the file closes or the process dies, or raise if held."""
        holder = (self._folder / f"claim-{pin}").open("wb")
        try:
            fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder.close()
            raise
        return holder

    def history(self, *pins: int, skip: int = 0) -> list[PinChange]:
        """Every change of level of these pins, or of all, after the board's first `skip`."""
        for pin in pins or np.flatnonzero(self._sources[:, _LEASED] == 1).tolist():
            self._release_if_abandoned(pin)
        changes = np.fromfile(self._history, _CHANGE, offset=skip * _CHANGE.itemsize).tolist()
        return [PinChange(*change) for change in changes if not pins or change[1] in pins]

    def _level(self, pin: int) -> float:
        levels = self._sources[pin, :_LEASED].tolist()
        return next((level for level in levels if not math.isnan(level)), 0.0)

    def _release_if_abandoned(self, pin: int) -> None:
        if self._sources[pin, _LEASED] != 1:
            return
        with (self._folder / f"lease-{pin}").open("rb") as lease, suppress(BlockingIOError):
            fcntl.flock(lease, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._set(pin, _OUTPUT, None)
            self._sources[pin, _LEASED] = 0

    def _set(self, pin: int, source: int, level: float | None) -> None:
        before = self._level(pin)
        self._sources[pin, source] = np.nan if level is None else level
        if (after := self._level(pin)) != before:
            history = os.open(self._history, os.O_WRONLY | os.O_APPEND)
            os.write(history, np.array((time.monotonic(), pin, after), _CHANGE).tobytes())
            os.close(history)
