"""A face in front of the camera, and the coordinates in which things are drawn on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Landmarks
from shadegate.liveness.canvas import affine_between
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.fields import inside, smooth_noise, unit
from shadegate_host.synth.heads import EYE_DISTANCE_MM, EYES_TO_MOUTH_MM, Head, Part
from shadegate_host.synth.raster import rasterise, vertex_normals

FACE_LANDMARKS_MM = Landmarks(
    (-EYE_DISTANCE_MM / 2, 0), (EYE_DISTANCE_MM / 2, 0), (0, EYES_TO_MOUTH_MM)
)
BACKDROP = -1  # in a map of parts
_BACKDROP_BEHIND_MM = 90


@dataclass(frozen=True)
class View:
    """Where a face is. `x_mm` and `y_mm` run right and down from between its eyes."""

    camera: Pinhole
    distance_mm: float
    landmarks: Landmarks

    @property
    def px_per_mm(self) -> float:
        return self.camera.focal_px / self.distance_mm

    @cached_property
    def _face_mm(self) -> Floats:
        to_face = affine_between(self.landmarks, FACE_LANDMARKS_MM)[:2].astype(np.float32)
        return np.tensordot(to_face[:, :2], self.camera.pixels, 1) + to_face[:, 2, None, None]

    @property
    def x_mm(self) -> Floats:
        return self._face_mm[0]

    @property
    def y_mm(self) -> Floats:
        return self._face_mm[1]

    def noise(self, rng: Generator, grain_mm: float, stretch_down: float = 1.0) -> Floats:
        return smooth_noise(rng, self.camera.shape, grain_mm * self.px_per_mm, stretch_down)

    def oval(
        self,
        centre_mm: tuple[float, float],
        radii_mm: tuple[float, float],
        softness_mm: float = 1.0,
        paired: bool = False,
    ) -> Floats:
        """Return the mask of an ellipse, or of it and its mirror image."""
        x_mm = np.abs(self.x_mm) if paired else self.x_mm
        across, down = (x_mm - centre_mm[0]) / radii_mm[0], (self.y_mm - centre_mm[1]) / radii_mm[1]
        return inside((1 - np.sqrt(across * across + down * down)) * min(radii_mm), softness_mm)


@dataclass(frozen=True)
class BareHead:
    view: View
    depth_mm: Floats
    normal: Floats
    parts: Array
    nose_tip_mm: tuple[float, float]  # in the view's coordinates
    eyeballs_px: Floats

    @property
    def lids_mm(self) -> tuple[float, float]:
        """How far the upper lid lies above the middle of the left eye, and the lower one below."""
        x, y = self.eyeballs_px[0].tolist()
        rows = np.flatnonzero(self.parts[:, round(x)] == Part.EYE)
        if not len(rows):
            return -3.0, 3.0  # closed lids meet below the middle
        return (y - rows[0]) / self.view.px_per_mm, (rows[-1] - y) / self.view.px_per_mm


def see_head(head: Head, camera: Pinhole, distance_mm: float) -> BareHead:
    triangles, vertices_mm = head.model.triangles, head.vertices_mm
    values = np.column_stack([vertices_mm[:, 2], vertex_normals(vertices_mm, triangles)])
    owners, maps = rasterise(camera, vertices_mm, triangles, values)
    empty = owners < 0
    maps[0, empty], maps[3, empty] = distance_mm + _BACKDROP_BEHIND_MM, -1
    *points, nose_tip = (tuple(point) for point in camera.project(head.anchors_mm).tolist())
    view = View(camera, distance_mm, Landmarks(*points))
    nose_x, nose_y, _ = (
        affine_between(view.landmarks, FACE_LANDMARKS_MM) @ (*nose_tip, 1)
    ).tolist()
    parts = np.where(empty, BACKDROP, head.model.parts.take(owners))
    eyeballs_px = camera.project(head.eyeballs_mm)
    return BareHead(view, maps[0], unit(maps[1:]), parts, (nose_x, nose_y), eyeballs_px)
