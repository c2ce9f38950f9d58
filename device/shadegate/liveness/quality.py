"""The quality gate: whether a burst can be judged at all, and whether a refusal is to be trusted.

Every limit is written as a requirement, so that a NaN fails it.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from shadegate.capture.burst import Burst, Landmarks
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.canvas import (
    CANVAS_HEIGHT_PX,
    CANVAS_LANDMARKS,
    CANVAS_WIDTH_PX,
    affine_between,
    stretch_of,
)
from shadegate.liveness.evidence import Evidence
from shadegate.liveness.features import Role
from shadegate.liveness.pair import FlashPair
from shadegate.liveness.relief import CENTRE_WEIGHT, spans_ring

Advice = Literal[
    "come_closer", "step_back", "hold_still", "face_camera", "shade_face", "open_eyes", "try_again"
]
Obstacle = Literal[
    "no_face",
    "frames_lost",
    "patterns_do_not_span_ring",
    "too_far",
    "out_of_frame",
    "head_turned",
    "too_bright",
    "too_dark",
    "too_noisy",
    "overexposed",
    "moved",
    "blurred",
    "no_eye_reflection",
    "not_measurable",
]
ADVICE: dict[Obstacle, Advice] = {
    "no_face": "face_camera",
    "frames_lost": "try_again",
    "patterns_do_not_span_ring": "try_again",
    "too_far": "come_closer",
    "out_of_frame": "step_back",
    "head_turned": "face_camera",
    "too_bright": "shade_face",
    "too_dark": "try_again",
    "too_noisy": "come_closer",
    "overexposed": "step_back",
    "moved": "hold_still",
    "blurred": "hold_still",
    "no_eye_reflection": "open_eyes",
    "not_measurable": "try_again",
}

MIN_EYE_DISTANCE_PX = 40
MAX_ROLL_DEG = 25
MAX_FLASH_SHARE = 8.0  # one IB map is divided by the room's light, so it needs some


class Limits(NamedTuple):
    min_ring_share: float
    min_reliable_share: float
    max_noise: float
    max_travel_mm: float
    min_sharpness: float
    min_steadiness: float


MEASURABLE = Limits(
    min_ring_share=0.025,
    min_reliable_share=0.72,
    max_noise=0.07,
    max_travel_mm=15.0,
    min_sharpness=0.2,
    min_steadiness=0.45,
)
# Within these tighter limits a real face passes, so a refusal means an attack.
CLEAR = Limits(
    min_ring_share=0.05,
    min_reliable_share=0.82,
    max_noise=0.025,
    max_travel_mm=7.0,
    min_sharpness=0.28,
    min_steadiness=0.7,
)


def framing_obstacle(features: BurstFeatures, role: Role) -> Obstacle | None:
    """Check what must hold before anything is measured."""
    if not np.isfinite(features.landmarks).all():
        return "no_face"
    if role == "texture":
        return None
    if not _is_lit_for(features.burst, role):
        return "patterns_do_not_span_ring"
    return _pose_obstacle(features.burst, features.landmarks)


def _is_lit_for(burst: Burst, role: Role) -> bool:
    patterns = [frame.lit for frame in burst.frames if frame.lit]
    if not 0 < len(patterns) < len(burst.frames):
        return False
    return role == "pair" or spans_ring(patterns)


def _pose_obstacle(burst: Burst, landmarks: Landmarks) -> Obstacle | None:
    across_px, down_px = np.subtract(landmarks.right_eye, landmarks.left_eye)
    if not math.hypot(across_px, down_px) >= MIN_EYE_DISTANCE_PX:
        return "too_far"
    to_frame = affine_between(CANVAS_LANDMARKS, landmarks)
    upright = abs(math.degrees(math.atan2(down_px, across_px))) <= MAX_ROLL_DEG
    if not (upright and stretch_of(to_frame) < 1.7):
        return "head_turned"
    # A missing strip would hide whatever lay in it, so only the canvas's rim may be cut off.
    xs, ys = (10, CANVAS_WIDTH_PX - 10), (12, CANVAS_HEIGHT_PX - 12)
    corners = np.array([(x, y, 1) for x in xs for y in ys]) @ to_frame[1::-1].T
    inside = (corners >= 0).all() and (corners < burst.frames[0].pixels.shape[:2]).all()
    return None if inside else "out_of_frame"


def measuring_obstacle(features: BurstFeatures, role: Role) -> Obstacle | None:
    """Name what makes the evidence too poor for any verdict."""
    return _first_unmet(features, role, MEASURABLE)


def marginal_quality(features: BurstFeatures, role: Role) -> Obstacle | None:
    """Name what could have made a real face fail, so that it raises no alarm."""
    return _first_unmet(features, role, CLEAR)


def _first_unmet(features: BurstFeatures, role: Role, limits: Limits) -> Obstacle | None:
    if role == "texture":
        return None
    needs = (
        _of_pair(features.pair, limits) if role == "pair" else _of_relief(features.evidence, limits)
    )
    return next((obstacle for obstacle, met in needs.items() if not met), None)


def _of_pair(pair: FlashPair, limits: Limits) -> dict[Obstacle, bool]:
    flash_share = pair.flash_share
    return {
        # Twice a segment's least, since one frame has to show what six do for relief.
        "too_bright": flash_share >= 2 * limits.min_ring_share,
        "too_dark": flash_share <= MAX_FLASH_SHARE,
        "moved": pair.travel_mm <= limits.max_travel_mm,
        "overexposed": pair.measured_share >= limits.min_reliable_share,
    }


def _of_relief(evidence: Evidence, limits: Limits) -> dict[Obstacle, bool]:
    shading, registration = evidence.shading, evidence.registration
    return {
        "too_bright": shading.ring_share >= limits.min_ring_share,
        "moved": registration.travel_mm <= limits.max_travel_mm,
        "too_noisy": shading.noise <= limits.max_noise,
        "overexposed": shading.reliability.ravel() @ CENTRE_WEIGHT >= limits.min_reliable_share,
        "blurred": registration.sharpness >= limits.min_sharpness
        and registration.steadiness >= limits.min_steadiness,
    }
