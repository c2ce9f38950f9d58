"""Open a recording as bursts, each with its face's landmarks if it shows one."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from shadegate.arrays import Array, quantile
from shadegate.camera.assessment import landmarks_in
from shadegate.capture.burst import Burst, Landmarks, photo_as_burst
from shadegate.capture.burst_folder import read_burst
from shadegate.capture.encoding import to_bytes
from shadegate.capture.video import blinks, spread_frames
from shadegate.errors import ShadegateError
from shadegate.liveness.canvas import sample, shift
from shadegate.liveness.features import Role
from shadegate.liveness.photo_pair import burst_of_photos
from shadegate.strict import read_limited
from shadegate.vision.faces import shared_finder
from shadegate_host.lab.dataset.folder import Recording
from shadegate_host.photos.files import MAX_PHOTO_BYTES
from shadegate_host.photos.photo import Photo
from shadegate_host.photos.refusal import RefusedError

log = logging.getLogger(__name__)

FRAMES_PER_VIDEO = 12
_DECODE_PX = 1280
_MAX_CROP_PX, _MAX_CROP_ASPECT = 480, 1.3
_LANDMARKS_IN_CROP = ((0.3, 0.4), (0.7, 0.4), (0.5, 0.79))  # of a face detector's usual box


def bursts_in(recording: Recording, role: Role) -> list[Burst]:
    """An unreadable file gives a warning and no burst, since public sets hold a few."""
    if recording.medium != "burst":
        shared_finder()  # outside the `try`, since a missing model is not the file's fault
    try:
        bursts = list(_read(recording, role))
    except (ShadegateError, RefusedError) as error:
        cause = f"{recording.path} {error}" if isinstance(error, RefusedError) else error
        log.warning("passed over: %s", cause)
        return []
    return [b if len(b.frames) == 1 else replace(b, landmarks=landmarks_in(b)) for b in bursts]


def as_detected(burst: Burst) -> Burst:
    """Replace a close crop's landmarks with those that a door would find, or with none."""
    frame = burst.face_frame
    margin_px = len(frame.pixels) // 4  # about what a door's own crop leaves round a face
    wall = quantile(frame.pixels, 0.5) / 3
    framed = cv2.copyMakeBorder(
        frame.pixels, margin_px, margin_px, margin_px, margin_px, cv2.BORDER_CONSTANT, value=[wall]
    )
    found = landmarks_in(Burst((replace(frame, pixels=framed),), burst.encoding))
    return replace(burst, landmarks=found and Landmarks.of(np.array(found) - margin_px))


def read_photo(path: Path) -> Array:
    return Photo(read_limited(path, MAX_PHOTO_BYTES)).at_least(_DECODE_PX)


def _read(recording: Recording, role: Role) -> Iterator[Burst]:
    path = Path(recording.path)
    if recording.medium == "burst":
        yield read_burst(path)
    elif recording.medium == "photo":
        yield _located(read_photo(path))
    elif role == "texture":
        yield from map(_located, spread_frames(path, FRAMES_PER_VIDEO))
    else:
        for darkest, brightest in islice(blinks(path), FRAMES_PER_VIDEO):
            yield burst_of_photos(darkest, brightest, shared_finder()) or photo_as_burst(brightest)


def _located(picture: Array) -> Burst:
    return photo_as_burst(picture, largest_face(picture) or _as_a_crop(picture))


def largest_face(picture: Array) -> Landmarks | None:
    """Look at the whole picture, then for a small face in its middle, then for a large one."""
    rows, columns = picture.shape[:2]
    picture = to_bytes(picture, quantile(picture[::8, ::8], 0.98))
    for margin in (0, -0.22, 0.3):
        down, across = round(margin * rows), round(margin * columns)
        size_px = (columns + 2 * across, rows + 2 * down)
        view = sample(picture, shift(-across, -down), size_px) if margin else picture
        for face in shared_finder().find(view)[:1]:
            return Landmarks(*((x - across, y - down) for x, y in face.landmarks))
    return None


def _as_a_crop(picture: Array) -> Landmarks | None:
    """A small square picture is what a set's makers cut round a face that they had found."""
    rows, columns = picture.shape[:2]
    if max(rows, columns) > min(_MAX_CROP_PX, _MAX_CROP_ASPECT * min(rows, columns)):
        return None
    return Landmarks(*((x * columns, y * rows) for x, y in _LANDMARKS_IN_CROP))
