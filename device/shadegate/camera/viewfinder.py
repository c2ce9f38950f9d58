"""A cheap look at the middle of the view: who is there, how far away, and what to crop."""

import math
from dataclasses import dataclass

import cv2

from shadegate.arrays import Array, quantile
from shadegate.camera.motion import MotionDetector
from shadegate.capture.encoding import to_display, to_light
from shadegate.capture.metering import highlight
from shadegate.hardware.camera import Camera, Shot
from shadegate.hardware.camera_raw import FULL_SCALE, Region
from shadegate.vision.faces import Detection, Face, FaceFinder

PREVIEW_PX = 216
FACE_BOX_M = 0.15  # the side of the detector's box round an adult's face
CROP_IN_BOXES = 1.8
JUDGED_IN_BOXES = 0.85  # from the brow to below the mouth, with room to move
MAX_TURN_DEGREES = 30.0
_OUTER_EYE_CORNERS = [33, 263]  # in the landmark model's mesh
_BACKLIT_RATIO = 12.0
_MIN_WHITE = 0.002  # below this there is only noise to brighten


@dataclass(frozen=True, eq=False)
class Sighting:
    centre: complex  # in pixels of the view
    side_px: float
    distance_m: float
    pixels: Array  # of the inner face, linear, for metering

    def crop(self, view: Region, side_in_boxes: float = CROP_IN_BOXES) -> Region:
        """The face with its surroundings. It stays in the middle, even at the view's edge."""
        x, y = round(self.centre.real), round(self.centre.imag)
        reach = round(side_in_boxes * self.side_px / 2)
        across, down = min(reach, x, view.width - x), min(reach, y, view.height - y)
        return Region(x - across, y - down, 2 * across, 2 * down)

    def is_inside(self, view: Region) -> bool:
        crop = self.crop(view)
        return min(crop.width, crop.height) >= self.side_px


class Viewfinder:
    """The detector takes a small square picture, in which a wide view's faces would be lost."""

    def __init__(self, camera: Camera, finder: FaceFinder) -> None:
        self._finder, self._focal_px = finder, camera.focal_px
        _, _, width, height = camera.view
        side = min(width, height)
        self._square = Region((width - side) // 2, (height - side) // 2, side, side)
        self._step = max(1, side // PREVIEW_PX)
        self._changes = MotionDetector()

    def wants_look(self, shot: Shot) -> bool:
        """At an empty doorstep, whether a glance finds a reason to look for faces."""
        green = shot.read_green(self._square, 2 * self._step)
        return self._changes.wants_look(green, shot.exposure.gain, shot.time_s)

    def preview(self, shot: Shot, dim: bool) -> Array:
        if not dim:
            return shot.read_rgb(self._square, self._step)
        # There is too little light to skip pixels.
        scale = 1 / self._step
        pixels = shot.read_rgb(self._square)
        return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    def sightings(self, preview: Array) -> list[Sighting]:
        """Largest first."""
        white = highlight(preview[::4, ::4])
        detections = self._finder.detect(display(preview, white))
        shadows = quantile(preview[::4, ::4, 1], 0.04) / FULL_SCALE
        if not detections and white > _BACKLIT_RATIO * shadows and shadows > _MIN_WHITE / 2:
            detections = self._finder.detect(display(preview, 6 * shadows))
        sightings = (self._locate(detection, preview) for detection in detections)
        return [sighting for sighting in sightings if sighting.pixels.size]

    def _locate(self, detection: Detection, preview: Array) -> Sighting:
        x0, y0, x1, y1 = detection.box
        x, y, side = (x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0)
        left, top, right, bottom = (
            max(0, round(middle + share * side)) for share in (-0.25, 0.25) for middle in (x, y)
        )
        centre = complex(self._square.left, self._square.top) + self._step * complex(x, y)
        side_px = self._step * side
        distance_m = FACE_BOX_M * self._focal_px / side_px
        return Sighting(centre, side_px, distance_m, preview[top:bottom, left:right])


def is_facing(face: Face) -> bool:
    """Whether the head is turned to the camera, and not to a companion or along a corridor."""
    left, right = face.mesh[_OUTER_EYE_CORNERS]
    across, down, deep = right - left
    return math.degrees(math.atan2(abs(deep), math.hypot(across, down))) <= MAX_TURN_DEGREES


def display(pixels: Array, white: float) -> Array:
    return to_display(to_light(pixels, "linear"), max(white, _MIN_WHITE))
