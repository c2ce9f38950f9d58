"""What each model is fed: a stack of views of one face, whose logits are averaged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.canvas import CANVAS_LANDMARKS, affine_between, binned, shift
from shadegate.liveness.glints import describe_spots
from shadegate.liveness.lbp import lbp_codes, lbp_descriptor
from shadegate.liveness.pair import CROP_PX, CROP_TO_CANVAS, normalised_ib
from shadegate.liveness.portrait import PADDED, TIGHT, Portrait
from shadegate.liveness.relief import Shading, slope_scales

# Relief and the eyes need the ring's segments, a pair one flash, and texture one picture.
Role = Literal["relief", "eyes", "pair", "texture"]

INPUT_LIMIT = 3.5
INPUT_STEP = INPUT_LIMIT / 127  # so that every feature fits a signed byte
# At one edge, as far as a face may move; and at two opposite edges, since a patch could hide there.
_MAX_LOST_PX, _MAX_LOST_AT_BOTH_PX = 8, 10
_PATCHES, _PATCH_PX = 25, 64
_YCBCR, _HSV, _GREY = cv2.COLOR_RGB2YCrCb, cv2.COLOR_RGB2HSV_FULL, cv2.COLOR_RGB2GRAY


def relief_input(shading: Shading) -> Floats:
    """Return (rows, columns, 3): both slopes, freed of the ring's size, and what is unreliable."""
    # The arcsinh leaves eight bits enough for a cheek's gentle slope and a nostril's steep one.
    slopes = np.arcsinh(1.3 * shading.slopes / slope_scales(shading)[:, None, None])
    channels = [*np.clip(slopes, -INPUT_LIMIT, INPUT_LIMIT), 2 * (1 - shading.reliability)]
    return _without_lost_rim(np.stack(channels, axis=-1).astype(np.float32), shading.measured)


def _without_lost_rim(features: Floats, measured: Floats) -> Floats:
    """Stretch the face over edges that left the frame, which would read as strips of paper."""
    is_lost = measured < 0.9
    rows, columns = (_kept(is_lost.mean(axis=axis) > 0.4) for axis in (1, 0))
    size_px = measured.shape[::-1]
    return cv2.resize(features[rows, columns], size_px, interpolation=cv2.INTER_NEAREST_EXACT)


def _kept(is_lost: Array) -> slice:
    first, last = (int(lost[: _MAX_LOST_PX + 1].argmin()) for lost in (is_lost, is_lost[::-1]))
    return slice(first, len(is_lost) - min(last, _MAX_LOST_AT_BOTH_PX - first))


def eyes_input(windows: Floats) -> Floats:
    return np.clip(describe_spots(windows), -INPUT_LIMIT, INPUT_LIMIT)


def _ib_vector(features: BurstFeatures) -> Floats:
    return binned(normalised_ib(features.pair)[:, 1:-1], 4).ravel()


def _lbp(*colour_spaces: int, features: BurstFeatures) -> Floats:
    to_picture = affine_between(CANVAS_LANDMARKS, features.landmarks) @ CROP_TO_CANVAS
    crop = features.portrait.crop(to_picture, CROP_PX)
    return np.concatenate([lbp_descriptor(cv2.cvtColor(crop, space)) for space in colour_spaces])


def _flash_lbp(features: BurstFeatures) -> Floats:
    """LBP_FI and SD_FIC: the flash picture's patterns, and the spread of the light it added."""
    pair = features.pair
    spread = (pair.flash - pair.ambient).std() / (pair.flash.mean() + np.float32(1e-6))
    return np.append(_lbp(_GREY, features=features), np.minimum(10 * spread, INPUT_LIMIT))


def _flash_lbp_texture(features: BurstFeatures) -> Floats:
    return np.concatenate([_flash_lbp(features), _lbp(_YCBCR, features=features)])


def _ib_texture(features: BurstFeatures) -> Floats:
    return np.concatenate([_ib_vector(features), _lbp(_YCBCR, features=features)])


def _vector(describe: Callable[..., Floats]) -> Callable[[BurstFeatures], Floats]:
    return lambda features: describe(features=features).astype(np.float32)[None]


@dataclass(frozen=True)
class Crops:
    """Squares of the portrait, as they are or recoloured."""

    size_px: int
    places: Callable[[Portrait, int], list[Floats]]  # matrices from each crop to the picture
    recolour: Callable[[Array], Array] = np.asarray

    def __call__(self, features: BurstFeatures) -> Floats:
        portrait, size_px = features.portrait, (self.size_px, self.size_px)
        places = self.places(portrait, self.size_px)
        crops = np.array([self.recolour(portrait.crop(place, size_px)) for place in places])
        return (np.maximum(crops, 1) - np.float32(128)) * np.float32(INPUT_STEP)


def _squares(*sides_in_eyes: float) -> Callable[[Portrait, int], list[Floats]]:
    return lambda portrait, size_px: [portrait.square(side, size_px) for side in sides_in_eyes]


def _patches(portrait: Portrait, size_px: int) -> list[Floats]:
    """At random in the face, but the same for every face, and on whole pixels of the picture."""
    shares = np.random.default_rng(0).uniform(-0.35, 0.35, (_PATCHES, 2))
    to_picture = portrait.square(TIGHT, 1)
    corners = shares @ to_picture[:2, :2] + to_picture[:2, 2] - size_px / 2
    return [shift(*corner) for corner in np.rint(corners)]


def _ycbcr(crop: Array) -> Array:
    return cv2.cvtColor(crop, _YCBCR)


@dataclass(frozen=True)
class Feature:
    role: Role
    views: Callable[[BurstFeatures], Floats]


FEATURES = {
    "relief": Feature("relief", lambda features: relief_input(features.evidence.shading)[None]),
    "eyes": Feature("eyes", lambda features: eyes_input(features.eye_windows)[None]),
    "ib-dnn": Feature("pair", lambda features: normalised_ib(features.pair)[None, :, :, None]),
    "ib-fc": Feature("pair", _vector(_ib_vector)),
    "ib-svm": Feature("pair", _vector(_ib_vector)),
    "flash-lbp": Feature("pair", _vector(_flash_lbp)),
    "flash-lbp-texture": Feature("pair", _vector(_flash_lbp_texture)),
    "ib-texture": Feature("pair", _vector(_ib_texture)),
    "lbp-gray": Feature("texture", _vector(partial(_lbp, _GREY))),
    "lbp-ycbcr": Feature("texture", _vector(partial(_lbp, _YCBCR))),
    "lbp-hsv": Feature("texture", _vector(partial(_lbp, _HSV))),
    "lbp-ycbcr-hsv": Feature("texture", _vector(partial(_lbp, _YCBCR, _HSV))),
    "patch-dnn": Feature("texture", Crops(_PATCH_PX, _patches)),
    "patch-dnn-lbp": Feature("texture", Crops(_PATCH_PX, _patches, lambda c: lbp_codes(_ycbcr(c)))),
    "face-dnn": Feature("texture", Crops(480, _squares(TIGHT), _ycbcr)),
    "light-cnn": Feature("texture", Crops(32, _squares(TIGHT, PADDED))),
}
