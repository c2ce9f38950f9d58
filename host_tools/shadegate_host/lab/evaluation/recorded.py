"""A labelled folder as test cases: one for its live people, and one for each attack."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from numpy.random import Generator

from shadegate.capture.burst import Burst
from shadegate.liveness.features import Role
from shadegate_host.lab.dataset.folder import LIVE, Recording, walk
from shadegate_host.lab.dataset.media import bursts_in
from shadegate_host.lab.evaluation.trials import Case, Results
from shadegate_host.lab.evaluation.trials import Role as CaseRole

_SOURCE = "recorded"


def recorded_cases(recordings: list[Recording], role: Role) -> Iterator[Case]:
    for label in dict.fromkeys(recording.label for recording in recordings):
        own = [recording for recording in recordings if recording.label == label]
        facts: dict[str, str | float] = {"people": len({recording.person for recording in own})}
        part: CaseRole = "live" if label == LIVE else "attack"
        yield Case(label, _SOURCE, part, partial(_read, role), len(own), facts, own)


def passed_over(folder: Path, results: Results) -> dict[str, int]:
    """Count, by label, the recordings that are in no figure: damaged, or of another medium."""
    counts = Counter(recording.label for recording in walk(folder))
    for case, trials in results:
        if case.source == _SOURCE:
            counts[case.name] -= len({trial.number for trial in trials})
    return dict(+counts)


def _read(role: Role, recording: Recording, _: Generator) -> list[Burst]:
    return bursts_in(recording, role)
