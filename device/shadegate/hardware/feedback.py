"""A buzzer and a red and green status LED that tell the visitor what to do."""

from collections import deque
from contextlib import ExitStack
from typing import Literal

from shadegate.hardware.pins import Output, Pin
from shadegate.strict import Strict

Cue = Literal[
    "granted",
    "card_sent",
    "denied",
    "show_face",
    "come_closer",
    "step_back",
    "hold_still",
    "try_again",
    "wait",
]

# Seconds, and what is on for them. No cue flashes more than twice; green with red shows amber.
# "panel" is whatever an access panel has on, which also shows between cues.
PATTERNS: dict[Cue, list[tuple[float, set[str]]]] = {
    "granted": [(0.15, {"green", "buzzer"}), (1.35, {"green"})],
    "card_sent": [(0.05, {"panel", "buzzer"}), (2.0, {"panel"})],
    "denied": [(0.2, {"red", "buzzer"}), (0.1, {"red"}), (0.2, {"red", "buzzer"}), (1.0, {"red"})],
    "show_face": [(0.1, {"green", "red", "buzzer"}), (1.4, {"green", "red"})],
    "come_closer": [(0.25, {"green"}), (0.25, set()), (0.25, {"green"}), (0.75, set())],
    "step_back": [(0.25, {"red"}), (0.25, set()), (0.25, {"red"}), (0.75, set())],
    "hold_still": [(1.0, {"green", "red"})],
    "try_again": [(0.25, {"green", "red"}), (0.25, set()), (0.25, {"green", "red"}), (0.75, set())],
    "wait": [(1.0, {"red"})],
}
_VERDICTS = {"granted", "card_sent", "denied", "show_face"}


class FeedbackSettings(Strict):
    buzzer_pin: Pin | None = None
    green_pin: Pin | None = None
    red_pin: Pin | None = None


class Feedback:
    def __init__(self, settings: FeedbackSettings) -> None:
        self._outputs = {
            key.removesuffix("_pin"): Output(pin, initial=False) for key, pin in settings if pin
        }
        self._steps: deque[tuple[float, set[str]]] = deque()  # each with the time that it ends
        self._on: set[str] = set()
        self._of_panel: frozenset[str] = frozenset()

    def follow_panel(self, on: frozenset[str]) -> None:
        self._of_panel = on

    def play(self, cue: Cue, now_mono_s: float) -> None:
        """A verdict interrupts whatever is playing; advice does not."""
        if self._steps and cue not in _VERDICTS:
            return
        self._steps.clear()
        end_s = now_mono_s
        for duration_s, on in PATTERNS[cue]:
            end_s += duration_s
            self._steps.append((end_s, on))

    def update(self, now_mono_s: float) -> None:
        while self._steps and now_mono_s >= self._steps[0][0]:
            self._steps.popleft()
        on = self._steps[0][1] if self._steps else {"panel"}
        self._show(on | self._of_panel if "panel" in on else on)

    def off(self) -> None:
        self._steps.clear()
        self._show(set())

    def _show(self, on: set[str]) -> None:
        changed, self._on = on ^ self._on, on
        with ExitStack() as writes:  # one failing write skips no other
            for name in changed & self._outputs.keys():
                writes.callback(self._outputs[name].set, name in on)
