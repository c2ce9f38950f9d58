"""Live or spoof for each face in one photo, by a model that has met real attacks, or no verdict."""

from pathlib import Path
from typing import Any, NamedTuple

from shadegate.arrays import Array
from shadegate.liveness.models import LivenessModels
from shadegate.liveness.verdict import Verdict
from shadegate.vision.faces import Face, FaceFinder
from shadegate_host.photos import silent_face
from shadegate_host.web.console.face_search import find_upright, is_upright
from shadegate_host.web.console.uploads import open_photo

SEARCHED_PX = 2000  # a larger photo is decoded at no less than this
NO_MODEL = (
    "No verdict without a model that has met real attacks: "
    "run 'shadegate-host models', then start the console again."
)
NOT_UPRIGHT = "This face lies on its side. Check it in a picture of its own."


class Rating(NamedTuple):
    label: Verdict
    score: float = 0.0
    advice: str | None = None


class PhotoChecker:
    """A site's own texture model judges, or else Silent-Face. Use from one thread at a time."""

    def __init__(self, model_folder: Path, liveness_folder: Path | None) -> None:
        self._finder, self._models = FaceFinder(model_folder), LivenessModels(liveness_folder)
        self._texture = self._models.texture.manifest
        self._silent_face = None
        if self._texture.simulated and silent_face.is_installed(model_folder):
            self._silent_face = silent_face.SilentFace(model_folder)

    def describe_models(self) -> dict[str, Any]:
        """Name the model that gives the verdict, and the one that is only shown beside it."""
        if not self._texture.simulated:
            judge, least, beside = "own", self._texture.min_live_score, None
        elif self._silent_face:
            judge, least, beside = "silent-face", silent_face.MIN_LIVE_SCORE, self._texture.model
        else:
            judge, least, beside = "none", None, self._texture.model
        return {"judge": judge, "min_live_score": least, "beside": beside}

    def check(self, body: bytes) -> dict[str, Any]:
        photo = open_photo(body)
        view = find_upright(self._finder, photo.at_least(SEARCHED_PX), photo.long_px)
        scale = photo.long_px / max(view.image.shape[:2])
        faces = [
            {"box": [int(px * scale) for px in view.box_before_turning(face)]}
            | self._ratings(view.image, face)
            for face in view.faces
        ]
        return {"faces": faces}

    def _ratings(self, image: Array, face: Face) -> dict[str, Any]:
        liveness = self._models.judge_photo(image, face.landmarks)
        texture = Rating(liveness.verdict, round(liveness.score, 4))
        rating = self._rate(image, face, texture)
        beside = {"model": self._texture.model, "label": texture.label, "score": texture.score}
        return rating._asdict() | {"beside": beside if self._texture.simulated else None}

    def _rate(self, image: Array, face: Face, texture: Rating) -> Rating:
        if not is_upright(face):
            return Rating("unsure", advice=NOT_UPRIGHT)
        if not self._texture.simulated:
            return texture
        if not self._silent_face:
            return Rating("unsure", advice=NO_MODEL)
        if advice := silent_face.obstacle(image, face.box):
            return Rating("unsure", advice=advice)
        score = round(self._silent_face.score(image, face.box), 4)
        return Rating("live" if score >= silent_face.MIN_LIVE_SCORE else "spoof", score)
