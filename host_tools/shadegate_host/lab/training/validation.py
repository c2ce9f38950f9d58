"""Put held-out and simulated bursts before a new model, its float twin and the shipped model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shadegate.capture.burst import Burst
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.features import Role
from shadegate.liveness.models import LivenessModels, can_read_texture
from shadegate.liveness.pair import FlashPair
from shadegate.liveness.quality import framing_obstacle
from shadegate.liveness.verdict import judge
from shadegate_host.lab.dataset.folder import LIVE, Recording
from shadegate_host.lab.dataset.media import bursts_in
from shadegate_host.lab.training.curriculum import CURRICULA, STANDARD_ATTACKS
from shadegate_host.parallel import run_parallel
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import random_person
from shadegate_host.synth.simulate import simulate

STANDARD_PEOPLE = 60  # each presents every standard attack, and their own face
_SEED = 79  # neither training's nor the evaluation's
_JOB_PEOPLE, _JOB_RECORDINGS = 10, 50

_models = cache(LivenessModels)


class ValidationResult(NamedTuple):
    label: str
    is_plain: bool
    admitted: bool  # by shape alone
    admitted_by_shipped: bool
    admitted_if_forged: bool  # with a live face's IB map in place of its own
    texture_score: float | None  # none where texture abstains
    changed: bool  # by quantising
    judged_if_forged: bool = True  # by the models, and not turned away for how it was recorded


def validate_recordings(
    folder: Path, role: Role, recordings: Sequence[Recording]
) -> list[ValidationResult]:
    bursts = [recording for recording in recordings if recording.medium == "burst"]
    forgery = _admitted_pair(LivenessModels(folder), bursts)
    jobs = [
        partial(
            _validate_all, folder, role, forgery, partial(_read, bursts[at : at + _JOB_RECORDINGS])
        )
        for at in range(0, len(bursts), _JOB_RECORDINGS)
    ]
    return [result for part in run_parallel("Held-out people", jobs) for result in part]


def validate_standard_attacks(folder: Path, role: Role) -> list[ValidationResult]:
    makehuman_heads()  # downloads once, before the workers need it
    everyone = range(STANDARD_PEOPLE)
    jobs = [
        partial(
            _validate_all, folder, role, None, partial(_attacks, role, everyone[at:][:_JOB_PEOPLE])
        )
        for at in everyone[::_JOB_PEOPLE]
    ]
    return [result for part in run_parallel("Standard attacks", jobs) for result in part]


def _read(recordings: Iterable[Recording]) -> Iterator[tuple[str, Burst]]:
    return ((one.label, burst) for one in recordings for burst in bursts_in(one, "relief"))


def _attacks(role: Role, people: range) -> Iterator[tuple[str, Burst]]:
    curriculum = CURRICULA[role].development
    for number in people:
        rng = np.random.default_rng([_SEED, number])
        person = random_person(makehuman_heads(), rng)
        for name in (*STANDARD_ATTACKS[role], LIVE):
            conditions = curriculum.draw_conditions(rng)
            shown = curriculum.presenters[name](person, rng)
            yield name, simulate(person, shown, conditions, rng)


def _admitted_pair(models: LivenessModels, recordings: list[Recording]) -> FlashPair | None:
    for _, burst in _read(one for one in recordings if one.label == LIVE):
        if (
            burst.landmarks
            and burst.is_plain
            and (liveness := judge(BurstFeatures(burst, burst.landmarks), models.pair)).verdict
            == "live"
        ):
            return liveness.pair
    return None


def _validate_all(
    folder: Path,
    role: Role,
    forgery: FlashPair | None,
    bursts: Callable[[], Iterator[tuple[str, Burst]]],
) -> list[ValidationResult]:
    return [
        _validate(folder, role, forgery, label, BurstFeatures(burst, burst.landmarks))
        for label, burst in bursts()
        if burst.landmarks
    ]


def _validate(
    folder: Path, role: Role, forgery: FlashPair | None, label: str, features: BurstFeatures
) -> ValidationResult:
    new, twin, shipped = _models(folder), _models(folder, "float"), _models(None)
    is_plain = features.burst.is_plain
    shape: Role = role if role != "texture" else "pair" if is_plain else "relief"

    def admits(models: LivenessModels, role: Role, features: BurstFeatures = features) -> bool:
        if role == "eyes":
            return not framing_obstacle(features, role) and models.eyes.passes(features)
        return judge(features, getattr(models, role)).verdict == "live"

    admitted = admitted_if_forged = admits(new, shape)
    if is_plain and label != LIVE and not admitted:
        forged = BurstFeatures(features.burst, features.landmarks)
        if forgery:
            forged.pair = forgery
        admitted_if_forged = not forgery or admits(new, shape, forged)
    reads_texture = role == "texture" and can_read_texture(features)
    judged = not framing_obstacle(features, shape) and (reads_texture or role != "texture")
    return ValidationResult(
        label,
        is_plain,
        admitted,
        admits(shipped, shape) if role == shape else admitted,
        admitted_if_forged,
        new.texture.score(features) if reads_texture else None,
        changed=(admitted if role == shape else admits(new, role)) != admits(twin, role),
        judged_if_forged=judged,
    )
