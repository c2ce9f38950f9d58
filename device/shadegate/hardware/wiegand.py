"""Wiegand: each bit is a short pulse, on the wire D0 for a zero and on D1 for a one."""

import logging
import os
import queue
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

from shadegate.hardware.card_formats import DEFAULT_FORMAT, FORMATS, FormatName
from shadegate.hardware.pins import Input, Output, Pin
from shadegate.strict import Strict

log = logging.getLogger(__name__)

# The standard has pulses of 20 to 100 us, from 0.2 to 20 ms apart.
PULSE_S, GAP_S, LONGEST_GAP_S = 50e-6, 0.001, 0.02
LONGEST_PULSE_S = 0.001  # an interrupt may stretch one, and a panel counts its falling edge
FRAME_END_S = 0.05
EVEN_GAPS = 0.6, 1.6  # of the usual gap. A stray pulse halves one, and a lost pulse doubles one
STALE_S = 1.0
LOST_AFTER_S = 1.0
MAX_PULSES = 256
_CARD_LENGTHS = {each.length for each in FORMATS.values()}


class WiegandSettings(Strict):
    d0_pin: Pin
    """For a panel, take both pins from GPIO9 to 27, which rest low from power-on."""
    d1_pin: Pin
    format: FormatName = DEFAULT_FORMAT


class WiegandSender:
    """Each pin works a transistor, which pulls its wire low while the pin is high.

    It spins on the clock, so it needs a process in which no other thread is busy. lgpio's own
    waves will not do: after a delay they catch up, with pulses too short to be seen.
    """

    def __init__(self, settings: WiegandSettings) -> None:
        self._pins = {"0": Output(settings.d0_pin, False), "1": Output(settings.d1_pin, False)}
        self._pulse_ended_s = 0.0

    def send(self, bits: str) -> bool:
        """False if it was held up. Such a frame is never finished, and is left as no card."""
        with _real_time_priority():
            self._pulse_ended_s = time.monotonic()
            for count, bit in enumerate(bits, 1):
                if not self._pulse(bit):
                    self._abandon(bits, count)
                    return False
        return True

    def _pulse(self, bit: str) -> bool:
        """Whether it kept time. Each wait starts after a write, so a delay can only lengthen it."""
        rested_s, pin = self._pulse_ended_s, self._pins[bit]
        began_s = _spin_until(rested_s + GAP_S)
        pin.set(True)
        _spin_until(time.monotonic() + PULSE_S)
        pin.set(False)
        self._pulse_ended_s = ended_s = time.monotonic()
        return ended_s - began_s <= LONGEST_PULSE_S and ended_s - rested_s <= LONGEST_GAP_S

    def _abandon(self, bits: str, count: int) -> None:
        """Stop at a length that no format has, whether or not the panel took the last pulse."""
        while {count - 1, count} & _CARD_LENGTHS:
            self._pulse(bits[count : count + 1] or "0")
            count += 1


def _spin_until(end_s: float) -> float:
    while (now_s := time.monotonic()) < end_s:
        pass
    return now_s


@contextmanager
def _real_time_priority() -> Iterator[None]:
    """The unit allows it. Without it, a busy Pi abandons more frames."""
    with ExitStack() as undo:
        with suppress(PermissionError, AttributeError):  # only Linux has these calls
            usual = os.sched_getscheduler(0), os.sched_getparam(0)
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
            undo.callback(os.sched_setscheduler, 0, *usual)
        yield


class Pulse(NamedTuple):
    mono_s: float  # as the kernel stamped it
    bit: str


class WiegandReader:
    """A reader holds both wires high. The pins are pulled down, so a dead one reads low."""

    def __init__(self, settings: WiegandSettings, on_card: Callable[[str], None]) -> None:
        self._settings, self._on_card = settings, on_card
        self._pulses: queue.SimpleQueue[Pulse] = queue.SimpleQueue()
        self._idle_s = time.monotonic()
        self.health: Literal["starting", "ok", "reader_lost"] = "starting"

    def run(self, stop: threading.Event) -> None:
        wires = {
            "0": Input(self._settings.d0_pin, "down"),
            "1": Input(self._settings.d1_pin, "down"),
        }
        with ExitStack() as watches:
            for bit, wire in wires.items():
                watches.enter_context(wire.watching_falls(partial(self._pulsed, bit)))
            while not stop.is_set():
                if pulses := self._next_frame(stop):
                    self._take(sorted(pulses))
                self._supervise(all(wire.read() for wire in wires.values()))

    def _pulsed(self, bit: str, mono_s: float) -> None:
        self._pulses.put(Pulse(mono_s, bit))

    def _next_frame(self, stop: threading.Event) -> list[Pulse]:
        pulses: list[Pulse] = []
        # Two waits, since one may run out while this process is held up with pulses on their way.
        while pulse := self._next_pulse() or self._next_pulse():
            if len(pulses) < MAX_PULSES:
                pulses.append(pulse)
            else:  # a wire that picks up the mains never falls quiet
                self._supervise(is_idle=False)
            if stop.is_set():
                return []
        return pulses

    def _next_pulse(self) -> Pulse | None:
        with suppress(queue.Empty):
            return self._pulses.get(timeout=FRAME_END_S)
        return None

    def _take(self, pulses: list[Pulse]) -> None:
        card_format, bits = FORMATS[self._settings.format], "".join(each.bit for each in pulses)
        card = card_format.decode(bits)
        if fault := _timing_fault(pulses) if card else card_format.fault_in(bits):
            # Keys of a keypad, and stray pulses, would fill the log.
            level = logging.WARNING if len(bits) > 8 else logging.DEBUG
            log.log(level, "the card reader sent something that is no card: %s", fault)
        elif card:
            self._on_card(card)

    def _supervise(self, is_idle: bool) -> None:
        if is_idle:
            self._idle_s, self.health = time.monotonic(), "ok"
        elif time.monotonic() - self._idle_s > LOST_AFTER_S and self.health != "reader_lost":
            log.error("the card reader does not hold D0 and D1 high; check its supply and cable")
            self.health = "reader_lost"


def _timing_fault(pulses: list[Pulse]) -> str | None:
    """Parity alone would pass one in four of the frames that lose one pulse and gain another."""
    gaps_s = [later.mono_s - earlier.mono_s for earlier, later in pairwise(pulses)]
    shortest_s, longest_s = (share * statistics.median(gaps_s) for share in EVEN_GAPS)
    if not all(shortest_s < gap_s < longest_s for gap_s in gaps_s):
        return "its pulses are unevenly spaced"
    return "it was read too late" if time.monotonic() - pulses[-1].mono_s > STALE_S else None
