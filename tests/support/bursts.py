"""Simulated bursts for tests. The seeds are not those of training or evaluation."""

from dataclasses import replace

import numpy as np

from shadegate_host.synth.busts import WITH_MIRRORS, WITHOUT_CORNEAS
from shadegate_host.synth.conditions import Conditions
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import random_person
from shadegate_host.synth.presentations import ATTACKS, live
from shadegate_host.synth.simulate import simulate

CLEAR = Conditions(blur_mm=0.4, full_scale_electrons=20_000)
PRESENTERS = {"live": live, **ATTACKS, **WITHOUT_CORNEAS, **WITH_MIRRORS}


def simulated(kind="live", seed=0, **conditions):
    return presented(PRESENTERS[kind], seed, **conditions)


def presented(present, seed=0, **conditions):
    rng = np.random.default_rng([404, seed])
    person = random_person(makehuman_heads(), rng, has_glasses=False)
    shown = present(person, rng)
    return simulate(person, shown, replace(CLEAR, **conditions), rng)


def with_frames(burst, change):
    """Return the burst with `change(number, frame)` in place of each frame."""
    return replace(burst, frames=tuple(change(n, frame) for n, frame in enumerate(burst.frames)))


def relabelled(burst, patterns):
    return with_frames(burst, lambda number, frame: replace(frame, lit=patterns[number]))
