"""A whole decision, from a burst in memory to a verdict and a name, in turn with the peer."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.peer import Peer
from benchmarks.scenes import CAMERA, DISTANCES_MM, as_srgb, visits
from benchmarks.search import gallery_of
from benchmarks.timing import timed
from shadegate.arrays import Array
from shadegate.camera.assessment import Assessor, EarlyWork, opening_of
from shadegate.camera.viewfinder import FACE_BOX_M, Sighting
from shadegate.capture.burst import Burst
from shadegate.hardware.camera_raw import Region
from shadegate_host.photos.silent_face import NETWORKS
from shadegate_host.weights.obtain import obtain_models

PEOPLE = 2000
FRAME_PERIOD_MS = 30.0  # of the quick burst: the time that the last frame takes to come
ROUNDS = 10
NEAR_MM = 450


class Case(NamedTuple):
    burst: Burst
    picture: Array  # its first lit frame, for the peer
    figures: list[str]  # those that its time counts towards


class Door:
    """Every check is on: texture is scored as where it may veto, and refuses nobody."""

    def __init__(self) -> None:
        self.assessor, self._gallery = Assessor(obtain_models()), gallery_of(PEOPLE)
        self.assessor.liveness_models.veto_score = 0.0

    def begin(self, burst: Burst) -> EarlyWork:
        return self.assessor.begin(opening_of(burst))

    def decide(self, burst: Burst, early: EarlyWork | None = None) -> bool:
        """Return whether the decision ran to its end. A refusal is quicker, and must not count."""
        embedding = self.assessor.assess(burst, early).embedding
        if embedding is not None:
            self._gallery.identify(embedding)
        return embedding is not None


def measure() -> dict[str, float]:
    door, times_ms = Door(), defaultdict[str, list[float]](list)
    cases = _cases(door)
    peer = Peer(cases[0].picture)
    for case in ROUNDS * cases:
        early_ms, early = timed(partial(door.begin, case.burst))
        late_ms, ended = timed(partial(door.decide, case.burst, early))
        if ended:
            times_ms["after_last_frame_ms"].append(max(early_ms - FRAME_PERIOD_MS, 0) + late_ms)
            for figure in case.figures:
                times_ms[figure].append(early_ms + late_ms)
        peer_ms, embedding = timed(partial(peer.decide, case.picture))
        if embedding is not None:
            times_ms["peer_ms"].append(peer_ms)
    return {figure: median(own) for figure, own in times_ms.items()} | {
        "decision_p99_ms": float(np.percentile(times_ms["decision_ms"], 99)),
        "decisions": len(times_ms["decision_ms"]),
        "peer_liveness_networks": len(NETWORKS) if peer.silent_face else 0,
    }


def _cases(door: Door) -> list[Case]:
    """A burst's forms come far apart, so that none finds it in the cache."""
    cases = []
    for distance_mm, burst in zip(DISTANCES_MM, visits(door.assessor.finder), strict=True):
        srgb = as_srgb(burst)
        picture = srgb.face_frame.pixels
        whole = ["decision_ms"] + ["decision_near_ms"] * bool(distance_mm <= NEAR_MM)
        forms = (
            Case(burst, picture, [*whole, "decision_linear_ms"]),
            Case(srgb, picture, [*whole, "decision_srgb_ms"]),
            Case(_as_the_door_crops(burst, distance_mm), picture, ["decision_crop_ms"]),
        )
        cases.append(forms)
    door.decide(burst)  # loads what is loaded on first use
    return [case for form in zip(*cases, strict=True) for case in form]


def _as_the_door_crops(burst: Burst, distance_mm: float) -> Burst:
    side_px = FACE_BOX_M * CAMERA.focal_px / (distance_mm / 1e3)
    face = Sighting(complex(*CAMERA.centre_px), side_px, distance_mm / 1e3, np.empty(0))
    left, top, width, height = face.crop(Region(0, 0, CAMERA.width_px, CAMERA.height_px))
    window = np.s_[top : top + height, left : left + width]
    return Burst(tuple(replace(one, pixels=one.pixels[window].copy()) for one in burst.frames))
