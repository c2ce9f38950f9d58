"""Every face in a picture, from a selfie's to those in the back row, whichever way up it is."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from shadegate.arrays import Array
from shadegate.vision.detector import Box
from shadegate.vision.faces import Detection, Face, FaceFinder
from shadegate_host.photos.tiles import TILE_PX, detect_in_tiles, is_among

# Tiles overlap by a quarter, which holds any face that the larger view before them missed.
SHRINK, STRIDE = 4 / 7, 3 / 4
SMALLEST_TILE_PX, MAX_LEVELS = 320, 4
MAX_CANDIDATES = 400
# In many tiles and turns some clothing or foliage looks like a face, but the mesh is seldom sure.
MIN_CREDIBLE_SCORE = 1 / (1 + math.exp(-8))
# The mesh also fits a face that is upside down, as if it were upright, but is never this sure.
SURELY_UPRIGHT_SCORE = 1 / (1 + math.exp(-15))


class View(NamedTuple):
    """A picture that has been turned anticlockwise, and the faces in it."""

    quarter_turns: int
    image: Array
    faces: list[Face]

    @property
    def upright_score(self) -> float:
        return max((face.score for face in self.faces if is_upright(face)), default=0.0)

    def box_before_turning(self, face: Face) -> Box:
        height, width = self.image.shape[:2]
        left, top, right, bottom = np.clip(face.box, 0, (width, height) * 2).tolist()
        for _ in range(self.quarter_turns):
            left, top, right, bottom = height - bottom, left, height - top, right
            height, width = width, height
        return left, top, right, bottom


def find_upright(finder: FaceFinder, image: Array, original_long_px: int) -> View:
    """Turn the picture until its faces are upright: not every photo says which way is up."""
    views = [View(0, image, find_faces(finder, image, original_long_px))]
    for quarter_turns in (1, 3, 2):
        if views[-1].upright_score >= SURELY_UPRIGHT_SCORE:
            break
        turned = np.ascontiguousarray(np.rot90(image, quarter_turns))
        # Searching in tiles is slow, so a picture that seems empty gets only a glance.
        if any(view.faces for view in views) or finder.find(turned):
            views.append(View(quarter_turns, turned, find_faces(finder, turned, original_long_px)))
    credible = [view for view in views[1:] if view.upright_score >= MIN_CREDIBLE_SCORE]
    return max([views[0], *credible], key=lambda view: view.upright_score)


def is_upright(face: Face) -> bool:
    across_px, down_px = np.subtract(face.landmarks.right_eye, face.landmarks.left_eye)
    return bool(across_px > abs(down_px))


def find_faces(finder: FaceFinder, image: Array, original_long_px: int) -> list[Face]:
    """Largest first. `image` may be a reduced copy of the original."""
    faces = finder.find(image)
    for detection in islice(_closer_looks(finder, image, original_long_px), MAX_CANDIDATES):
        if not is_among(detection, faces):
            face = finder.refine(image, detection)
            if face and face.score >= MIN_CREDIBLE_SCORE and not is_among(face, faces):
                faces.append(face)
    return sorted(faces, key=lambda face: face.box[0] - face.box[2])


def _closer_looks(finder: FaceFinder, image: Array, original_long_px: int) -> Iterator[Detection]:
    for share in (SHRINK**level for level in range(1, MAX_LEVELS + 1)):
        if share * original_long_px >= SMALLEST_TILE_PX:
            scale = TILE_PX / (share * max(image.shape[:2]))
            method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
            scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)
            yield from detect_in_tiles(finder, scaled, scale, STRIDE)
