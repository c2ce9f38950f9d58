"""A ready-made ring of WS2812 LEDs, in quadrants, with its data input on SPI0's MOSI (GPIO10)."""

import fcntl
from importlib import import_module
from typing import Any

from pydantic import Field

from shadegate.errors import ShadegateError
from shadegate.segments import WHOLE_RING, Pattern, Segment
from shadegate.strict import Strict

SPI_PINS = (7, 8, 9, 10, 11)  # the kernel takes them all, though only MOSI is wired
# An even fraction of the clock that feeds SPI on a Pi 3 (250 MHz), 4 (500) and 5 (200).
SPI_HZ = 6_250_000
# One byte for each bit, high for 320 or 800 ns, so a pause between bytes only lengthens a low.
_ZERO, _ONE = 0b1100_0000, 0b1111_1000
# Low for over 280 us, which ends a frame. One goes first too, since MOSI may idle high.
_RESET = bytes(240)
# An LED may finish its PWM cycle, of 400 Hz or more, before it shows a new level.
_PWM_CYCLE_S = 0.0025
# The visitor faces the ring, so their clockwise starts on the picture's left.
CLOCKWISE_FROM_TOP: tuple[Segment, ...] = ("top-left", "bottom-left", "bottom-right", "top-right")


class Ws2812Settings(Strict):
    # A frame must fit spidev's buffer of 4,096 bytes, or it is sent in parts with a pause between.
    leds: int = Field(ge=8, le=120, multiple_of=4)
    """A multiple of 4."""
    first_led_degrees: int = Field(default=0, ge=0, le=359)
    """Where the LED at the data input sits, clockwise from the top as a visitor sees it."""
    clockwise: bool = True
    """The way that the data runs, as a visitor sees it."""

    def segment_of(self, led: int) -> Segment:
        place = self.first_led_degrees * self.leds // 360 + (led if self.clockwise else -led)
        return CLOCKWISE_FROM_TOP[4 * (place % self.leds) // self.leds]


class Ws2812Leds:
    """Dark from the moment that they are claimed. They keep their last level if nothing is sent."""

    settling_s = _PWM_CYCLE_S

    def __init__(self, settings: Ws2812Settings) -> None:
        self._segments = [settings.segment_of(led) for led in range(settings.leds)]
        self._bus = _claim_bus()
        self.writing_s = 8 * len(self._frame(frozenset(), 0)) / SPI_HZ
        self.show(frozenset())

    def show(self, pattern: Pattern) -> None:
        # Always the top level: at any other, the LEDs' PWM would stripe a short exposure.
        self._bus.writebytes2(self._frame(pattern, 255))

    def dim(self, share: float) -> None:
        self._bus.writebytes2(self._frame(WHOLE_RING, round(255 * share)))

    def _frame(self, pattern: Pattern, level: int) -> bytes:
        """White only, so the order of an LED's three colours does not matter."""
        lit = 3 * bytes(_ONE if bit == "1" else _ZERO for bit in f"{level:08b}")
        unlit = bytes([_ZERO] * 24)
        leds = (lit if segment in pattern else unlit for segment in self._segments)
        return b"".join([_RESET, *leds, _RESET])


def _claim_bus() -> Any:
    try:
        bus = import_module("spidev").SpiDev()
        bus.open(0, 0)
        # The kernel lets any number of programs write, which would defeat the ring's limits.
        fcntl.flock(bus.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        bus.mode, bus.max_speed_hz = 0, SPI_HZ
    except ImportError as error:
        raise ShadegateError(
            f"the SPI library cannot be loaded ({error}); install python3-spidev with apt and "
            "create the virtual environment with --system-site-packages"
        ) from error
    except BlockingIOError as error:
        raise ShadegateError("the ring is in use; stop the program that holds it") from error
    except OSError as error:
        raise ShadegateError(
            f"/dev/spidev0.0 cannot be used ({error.strerror}); put dtparam=spi=on in config.txt, "
            "reboot, and check that this user is in the group spi"
        ) from error
    return bus
