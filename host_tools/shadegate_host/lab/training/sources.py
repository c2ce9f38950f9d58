"""Where examples come from: the simulator, the first paper's Algorithm 2, or a site's folder."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from shadegate.liveness.features import Role
from shadegate_host.lab.dataset.folder import LIVE, Recording
from shadegate_host.lab.dataset.media import as_detected, bursts_in
from shadegate_host.lab.training.curriculum import Curriculum
from shadegate_host.lab.training.samples import Example, Source
from shadegate_host.synth.fields import chance
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import random_person
from shadegate_host.synth.recapture import RECAPTURES, photograph
from shadegate_host.synth.relighting import relit_pair
from shadegate_host.synth.simulate import simulate
from shadegate_host.synth.sitters import random_sitter

_SHARD_PEOPLE, _SHARD_RECORDINGS = 100, 50
_SAMPLES_PER_PERSON = 5  # a head takes as long to draw as a burst, so each one serves several

Simulation = Callable[[Generator], Iterator[Example]]  # of one person


def simulated(simulation: Simulation, people: int) -> list[Source]:
    makehuman_heads()  # downloads once, before the workers need it
    sizes = [min(_SHARD_PEOPLE, people - start) for start in range(0, people, _SHARD_PEOPLE)]
    return [partial(_repeated, simulation, size) for size in sizes]


def _repeated(simulation: Simulation, people: int, rng: Generator) -> Iterator[Example]:
    for _ in range(people):
        yield from simulation(rng)


def at_a_door(curriculum: Curriculum, rng: Generator) -> Iterator[Example]:
    kinds, odds = list(curriculum.odds), np.array(list(curriculum.odds.values()))
    person = random_person(makehuman_heads(), rng, curriculum.distance_range_mm)
    for kind in rng.choice(len(kinds), _SAMPLES_PER_PERSON, p=odds / odds.sum()):
        shown = curriculum.presenters[kinds[kind]](person, rng)
        burst = simulate(person, shown, curriculum.draw_conditions(rng), rng)
        if chance(rng, curriculum.detected_share):
            burst = as_detected(burst)
        yield Example(kinds[kind], burst, shown.artificial * np.ones(person.camera.shape, "f4"))


def by_algorithm_2(rng: Generator) -> Iterator[Example]:
    person = random_person(makehuman_heads(), rng)
    for is_live in rng.random(2 * _SAMPLES_PER_PERSON) < 0.5:
        yield Example(LIVE if is_live else "print", relit_pair(person, is_live, rng))


def photographed(portraits: Sequence[Path], rng: Generator) -> Iterator[Example]:
    sitter = random_sitter(portraits, rng)
    for label in (LIVE, LIVE, LIVE, *RECAPTURES):
        yield Example(label, photograph(sitter, label, rng))


def recorded(recordings: Sequence[Recording], role: Role) -> list[Source]:
    starts = range(0, len(recordings), _SHARD_RECORDINGS)
    return [partial(_read, recordings[at : at + _SHARD_RECORDINGS], role) for at in starts]


def _read(recordings: Sequence[Recording], role: Role, _: Generator) -> Iterator[Example]:
    for recording in recordings:
        yield from (Example(recording.label, burst) for burst in bursts_in(recording, role))
