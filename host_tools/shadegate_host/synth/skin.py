"""Give a bare head its skin, eyes, lips and lines."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from shadegate.arrays import Floats
from shadegate_host.synth import eyes
from shadegate_host.synth.fields import blur, chance, inside, log_uniform, mix, unit
from shadegate_host.synth.heads import EYES_TO_MOUTH_MM, Part
from shadegate_host.synth.subject import BACKDROP, BareHead
from shadegate_host.synth.surface import Surface

# Grey diffuse reflectance.
SKIN_TONES = {
    "light": (0.40, 0.60),
    "medium": (0.24, 0.40),
    "brown": (0.12, 0.24),
    "dark": (0.05, 0.12),
}
_GAZE_SPREAD_DEG = (6, 4)  # across and down, from the lens


def paint_skin(head: BareHead, tone: str, rng: Generator) -> Surface:
    view = head.view
    skin_albedo = rng.uniform(*SKIN_TONES[tone])
    lip_radii_mm = rng.uniform(21, 29), rng.uniform(5, 12)
    lips = view.oval((0, EYES_TO_MOUTH_MM), lip_radii_mm, 2.5)
    # Little light comes back out of nostrils and creases.
    hollow_mm = np.maximum(head.depth_mm - blur(head.depth_mm, 2 * view.px_per_mm), 0)
    albedo = skin_albedo * _mottle(head, rng) * mix(1, rng.uniform(0.5, 1), lips)
    albedo *= np.exp(-np.minimum(hollow_mm, 5) * rng.uniform(0.1, 0.5))

    oiliness = np.exp(view.noise(rng, 25) * rng.uniform(0, 0.4))
    gloss = (0.0 if chance(rng, 0.1) else rng.uniform(0.008, 0.042)) * oiliness
    shininess = log_uniform(rng, 8, 50) * mix(oiliness, rng.uniform(1, 3), lips)
    # Light spreads under the skin, which softens the finest shading.
    spread_px = rng.uniform(0, 1.0) * view.px_per_mm
    normal = unit(np.stack([blur(axis, spread_px) for axis in head.normal]))
    surface = Surface(head.depth_mm, normal, albedo, gloss, shininess)
    surface = surface.embossed(_lines_mm(head, lips, rng), view.px_per_mm)
    return _with_backdrop(_with_eyes_and_teeth(surface, head, rng), head, rng)


def _mottle(head: BareHead, rng: Generator) -> Floats:
    view = head.view
    blotches = sum(view.noise(rng, grain_mm) * rng.uniform(0.01, 0.08) for grain_mm in (1.5, 5, 20))
    freckles = inside(view.noise(rng, 2.5) - rng.uniform(1.6, 3), 0.6) * rng.uniform(0.1, 0.6)
    return np.exp(blotches - freckles)


def _lines_mm(head: BareHead, lips: Floats, rng: Generator) -> Floats:
    """Return pores, lumps, and the folds that age cuts beside the nose and under the eyes."""
    view = head.view
    if chance(rng, 0.2):
        return np.zeros_like(lips)
    x_mm, y_mm = np.abs(view.x_mm), view.y_mm
    age = rng.random() ** 2
    heights = view.noise(rng, 1.5) * rng.uniform(0, 0.035) * (1 + 2 * lips)
    heights += view.noise(rng, 6) * rng.uniform(0, 0.08) + view.noise(rng, 18) * rng.uniform(0, 0.5)
    from_fold_mm = x_mm - rng.uniform(17, 22) - rng.uniform(0.3, 0.6) * (y_mm - 40)
    heights -= 1.2 * age * _groove(from_fold_mm, rng.uniform(1.5, 4)) * _groove(y_mm - 57, 17)
    from_bag_mm = y_mm - rng.uniform(10, 17) + 0.015 * (x_mm - 33) ** 2
    heights -= 0.7 * age * rng.random() * _groove(from_bag_mm, 2) * _groove(x_mm - 30, 14)
    furrows = np.sin(y_mm * rng.uniform(0.6, 1.1) + view.noise(rng, 25)) * inside(-15 - y_mm, 8)
    return heights + 0.25 * age * rng.random() * furrows


def _groove(offset_mm: Floats, width_mm: float) -> Floats:
    return np.exp(-np.minimum(np.square(offset_mm / width_mm), 30))


def _with_eyes_and_teeth(surface: Surface, head: BareHead, rng: Generator) -> Surface:
    view = head.view
    gaze_px_per_mm = np.radians(rng.normal(0, _GAZE_SPREAD_DEG)) * view.px_per_mm
    pupils_px = head.eyeballs_px + eyes.IRIS_LEVER_MM * gaze_px_per_mm
    iris = eyes.discs(view, pupils_px, eyes.IRIS_RADIUS_MM)
    pupil = eyes.discs(view, pupils_px, rng.uniform(1.3, 3.2))
    eye_albedo = mix(mix(rng.uniform(0.25, 0.6), log_uniform(rng, 0.02, 0.25), iris), 0.01, pupil)
    eye = Surface(head.depth_mm, head.normal, eye_albedo, 0.02, log_uniform(rng, 20, 200))
    corneas_px = head.eyeballs_px + eyes.CORNEA_LEVER_MM * gaze_px_per_mm
    eye = eyes.with_domes(eye, view, corneas_px, iris, rng.normal(eyes.CORNEA_RADIUS_MM, 0.27))
    open_eyes = (head.parts == Part.EYE).astype(np.float32)
    surface = surface.covered(eye, open_eyes)

    lash_line = np.minimum(3 * blur(open_eyes, 1.1 * view.px_per_mm), 1) * (1 - open_eyes)
    lashes = lash_line * mix(0.35, 1, inside(-view.y_mm, 3)) * rng.uniform(0.3, 0.95)
    teeth = (head.parts == Part.TEETH) * np.float32(1)
    albedo = mix(surface.albedo * (1 - lashes), rng.uniform(0.1, 0.6), teeth)
    roughened = surface.embossed(view.noise(rng, 1.5) * lashes * rng.random(), view.px_per_mm)
    return replace(roughened, albedo=albedo)


def _with_backdrop(surface: Surface, head: BareHead, rng: Generator) -> Surface:
    """Fill what the head leaves with hair, a collar or a far wall."""
    view = head.view
    albedo = log_uniform(rng, 0.005, 0.4) * np.exp(0.4 * view.noise(rng, rng.uniform(3, 30)))
    backdrop = Surface(head.depth_mm, head.normal, albedo, 0.0, 1.0)
    return surface.covered(backdrop, (head.parts == BACKDROP).astype(np.float32))
