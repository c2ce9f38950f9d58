"""Choose an exposure that suits the face, leaves room for the flash and ignores flicker.

Brightness is a rate here: the share of full scale that a pixel gains in a second at a gain of 1.
"""

import math
from typing import NamedTuple

import numpy as np

from shadegate.arrays import Array, quantile
from shadegate.capture.burst import Burst
from shadegate.capture.mains import FIRST_PROBE
from shadegate.capture.pace import Pace
from shadegate.hardware.camera import Exposure, SensorLimits
from shadegate.hardware.camera_raw import FULL_SCALE
from shadegate.hardware.camera_settings import CameraSettings

# Where the face's highlights should lie in a lit frame. A change takes ten frames to arrive,
# so the range that is left alone is wide.
TARGET_LEVEL = 0.55
GOOD_LEVELS = (0.22, 0.95)
# What half of a strong ring (150 lux a segment) adds to pale skin at half a metre, until a
# burst shows more. Assuming too much costs only gain, which gathers no light anyway.
USUAL_FLASH_RATE = 14.0
NEAREST_M = 0.35
_NEAREST_LEVEL = 0.85
_ROOM_HEADROOM = 2.5  # a doorstep says little of how bright the room will make a near face
_FAINTEST_FLASH_RATE = 0.5
_CLIPPED_FACTOR = 4.0  # how far beyond full scale a clipped highlight is guessed to be
_EITHER_MAINS_S = 0.05  # a whole number of flicker cycles at 50 Hz and at 60 Hz
_DELIVERY_S = 0.008  # kept free between frames, for one to arrive and the ring to change
_JITTER_S = 0.0006  # or, with the ring switched in the gap, for the switch to be off its aim
_FACE_SHARE = 0.5  # of the sensor's rows, at the nearest. A larger face only costs frames
_SHORTEST_PERIOD_S = 0.03  # a Pi has to read every frame, and to handle each while it is idle
_USUAL_CYCLES, _SLOW_CYCLES = 2, 4  # of flicker, in one exposure
_WHOLE_CYCLE_EXCESS = 1.3


class Subject(NamedTuple):
    rate: float  # of its highlights, without the flash
    distance_m: float
    # Set once a burst of this face was too noisy: what `Meter.learn` found. It buys a slow burst.
    faint_flash_rate: float | None = None


def highlight(pixels: Array) -> float:
    """The level, as a share of full scale, that all but glints stay under."""
    brightest = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    return quantile(brightest, 0.98) / FULL_SCALE


def middle_of(crop: Array) -> Array:
    """A sample of the inner face, from a crop that has it in the middle."""
    rows, columns = crop.shape[:2]
    return crop[rows // 3 : -rows // 3 : 2, columns // 3 : -columns // 3 : 2]


def rate_of(level: float, product_s: float) -> float:
    return (_CLIPPED_FACTOR if level >= 1 else level) / product_s


def _rounded_up(period_s: float, step_s: float) -> float:
    return step_s * math.ceil(period_s / step_s - 1e-6)


class Meter:
    def __init__(
        self,
        limits: SensorLimits,
        settings: CameraSettings,
        pace: Pace,
        plain_ring: bool,
        switching_s: float,
    ) -> None:
        self._limits, self._settings, self._pace = limits, settings, pace
        self._gap_s = 2 * settings.guard_ms / 1e3 + switching_s + _JITTER_S
        # A plain ring lights both of its halves at once.
        self._flash_rate = self._usual_flash_rate = USUAL_FLASH_RATE * (2 if plain_ring else 1)
        self.mains_hz: int | None = settings.mains_hz

    def choose(self, subject: Subject, current: Exposure) -> Exposure:
        """The exposure for this subject: `current` itself, if that will do."""
        flash_rate = max(subject.faint_flash_rate or self._flash_rate, _FAINTEST_FLASH_RATE)
        lit_rate = subject.rate + flash_rate * (0.5 / subject.distance_m) ** 2
        nearest_m = min(subject.distance_m, NEAREST_M)
        nearest_rate = _ROOM_HEADROOM * subject.rate + flash_rate * (0.5 / nearest_m) ** 2
        cycles = self._most_cycles(subject)
        time_s = self._time_s(TARGET_LEVEL / lit_rate, cycles)
        # Gain gathers no light, so it is kept low enough for the visitor to walk right up.
        product_s = min(TARGET_LEVEL / lit_rate, _NEAREST_LEVEL / nearest_rate)
        best = Exposure(time_s, self._gain(product_s / time_s), self._period_s(time_s, cycles))
        wants_light = subject.faint_flash_rate is not None and current.time_s < time_s
        if wants_light or current.period_s != self._period_s(current.time_s, cycles):
            return best
        level = lit_rate * current.product_s
        is_near_best = current.time_s >= time_s and current.product_s >= best.product_s / 2
        good = level <= GOOD_LEVELS[1] and (level >= GOOD_LEVELS[0] or is_near_best)
        return current if good or current.matches(best, 0.1) else best

    def probe(self, current: Exposure) -> Exposure:
        """An exposure about as bright as `current`, in which flicker shows."""
        time_s = min(current.time_s, FIRST_PROBE.time_s)
        return Exposure(time_s, self._gain(current.product_s / time_s), FIRST_PROBE.period_s)

    def learn(self, burst: Burst, exposure: Exposure, distance_m: float) -> float:
        """Return the rate that the flash added to this face, as if at half a metre."""
        levels = [highlight(middle_of(frame.pixels)) for frame in burst.frames]
        if min(levels) >= 1:
            return self._flash_rate  # the room's light clipped, which says nothing of the ring
        added = rate_of(max(levels), exposure.product_s) - min(levels) / exposure.product_s
        measured = added * (distance_m / 0.5) ** 2
        # Forget slowly, or one dark face would make the next pale one clip.
        self._flash_rate = max(self._usual_flash_rate, measured, 0.9 * self._flash_rate)
        return measured

    @property
    def _cycle_s(self) -> float:
        return 0.5 / (self.mains_hz or (60 if self._pace.is_quick else 50))

    def _most_cycles(self, subject: Subject) -> int:
        if subject.faint_flash_rate is not None:
            return _SLOW_CYCLES
        if self._pace.is_quick:
            return _USUAL_CYCLES
        # As many as the usual period has room for.
        free_s = self._period_s(self._cycle_s, 1) - self._limits.readout_s - _DELIVERY_S
        return min(_USUAL_CYCLES, math.floor(free_s / self._cycle_s + 1e-6))

    def _time_s(self, product_s: float, most_cycles: int) -> float:
        """Spend the product on time first, since only time gathers light."""
        time_s = product_s / self._limits.min_gain
        # Whole cycles hide flicker altogether, which is worth a little of the headroom.
        if cycles := min(most_cycles, math.floor(_WHOLE_CYCLE_EXCESS * time_s / self._cycle_s)):
            time_s = cycles * self._cycle_s
        return max(time_s, self._limits.min_time_s)

    def _period_s(self, time_s: float, most_cycles: int) -> float:
        least_s, readout_s = (self._settings.frame_period_ms or 0) / 1e3, self._limits.readout_s
        if self._pace.readout_s is None:
            needed_s = most_cycles * self._cycle_s + readout_s + _DELIVERY_S
            return self._locked(max(least_s or _EITHER_MAINS_S, needed_s))
        sweep_s = readout_s - (1 - _FACE_SHARE) * self._pace.readout_s
        period_s = max(least_s, _SHORTEST_PERIOD_S, time_s + sweep_s + self._gap_s)
        if time_s < self._cycle_s:
            return self._locked(period_s)
        # While the mains is unknown, the exposure hides 60 Hz flicker and the period hides 50 Hz.
        return period_s if self.mains_hz else _rounded_up(period_s, 0.5 / 50)

    def _locked(self, period_s: float) -> float:
        """Frames a whole number of cycles apart see the same flicker, so subtraction removes it."""
        return _rounded_up(period_s, self._cycle_s if self.mains_hz else _EITHER_MAINS_S)

    def _gain(self, wanted: float) -> float:
        return min(max(wanted, self._limits.min_gain), self._limits.max_gain)
