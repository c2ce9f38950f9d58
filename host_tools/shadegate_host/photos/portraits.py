"""Find the one face in a photo, however small it is in the frame, and make its template."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Landmarks
from shadegate.errors import ShadegateError
from shadegate.identity.embedder import Embedder
from shadegate.strict import read_limited
from shadegate.vision.alignment import crop_rgb, fit_similarity
from shadegate.vision.faces import CROP_PX, LANDMARKS_IN_CROP, Detection, Face, FaceFinder
from shadegate_host.parallel import progress_bar
from shadegate_host.photos.files import MAX_PHOTO_BYTES
from shadegate_host.photos.photo import Photo
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.photos.tiles import TILE_PX, detect_in_tiles, is_among

LEVELS = 5  # each doubles the picture
TILE_STRIDE = 0.5  # so that a face lies whole in one tile
FIRST_DECODE_PX = 1000
FULL_DETAIL_EYES_PX = 80
# Past these, photographs begin to miss their own person's other photographs.
MIN_EYES_PX = 22
MIN_SHARPNESS = 0.5
# The mesh's presence logit is over 20 on most upright faces, and under 9 on most inverted ones.
SURE_FIT, POOR_FIT = (1 / (1 + math.exp(-logit)) for logit in (20, 4))
BYSTANDER_WIDTH = 0.8  # of the largest face's
MAX_FITS, SETTLED_IN_EYES = 8, 0.06
MAX_WORKERS = 8  # each may hold a 48-megapixel picture

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class PortraitReader:
    """Use each from one thread at a time."""

    def __init__(self) -> None:
        self._finder, self._embedder = FaceFinder(), Embedder()

    def embed(self, content: bytes, to_enrol: bool = True) -> Floats:
        return self._embedder.embed_photo(*self.find(content, to_enrol))

    def find(self, content: bytes, to_enrol: bool) -> tuple[Array, Face]:
        photo = Photo(content)
        image, faces = self._search(photo)
        faces = _without_bystanders(image, faces)
        if not faces:
            raise RefusedError("no_face", "shows no face; use an upright photo from the front")
        if len(faces) > 1:
            raise RefusedError("several_faces", f"shows {len(faces)} faces; crop it to one")
        image, face = self._in_detail(photo, image, faces[0])
        if to_enrol:
            _check_quality(image, face)
        return image, face

    def _search(self, photo: Photo) -> tuple[Array, list[Face]]:
        """Look ever closer, and one level past the first face, in case there is a second."""
        image, faces = photo.at_least(FIRST_DECODE_PX), list[Face]()
        for level in range(LEVELS):
            long_px, is_last = TILE_PX * 2**level, bool(faces)
            if (faces or level > 1) and long_px > 2 * photo.long_px:
                break
            if not is_last:
                image = photo.at_least(0.9 * long_px)
            for detection in self._detections(image, long_px):
                if not is_among(detection, faces):
                    face = self._upright(image, detection)
                    faces += [face] if face and not is_among(face, faces) else []
            if is_last:
                break
        return image, faces

    def _detections(self, image: Array, long_px: int) -> list[Detection]:
        scale = long_px / max(image.shape)
        scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return detect_in_tiles(self._finder, scaled, scale, TILE_STRIDE)

    def _upright(self, image: Array, detection: Detection) -> Face | None:
        """The detector takes an inverted face for an upright one, whose template is nobody's."""
        fits = []
        for quarter_turns in (0, 2, 1, 3):
            turned = replace(detection, roll_rad=detection.roll_rad + quarter_turns * math.pi / 2)
            if face := self._settled(image, self._finder.refine(image, turned)):
                fits.append(face)
                if face.score >= SURE_FIT:
                    break
        return max(fits, key=lambda face: face.score, default=None)

    def _settled(self, image: Array, face: Face | None) -> Face | None:
        """From a poor start the mesh is confident at once, but takes some steps to arrive."""
        for _ in range(MAX_FITS):
            if not (face and (better := self._finder.refine_at(image, face.landmarks))):
                break
            moved_px = np.abs(np.subtract(better.landmarks, face.landmarks)).max()
            if moved_px <= SETTLED_IN_EYES * _eyes_px(better):
                return better
            face = better
        return None

    def _in_detail(self, photo: Photo, image: Array, face: Face) -> tuple[Array, Face]:
        larger = photo.at_least(max(image.shape) * FULL_DETAIL_EYES_PX / _eyes_px(face))
        if larger is image:
            return image, face
        points = np.array(face.landmarks) * max(larger.shape) / max(image.shape)
        closer = self._finder.refine_at(larger, Landmarks.of(points))
        return (larger, closer) if closer else (image, face)


def read_photo(path: Path) -> bytes:
    if not path.is_file():
        raise RefusedError("no_photo", "is not there; check its name")
    try:
        return read_limited(path, MAX_PHOTO_BYTES)
    except ShadegateError as error:
        raise RefusedError("unreadable_photo", f"cannot be used: {error}") from error


def read_each(
    jobs: Sequence[_Job], work: Callable[[PortraitReader, _Job], _Result]
) -> list[_Result | RefusedError]:
    """On every core, with a progress bar. Decoding and the models release the interpreter."""
    own = threading.local()

    def attempt(job: _Job) -> _Result | RefusedError:
        if not hasattr(own, "reader"):
            own.reader = PortraitReader()
        try:
            return work(own.reader, job)
        except RefusedError as refusal:
            return RefusedError(refusal.reason, str(refusal))  # its traceback holds the pixels

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_WORKERS))
    try:
        with progress_bar() as bar:
            return list(bar.track(pool.map(attempt, jobs), len(jobs), description="Photos"))
    finally:
        pool.shutdown(cancel_futures=True)


def _without_bystanders(image: Array, faces: list[Face]) -> list[Face]:
    """A smaller face that the picture's edge cuts through is not whom the photo is of."""
    widths_px = [face.box[2] - face.box[0] for face in faces]
    return [
        face
        for face, width_px in zip(faces, widths_px, strict=True)
        if width_px >= BYSTANDER_WIDTH * max(widths_px) or _is_inside(image, face.mesh[:, :2])
    ]


def _is_inside(image: Array, points: Array) -> bool:
    return bool((points >= 0).all() and (points < image.shape[1::-1]).all())


def _check_quality(image: Array, face: Face) -> None:
    if not _is_inside(image, np.array(face.landmarks)):
        raise RefusedError("face_cut_off", "cuts the face off; use one that shows all of it")
    if (eyes_px := _eyes_px(face)) < MIN_EYES_PX:
        raise RefusedError(
            "face_too_small",
            f"has {eyes_px:.0f} pixels between the eyes and needs {MIN_EYES_PX}; use a closer one",
        )
    if not sharpness(image, face) >= MIN_SHARPNESS:
        raise RefusedError("blurred", "is blurred; use a sharper one")
    if face.score < POOR_FIT:
        raise RefusedError("no_face", "shows no clear face; use an upright photo from the front")


def sharpness(image: Array, face: Face) -> float:
    """Fine detail over coarse detail: a ratio, so that dark skin and dim photos score the same."""
    to_crop = fit_similarity(np.array(face.landmarks), LANDMARKS_IN_CROP)
    crop = crop_rgb(image, to_crop, CROP_PX, cv2.BORDER_REPLICATE, 4)
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32)[40:160, 36:156]
    fine, middle, coarse = (
        cv2.GaussianBlur(grey, (0, 0), sigma_px)[20:105, 20:100] for sigma_px in (1.35, 2.7, 5.4)
    )
    return float((fine - middle).std() / ((middle - coarse).std() + 1e-6))


def _eyes_px(face: Face) -> float:
    return math.dist(face.landmarks.left_eye, face.landmarks.right_eye)
