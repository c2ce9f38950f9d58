"""Everything that is measured from a burst, for the door and the trainer alike."""

from dataclasses import dataclass

import numpy as np

from shadegate.arrays import Array
from shadegate.capture.burst import Burst, Landmarks
from shadegate.liveness.canvas import FaceCrops, crop_face
from shadegate.liveness.registration import Registration, register
from shadegate.liveness.relief import Shading, shading_of


@dataclass(frozen=True)
class Evidence:
    crops: FaceCrops
    registration: Registration
    shading: Shading


def lit_mask(burst: Burst) -> Array:
    return np.array([bool(frame.lit) for frame in burst.frames])


def gather_evidence(burst: Burst, landmarks: Landmarks) -> Evidence:
    is_lit = lit_mask(burst)
    crops = crop_face(burst, landmarks)
    registration = register(crops, is_lit)
    canvases = crops.on_canvas(registration.motions)
    measured = crops.measured(registration.motions)
    return Evidence(crops, registration, shading_of(burst, is_lit, canvases, measured))
