"""Stands in for the lgpio module."""

from __future__ import annotations

import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, BinaryIO

from shadegate_host.virtual.board import PIN_COUNT, Board

if TYPE_CHECKING:
    from shadegate_host.virtual.pi import VirtualPi

# As on an early Pi 5, the first chip is not the header's.
CHIP_LABELS = {0: "gpio-brcmstb@107d508500", 4: "pinctrl-rp1"}


class LgpioError(Exception):
    """Like lgpio.error, this is no RuntimeError."""


class _Alerts:
    """Reports falling edges with their times. Like lgpio, it has one thread for all the pins."""

    def __init__(self, board: Board) -> None:
        self._board, self._seen = board, 0
        self._reports: dict[int, Callable[[int], object]] = {}
        self._ended = threading.Event()

    def watch(self, pin: int, report: Callable[[int], object]) -> SimpleNamespace:
        if not self._reports:
            self._seen, self._ended = len(self._board.history()), threading.Event()
            threading.Thread(target=self._run, args=(self._ended,), daemon=True).start()
        self._reports[pin] = report
        return SimpleNamespace(cancel=lambda: self._cancel(pin))

    def _cancel(self, pin: int) -> None:
        self._reports.pop(pin, None)
        if not self._reports:
            self._ended.set()

    def _run(self, ended: threading.Event) -> None:
        while not ended.wait(0.01):
            for time_s, pin, level in self._board.history(skip=self._seen):
                self._seen += 1
                if not level and (report := self._reports.get(pin)):
                    report(round(time_s * 1e9))


class Lgpio:
    FALLING_EDGE = 2
    SET_PULL_UP, SET_PULL_DOWN, SET_PULL_NONE = 32, 64, 128
    error = LgpioError

    def __init__(self, pi: VirtualPi) -> None:
        self._pi, self._board = pi, pi.board
        self._claims: dict[int, BinaryIO] = {}
        self._leases: dict[int, BinaryIO] = {}
        self._pulsing: set[int] = set()
        self._alerts = _Alerts(self._board)

    def gpiochip_open(self, gpiochip: int) -> int:
        if gpiochip not in CHIP_LABELS:
            raise LgpioError("can not open gpiochip")
        return gpiochip

    def gpiochip_close(self, handle: int) -> None:
        pass

    def gpio_get_chip_info(self, handle: int) -> list[int | str]:
        return [0, PIN_COUNT, f"gpiochip{handle}", CHIP_LABELS[handle]]

    def gpio_claim_output(self, handle: int, gpio: int, level: int = 0, lFlags: int = 0) -> None:  # noqa: N803
        self._claim(handle, gpio)
        self._board.configure(gpio, bool(level), self._pull(gpio, lFlags))

    def gpio_claim_input(self, handle: int, gpio: int, lFlags: int = 0) -> None:  # noqa: N803
        self._claim(handle, gpio)
        self._board.configure(gpio, None, self._pull(gpio, lFlags))

    def gpio_claim_alert(self, handle: int, gpio: int, eFlags: int, lFlags: int = 0) -> None:  # noqa: N803
        self.gpio_claim_input(handle, gpio, lFlags)

    def callback(self, handle: int, gpio: int, edge: int, func: Callable[..., None]) -> object:
        assert edge == self.FALLING_EDGE
        return self._alerts.watch(gpio, lambda time_ns: func(handle, gpio, 0, time_ns))

    def gpio_read(self, handle: int, gpio: int) -> int:
        self._require_claim(gpio)
        return round(self._board.level(gpio))

    def gpio_write(self, handle: int, gpio: int, level: int) -> None:
        self._require_claim(gpio)
        if gpio not in self._pulsing:  # or the next pulse would undo it
            self._board.write(gpio, bool(level))

    def tx_pwm(self, handle: int, gpio: int, pwm_frequency: float, pwm_duty_cycle: float) -> None:
        self._require_claim(gpio)
        if pwm_frequency:
            self._pulsing.add(gpio)
            self._board.write(gpio, pwm_duty_cycle / 100)
        elif gpio in self._pulsing:
            self._pulsing.remove(gpio)
        else:
            raise LgpioError("bad PWM micros")

    def end_process(self) -> None:
        """What the kernel does when a program ends."""
        for holder in (*self._leases.values(), *self._claims.values()):
            holder.close()

    def _pull(self, gpio: int, flags: int) -> bool | None:
        pulls = {self.SET_PULL_UP: True, self.SET_PULL_DOWN: False, self.SET_PULL_NONE: None}
        return pulls.get(flags, self._board.pull(gpio))

    def _claim(self, handle: int, gpio: int) -> None:
        if not CHIP_LABELS[handle].startswith("pinctrl"):
            raise LgpioError("bad GPIO number")
        self._pulsing.discard(gpio)
        if gpio in self._claims:
            return
        try:
            self._claims[gpio] = self._board.claim(gpio)
        except BlockingIOError:
            raise LgpioError("GPIO busy") from None
        if self._pi.conditions.strict_gpiod:
            self._leases[gpio] = self._board.lease(gpio)

    def _require_claim(self, gpio: int) -> None:
        if gpio not in self._claims:
            raise LgpioError("GPIO not allocated")
