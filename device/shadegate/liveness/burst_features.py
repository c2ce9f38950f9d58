"""One face in one burst. Each kind of evidence is measured when a model first asks for it."""

from dataclasses import dataclass
from functools import cached_property

from shadegate.arrays import Floats
from shadegate.capture.burst import Burst, Landmarks
from shadegate.liveness.evidence import Aligned, Evidence, gather_evidence
from shadegate.liveness.eyes import eye_windows
from shadegate.liveness.pair import FlashPair, flash_pair
from shadegate.liveness.portrait import Portrait


@dataclass
class BurstFeatures:
    burst: Burst
    landmarks: Landmarks
    opening: Aligned | None = None  # all frames but the last, aligned while that was on its way

    @cached_property
    def evidence(self) -> Evidence:
        return gather_evidence(self.burst, self.landmarks, self.opening)

    @cached_property
    def eye_windows(self) -> Floats:
        return eye_windows(self.burst, self.evidence)

    @cached_property
    def pair(self) -> FlashPair:
        return flash_pair(self.burst, self.landmarks)

    @cached_property
    def portrait(self) -> Portrait:
        return Portrait(self.burst.face_frame.pixels, self.burst.encoding, self.landmarks)
