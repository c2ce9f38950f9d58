"""The ring's reflection in the eyes.

A cornea is a convex mirror. It shows the lit segments as a small spot, which moves with the light
by its radius times half the light's angle. In the left-to-right and top-to-bottom differences that
spot is a pair of opposite lobes. Paint has none, and a bead or a lens moves its spot by another
amount. Varnish may imitate it, but then shines as sharply on the nose, so the nose is read too.
"""

import cv2
import numpy as np

from shadegate.arrays import Floats, quantile
from shadegate.capture.burst import Burst
from shadegate.liveness.canvas import CANVAS_LANDMARKS, MM_PER_CANVAS_PX, sample_each, shift
from shadegate.liveness.evidence import Evidence, lit_mask
from shadegate.liveness.relief import light_model, room_weights, slope_scales

# A window leaves room for the gaze, and for landmarks that are several millimetres out.
WINDOW_WIDTH_PX, WINDOW_HEIGHT_PX, MM_PER_WINDOW_PX = 40, 32, 0.75
_NOSE_TIP = (47.5, 60.0)
_WINDOWS_TO_CANVAS = [
    shift(*centre)
    @ np.diag([MM_PER_WINDOW_PX / MM_PER_CANVAS_PX] * 2 + [1])
    @ shift((1 - WINDOW_WIDTH_PX) / 2, (1 - WINDOW_HEIGHT_PX) / 2)
    for centre in (CANVAS_LANDMARKS.left_eye, CANVAS_LANDMARKS.right_eye, _NOSE_TIP)
]


def eye_windows(burst: Burst, evidence: Evidence) -> Floats:
    """Return (3, rows, columns): the ring's light, and how it changes rightward and downward.

    The left eye, the right eye and the nose lie one below the other. The light is scaled free of
    the ring's brightness, and its changes free of the ring's size.
    """
    model = light_model([frame.lit for frame in burst.frames if frame.lit])
    fits = [_fit(model, light) for light in _ring_light(burst, evidence)]
    maps = np.concatenate(fits, axis=1).reshape(3, -1, WINDOW_WIDTH_PX)
    maps /= max(quantile(maps[0, ::2, ::2], 0.5), 1e-6)
    maps[1:] /= slope_scales(evidence.shading)[:, None, None]
    return maps


def _ring_light(burst: Burst, evidence: Evidence) -> Floats:
    """Return (windows, lit frames, pixels): what the ring added, as if every frame had as much."""
    crops, is_lit = evidence.crops, lit_mask(burst)
    to_crops = crops.canvas_to_crop @ evidence.registration.motions
    size_px = (WINDOW_WIDTH_PX, WINDOW_HEIGHT_PX)
    frames = np.array(
        [
            sample_each(crops.sharp_lights, to_crops @ to_canvas, size_px, cv2.INTER_CUBIC)
            for to_canvas in _WINDOWS_TO_CANVAS
        ]
    ).reshape(len(_WINDOWS_TO_CANVAS), len(is_lit), -1)
    added = frames[:, is_lit] - room_weights(burst, is_lit) @ frames[:, ~is_lit]
    segment_counts = np.array([len(frame.lit) for frame in burst.frames if frame.lit], np.float32)
    return added / np.maximum(evidence.shading.brightness * segment_counts, 1e-6)[:, None]


def _fit(model: Floats, light: Floats) -> Floats:
    """Fit each pixel to the light's direction. A frame with a blink or a glare loses its vote."""
    usual = np.sort(light, axis=0)[(len(light) - 1) // 2]
    oddness = np.square(light - usual).mean(axis=1)
    votes = 1 / (1 + oddness / (3 * quantile(oddness, 0.4) + 1e-12))
    weighted = model * votes[:, None]
    return cv2.invert(weighted, flags=cv2.DECOMP_SVD)[1] * votes @ light
