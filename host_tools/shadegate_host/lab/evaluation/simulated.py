"""The simulated test: people and attacks under every condition in which a door should work."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.random import Generator

from shadegate.capture.burst import Burst
from shadegate_host.lab.dataset.folder import LIVE
from shadegate_host.lab.evaluation.ict_facekit import scanned_heads
from shadegate_host.lab.evaluation.trials import Case, Role
from shadegate_host.synth.busts import WITH_MIRRORS, WITHOUT_CORNEAS
from shadegate_host.synth.conditions import DARK, SUNLIGHT, door_conditions, with_one_flash
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import random_person
from shadegate_host.synth.presentations import ATTACKS, Presenter, live, wrap
from shadegate_host.synth.recapture import RECAPTURES, photograph
from shadegate_host.synth.simulate import simulate
from shadegate_host.synth.sitters import rendered_sitter
from shadegate_host.synth.skin import SKIN_TONES

WRAP_SERIES_MM = (1, 2, 3, 5, 7, 10, 15, 20)
# These matter at one in a thousand, over an hour of retries, so they need more bursts to tell.
_TIMES_AS_MANY = {"replay_guessed": 3, "replay_late": 3, "patch": 6}
_CONDITIONS: dict[str, dict[str, Any]] = {
    "dark": {"ring_share": DARK},
    "indoors": {"ring_share": 0.4},
    "bright": {"ring_share": 0.1},
    "ring 3 degrees": {"ring_deg": 3},
    "ring 6 degrees": {"ring_deg": 6},
    "ring 12 degrees": {"ring_deg": 12},
}


@dataclass(frozen=True)
class _Scene:
    heads: Path | None
    one_flash: bool
    presenters: tuple[Presenter, ...]
    conditions: dict[str, Any] = field(default_factory=dict)
    looks: dict[str, Any] = field(default_factory=dict)

    def __call__(self, number: int, rng: Generator) -> Burst:
        model = scanned_heads(self.heads) if self.heads else makehuman_heads()
        person = random_person(model, rng, **self.looks)
        shown = self.presenters[number % len(self.presenters)](person, rng)
        conditions = door_conditions(rng)
        conditions = with_one_flash(conditions, rng) if self.one_flash else conditions
        return simulate(person, shown, replace(conditions, **self.conditions), rng)


def photographed_cases(photos: int) -> Iterator[Case]:
    source = "simulated, MakeHuman heads"
    for label in (LIVE, *RECAPTURES):
        role: Role = "live" if label == LIVE else "attack"
        yield Case(label, source, role, partial(_photographed, label), photos)


def _photographed(label: str, _number: int, rng: Generator) -> Burst:
    return photograph(rendered_sitter(rng), label, rng)


def simulated_cases(heads: Path | None, bursts: int, one_flash: bool = False) -> Iterator[Case]:
    """`heads` is ICT-FaceKit's archive; without it, new draws of the training heads stand in."""
    source = f"simulated, {'ICT-FaceKit' if heads else 'MakeHuman'} heads"
    scene = partial(_Scene, heads, one_flash)
    for tone in SKIN_TONES:
        for has_glasses in (False, True):
            name = f"{tone} skin, {'glasses' if has_glasses else 'no glasses'}"
            make = scene((live,), looks={"tone": tone, "has_glasses": has_glasses})
            yield Case(name, source, "live", make, bursts, {"skin_tone": tone})
    few = -(-bursts // 3)
    for name, conditions in _CONDITIONS.items():
        yield Case(name, source, "live", scene((live,), conditions), few)
    for name, attack in ATTACKS.items():
        yield Case(name, source, "attack", scene((attack,)), _TIMES_AS_MANY.get(name, 1) * bursts)
    if not one_flash:
        for name, attack in WITHOUT_CORNEAS.items():
            yield Case(name, source, "attack", scene((attack,)), bursts)
        for name, attack in WITH_MIRRORS.items():
            yield Case(name, source, "mirror_attack", scene((attack,)), few)
    sunlit = {"ring_share": SUNLIGHT}
    yield Case("people", source, "sunlit_live", scene((live,), sunlit), few)
    yield Case(
        "all attacks", source, "sunlit_attack", scene(tuple(ATTACKS.values()), sunlit), bursts
    )
    for missed_mm in WRAP_SERIES_MM:
        make = scene((partial(wrap, missed_detail_mm=(missed_mm, missed_mm)),))
        yield Case(f"{missed_mm} mm", source, "wrap_series", make, few, {"missed_mm": missed_mm})
