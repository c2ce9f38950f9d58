"""The first paper's evidence: one flash, the room's light beside it, and their normalised IB."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from shadegate.arrays import Floats, quantile
from shadegate.capture.burst import Burst, Landmarks
from shadegate.liveness.canvas import CANVAS_HEIGHT_PX, CANVAS_WIDTH_PX, crop_face, sample
from shadegate.liveness.evidence import lit_mask
from shadegate.liveness.registration import register
from shadegate.liveness.relief import ib_map

CROP_PX = (186, 224)
_ACROSS, _DOWN = CANVAS_WIDTH_PX / CROP_PX[0], CANVAS_HEIGHT_PX / CROP_PX[1]
CROP_TO_CANVAS = np.array([[_ACROSS, 0, (_ACROSS - 1) / 2], [0, _DOWN, (_DOWN - 1) / 2], [0, 0, 1]])

_MIDDLE = np.s_[24:-24:7, 20:-20:7]
_SHADOW_SHARE = 0.04  # of the face's typical light; IB would be all noise below it
_MIN_SPREAD = 0.05  # a flat sheet's faint shading is not scaled up to look deep


@dataclass(frozen=True)
class FlashPair:
    """Grey linear light on the paper's crop."""

    ambient: Floats
    flash: Floats
    measured_share: float  # of the face that is in the frames and not clipped
    travel_mm: float
    motions: Floats  # of the frames of `first_flash`

    @property
    def flash_share(self) -> float:
        """The light that the flash adds, over the room's."""
        return quantile(ib_map(self.flash[_MIDDLE], self.ambient[_MIDDLE]), 0.5)


def first_flash(burst: Burst) -> Burst:
    """Keep the first lit frame, and the one or two unlit frames nearest to it."""
    is_lit = lit_mask(burst)
    first = int(is_lit.argmax())
    distances = np.where(is_lit, np.inf, np.abs(np.arange(len(is_lit)) - first))
    kept = sorted([first, *np.flatnonzero(distances == distances.min())])
    return replace(burst, frames=tuple(burst.frames[index] for index in kept))


def flash_pair(burst: Burst, landmarks: Landmarks) -> FlashPair:
    burst = first_flash(burst)
    is_lit = lit_mask(burst)
    face_crops = crop_face(burst, landmarks)
    # This method needs room light, so its unlit frames show enough to be followed as well.
    registration = register(face_crops, np.ones_like(is_lit))
    to_crops = face_crops.canvas_to_crop @ registration.motions @ CROP_TO_CANVAS
    crops = np.array(
        [sample(*one, CROP_PX) for one in zip(face_crops.lights, to_crops, strict=True)]
    )
    return FlashPair(
        ambient=crops[~is_lit].mean(axis=0),
        flash=crops[is_lit.argmax()],
        measured_share=float(face_crops.measured(registration.motions)[12:-12, 10:-10].mean()),
        travel_mm=registration.travel_mm,
        motions=registration.motions,
    )


def normalised_ib(pair: FlashPair) -> Floats:
    """Return IB less its level and over its spread, which the lamps' strength and angle set."""
    floor = np.float32(_SHADOW_SHARE * quantile(pair.ambient[_MIDDLE], 0.5))
    ib = ib_map(pair.flash + floor, pair.ambient + floor)
    level = quantile(ib[_MIDDLE], 0.5)
    spread = max(quantile(np.abs(ib[_MIDDLE] - level), 0.5), _MIN_SPREAD * abs(level), 1e-6)
    scaled = (ib - np.float32(level)) * np.float32(0.5 / spread)
    # Shadows give IB a long tail. This folds it into the range of 3 that eight bits cover.
    return scaled / cv2.sqrt(1 + scaled * scaled * np.float32(1 / 9))
