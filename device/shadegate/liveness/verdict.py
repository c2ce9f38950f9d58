"""The verdict on a burst. `live` needs every check to pass; `unsure` denies without an alarm."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.evidence import Evidence
from shadegate.liveness.features import Role
from shadegate.liveness.network import Network
from shadegate.liveness.pair import FlashPair
from shadegate.liveness.quality import (
    ADVICE,
    Advice,
    Obstacle,
    framing_obstacle,
    marginal_quality,
    measuring_obstacle,
)
from shadegate.liveness.relief import Shading
from shadegate.liveness.response import answers_challenge

__all__ = ["Advice", "Liveness", "Verdict", "judge", "unsure"]

Verdict = Literal["live", "spoof", "unsure"]
# For a live face, and for a spoof.
REASONS: dict[Role, tuple[str, str]] = {
    "relief": ("face_relief", "no_face_relief"),
    "pair": ("face_shading", "no_face_shading"),
    "texture": ("face_texture", "recaptured_texture"),
}


@dataclass(frozen=True)
class Liveness:
    verdict: Verdict
    score: float  # evidence of a live face, 0 to 1; none if any other check failed
    reason: str
    advice: Advice | None = None
    evidence: Evidence | None = None  # if relief judged
    pair: FlashPair | None = None  # if one flash did
    eyes_seen: bool | None = None  # whether a cornea mirrored the ring, once relief has passed

    @property
    def shading(self) -> Shading | None:
        return self.evidence.shading if self.evidence else None


def unsure(reason: Obstacle, score: float = 0.0) -> Liveness:
    return Liveness("unsure", score, reason, ADVICE[reason])


def judge(features: BurstFeatures, network: Network) -> Liveness:
    """Return one network's verdict, with the checks that go with its role."""
    role = network.manifest.role
    if obstacle := framing_obstacle(features, role):
        return unsure(obstacle)
    return replace(
        _weigh(features, network, role),
        evidence=features.evidence if role == "relief" else None,
        pair=features.pair if role == "pair" else None,
    )


def _weigh(features: BurstFeatures, network: Network, role: Role) -> Liveness:
    if obstacle := measuring_obstacle(features, role):
        return unsure(obstacle)
    score = network.score(features)
    if math.isnan(score):
        return unsure("not_measurable")
    passed = score >= network.manifest.min_live_score
    answered = role != "relief" or answers_challenge(features.evidence.shading)
    if passed and answered:
        return Liveness("live", score, REASONS[role][0])
    score = score if answered else 0.0
    if obstacle := marginal_quality(features, role):
        return unsure(obstacle, score)
    return Liveness("spoof", score, "wrong_light_order" if passed else REASONS[role][1])
