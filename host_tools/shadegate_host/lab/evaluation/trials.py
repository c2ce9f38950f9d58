"""Put bursts before the door's own liveness code."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from shadegate.capture.burst import Burst
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.features import Role as ModelRole
from shadegate.liveness.models import LivenessModels
from shadegate.liveness.verdict import Liveness, Verdict, judge, unsure
from shadegate_host.lab.dataset.media import as_detected
from shadegate_host.parallel import run_parallel

# `live` and `attack` cases make the headline figures; the others probe the method's limits.
Role = Literal[
    "live", "attack", "hard_live", "mirror_attack", "sunlit_live", "sunlit_attack", "wrap_series"
]
Maker = Callable[[Any, Generator], Burst | list[Burst]]  # a video gives several
_JOB_BURSTS = 50


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    role: Role
    make: Maker  # from a key, or else the burst's number in the case
    bursts: int
    facts: dict[str, str | float] = field(default_factory=dict)
    keys: Sequence[Any] = ()


def with_detection(case: Case) -> Case:
    """Have the door's detector find the landmarks of a case that makes one burst at a time."""
    return replace(case, make=partial(_detected, case.make))


def _detected(make: Maker, key: Any, rng: Generator) -> Burst:
    burst = make(key, rng)
    assert isinstance(burst, Burst)
    return as_detected(burst)


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    score: float
    reason: str
    float_verdict: Verdict  # before quantising
    number: int = 0  # in its case; a video's frames share one
    role: ModelRole | None = None  # of the model that judged


Results = list[tuple[Case, list[Trial]]]


def run_cases(
    cases: Iterable[Case],
    model_folder: Path,
    seed: int,
    title: str,
    with_float: bool = True,
    role: ModelRole | None = None,
    eye_check: bool = True,
) -> Results:
    """Without a `role`, a burst is judged as at a door, or by a folder's lone model if it can."""
    results: Results = [(case, []) for case in cases]
    run_trial = partial(_trial, model_folder, with_float, role, eye_check)
    parts = []
    for case, trials in results:
        seeds = (seed, zlib.crc32(f"{case.source}/{case.name}".encode(errors="replace")))
        keys = case.keys or range(case.bursts)
        for start in range(0, case.bursts, _JOB_BURSTS):
            own = keys[start : start + _JOB_BURSTS]
            parts.append((trials, partial(_run_part, case.make, own, start, seeds, run_trial)))
    outcomes = run_parallel(title, [job for _, job in parts])
    for (trials, _), outcome in zip(parts, outcomes, strict=True):
        trials.extend(outcome)
    return [(case, trials) for case, trials in results if trials]


_models = cache(LivenessModels)


def _judging_role(models: LivenessModels, burst: Burst) -> ModelRole:
    if not any(frame.lit for frame in burst.frames) or set(models.own) == {"texture"}:
        return "texture"
    return "pair" if burst.is_plain or set(models.own) == {"pair"} else "relief"


def _judged(models: LivenessModels, features: BurstFeatures, role: ModelRole) -> Liveness:
    return judge(features, models.texture) if role == "texture" else models.weigh(features, role)


def _trial(
    folder: Path,
    with_float: bool,
    role: ModelRole | None,
    eye_check: bool,
    number: int,
    burst: Burst,
) -> Trial:
    judged = unquantised = unsure("no_face")
    if burst.landmarks:
        features = BurstFeatures(burst, burst.landmarks)
        models = _models(folder, eye_check=eye_check)
        role = role or _judging_role(models, burst)
        judged = unquantised = _judged(models, features, role)
        if with_float:
            unquantised = _judged(_models(folder, "float", eye_check=eye_check), features, role)
    return Trial(judged.verdict, judged.score, judged.reason, unquantised.verdict, number, role)


def _run_part(
    make: Maker,
    keys: Sequence[Any],
    start: int,
    seeds: tuple[int, int],
    run_trial: Callable[[int, Burst], Trial],
) -> list[Trial]:
    trials: list[Trial] = []
    for number, key in enumerate(keys, start):
        made = make(key, np.random.default_rng([*seeds, number]))
        trials += (
            run_trial(number, burst) for burst in ([made] if isinstance(made, Burst) else made)
        )
    return trials
