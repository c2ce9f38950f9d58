"""Everything that is measured from a burst, for the door and the trainer alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Burst, Landmarks
from shadegate.liveness.canvas import FaceCrops, crop_face
from shadegate.liveness.registration import Registration, register
from shadegate.liveness.relief import Shading, shading_of


class Aligned(NamedTuple):
    crops: FaceCrops
    registration: Registration
    canvases: Floats  # one for each frame


@dataclass(frozen=True)
class Evidence:
    crops: FaceCrops
    registration: Registration
    canvases: Floats
    shading: Shading


def lit_mask(burst: Burst) -> Array:
    return np.array([bool(frame.lit) for frame in burst.frames])


def align(burst: Burst, landmarks: Landmarks) -> Aligned:
    crops = crop_face(burst, landmarks)
    registration = register(crops, lit_mask(burst))
    return Aligned(crops, registration, crops.on_canvas(registration.motions))


def gather_evidence(burst: Burst, landmarks: Landmarks, opening: Aligned | None = None) -> Evidence:
    """`opening` is the burst's first frames, with all its lit ones, if they are aligned already."""
    crops, registration, canvases = _finish(opening, burst) if opening else align(burst, landmarks)
    shading = shading_of(burst, lit_mask(burst), canvases, crops.measured(registration.motions))
    return Evidence(crops, registration, canvases, shading)


def _finish(opening: Aligned, burst: Burst) -> Aligned:
    done = len(opening.canvases)
    crops = opening.crops.with_frames(burst.frames[done:])
    registration = opening.registration.with_unlit(crops)
    canvases = np.concatenate([opening.canvases, crops.on_canvas(registration.motions[done:])])
    return Aligned(crops, registration, canvases)
