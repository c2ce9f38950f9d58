"""A Wiegand panel and a Wiegand reader, on the virtual Pi's pins."""

import time
from collections.abc import Sequence

from shadegate_host.virtual.board import Board

PULSE_S, GAP_S = 50e-6, 0.002
FRAME_END_S = 0.025


class WiegandPanel:
    """It listens behind the door's transistors, so a pin that goes high is a pulse."""

    def __init__(self, board: Board, d0_pin: int, d1_pin: int) -> None:
        self._board, self._pins = board, (d0_pin, d1_pin)

    @property
    def frames(self) -> list[str]:
        """The bits of every frame so far."""
        frames: list[str] = []
        last_s = float("-inf")
        for time_s, pin, level in self._board.history(*self._pins):
            if level:
                if time_s - last_s > FRAME_END_S:
                    frames.append("")
                frames[-1] += str(self._pins.index(pin))
                last_s = time_s
        return frames


class WiegandReader:
    def __init__(self, board: Board, d0_pin: int, d1_pin: int) -> None:
        self._board, self._pins = board, (d0_pin, d1_pin)
        self.plug_in()

    def plug_in(self) -> None:
        for pin in self._pins:
            self._board.drive(pin, True)

    def unplug(self) -> None:
        for pin in self._pins:
            self._board.drive(pin, None)

    def present(self, bits: str, times_s: Sequence[float] = ()) -> None:
        """Send a frame that ends now. `times_s` moves its pulses from their even spacing."""
        times_s = times_s or [place * GAP_S for place in range(len(bits))]
        began_s = time.monotonic() - times_s[-1] - PULSE_S
        pulses = zip(bits, times_s, strict=True)
        self._board.pulse_low([(self._pins[int(bit)], began_s + s) for bit, s in pulses], PULSE_S)
