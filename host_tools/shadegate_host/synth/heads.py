"""Head meshes drawn from a linear model of shape and expression."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from shadegate.arrays import Array, Floats
from shadegate_host.synth.fields import chance

EYE_DISTANCE_MM, EYES_TO_MOUTH_MM = 63.0, 68.0


class Part(IntEnum):
    SKIN = 0
    EYE = 1
    TEETH = 2


@dataclass(frozen=True)
class Head:
    vertices_mm: Floats  # in the camera's axes
    blink_mm: Floats  # what closing the eyes adds to them
    model: "HeadModel"

    @property
    def anchors_mm(self) -> Floats:
        """The left eye, the right eye, the mouth and the tip of the nose."""
        return np.array([self.vertices_mm[group].mean(axis=0) for group in self.model.anchors])

    @property
    def eyeballs_mm(self) -> Floats:
        """The middle of the left eyeball and of the right one."""
        balls = [self.vertices_mm[group] for group in self.model.eyeballs]
        return np.array([(ball.min(axis=0) + ball.max(axis=0)) / 2 for ball in balls])

    @property
    def blink_travel_mm(self) -> float:
        return float(self.blink_mm[:, 1].max())

    def blinking(self, closure: float) -> "Head":
        return replace(self, vertices_mm=self.vertices_mm + np.float32(closure) * self.blink_mm)

    def placed(self, turn_deg: Floats, distance_mm: float) -> "Head":
        """Turn the head about x, y and z, and put the middle of its face on the camera's axis."""
        rotation = cv2.Rodrigues(np.radians(turn_deg))[0].T.astype(np.float32)
        left_eye, right_eye, mouth, _ = self.anchors_mm
        middle = 0.26 * (left_eye + right_eye) + 0.48 * mouth
        vertices_mm = (self.vertices_mm - middle) @ rotation + np.array([0, 0, distance_mm], "f4")
        return Head(vertices_mm, self.blink_mm @ rotation, self.model)


@dataclass(frozen=True)
class HeadModel:
    mean_mm: Floats
    shapes_mm: Floats  # (shape, vertex, 3)
    draw_shape: Callable[[Generator], Floats]
    expressions_mm: dict[str, Floats]  # by ARKit name, in lower case, with both sides summed
    triangles: Array  # clockwise on the image when they face the camera
    parts: Array  # of each triangle
    anchors: tuple[Array, ...]  # the vertices that `Head.anchors_mm` averages

    @cached_property
    def eyeballs(self) -> tuple[Array, Array]:
        vertices = np.unique(self.triangles[self.parts == Part.EYE])
        is_left = self.mean_mm[vertices, 0] < 0
        return vertices[is_left], vertices[~is_left]

    def head(self, shape: Floats, expression: dict[str, float]) -> Head:
        vertices_mm = self.mean_mm + np.tensordot(shape.astype(np.float32), self.shapes_mm, 1)
        for name, weight in expression.items():
            vertices_mm += np.float32(weight) * self.expressions_mm[name]
        return Head(vertices_mm, self.expressions_mm["eyeblink"], self)

    def random_head(self, rng: Generator) -> Head:
        return self.head(self.draw_shape(rng), _random_expression(rng))


# Each expression's frequency at a door, and its greatest strength.
_EXPRESSIONS = {
    "mouthsmile": (0.35, 0.9),
    "jawopen": (0.2, 0.25),
    "mouthupperup": (0.15, 0.5),
    "mouthlowerdown": (0.15, 0.5),
    "mouthpress": (0.15, 0.8),
    "mouthpucker": (0.1, 0.4),
    "mouthfrown": (0.1, 0.6),
    "mouthrolllower": (0.1, 0.5),
    "cheeksquint": (0.2, 0.7),
    "eyeblink": (0.3, 0.6),
    "eyesquint": (0.3, 0.8),
    "eyewide": (0.2, 0.8),
    "browdown": (0.15, 0.8),
    "browinnerup": (0.15, 0.8),
    "browouterup": (0.15, 0.8),
    "nosesneer": (0.08, 0.5),
}


def _random_expression(rng: Generator) -> dict[str, float]:
    return {
        name: rng.uniform(0, strongest)
        for name, (frequency, strongest) in _EXPRESSIONS.items()
        if chance(rng, frequency)
    }


def from_y_up(vectors: Array, mm_per_unit: float) -> Floats:
    """Convert from modellers' axes, with y up and z out of the face."""
    return vectors.astype(np.float32) * np.array([1, -1, -1], "f4") * np.float32(mm_per_unit)


def sum_sides(expressions: dict[str, Floats]) -> dict[str, Floats]:
    """Key ARKit expressions as `HeadModel` does, however the source spells left and right."""
    summed: dict[str, Floats] = {}
    for name, offsets in expressions.items():
        for side in ("Left", "Right", "_L", "_R"):
            name = name.removesuffix(side)
        summed[name.lower()] = summed.get(name.lower(), 0) + offsets
    return summed
