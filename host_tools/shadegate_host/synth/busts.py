"""Painted copies of a whole head, true to a millimetre, and what may stand in for its eyes."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from shadegate.arrays import Floats
from shadegate.liveness.canvas import affine_between, sample
from shadegate_host.synth import sheets
from shadegate_host.synth.eyes import IRIS_RADIUS_MM, discs, with_domes
from shadegate_host.synth.fields import chance, log_uniform, mix
from shadegate_host.synth.glasses import wear_glasses
from shadegate_host.synth.heads import EYE_DISTANCE_MM
from shadegate_host.synth.people import Person
from shadegate_host.synth.presentations import Presentation, Presenter
from shadegate_host.synth.surface import Surface

_GLASS_REFLECTANCE, _STEEL_REFLECTANCE = 0.04, 0.6


def _painted(person: Person, picture: Floats, rng: Generator, varnished: bool = False) -> Surface:
    view = person.bare.view
    depth_mm = sheets.wrapped(view, person.bare.depth_mm, rng.uniform(0.3, 1))
    return sheets.printed(view, picture, depth_mm, rng, glossy=varnished)


def bust(person: Person, rng: Generator) -> Presentation:
    return Presentation(_painted(person, person.portrait, rng))


def bust_of_another(person: Person, rng: Generator) -> Presentation:
    """Someone else's picture on this person's shape."""
    head = person.head.model.random_head(rng).placed(np.zeros(3), person.distance_mm)
    other = replace(person, head=head, looks_seed=int(rng.integers(2**63)))
    to_other = affine_between(person.bare.view.landmarks, other.bare.view.landmarks)
    picture = sample(other.portrait, to_other, person.camera.shape[::-1])
    return Presentation(_painted(person, picture, rng))


def varnished_bust(person: Person, rng: Generator) -> Presentation:
    return Presentation(_painted(person, person.portrait, rng, varnished=True))


def bust_in_spectacles(person: Person, rng: Generator) -> Presentation:
    return Presentation(wear_glasses(bust(person, rng).surface, person.bare.view, rng))


def catch_lights(person: Person, rng: Generator) -> Presentation:
    return Presentation(with_catch_lights(bust(person, rng).surface, person, rng))


def with_catch_lights(surface: Surface, person: Person, rng: Generator) -> Surface:
    """A dot of white paint in each pupil, flat or standing proud."""
    view = person.bare.view
    centres_px = person.bare.eyeballs_px + rng.normal(0, 0.7, 2) * view.px_per_mm
    dots = discs(view, centres_px, rng.uniform(0.5, 1.5))
    surface = replace(surface, albedo=mix(surface.albedo, 0.9, dots))
    return surface.embossed(dots * max(rng.uniform(-1, 1), 0), view.px_per_mm)


def bead_eyes(person: Person, rng: Generator) -> Presentation:
    """A bead of black glass or of steel, 3 to 8 mm across, for each pupil."""
    view, centres_px = person.bare.view, person.bare.eyeballs_px
    surface, radius_mm = bust(person, rng).surface, log_uniform(rng, 1.5, 4)
    beads = discs(view, centres_px, radius_mm)
    surface = replace(surface, albedo=mix(surface.albedo, 0.01, beads))
    reflectance = _GLASS_REFLECTANCE if chance(rng, 0.7) else _STEEL_REFLECTANCE
    return Presentation(with_domes(surface, view, centres_px, beads, radius_mm, reflectance))


def glass_eyes(
    person: Person, rng: Generator, radius_range_mm: tuple[float, float] = (7.5, 14)
) -> Presentation:
    """From a prosthesis, which has a cornea's curve, to a doll's eye, which is a plain ball."""
    view, centres_px = person.bare.view, person.bare.eyeballs_px
    surface, irises = bust(person, rng).surface, discs(view, centres_px, IRIS_RADIUS_MM)
    radius_mm = rng.uniform(*radius_range_mm)
    return Presentation(
        with_domes(surface, view, centres_px, irises, radius_mm, _GLASS_REFLECTANCE)
    )


def eye_hole_mask(person: Person, rng: Generator) -> Presentation:
    """A rigid mask of the wearer's very shape, through which their own eyes look."""
    mask = _painted(person, person.portrait, rng)
    mask = replace(mask, depth_mm=mask.depth_mm - rng.uniform(2, 8))
    radii_mm = rng.uniform(12, 19), rng.uniform(6, 12)
    covered = 1 - person.bare.view.oval((EYE_DISTANCE_MM / 2, 0), radii_mm, paired=True)
    return Presentation(person.surface.covered(mask, covered), artificial=covered)


def closed_eyes(person: Person, _rng: Generator) -> Presentation:
    """The person themselves, asleep."""
    return Presentation(person.asleep(), artificial=0.0)


# These have a face's relief, so it is for the eye check to stop them.
WITHOUT_CORNEAS: dict[str, Presenter] = {
    "bust": bust,
    "bust_of_another": bust_of_another,
    "varnished_bust": varnished_bust,
    "bust_in_spectacles": bust_in_spectacles,
    "catch_lights": catch_lights,
    "closed_eyes": closed_eyes,
}
# These mirror the ring as eyes do, or nearly.
WITH_MIRRORS: dict[str, Presenter] = {
    "bead_eyes": bead_eyes,
    "glass_eyes": glass_eyes,
    "eye_hole_mask": eye_hole_mask,
}
