"""Whether the door may use the quick burst, which it decides by timing its camera on visitors."""

import logging

from shadegate.capture.timing import MIN_EXPOSURE_S, SPARE_S, Timing
from shadegate.hardware.camera import Exposure
from shadegate.hardware.camera_settings import CameraSettings

log = logging.getLogger(__name__)

RETIME_EVERY = 50  # bursts
TRIES_IN_A_ROW = 5  # then a door that cannot be timed spares most visitors the extra frames
TRY_EVERY = 10
FIRST_REST, LONGEST_REST = 5, 320  # slow, untimed bursts after one that was lost


class Pace:
    """Slow until a timed burst finds the camera where it is expected, and after any doubt."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        # A burst's times are corrected already, so only the guard applies to them.
        self._as_corrected = CameraSettings(guard_ms=settings.guard_ms)
        self.readout_s: float | None = None  # as timed; None while bursts are slow
        self._bursts = 0  # at this pace since the last timing; negative during a rest
        self._next_rest = FIRST_REST

    @property
    def is_quick(self) -> bool:
        return self.readout_s is not None

    def wants_timing(self, exposure: Exposure) -> bool:
        """Of the next burst, which then takes two more frames."""
        too_slow = 3 * exposure.period_s > self._settings.max_frame_gap_ms / 1e3
        if not self._settings.switch_in_gap or too_slow or exposure.time_s < MIN_EXPOSURE_S:
            return False
        if self.is_quick:
            return self._bursts >= RETIME_EVERY
        return self._bursts >= 0 and (self._bursts < TRIES_IN_A_ROW or not self._bursts % TRY_EVERY)

    def note_burst(self, looked_right: bool) -> None:
        """Of one that gave no timing. A refusal of its shading may then be the timing's fault."""
        self._bursts += 1
        if not looked_right or self._bursts >= RETIME_EVERY + TRIES_IN_A_ROW:
            self._slow_down()

    def note_timing(self, timing: Timing, longest_readout_s: float) -> None:
        margin_s = timing.margin_s(self._as_corrected, longest_readout_s)
        log.debug("the camera's timing has a margin of %.1f ms", 1e3 * margin_s)
        if not margin_s >= SPARE_S:
            self.note_burst(looked_right=False)
            return
        if self.is_quick:
            self._next_rest = FIRST_REST
        else:
            log.info("the camera is timed, so bursts are now quick")
        self.readout_s, self._bursts = timing.readout_s, 0

    def note_lost_burst(self) -> None:
        """A Pi that cannot keep up tries ever more seldom, since each try delays a visitor."""
        self._slow_down()
        self._bursts, self._next_rest = -self._next_rest, min(2 * self._next_rest, LONGEST_REST)

    def _slow_down(self) -> None:
        if self.is_quick:
            log.info("bursts are slow until the camera is timed again")
            self.readout_s, self._bursts = None, 0
