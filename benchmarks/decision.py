"""A whole decision, from a burst in memory to a verdict and a name, in turn with the peer."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.peer import running_peer
from benchmarks.scenes import CAMERA, DISTANCES_MM, as_srgb, visits
from benchmarks.search import gallery_of
from benchmarks.timing import timed
from shadegate.camera.assessment import Assessor
from shadegate.camera.viewfinder import FACE_BOX_M, Sighting
from shadegate.capture.burst import Burst
from shadegate.hardware.camera_raw import Region
from shadegate_host.weights.obtain import obtain_models

PEOPLE = 1000
ROUNDS = 20
NEAR_MM = 450


class Case(NamedTuple):
    burst: Burst
    figures: list[str]  # those that its time counts towards


class Door:
    """Every check is on: texture is scored as where it may veto, and refuses nobody."""

    def __init__(self) -> None:
        self.assessor, self._gallery = Assessor(obtain_models()), gallery_of(PEOPLE)
        self.assessor.liveness_models.veto_score = 0.0

    def decide(self, burst: Burst) -> bool:
        """Return whether the decision ran to its end. A refusal is quicker, and must not count."""
        embedding = self.assessor.assess(burst).embedding
        if embedding is not None:
            self._gallery.identify(embedding)
        return embedding is not None


def measure() -> dict[str, float]:
    door, times_ms = Door(), defaultdict[str, list[float]](list)
    with TemporaryDirectory() as folder, running_peer() as peer:
        turns = _turns(door, Path(folder))
        for _ in range(ROUNDS):
            for case, picture in turns:
                time_ms, ended = timed(partial(door.decide, case.burst))
                for figure in case.figures if ended else ():
                    times_ms[figure].append(time_ms)
                if peer_ms := peer(picture):
                    times_ms["peer_ms"].append(peer_ms)
    return {figure: median(own) for figure, own in times_ms.items()} | {
        "decision_p99_ms": float(np.percentile(times_ms["decision_ms"], 99)),
        "decisions": len(times_ms["decision_ms"]),
    }


def _turns(door: Door, folder: Path) -> list[tuple[Case, Path]]:
    """Each case, and its first lit frame for the peer. A burst's forms come far apart."""
    turns = []
    for distance_mm, burst in zip(DISTANCES_MM, visits(door.assessor.finder), strict=True):
        srgb, picture = as_srgb(burst), folder / f"{distance_mm:.0f}.npy"
        np.save(picture, srgb.frames[1].pixels)
        whole = ["decision_ms"] + ["decision_near_ms"] * bool(distance_mm <= NEAR_MM)
        cases = (
            Case(burst, [*whole, "decision_linear_ms"]),
            Case(srgb, [*whole, "decision_srgb_ms"]),
            Case(_as_the_door_crops(burst, distance_mm), ["decision_crop_ms"]),
        )
        turns.append([(case, picture) for case in cases])
    door.decide(burst)  # loads what is loaded on first use
    return [turn for form in zip(*turns, strict=True) for turn in form]


def _as_the_door_crops(burst: Burst, distance_mm: float) -> Burst:
    side_px = FACE_BOX_M * CAMERA.focal_px / (distance_mm / 1e3)
    face = Sighting(complex(*CAMERA.centre_px), side_px, distance_mm / 1e3, np.empty(0))
    left, top, width, height = face.crop(Region(0, 0, CAMERA.width_px, CAMERA.height_px))
    window = np.s_[top : top + height, left : left + width]
    return Burst(tuple(replace(one, pixels=one.pixels[window].copy()) for one in burst.frames))
