"""A USB card reader that types each card's number, like a keyboard."""

import logging
import select
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module
from typing import Any, Literal, Self

from pydantic import model_validator

from shadegate.errors import ShadegateError
from shadegate.hardware.osdp.settings import OsdpSettings
from shadegate.hardware.wiegand import WiegandSettings
from shadegate.strict import LocalPath, Strict

log = logging.getLogger(__name__)

# From the kernel's input-event-codes.h. A code names a key's place, not its character.
EV_SYN, EV_KEY, SYN_DROPPED = 0, 1, 3
RELEASED, PRESSED = 0, 1
ENTER, KEYPAD_ENTER, TAB, LEFT_SHIFT, RIGHT_SHIFT = 28, 96, 15, 42, 54
DIGIT_ROW = range(2, 12)
_DIGITS = {2: "1234567890", 71: "789", 75: "456", 79: "1230"}
_LETTERS = {
    "qwerty": {16: "QWERTYUIOP", 30: "ASDFGHJKL", 44: "ZXCVBNM"},
    "azerty": {16: "AZERTYUIOP", 30: "QSDFGHJKLM", 44: "WXCVBN"},
}
LAYOUTS = {
    name: {
        first + offset: character
        for first, row in (_DIGITS | letters).items()
        for offset, character in enumerate(row)
    }
    for name, letters in _LETTERS.items()
}
MAX_KEYS = 64
KEY_GAP_S = 0.3  # a reader types far faster, so such a pause ends a number
CARD_GAP_S = 0.5  # a card left on the reader is typed over and over
REOPEN_S = 1.0


class CardSettings(Strict):
    device: LocalPath | None = None
    """A USB reader. Use its name under `/dev/input/by-id/`, which survives replugging."""
    format: Literal["plain", "facility_then_number", "decimal", "hexadecimal"] = "plain"
    """How that reader types card `12:345`: `012,00345` or `01200345` is `"facility_then_number"`,
    `0000786777` is `"decimal"`, and `0C0159` is `"hexadecimal"`. `"plain"` reads no facility."""
    osdp: OsdpSettings | None = None
    wiegand: WiegandSettings | None = None

    @model_validator(mode="after")
    def _names_one_reader(self) -> Self:
        if sum(map(bool, (self.device, self.osdp, self.wiegand))) != 1:
            raise ValueError("give one of device, [cards.osdp] and [cards.wiegand]")
        return self

    def card(self, typed: str) -> str:
        """What does not fit the format is left as it was typed. No digit is ever dropped."""
        with suppress(ValueError):
            if self.format == "facility_then_number":
                return "{}:{}".format(*divmod(int(typed), 100_000))
            if self.format != "plain":
                bits = int(typed, 10 if self.format == "decimal" else 16)
                return "{}:{}".format(*divmod(bits, 2**16))
        return typed


class Keystrokes:
    """Gathers a reader's key events into card numbers, and learns how that reader types."""

    def __init__(self, on_card: Callable[[str], None]) -> None:
        self._on_card = on_card
        self._keys: list[tuple[int, bool]] = []  # each code, and whether Shift was down
        self._is_shifted = self._is_broken = self._types_an_ending = False
        self._layout = "qwerty"
        self._last_number = ""
        self._key_s = self._card_s = float("-inf")

    def take(self, kind: int, code: int, value: int, time_s: float) -> None:
        # The kernel stamps keys with the wall clock, which may step either way.
        if abs(time_s - self._key_s) > KEY_GAP_S:
            self.pause()
        self._key_s = time_s
        if (kind, code) == (EV_SYN, SYN_DROPPED):
            self._is_broken = True
        elif kind == EV_KEY and code in (LEFT_SHIFT, RIGHT_SHIFT):
            self._is_shifted = value != RELEASED
        elif (kind, value) == (EV_KEY, PRESSED):
            self._press(code)

    def pause(self) -> None:
        """Nothing has been typed for KEY_GAP_S."""
        # Part of one card's number could be the whole of another's.
        self._is_broken |= self._types_an_ending
        self._finish()

    def _press(self, code: int) -> None:
        if code in (ENTER, KEYPAD_ENTER, TAB):
            self._types_an_ending = True
            self._finish()
        elif len(self._keys) < MAX_KEYS:
            self._keys.append((code, self._is_shifted))
        else:
            self._is_broken = True

    def _finish(self) -> None:
        number, is_broken = self._spell(), self._is_broken
        self._keys, self._is_broken = [], False
        if not number:
            return
        if is_broken:
            log.warning("the card reader typed a number that was cut short or too long")
            return
        is_repeat = number == self._last_number and abs(self._key_s - self._card_s) < CARD_GAP_S
        self._last_number, self._card_s = number, self._key_s
        if not is_repeat:
            if fault := layout_fault(number):
                log.warning(fault)
            self._on_card(number)

    def _spell(self) -> str:
        # AZERTY needs Shift for every digit of the top row, and QWERTY for none.
        if shifts := [is_shifted for code, is_shifted in self._keys if code in DIGIT_ROW]:
            self._layout = "azerty" if all(shifts) else "qwerty"
        return "".join(LAYOUTS[self._layout].get(code, "") for code, _ in self._keys)


def layout_fault(number: str) -> str | None:
    """A reader that types its digits on the keypad does not show its layout."""
    if "Q" in number and set(number) <= set("0123456789QBCDEF"):
        return (
            "the card reader typed Q among hexadecimal digits; if that should be A, "
            "set the reader to the US keyboard layout"
        )
    return None


class CardReader:
    def __init__(self, settings: CardSettings, on_card: Callable[[str], None]) -> None:
        self._path = settings.device
        self._on_card = lambda typed: on_card(settings.card(typed))
        self.health: Literal["starting", "ok", "reader_lost"] = "starting"
        try:
            self._evdev = import_module("evdev")
        except ImportError as error:
            raise ShadegateError(
                "a card reader is configured but evdev is missing; install python3-evdev with apt"
            ) from error

    def run(self, stop: threading.Event) -> None:
        """Read cards until told to stop. A reader that is unplugged is awaited."""
        while not stop.is_set():
            try:
                with closing(self._evdev.InputDevice(str(self._path))) as device:
                    device.grab()  # or the console would see every number as a login name
                    self.health = "ok"
                    self._read(device, stop)
            except OSError as error:
                if self.health != "reader_lost":
                    log.error(
                        "the card reader %s cannot be read (%s); check its cable, and that "
                        "this user is in the group input",
                        self._path,
                        error.strerror,
                    )
                self.health = "reader_lost"
                stop.wait(REOPEN_S)

    def _read(self, device: Any, stop: threading.Event) -> None:
        keystrokes = Keystrokes(self._on_card)
        while not stop.is_set():
            if select.select([device], [], [], KEY_GAP_S)[0]:
                for event in device.read():
                    keystrokes.take(event.type, event.code, event.value, event.timestamp())
            else:
                keystrokes.pause()
