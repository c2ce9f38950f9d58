"""Simulated stand-ins for the papers' databases, written as a site's folders are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from shadegate.capture.burst_folder import write_burst
from shadegate_host.lab.dataset.folder import LIVE
from shadegate_host.parallel import run_parallel
from shadegate_host.synth.conditions import door_conditions
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import random_person
from shadegate_host.synth.presentations import ATTACKS, live
from shadegate_host.synth.recapture import RECAPTURES, photograph
from shadegate_host.synth.simulate import simulate
from shadegate_host.synth.sitters import portrait_sitter, rendered_sitter

KITS = {"A": 1, "B": 2, "C": 3}  # each has its own three cameras, printers and screens
_TEST_EVERY = 3
_PHOTO_LABELS = (LIVE,) * len(RECAPTURES) + RECAPTURES
_PAIR_ATTACKS = ("flat_print", "curved_print", "screen")
_PAIR_LABELS = (LIVE,) * len(_PAIR_ATTACKS) + _PAIR_ATTACKS
_SEED = 2021


def write_sets(folder: Path, portraits: list[Path], people: int) -> None:
    """Write `<set>/train` and `<set>/test`. Nobody is in both, even across sets."""
    makehuman_heads()
    one_each = list({path.stem: path for path in portraits}.values())[:people]
    sitters: Sequence[Path | None] = one_each or [None for _ in range(people)]
    jobs = [partial(_write_photos, folder, number, path) for number, path in enumerate(sitters)]
    jobs += [partial(_write_pairs, folder, number) for number in range(people)]
    run_parallel("Simulating", jobs)


def _part(number: int) -> str:
    return "train" if number % _TEST_EVERY else "test"


def _write_photos(folder: Path, number: int, portrait: Path | None) -> None:
    rng, part = np.random.default_rng([_SEED, number]), _part(number)
    sitter = portrait_sitter(portrait) if portrait else rendered_sitter(rng)
    labels = _PHOTO_LABELS * (3 if part == "train" else 2)
    for (name, kit), (take, label) in product(KITS.items(), enumerate(labels)):
        if part == "train" and name == "C":
            continue
        photo = Image.fromarray(photograph(sitter, label, rng, kit).frames[0].pixels)
        for home in (name, "A+B") if part == "train" else (name,):
            path = folder / home / part / label / str(number) / f"{name}{take}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            photo.save(path, compress_level=1)


def _write_pairs(folder: Path, number: int) -> None:
    """As the paper's: a lamp beside the camera adds 35 to 45% to the room's light."""
    rng = np.random.default_rng([_SEED, 1, number])
    person = random_person(makehuman_heads(), rng)
    for take, label in enumerate(_PAIR_LABELS * 5):
        share, angle_deg = rng.uniform(0.35, 0.45), rng.uniform(5, 35)
        conditions = replace(
            door_conditions(rng), strobing="beside", ring_share=share, ring_deg=angle_deg
        )
        shown = (live if label == LIVE else ATTACKS[label])(person, rng)
        path = folder / "flash" / _part(number) / label / str(number) / str(take)
        write_burst(simulate(person, shown, conditions, rng), path)
