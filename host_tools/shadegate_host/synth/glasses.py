"""Spectacles: a frame that casts shadows, and lenses that mirror the ring."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from shadegate_host.synth.fields import chance, inside, log_uniform, mix, unit
from shadegate_host.synth.subject import View
from shadegate_host.synth.surface import Lens, Surface, normals_of


def wear_glasses(surface: Surface, view: View, rng: Generator) -> Surface:
    across_mm = np.abs(view.x_mm) - rng.uniform(32, 35)
    down_mm = view.y_mm - rng.uniform(0, 6)
    half_width_mm, half_height_mm = rng.uniform(22, 27), rng.uniform(13, 23)
    squareness = rng.uniform(2, 5)
    reach = np.abs(across_mm / half_width_mm) ** squareness
    reach += np.abs(down_mm / half_height_mm) ** squareness
    past_lens_mm = (reach ** (1 / squareness) - 1) * half_height_mm

    half_rim_mm = log_uniform(rng, 0.3, 2.6)
    off_bar_mm = np.where(past_lens_mm > 0, np.abs(down_mm + 0.45 * half_height_mm), 99)
    off_frame_mm = np.minimum(np.abs(past_lens_mm - half_rim_mm), off_bar_mm)
    depth_mm = view.distance_mm - rng.uniform(16, 24) + np.square(view.x_mm) / 500
    depth_mm += np.minimum(off_frame_mm, 2 * half_rim_mm) ** 2 / half_rim_mm * rng.uniform(0.1, 0.6)
    frame = Surface(
        depth_mm,
        normals_of(depth_mm, view.camera),
        np.full_like(depth_mm, log_uniform(rng, 0.01, 0.4)),
        gloss=log_uniform(rng, 0.02, 0.3),
        shininess=log_uniform(rng, 10, 150),
    )

    glass = inside(-past_lens_mm, 1)
    passed = mix(1, rng.uniform(0.6, 0.97), glass)
    tinted = replace(surface, albedo=surface.albedo * passed, gloss=surface.gloss * passed)
    framed = tinted.covered(frame, inside(half_rim_mm - off_frame_mm, 1 / view.px_per_mm))

    radius_mm = log_uniform(rng, 70, 450)
    wrap, tilt, turn = np.radians([rng.uniform(0, 6), rng.normal(3, 6), rng.normal(0, 4)]).tolist()
    slope_x = np.sign(view.x_mm) * (across_mm / radius_mm + wrap) + turn
    normal = unit(np.stack([slope_x, down_mm / radius_mm + tilt, -np.ones_like(glass)]))
    coated = chance(rng, 0.6)
    reflectance = log_uniform(rng, 0.002, 0.015) if coated else rng.uniform(0.04, 0.08)
    # A segment is an arc, not a point, so its image is as wide as that of a rougher mirror.
    shininess = 1 / math.radians(rng.uniform(0.5, 2.2)) ** 2
    return replace(framed, lens=Lens(normal, reflectance * glass, shininess))
