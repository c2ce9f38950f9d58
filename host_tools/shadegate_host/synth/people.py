"""Random people as the door's camera sees them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from shadegate.arrays import Floats
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.fields import chance, log_uniform
from shadegate_host.synth.glasses import wear_glasses
from shadegate_host.synth.hair import grow_hair
from shadegate_host.synth.heads import EYE_DISTANCE_MM, Head, HeadModel, Part
from shadegate_host.synth.lights import illuminate, random_rig
from shadegate_host.synth.skin import SKIN_TONES, paint_skin
from shadegate_host.synth.subject import BareHead, see_head
from shadegate_host.synth.surface import Surface

WORKING_DISTANCE_MM = (350.0, 900.0)
_FRAME_MM = (136, 156)
_TURN_SPREAD_DEG = (7, 8, 4)  # nodding, turning, tilting
_LEAST_LID_MM = 1.5  # from the pupil's middle; any nearer, and its owner could hardly see


@dataclass(frozen=True)
class Person:
    head: Head
    camera: Pinhole
    distance_mm: float
    tone: str
    has_glasses: bool
    looks_seed: int

    @cached_property
    def bare(self) -> BareHead:
        return see_head(self.head, self.camera, self.distance_mm)

    @cached_property
    def surface(self) -> Surface:
        return self._dressed(self.bare)

    @cached_property
    def portrait(self) -> Floats:
        """A photograph of this person, for an attacker to print."""
        rng = np.random.default_rng([self.looks_seed, 1])
        studio = random_rig(rng, 15, self.distance_mm)
        layers = illuminate(self.surface, self.camera, studio, self.distance_mm)
        picture = np.tensordot(rng.dirichlet([3, 1, 1, 1, 1]).astype(np.float32), layers, 1)
        white = float(np.percentile(picture[::4, ::4], 98))
        return np.minimum(picture / white, 1) ** rng.uniform(0.6, 1.2)

    def blinking(self, closure: float) -> Surface:
        return self._dressed(see_head(self.head.blinking(closure), self.camera, self.distance_mm))

    def asleep(self) -> Surface:
        bare = see_head(self.head.blinking(0.8), self.camera, self.distance_mm)
        parts = np.where(bare.parts == Part.EYE, Part.SKIN, bare.parts)
        return self._dressed(replace(bare, parts=parts))

    def _dressed(self, bare: BareHead) -> Surface:
        rng = np.random.default_rng(self.looks_seed)
        surface = grow_hair(paint_skin(bare, self.tone, rng), bare, rng)
        return wear_glasses(surface, bare.view, rng) if self.has_glasses else surface


def random_person(
    model: HeadModel,
    rng: Generator,
    distance_range_mm: tuple[float, float] = WORKING_DISTANCE_MM,
    tone: str | None = None,
    has_glasses: bool | None = None,
) -> Person:
    distance_mm = log_uniform(rng, *distance_range_mm)
    px_per_mm = log_uniform(rng, 50, 105) / EYE_DISTANCE_MM
    width_px, height_px = (round(side_mm * px_per_mm) for side_mm in _FRAME_MM)

    def draw_head() -> Head:
        turn_deg = np.clip(rng.normal(0, 1, 3), -2.3, 2.3) * _TURN_SPREAD_DEG
        return model.random_head(rng).placed(turn_deg, distance_mm)

    person = Person(
        draw_head(),
        Pinhole(width_px, height_px, px_per_mm * distance_mm),
        distance_mm,
        tone or str(rng.choice(list(SKIN_TONES))),
        chance(rng, 0.3) if has_glasses is None else has_glasses,
        looks_seed=int(rng.integers(2**63)),
    )
    while min((person := _with_lids_raised(person)).bare.lids_mm) < _LEAST_LID_MM:
        person = replace(person, head=draw_head())
    return person


def _with_lids_raised(person: Person) -> Person:
    """Lids follow the gaze, so they clear the pupils of someone who looks at the door."""
    lacking_mm = _LEAST_LID_MM - person.bare.lids_mm[0]
    if lacking_mm <= 0:
        return person
    opening = (lacking_mm + 1.5) / person.head.blink_travel_mm
    return replace(person, head=person.head.blinking(-opening))
