"""Which part of a real face a piece of print covers."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from shadegate.arrays import Floats
from shadegate.capture.burst import Landmarks
from shadegate.liveness.canvas import (
    CANVAS_HEIGHT_PX,
    CANVAS_LANDMARKS,
    CANVAS_WIDTH_PX,
    affine_between,
    sample,
)
from shadegate_host.synth.fields import chance, heading, inside, log_uniform
from shadegate_host.synth.heads import EYE_DISTANCE_MM, EYES_TO_MOUTH_MM
from shadegate_host.synth.subject import View

Outline = Callable[[View, Generator], Floats]


def on_canvas(mask: Floats, landmarks: Landmarks) -> Floats:
    to_frame = affine_between(CANVAS_LANDMARKS, landmarks)
    return sample(mask, to_frame, (CANVAS_WIDTH_PX, CANVAS_HEIGHT_PX))


def cut_out(view: View, rng: Generator) -> Floats:
    """A whole sheet, with holes for any of the eyes, the nose and the mouth."""
    size = rng.uniform(0.7, 1.5)
    holes = [
        view.oval((EYE_DISTANCE_MM / 2, 0), (17 * size, rng.uniform(8, 13) * size), paired=True),
        view.oval((0, rng.uniform(24, 32)), (19 * size, rng.uniform(20, 27) * size)),
        view.oval((0, EYES_TO_MOUTH_MM), (27 * size, rng.uniform(9, 14) * size)),
    ]
    chosen = rng.permutation(3)[: rng.integers(1, 4)]
    return 1 - np.maximum.reduce([holes[index] for index in chosen])


def half_mask(view: View, rng: Generator, farthest_hem_mm: float = 22) -> Floats:
    sides = [(0, 1), (0, -1), (1, 0), (-1, 0), heading(rng)]
    x, y = sides[rng.integers(len(sides))]
    hem_mm = rng.uniform(-18, farthest_hem_mm) + view.noise(rng, 30) * rng.uniform(0, 3)
    return inside(x * view.x_mm + y * (view.y_mm - 33) - hem_mm, 1)


def patches(view: View, rng: Generator, least_share: float = 0.1) -> Floats:
    """Pieces of any shape that together cover at least this share of the inner face."""
    shapes = (_piece, _piece, _piece, _eye_patches, _feature_patch, _strip, _torn, _pair)
    shape = shapes[rng.integers(len(shapes))]
    while True:
        mask = shape(view, rng)
        if least_share <= on_canvas(mask, view.landmarks).mean() <= 0.45:
            return mask


def _piece(view: View, rng: Generator, centre_mm: tuple[float, float] | None = None) -> Floats:
    """A diamond, an oval, a rectangle or something between, at any angle."""
    x_mm, y_mm = centre_mm or (rng.uniform(-45, 45), rng.uniform(-22, 88))
    x, y = (1.0, 0.0) if chance(rng, 0.5) else heading(rng)
    size_mm, aspect = log_uniform(rng, 13, 32), math.sqrt(log_uniform(rng, 0.3, 3.3))
    along = (x * (view.x_mm - x_mm) + y * (view.y_mm - y_mm)) / (size_mm * aspect)
    across = (x * (view.y_mm - y_mm) - y * (view.x_mm - x_mm)) / (size_mm / aspect)
    squareness = (1, 2, 2, 4, 12)[rng.integers(5)]
    reach = (np.abs(along) ** squareness + np.abs(across) ** squareness) ** (1 / squareness)
    return inside((1 - reach) * size_mm + view.noise(rng, 12) * max(rng.uniform(-3, 3), 0), 1)


def _pair(view: View, rng: Generator) -> Floats:
    x_mm, y_mm, seed = rng.uniform(22, 42), rng.uniform(-10, 75), rng.integers(2**63)
    twins = [_piece(view, np.random.default_rng(seed), (side * x_mm, y_mm)) for side in (-1, 1)]
    return np.maximum(*twins)


def _eye_patches(view: View, rng: Generator) -> Floats:
    radii_mm = rng.uniform(15, 27), rng.uniform(9, 20)
    return view.oval((EYE_DISTANCE_MM / 2, rng.normal(-1, 3)), radii_mm, paired=True)


def _feature_patch(view: View, rng: Generator) -> Floats:
    features_mm = [(-31, 0), (31, 0), (0, 30), (0, EYES_TO_MOUTH_MM), (-36, 38), (36, 38)]
    return _piece(view, rng, features_mm[rng.integers(len(features_mm))])


def _strip(view: View, rng: Generator) -> Floats:
    x, y = ((0, 1), (0, 1), (1, 0), heading(rng))[rng.integers(4)]
    offset_mm = x * view.x_mm + y * (view.y_mm - 33) - rng.uniform(-55, 55)
    return inside(rng.uniform(5, 22) - np.abs(offset_mm), 1)


def _torn(view: View, rng: Generator) -> Floats:
    field = view.noise(rng, rng.uniform(25, 60)) + 0.1 * view.noise(rng, 8)
    return inside(field - rng.uniform(0.3, 1.1), 0.03)
