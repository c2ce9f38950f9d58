"""GPIO pins by BCM number, through lgpio.

When its program ends, a pin becomes an input and keeps its last pull. So every output is claimed
with a pull towards its rest level, which the RPi.GPIO interface cannot do.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from importlib import import_module
from typing import Annotated, Any, Literal

from pydantic import Field

from shadegate.errors import ShadegateError

Pin = Annotated[int, Field(ge=2, le=27)]  # the header's; 0 and 1 belong to a HAT's EEPROM
Pull = Literal["up", "down"]

PULSE_HZ = 1000  # far above what the eye follows, and ten or more pulses in an indoor exposure
# The header's chip on a Pi 3, 4 and 5. Its number has changed from one kernel to the next.
HEADER_LABELS = ("pinctrl-bcm2835", "pinctrl-bcm2711", "pinctrl-rp1")
MAX_CHIPS = 32


class PinBusyError(ShadegateError):
    """Another program, or a driver in the kernel, holds the pin."""


class Output:
    """A driven pin. It is at its `initial` level once claimed, and again once it is released."""

    def __init__(self, pin: int, initial: bool) -> None:
        self._pin = pin
        self._is_pulsing = False
        with claiming(pin) as (self._lgpio, self._chip):
            pull = self._lgpio.SET_PULL_UP if initial else self._lgpio.SET_PULL_DOWN
            self._lgpio.gpio_claim_output(self._chip, pin, int(initial), pull)

    def set(self, level: bool) -> None:
        if self._is_pulsing:
            self._lgpio.tx_pwm(self._chip, self._pin, 0, 0)
            self._is_pulsing = False
        self._lgpio.gpio_write(self._chip, self._pin, int(level))

    def dim(self, share: float) -> None:
        """Pulse the pin, high for `share` of the time, until the next `set`."""
        self._lgpio.tx_pwm(self._chip, self._pin, PULSE_HZ, 100 * share)
        self._is_pulsing = True


class Input:
    """A pin that is read. Its pull decides the level while the switch is open."""

    def __init__(self, pin: int, pull: Pull) -> None:
        self._pin = pin
        with claiming(pin) as (self._lgpio, self._chip):
            self._pull = self._lgpio.SET_PULL_UP if pull == "up" else self._lgpio.SET_PULL_DOWN
            self._lgpio.gpio_claim_input(self._chip, pin, self._pull)

    def read(self) -> bool:
        return bool(self._lgpio.gpio_read(self._chip, self._pin))

    @contextmanager
    def watching_falls(self, on_fall: Callable[[float], None]) -> Iterator[None]:
        """`on_fall` runs on lgpio's thread, with the monotonic time of the kernel's interrupt."""

        def report(_chip: int, _pin: int, _level: int, time_ns: int) -> None:
            on_fall(time_ns / 1e9)

        with claiming(self._pin) as (lgpio, chip):
            lgpio.gpio_claim_alert(chip, self._pin, lgpio.FALLING_EDGE, self._pull)
            watch = lgpio.callback(chip, self._pin, lgpio.FALLING_EDGE, report)
        try:
            yield
        finally:
            watch.cancel()


@contextmanager
def claiming(pin: int) -> Iterator[tuple[Any, int]]:
    """Gives lgpio and its handle on the header, and explains a claim that fails."""
    lgpio = _import_lgpio()
    try:
        yield lgpio, _open_header(lgpio)
    except lgpio.error as error:
        raise (PinBusyError if "busy" in str(error) else ShadegateError)(
            f"GPIO{pin} cannot be claimed ({error}); stop the program that holds it"
        ) from error


def _import_lgpio() -> Any:
    try:
        with nullcontext() if "lgpio" in sys.modules else _in_a_private_folder():
            return import_module("lgpio")
    except ImportError as error:
        raise ShadegateError(
            f"the GPIO pins cannot be used ({error}); on a Raspberry Pi, install python3-lgpio "
            "with apt and create the virtual environment with --system-site-packages"
        ) from error


@contextmanager
def _in_a_private_folder() -> Iterator[None]:
    """As it is imported, lgpio makes a pipe in the working folder and opens it."""
    before = os.path.realpath("/proc/self/cwd")
    # systemd's folder is in memory, so the lock does not depend on room on the card.
    with tempfile.TemporaryDirectory(dir=os.environ.get("RUNTIME_DIRECTORY")) as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir("/")
            with suppress(OSError):  # `sudo -u` may start us in a folder that we cannot enter
                os.chdir(before)


@cache
def _open_header(lgpio: Any) -> int:
    for number in range(MAX_CHIPS):
        with suppress(lgpio.error):
            chip = lgpio.gpiochip_open(number)
            *_, label = lgpio.gpio_get_chip_info(chip)
            if label in HEADER_LABELS:
                return chip
            lgpio.gpiochip_close(chip)
    raise ShadegateError(
        "the GPIO header cannot be opened; check that this is a Raspberry Pi, and that this user "
        "is in the group gpio"
    )
