"""Every face in a picture, from a selfie's to those in the back row of a group."""

import math
from collections.abc import Iterator
from itertools import islice

import cv2

from shadegate.arrays import Array
from shadegate.vision.faces import Detection, Face, FaceFinder
from shadegate_host.photos.tiles import TILE_PX, detect_in_tiles, is_among

# Tiles overlap by a quarter, which holds any face that the larger view before them missed.
SHRINK, STRIDE = 4 / 7, 3 / 4
SMALLEST_TILE_PX, MAX_LEVELS = 320, 4
MAX_CANDIDATES = 400
# Among many tiles some clothing or foliage looks like a face, but the mesh is seldom sure of it.
MIN_SCORE_IN_TILE = 1 / (1 + math.exp(-8))


def find_faces(finder: FaceFinder, image: Array, original_long_px: int) -> list[Face]:
    """Largest first. `image` may be a reduced copy of the original."""
    faces = finder.find(image)
    for detection in islice(_closer_looks(finder, image, original_long_px), MAX_CANDIDATES):
        if not is_among(detection, faces):
            face = finder.refine(image, detection)
            if face and face.score >= MIN_SCORE_IN_TILE and not is_among(face, faces):
                faces.append(face)
    return sorted(faces, key=lambda face: face.box[0] - face.box[2])


def _closer_looks(finder: FaceFinder, image: Array, original_long_px: int) -> Iterator[Detection]:
    for share in (SHRINK**level for level in range(1, MAX_LEVELS + 1)):
        if share * original_long_px >= SMALLEST_TILE_PX:
            scale = TILE_PX / (share * max(image.shape[:2]))
            method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
            scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)
            yield from detect_in_tiles(finder, scaled, scale, STRIDE)
