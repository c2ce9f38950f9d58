"""Eyes for the eye check to learn from, beyond those that it is tested on.

Each false eye has a true twin that differs only in its cornea, so nothing else can decide.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from shadegate_host.synth import busts, eyes
from shadegate_host.synth.conditions import Conditions, training_conditions
from shadegate_host.synth.fields import chance, inside, log_uniform, mix
from shadegate_host.synth.people import Person
from shadegate_host.synth.presentations import Presentation, live
from shadegate_host.synth.surface import Surface


def eye_conditions(rng: Generator) -> Conditions:
    """Eyes shift against the face, and a glint is the first thing that a camera clips."""
    conditions = training_conditions(rng)
    return replace(
        conditions,
        twitch_mm=conditions.ring_deg * max(rng.uniform(-0.07, 0.05), 0),
        read_noise_electrons=conditions.full_scale_electrons * log_uniform(rng, 0.0002, 0.002),
        blur_mm=rng.uniform(0.1, 0.8),
        landmark_error_mm=rng.uniform(1, 4),
        hidden_clip_percentile=rng.uniform(96, 100) if chance(rng, 0.3) else None,
    )


def _any_face(person: Person, rng: Generator) -> Surface:
    """The person, often with narrowed eyes or an oily nose."""
    surface = person.surface
    if chance(rng, 0.35):
        lowered_mm = person.bare.lids_mm[0] - rng.uniform(0.6, 1.8)
        surface = person.blinking(lowered_mm / person.head.blink_travel_mm)
    if chance(rng, 0.45):
        nose = person.bare.view.oval(person.bare.nose_tip_mm, (16, 22), 8)
        surface = replace(
            surface,
            gloss=mix(surface.gloss, rng.uniform(0.015, 0.045), nose),
            shininess=mix(surface.shininess, log_uniform(rng, 30, 130), nose),
        )
    return surface


def true_eyes(person: Person, rng: Generator) -> Presentation:
    """Lashes dim a cornea, most of all for the upper segments, and one eye may show nothing."""
    surface, view = _any_face(person, rng), person.bare.view
    shown = log_uniform(rng, 0.4, 1.5) * np.ones(person.camera.shape, np.float32)
    if chance(rng, 0.25):
        below_middle_mm = surface.normal[1] * eyes.CORNEA_RADIUS_MM
        shown *= inside(below_middle_mm + rng.uniform(0, 0.8), rng.uniform(0.5, 2))
    if chance(rng, 0.15):
        shown *= view.x_mm * rng.normal() > 0
    corneas = eyes.discs(view, person.bare.eyeballs_px, 5)
    surface = replace(surface, gloss=surface.gloss * mix(1, shown, corneas))
    return replace(live(person, rng), surface=surface)


def dull_eyes(person: Person, rng: Generator) -> Presentation:
    """A living face in all but its corneas, which are matte or satin and may have catch-lights."""
    surface, view = _any_face(person, rng), person.bare.view
    corneas = eyes.discs(view, person.bare.eyeballs_px, 9) * np.greater(surface.shininess, 55)
    surface = replace(
        surface,
        gloss=surface.gloss * mix(1, chance(rng, 0.5), corneas),
        shininess=mix(surface.shininess, log_uniform(rng, 3, 40), corneas),
    )
    if chance(rng, 0.5):
        surface = busts.with_catch_lights(surface, person, rng)
    return Presentation(surface)


def varnished_all_over(person: Person, rng: Generator) -> Presentation:
    """A copy that has the corneas' own curve, under one coat that may be rough from the brush."""
    view, centres_px = person.bare.view, person.bare.eyeballs_px
    coated = surface = busts.varnished_bust(person, rng).surface
    if chance(rng, 0.6):
        irises = eyes.discs(view, centres_px, 5)
        surface = eyes.with_domes(surface, view, centres_px, irises, rng.uniform(7, 11))
    if chance(rng, 0.5):
        grain_mm = log_uniform(rng, 1.5, 5)
        bumps_mm = view.noise(rng, grain_mm) * grain_mm * log_uniform(rng, 0.01, 0.1)
        surface = surface.embossed(bumps_mm, view.px_per_mm)
    return Presentation(replace(surface, gloss=coated.gloss, shininess=coated.shininess))


def ball_eyes(person: Person, rng: Generator) -> Presentation:
    """Glass eyes too flat for any cornea."""
    return busts.glass_eyes(person, rng, radius_range_mm=(15, 30))
