"""Corneas: the convex mirrors in which a real eye shows the ring."""

from dataclasses import replace

import numpy as np

from shadegate.arrays import Floats
from shadegate_host.synth.fields import inside
from shadegate_host.synth.subject import View
from shadegate_host.synth.surface import Surface

CORNEA_RADIUS_MM, CORNEA_REFLECTANCE = 7.8, 0.025
IRIS_RADIUS_MM = 5.8
# How far the iris and the cornea's centre of curvature lie before the eye's pivot.
IRIS_LEVER_MM, CORNEA_LEVER_MM = 10.0, 5.5
SPOT_PX = 0.45  # a perfect mirror's spot is as wide as the pixel that records it


def offsets_mm(view: View, centres_px: Floats) -> Floats:
    """Return how far right and down each pixel lies from the nearer of two centres."""
    left, right = (view.camera.pixels - centre[:, None, None] for centre in centres_px)
    is_left = view.camera.pixels[0] < centres_px[:, 0].mean()
    return (np.where(is_left, left, right) / view.px_per_mm).astype(np.float32)


def discs(view: View, centres_px: Floats, radius_mm: float) -> Floats:
    return inside(radius_mm - np.hypot(*offsets_mm(view, centres_px)), 1)


def with_domes(
    surface: Surface,
    view: View,
    centres_px: Floats,
    where: Floats,
    radius_mm: float = CORNEA_RADIUS_MM,
    reflectance: float = CORNEA_REFLECTANCE,
    spot_px: float = SPOT_PX,
) -> Surface:
    """Make the surface two polished spheres, with its colour unchanged."""
    across = offsets_mm(view, centres_px) / np.float32(radius_mm)
    towards = -np.sqrt(np.maximum(1 - np.square(across).sum(axis=0, keepdims=True), 0.01))
    domes = replace(
        surface,
        normal=np.concatenate([across, towards]),
        gloss=reflectance,
        shininess=(radius_mm * view.px_per_mm / spot_px) ** 2,
    )
    return surface.covered(domes, where)
