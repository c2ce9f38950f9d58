"""A USB card reader that types into a named pipe, and a stand-in for evdev that reads it."""

import errno
import os
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from shadegate.hardware.card_reader import (
    DIGIT_ROW,
    ENTER,
    EV_KEY,
    LAYOUTS,
    LEFT_SHIFT,
    PRESSED,
    RELEASED,
    TAB,
)

Ending = Literal["enter", "tab", "nothing"]
Layout = Literal["qwerty", "azerty"]

_EVENT = struct.Struct("dHHi")


class InputEvent(NamedTuple):
    time_s: float
    type: int
    code: int
    value: int

    def timestamp(self) -> float:
        return self.time_s


def key_events(
    number: str, ending: Ending = "enter", layout: Layout = "qwerty"
) -> Iterator[tuple[int, int]]:
    """Each key's code and value, as a reader that is set up so would send them."""
    codes = {character: code for code, character in reversed(LAYOUTS[layout].items())}
    for character in number:
        code = codes[character.upper()]
        is_shifted = character.isupper() or (layout == "azerty" and code in DIGIT_ROW)
        keys = [LEFT_SHIFT, code] if is_shifted else [code]
        yield from ((key, PRESSED) for key in keys)
        yield from ((key, RELEASED) for key in reversed(keys))
    if last := {"enter": ENTER, "tab": TAB}.get(ending):
        yield from ((last, PRESSED), (last, RELEASED))


class UsbReader:
    def __init__(self, device: Path) -> None:
        self.device = device  # for cards.device
        self._stamp_s = 0.0

    @property
    def is_open(self) -> bool:
        """Whether a program is reading it."""
        return self._send(b"")

    def present(self, number: str, ending: Ending = "enter", layout: Layout = "qwerty") -> None:
        """Show a card and take it away. It is lost if no program has the reader open."""
        # Stamped a second or more apart, so that a caller need not wait between cards.
        self._stamp_s = max(time.time(), self._stamp_s + 1)
        keys = key_events(number, ending, layout)
        self._send(b"".join(_EVENT.pack(self._stamp_s, EV_KEY, *key) for key in keys))

    def plug_in(self) -> None:
        os.mkfifo(self.device)

    def unplug(self) -> None:
        pipe = os.open(self.device, os.O_RDWR)
        self.device.unlink()
        os.write(pipe, bytes(_EVENT.size))  # wakes the program, which finds the device gone
        os.close(pipe)

    def _send(self, events: bytes) -> bool:
        try:
            pipe = os.open(self.device, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return False
        os.write(pipe, events)
        os.close(pipe)
        return True


class InputDevice:
    def __init__(self, dev: str) -> None:
        self._descriptor = os.open(dev, os.O_RDWR | os.O_NONBLOCK)

    def grab(self) -> None:
        pass

    def fileno(self) -> int:
        return self._descriptor

    def read(self) -> Iterator[InputEvent]:
        if not os.fstat(self._descriptor).st_nlink:
            raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))
        content = os.read(self._descriptor, 64 * _EVENT.size)
        return map(InputEvent._make, _EVENT.iter_unpack(content))

    def close(self) -> None:
        os.close(self._descriptor)
