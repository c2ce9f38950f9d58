"""Between bursts, keep the exposure and the ring's glow right for whoever is there."""

import logging
import math
import time

from shadegate.arrays import Array, quantile
from shadegate.capture.mains import FIRST_PROBE, probe_mains
from shadegate.capture.metering import Meter, Subject, rate_of
from shadegate.capture.pace import Pace
from shadegate.hardware.camera import MAX_CONTROL_LAG_FRAMES, Camera, Shot
from shadegate.hardware.camera_raw import FULL_SCALE
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring

log = logging.getLogger(__name__)

USUAL_DISTANCE_M = 0.55
PROBE_EVERY_S = 300.0  # until the mains has been measured: the lamps may have been off
_SKIN_OVER_WALL = 1.5  # a face's highlights against the middle tone of an empty doorstep
_DARK_RATE, _LIT_RATE, _DIM_RATE = 0.25, 0.75, 1.5  # middle tones in about 8, 25 and 50 lux
_MIN_GLOW_S = 30.0  # a wall close by can look lit by the glow itself; never blink
_ARRIVED = 0.03


class AutoExposure:
    def __init__(self, camera: Camera, ring: Ring, settings: CameraSettings, pace: Pace) -> None:
        self._camera, self._ring = camera, ring
        self.meter = Meter(camera.limits, settings, pace, ring.plain, ring.switching_s)
        self._asked, self._due_s, self._turned_back = FIRST_PROBE, -math.inf, False
        self._next_probe_s = -math.inf
        self._glowing_since_s: float | None = None
        self.dim = False

    def meter_darkness(self, shot: Shot, view: Array, occupied: bool) -> None:
        """Glow when it is dark. A visitor lit by the glow is no sign that the dark has ended."""
        rate = _middle_rate(shot, view)
        is_lit = rate > _LIT_RATE and not occupied
        if self._glowing_since_s is None:
            self._glowing_since_s = shot.time_s if rate < _DARK_RATE else None
        elif is_lit and shot.time_s - self._glowing_since_s > _MIN_GLOW_S:
            self._glowing_since_s = None
        glowing = self._glowing_since_s is not None
        self._ring.glow(glowing)
        self.dim = glowing or rate < _DIM_RATE

    def meter_doorstep(self, shot: Shot, view: Array) -> None:
        """Nobody is there: guess from the scene what a face would need."""
        self._suit(Subject(_SKIN_OVER_WALL * _middle_rate(shot, view), USUAL_DISTANCE_M), shot)

    def meter_face(self, shot: Shot, face: Subject) -> bool:
        """Meter on the face alone, and say whether this shot already has that exposure."""
        self._suit(face, shot)
        # A sensor that rounds coarsely never reports just what was asked for.
        return shot.time_s > self._due_s or (
            shot.exposure.matches(self._asked, _ARRIVED) and not self._turned_back
        )

    def measure_mains_if_due(self) -> None:
        """This takes under a second, in which nobody is seen."""
        if time.monotonic() < self._next_probe_s:
            return
        self._asked = self.meter.probe(self._asked)
        self._camera.expose(self._asked)
        mains_hz = probe_mains(self._camera, self._asked)
        self._next_probe_s = math.inf if mains_hz else time.monotonic() + PROBE_EVERY_S
        if mains_hz:
            log.info("the lamps flicker with %d Hz mains", mains_hz)
            if self.meter.mains_hz not in (None, mains_hz):
                log.warning("camera.mains_hz is wrong, and is passed over; set it to %d", mains_hz)
            self.meter.mains_hz = mains_hz

    def _suit(self, subject: Subject, shot: Shot) -> None:
        exposure = self.meter.choose(subject, self._asked)
        if exposure != self._asked:
            # Then the frames look right already, but the request in between has yet to pass.
            self._turned_back = shot.exposure.matches(exposure, _ARRIVED)
            period_s = max(exposure.period_s, shot.exposure.period_s)
            self._asked, self._due_s = exposure, shot.time_s + MAX_CONTROL_LAG_FRAMES * period_s
            self._camera.expose(exposure)


def _middle_rate(shot: Shot, view: Array) -> float:
    return rate_of(quantile(view[::4, ::4, 1], 0.5) / FULL_SCALE, shot.exposure.product_s)
