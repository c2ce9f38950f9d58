"""The LED ring. It keeps its own limits, so that no fault above it can strobe or dazzle."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from shadegate.hardware.pins import Output, Pin
from shadegate.hardware.ring_ws2812 import SPI_PINS, Ws2812Leds, Ws2812Settings
from shadegate.segments import SEGMENTS, UNLIT, WHOLE_RING, Pattern
from shadegate.strict import Strict

Light = Pattern | Literal["glow"]
PIN_KEYS = tuple(f"{segment.replace('-', '_')}_pin" for segment in SEGMENTS)


class RingSettings(Strict):
    top_left_pin: Pin = 22
    top_right_pin: Pin = 23
    bottom_left_pin: Pin = 24
    bottom_right_pin: Pin = 25
    plain_pin: Pin | None = None
    """One pin that lights the whole ring, in place of those four."""
    ws2812: Ws2812Settings | None = None
    """A WS2812 ring on SPI, in place of the pins."""
    max_on_s: float = Field(default=1.5, ge=0.6, le=3.0)
    """The longest burst."""
    pause_s: float = Field(default=1.0, ge=0.5, le=60.0)
    """The least rest between bursts."""
    max_bursts_per_minute: int = Field(default=60, ge=1, le=60)
    """By default, only the pause limits them."""
    glow: float = Field(default=0.08, ge=0.0, le=0.25)
    """The share of full brightness that finds faces in the dark. With 0, none is found."""

    @property
    def plain(self) -> bool:
        """Whether the ring has one channel, and so cannot show relief."""
        return self.plain_pin is not None

    @property
    def pins(self) -> tuple[int, ...]:
        """In the order of SEGMENTS. A plain ring has one, and a WS2812 ring none."""
        return () if self.ws2812 else tuple(pin for _, pin in self.pins_in_use())

    def pins_in_use(self) -> list[tuple[str, int]]:
        """Each with the key that takes it."""
        if self.ws2812:
            return [("ws2812 (SPI)", pin) for pin in SPI_PINS]
        return [(key, getattr(self, key)) for key in (["plain_pin"] if self.plain else PIN_KEYS)]

    @model_validator(mode="after")
    def _pins_differ(self) -> Self:
        if len(set(self.pins)) < len(self.pins):
            raise ValueError("two segments share a pin; give each its own")
        has_segment_pins = self.model_fields_set & set(PIN_KEYS)
        if self.ws2812 and (has_segment_pins or self.plain):
            raise ValueError("a WS2812 ring has no segment pins; remove them or [ring.ws2812]")
        if self.plain and has_segment_pins:
            raise ValueError("a plain ring has no segment pins; remove them or plain_pin")
        return self


class RingLimitError(Exception):
    """The ring refused to light: it is resting, or this burst's time is up."""


class LightChange(NamedTuple):
    """The light changed at some moment between the two times, on the monotonic clock."""

    before_s: float
    after_s: float
    light: Light | None  # None after a write that failed


class SegmentLeds:
    """Four segments, each switched by a pin. Dark from the moment that they are claimed."""

    writing_s = settling_s = 0.0

    def __init__(self, pins: tuple[int, ...]) -> None:
        self._outputs: list[Output] = []
        with ExitStack() as claims:  # here and below, a pin that fails skips no other
            for pin in reversed(pins):
                claims.callback(self._claim, pin)

    def show(self, pattern: Pattern) -> None:
        with ExitStack() as writes:
            for segment, output in zip(SEGMENTS, self._outputs, strict=True):
                writes.callback(output.set, segment in pattern)

    def dim(self, share: float) -> None:
        with ExitStack() as writes:
            for output in self._outputs:
                writes.callback(output.dim, share)

    def _claim(self, pin: int) -> None:
        self._outputs.append(Output(pin, initial=False))


class PlainLeds:
    """A whole ring on one pin."""

    writing_s = settling_s = 0.0

    def __init__(self, pin: int) -> None:
        self._output = Output(pin, initial=False)

    def show(self, pattern: Pattern) -> None:
        if pattern not in (UNLIT, WHOLE_RING):
            raise ValueError("a plain ring cannot light some of its segments")
        self._output.set(pattern == WHOLE_RING)

    def dim(self, share: float) -> None:
        self._output.dim(share)


def _claim_leds(settings: RingSettings) -> SegmentLeds | PlainLeds | Ws2812Leds:
    if settings.ws2812:
        return Ws2812Leds(settings.ws2812)
    return PlainLeds(*settings.pins) if settings.plain else SegmentLeds(settings.pins)


class Ring:
    def __init__(self, settings: RingSettings) -> None:
        self._settings, self.plain = settings, settings.plain
        self._leds = _claim_leds(settings)
        self.switching_s = self._leds.writing_s + self._leds.settling_s  # on an idle Pi
        self._lock = threading.RLock()
        now_s = time.monotonic()
        self._log = deque([LightChange(now_s, now_s + self._leds.settling_s, UNLIT)], maxlen=64)
        self._burst_ends_s: deque[float] = deque(maxlen=settings.max_bursts_per_minute)
        self._in_burst = False

    @property
    def last_change(self) -> LightChange:
        with self._lock:
            return self._log[-1]

    def ready(self) -> bool:
        """Whether a burst may start now."""
        return not self._in_burst and self.wait_s() == 0

    def wait_s(self) -> float:
        """How much longer the ring must rest."""
        ends_s = self._burst_ends_s
        if not ends_s:
            return 0.0
        ready_s = ends_s[-1] + self._settings.pause_s
        if len(ends_s) == ends_s.maxlen:
            ready_s = max(ready_s, ends_s[0] + 60)
        return max(ready_s - time.monotonic(), 0.0)

    @contextmanager
    def burst(self) -> Iterator[None]:
        """Allow `show` for at most `max_on_s`. A timer ends the burst if the caller hangs."""
        with self._lock:
            if not self.ready():
                raise RingLimitError("the ring is resting")
            cutoff = threading.Timer(self._settings.max_on_s, self.off)
            cutoff.start()
            self._in_burst = True
        try:
            yield
        finally:
            cutoff.cancel()
            self.off()

    def show(self, pattern: Pattern) -> None:
        with self._lock:
            if not self._in_burst:
                raise RingLimitError("the ring's time is up")
            self._switch(pattern)

    def glow(self, wanted: bool) -> None:
        """Between bursts, keep a steady dim light by which the camera can find a visitor."""
        with self._lock:
            if not self._in_burst:
                self._switch("glow" if wanted and self._settings.glow else UNLIT)

    def off(self) -> None:
        with self._lock:
            if self._in_burst:
                self._in_burst = False
                self._burst_ends_s.append(time.monotonic())
            self._switch(UNLIT)

    def light_during(self, start_s: float, end_s: float) -> Light | None:
        """The one light that held throughout, or None if it changed or is not on record."""
        with self._lock:
            for switch in reversed(self._log):
                if switch.before_s <= end_s:
                    return switch.light if switch.after_s <= start_s else None
        return None

    def _switch(self, light: Light) -> None:
        if light == self._log[-1].light:
            return
        before_s = time.monotonic()
        self._log.append(LightChange(before_s, before_s, None))  # which stands if a write fails
        if light == "glow":
            self._leds.dim(self._settings.glow)
        else:
            self._leds.show(light)
        self._log[-1] = LightChange(before_s, time.monotonic() + self._leds.settling_s, light)
