"""What a panel's LED and buzzer commands have on at each moment."""

import math
from typing import NamedTuple

from osdp import BuzzerControlCode, LEDColor, TemporaryLEDControlCode, commands

COUNT_S = 0.1  # OSDP's unit of time

Signals = frozenset[str]  # of "red", "green" and "buzzer"

_OFF: Signals = frozenset()
_AMBER = frozenset({"red", "green"})  # also for the colours that a red and green LED lacks
_COLOURS = {
    LEDColor.Black: _OFF,
    LEDColor.Red: frozenset({"red"}),
    LEDColor.Green: frozenset({"green"}),
}


class _Blinking(NamedTuple):
    began_s: float = 0.0
    on_count: int = 0
    off_count: int = 0
    on: Signals = _OFF
    off: Signals = _OFF
    duration_count: float = math.inf

    def at(self, now_s: float) -> Signals | None:
        """None once it has ended."""
        count = (now_s - self.began_s) / COUNT_S
        if count >= self.duration_count:
            return None
        is_on = not self.off_count or count % (self.on_count + self.off_count) < self.on_count
        return self.on if is_on else self.off


_ENDED = _Blinking(duration_count=-math.inf)


class PanelSignals:
    def __init__(self) -> None:
        self._permanent = self._temporary = self._buzzer = _ENDED

    def obey(self, command: commands.LED | commands.Buzzer, now_s: float) -> None:
        if isinstance(command, commands.Buzzer):
            self._buzzer = _beeping(command, now_s)
            return
        if command.permanent:
            self._permanent = _blinking(command.permanent, math.inf, now_s)
        if temporary := command.temporary:
            is_set = temporary.control_code == TemporaryLEDControlCode.Set
            self._temporary = _blinking(temporary, temporary.timer_count * is_set, now_s)

    def at(self, now_s: float) -> Signals:
        light = self._temporary.at(now_s)
        if light is None:
            light = self._permanent.at(now_s) or _OFF
        return light | (self._buzzer.at(now_s) or _OFF)


def _blinking(
    led: commands.PermanentLEDParams | commands.TemporaryLEDParams, count: float, now_s: float
) -> _Blinking:
    on, off = (_COLOURS.get(colour, _AMBER) for colour in (led.on_color, led.off_color))
    return _Blinking(now_s, led.on_count, led.off_count, on, off, count)


def _beeping(buzzer: commands.Buzzer, now_s: float) -> _Blinking:
    if buzzer.control_code != BuzzerControlCode.DefaultTone or not buzzer.on_count:
        return _ENDED
    count = (buzzer.rep_count or math.inf) * (buzzer.on_count + buzzer.off_count)
    return _Blinking(now_s, buzzer.on_count, buzzer.off_count, frozenset({"buzzer"}), _OFF, count)
