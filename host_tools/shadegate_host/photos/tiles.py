"""Look for small faces in tiles, since the detector sees none under a ninth of its view."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from shadegate.arrays import Array
from shadegate.vision.faces import Detection, Face, FaceFinder

TILE_PX = 256


def detect_in_tiles(
    finder: FaceFinder, scaled: Array, scale: float, stride: float
) -> list[Detection]:
    """Return boxes in the unscaled picture, surest first. `stride` is in tiles."""

    def starts(length_px: int) -> list[int]:
        spare_px = max(length_px - TILE_PX, 0)
        steps = math.ceil(spare_px / (stride * TILE_PX))
        return [spare_px * step // max(steps, 1) for step in range(steps + 1)]

    found = [
        replace(one, box=tuple((np.add(one.box, (left, top) * 2) / scale).tolist()))
        for top, left in product(*map(starts, scaled.shape[:2]))
        for one in finder.detect(scaled[top : top + TILE_PX, left : left + TILE_PX])
    ]
    return sorted(found, key=lambda detection: -detection.score)


def is_among(found: Detection | Face, faces: Sequence[Face]) -> bool:
    x, y = np.reshape(found.box, (2, 2)).mean(axis=0)
    return any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in (face.box for face in faces))
