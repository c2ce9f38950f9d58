"""Whether an empty doorstep has changed enough to be worth the face detector's time."""

import math

import cv2
import numpy as np

from shadegate.arrays import Floats

LOOK_ANYWAY_S = 1.0  # so that a change that goes unnoticed costs only time
_GRID = (12, 12)
# Compared as square roots of the light, in which a sensor's noise is the same at every level.
_READ_NOISE_LEVEL = 0.00075
_NOISE, _DRIFT_SHARE = 0.004, 0.03


class MotionDetector:
    def __init__(self) -> None:
        self._roots: Floats = np.zeros(_GRID)
        self._looked_s = -math.inf

    def wants_look(self, green: Floats, gain: float, now_s: float) -> bool:
        """Compare with the picture at the last look, so that slow changes add up."""
        blocks = cv2.resize(green, _GRID, interpolation=cv2.INTER_AREA)
        roots = np.sqrt(np.maximum(blocks / gain, 0) + _READ_NOISE_LEVEL)
        changed = (np.abs(roots - self._roots) > _NOISE + _DRIFT_SHARE * roots).any()
        if wanted := bool(changed) or now_s - self._looked_s >= LOOK_ANYWAY_S:
            self._roots, self._looked_s = roots, now_s
        return wanted
