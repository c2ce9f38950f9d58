"""Eyes for the eye check to learn from, beyond those that it is tested on.

Each false eye has a true twin that differs only in its cornea, so nothing else can decide. Above
all, either may look painted or alive: a network that goes by that look refuses real people.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from shadegate_host.synth import busts, eyes
from shadegate_host.synth.conditions import Conditions, training_conditions
from shadegate_host.synth.fields import chance, inside, log_uniform, mix
from shadegate_host.synth.glasses import wear_glasses
from shadegate_host.synth.people import Person
from shadegate_host.synth.presentations import Presentation, Presenter, live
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
        hidden_clip_percentile=rng.uniform(94, 100) if chance(rng, 0.3) else None,
    )


def _any_face(person: Person, rng: Generator) -> Surface:
    """The person, often with narrowed eyes, an oily nose, or a painted copy's colour and finish."""
    surface = person.surface
    if chance(rng, 0.35):
        lowered_mm = person.bare.lids_mm[0] - rng.uniform(0.6, 1.8)
        surface = person.blinking(lowered_mm / person.head.blink_travel_mm)
    if chance(rng, 0.45):
        copy = busts.bust(person, rng).surface
        surface = replace(surface, albedo=copy.albedo)
        if not person.has_glasses and chance(rng, 0.6):
            irises = eyes.discs(person.bare.view, person.bare.eyeballs_px, 4.5)
            surface = copy.covered(surface, irises)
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
    shown = log_uniform(rng, 0.35, 1.5) * np.ones(person.camera.shape, np.float32)
    if chance(rng, 0.3):
        below_middle_mm = surface.normal[1] * eyes.CORNEA_RADIUS_MM
        shown *= inside(below_middle_mm + rng.uniform(-0.2, 0.8), rng.uniform(0.5, 2))
    if chance(rng, 0.15):
        shown *= view.x_mm * rng.normal() > 0
    corneas = eyes.discs(view, person.bare.eyeballs_px, 5)
    surface = replace(surface, gloss=surface.gloss * mix(1, shown, corneas))
    # The eye check is taught where the glint is, so all the rest counts as not the person.
    elsewhere = 1 - eyes.discs(view, person.bare.eyeballs_px, 1.5)
    return replace(live(person, rng), surface=surface, artificial=elsewhere)


def dull_eyes(person: Person, rng: Generator) -> Presentation:
    """A living face in all but its corneas, which are matte or satin and may have catch-lights."""
    discs = eyes.discs(person.bare.view, person.bare.eyeballs_px, 9)
    gloss, shininess = chance(rng, 0.5), log_uniform(rng, 3, 40)

    def dulled(surface: Surface) -> Surface:
        corneas = discs * np.greater(surface.shininess, 55)
        return replace(
            surface,
            gloss=surface.gloss * mix(1, gloss, corneas),
            shininess=mix(surface.shininess, shininess, corneas),
        )

    surface, blink = dulled(_any_face(person, rng)), live(person, rng).blink
    if chance(rng, 0.5):
        surface = busts.with_catch_lights(surface, person, rng)
    return Presentation(surface, blink=blink and dulled(blink))


def in_any_look(copy: Presenter, person: Person, rng: Generator) -> Presentation:
    """Paint half of the copies with the skin's own colour, and put spectacles on some."""
    if chance(rng, 0.5):
        bare, colour = person.bare, np.minimum(1.5 * person.surface.albedo, 1)
        person = replace(person)
        vars(person).update(bare=bare, portrait=colour)  # in place of what it would work out
    surface = copy(person, rng).surface
    if not surface.lens and chance(rng, 0.2):
        surface = wear_glasses(surface, person.bare.view, rng)
    return Presentation(surface)


def varnished_all_over(person: Person, rng: Generator) -> Presentation:
    """A copy that has the corneas' own curve, under one coat that may be rough from the brush."""
    view, centres_px = person.bare.view, person.bare.eyeballs_px
    coated = surface = busts.varnished_bust(person, rng).surface
    if chance(rng, 0.5):
        irises = eyes.discs(view, centres_px, 5)
        surface = eyes.with_domes(surface, view, centres_px, irises, rng.uniform(7, 11))
    if chance(rng, 0.5):
        grain_mm = log_uniform(rng, 1.5, 5)
        bumps_mm = view.noise(rng, grain_mm) * grain_mm * log_uniform(rng, 0.01, 0.1)
        surface = surface.embossed(bumps_mm, view.px_per_mm)
    return Presentation(replace(surface, gloss=coated.gloss, shininess=coated.shininess))


def ball_eyes(person: Person, rng: Generator) -> Presentation:
    """Glass eyes too flat for any cornea."""
    return busts.glass_eyes(person, rng, radius_range_mm=(17, 30))


def small_beads(person: Person, rng: Generator) -> Presentation:
    """A larger bead is too like a dim cornea to teach anything."""
    return busts.bead_eyes(person, rng, largest_radius_mm=3.2)
