"""Liveness and identity from one burst, bound to one face and to the same light."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from shadegate.arrays import Array, Floats, quantile
from shadegate.capture.burst import Burst, Landmarks
from shadegate.capture.encoding import DISPLAY_CURVES, to_bytes, to_display
from shadegate.identity.embedder import Embedder
from shadegate.liveness.burst_features import Opening
from shadegate.liveness.canvas import CANVAS_LANDMARKS, affine_between, halved, weighted_light
from shadegate.liveness.evidence import lit_mask
from shadegate.liveness.model_folder import deployable_files
from shadegate.liveness.models import LivenessModels
from shadegate.liveness.pair import first_flash
from shadegate.liveness.relief import room_weights
from shadegate.liveness.verdict import Liveness, unsure
from shadegate.vision.faces import Face, FaceFinder, shared_finder

_HEADROOM = 1.25  # white, over the face's highlights
# Past this, the room's light changed during the burst or is noisy, and the face is embedded again.
_MAX_ROOM_CHANGE = 0.025


@dataclass(frozen=True)
class Assessment:
    liveness: Liveness
    embedding: Floats | None  # only of a live face
    likeness: Floats | None = None  # of any other, to say whom it imitates. It never admits


class EarlyWork(NamedTuple):
    face: Face | None
    measured: Opening | None = None
    embedding: Floats | None = None  # with the room's light taken from the first frame alone


class Assessor:
    def __init__(
        self,
        model_folder: Path | None = None,
        liveness_folder: Path | None = None,
        plain_ring: bool = False,
        eye_check: bool = True,
    ) -> None:
        if liveness_folder:
            deployable_files(liveness_folder)
        self.liveness_models = LivenessModels(liveness_folder, at_door=True, eye_check=eye_check)
        # Loaded now, so that a damaged model stops the start and not the first visitor.
        _ = self.liveness_models.pair if plain_ring else self.liveness_models.relief
        _ = plain_ring or self.liveness_models.eyes
        _ = self.liveness_models.veto_score and self.liveness_models.texture
        self.needs_card = plain_ring and not self.liveness_models.stops_forged_ib
        self.finder = FaceFinder(model_folder)
        self.embedder = Embedder(model_folder)

    def begin(self, opening: Burst) -> EarlyWork:
        """Do what needs only the opening: every frame but the last, which is unlit."""
        face = _find_visitor(opening, self.finder)
        if not (face and (measured := self.liveness_models.begin(opening, face.landmarks))):
            return EarlyWork(face)
        chip = self._ring_lit_chip(opening, face, measured.aligned.registration.motions)
        return EarlyWork(face, measured, self.embedder.embed_chip(chip))

    def assess(self, burst: Burst, early: EarlyWork | None = None) -> Assessment:
        """`early` is what `begin` made of this burst's opening, if it has been called."""
        if burst.frames[-1].lit or len(burst.frames) == 1:
            early = EarlyWork(_find_visitor(burst, self.finder))
        face, measured, embedding = early or self.begin(opening_of(burst))
        if face is None:
            return Assessment(unsure("no_face"), None)
        liveness = self.liveness_models.judge(burst, face.landmarks, measured)
        is_live = liveness.verdict == "live"
        if embedding is None or (is_live and not _room_change(burst, liveness) <= _MAX_ROOM_CHANGE):
            embedding = self.embedder.embed_chip(self._chip(burst, face, liveness))
        return Assessment(liveness, embedding) if is_live else Assessment(liveness, None, embedding)

    def _chip(self, burst: Burst, face: Face, liveness: Liveness) -> Array:
        if liveness.pair:
            return self._ring_lit_chip(first_flash(burst), face, liveness.pair.motions)
        if liveness.evidence:
            return self._ring_lit_chip(burst, face, liveness.evidence.registration.motions)
        assert liveness.verdict != "live"
        picture, curve = _face_picture(burst)
        return self.embedder.chip(picture, face, curve)

    def _ring_lit_chip(self, burst: Burst, face: Face, motions: Floats) -> Array:
        """Return the face as the ring alone lit it.

        That is the light that proved it live. A picture that is projected onto a real face, or
        mirrored in glass before it, is room light, and cancels.
        """
        is_lit = lit_mask(burst)
        weights = is_lit.astype(np.float32)
        weights[~is_lit] = -room_weights(burst, is_lit).sum(axis=0)
        canvas_to_frames = affine_between(CANVAS_LANDMARKS, face.landmarks) @ motions
        frame_to_chip = np.concatenate([self.embedder.chip_transform(face), [(0, 0, 1)]])
        chip_to_canvas = cv2.invert(frame_to_chip @ canvas_to_frames[is_lit.argmax()])[1]
        size_px = (self.embedder.chip_size_px,) * 2
        light = weighted_light(burst, weights, canvas_to_frames @ chip_to_canvas, size_px)
        return to_display(np.maximum(light, 0), _white(light))


def opening_of(burst: Burst) -> Burst:
    return replace(burst, frames=burst.frames[:-1])


def _room_change(burst: Burst, liveness: Liveness) -> float:
    """How much the last frame changes the ring-lit face, as a share of its brightness."""
    assert liveness.evidence
    is_lit, canvases = lit_mask(burst), halved(liveness.evidence.canvases)
    unlit, shares = canvases[~is_lit], room_weights(burst, is_lit).sum(axis=0)
    ring_light = canvases[is_lit].sum() - shares @ unlit.sum(axis=(1, 2))
    change = shares[-1] * (unlit[-1] - unlit[-2])
    return float(np.sqrt(np.square(change).mean()) * change.size / max(ring_light, 1e-9))


def landmarks_in(burst: Burst) -> Landmarks | None:
    """A burst that brings its landmarks needs no third-party model."""
    if burst.landmarks:
        return burst.landmarks
    face = _find_visitor(burst, shared_finder())
    return face.landmarks if face else None


def judge_recording(burst: Burst, liveness_models: LivenessModels) -> Liveness:
    """Judge liveness alone."""
    landmarks = landmarks_in(burst)
    return liveness_models.judge(burst, landmarks) if landmarks else unsure("no_face")


def _find_visitor(burst: Burst, finder: FaceFinder) -> Face | None:
    """Find the face nearest the middle of the picture."""
    return finder.find_central(*_face_picture(burst))


def _face_picture(burst: Burst) -> tuple[Array, Array | None]:
    """The best lit frame as bytes, and the curve that display-encodes them."""
    pixels = burst.face_frame.pixels
    return to_bytes(pixels, _white(pixels)), DISPLAY_CURVES[burst.encoding]


def _white(image: Array) -> float:
    rows, columns = image.shape[:2]
    middle = image[rows // 4 : -rows // 4 : rows // 32 + 1, columns // 4 : -columns // 4 : 5]
    return _HEADROOM * quantile(middle if middle.size else image, 0.97)
