"""One face in one burst. Each kind of evidence is measured when a model first asks for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from shadegate.arrays import Floats
from shadegate.capture.burst import Burst, Landmarks
from shadegate.liveness.evidence import Aligned, Evidence, gather_evidence
from shadegate.liveness.eyes import eye_windows
from shadegate.liveness.pair import FlashPair, flash_pair
from shadegate.liveness.portrait import Portrait


class Opening(NamedTuple):
    """What was measured of all frames but the last, while that was on its way."""

    aligned: Aligned
    texture_score: float | None


@dataclass
class BurstFeatures:
    burst: Burst
    landmarks: Landmarks
    opening: Opening | None = None

    @cached_property
    def evidence(self) -> Evidence:
        return gather_evidence(
            self.burst, self.landmarks, self.opening.aligned if self.opening else None
        )

    @cached_property
    def eye_windows(self) -> Floats:
        return eye_windows(self.burst, self.evidence)

    @cached_property
    def pair(self) -> FlashPair:
        return flash_pair(self.burst, self.landmarks)

    @cached_property
    def portrait(self) -> Portrait:
        return Portrait(self.burst.face_frame.pixels, self.burst.encoding, self.landmarks)
