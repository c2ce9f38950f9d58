"""The models that judge at one door: shape decides, and the eyes and texture may veto."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from shadegate.arrays import Array
from shadegate.capture.burst import Burst, Landmarks, photo_as_burst
from shadegate.liveness.burst_features import BurstFeatures, Opening
from shadegate.liveness.evidence import align
from shadegate.liveness.features import Role
from shadegate.liveness.model_folder import SHIPPED_FOLDER, Precision, read_manifests
from shadegate.liveness.network import Network
from shadegate.liveness.quality import framing_obstacle
from shadegate.liveness.verdict import REASONS, Liveness, judge, unsure


class LivenessModels:
    """The shipped models stand in for those that `folder` lacks. Each loads when first needed."""

    def __init__(
        self,
        folder: Path | None = None,
        precision: Precision = "int8",
        at_door: bool = False,
        eye_check: bool = True,
    ) -> None:
        self._at_door, self._eye_check = at_door, eye_check
        self._folder, self._precision = folder or SHIPPED_FOLDER, precision
        self.own = read_manifests(self._folder)
        texture = self.own.get("texture")
        vetting = texture.vetting if texture and not texture.refusals else None
        self.veto_score = vetting.veto_score if vetting else None

    @cached_property
    def relief(self) -> Network:
        return self._load("relief")

    @cached_property
    def eyes(self) -> Network:
        return self._load("eyes")

    @cached_property
    def pair(self) -> Network:
        return self._load("pair")

    @cached_property
    def texture(self) -> Network:
        return self._load("texture")

    @property
    def stops_forged_ib(self) -> bool:
        """Whether a site has shown that these models stop a print whose one IB map is forged."""
        sha256 = self.pair.manifest.sha256
        vettings = [one.vetting for one in self.own.values() if one.vetting and not one.refusals]
        return any(vetting.stops_forged_ib_with == sha256 for vetting in vettings)

    def begin(self, opening: Burst, landmarks: Landmarks) -> Opening | None:
        """Measure every frame of a burst but its last, unlit one, if relief is to judge it."""
        features = BurstFeatures(opening, landmarks)
        if framing_obstacle(features, "relief"):
            return None
        may_veto = self.veto_score is not None and can_read_texture(features)
        return Opening(
            align(opening, landmarks), self.texture.score(features) if may_veto else None
        )

    def judge(self, burst: Burst, landmarks: Landmarks, opening: Opening | None = None) -> Liveness:
        features = BurstFeatures(burst, landmarks, opening)
        return self.weigh(features, "pair" if burst.is_plain else "relief")

    def judge_photo(self, picture: Array, landmarks: Landmarks) -> Liveness:
        """By texture alone, which opens no door."""
        return judge(BurstFeatures(photo_as_burst(picture), landmarks), self.texture)

    def weigh(self, features: BurstFeatures, shape: Role = "relief") -> Liveness:
        if shape == "pair":
            return self._with_texture(judge(features, self.pair), features, is_plain=True)
        liveness = self._with_texture(judge(features, self.relief), features, is_plain=False)
        return self._with_eyes(liveness, features) if liveness.verdict == "live" else liveness

    def _with_eyes(self, liveness: Liveness, features: BurstFeatures) -> Liveness:
        """Paint and closed lids look alike here, so a failure is no spoof."""
        if self.eyes.passes(features):
            return replace(liveness, eyes_seen=True)
        if self._eye_check:
            liveness = replace(unsure("no_eye_reflection"), evidence=liveness.evidence)
        return replace(liveness, eyes_seen=False)

    def _with_texture(
        self, liveness: Liveness, features: BurstFeatures, is_plain: bool
    ) -> Liveness:
        if liveness.verdict != "live" or self.veto_score is None:
            return liveness
        if not can_read_texture(features):
            # One IB map can be forged, so it never stands alone where texture should back it.
            # And a visitor at a door must not shed the veto by standing too close.
            is_needed = is_plain or (self._at_door and features.portrait.has_colour)
            return unsure("out_of_frame") if is_needed else liveness
        score = features.opening.texture_score if features.opening else None
        if (self.texture.score(features) if score is None else score) >= self.veto_score:
            return liveness
        return replace(liveness, verdict="spoof", score=0.0, reason=REASONS["texture"][1])

    def _load(self, role: Role) -> Network:
        if role in self.own:
            return Network(self._folder, self.own[role], self._precision)
        return Network(SHIPPED_FOLDER, read_manifests(SHIPPED_FOLDER)[role], self._precision)


def can_read_texture(features: BurstFeatures) -> bool:
    return features.portrait.has_colour and features.portrait.has_context
