"""The models, and what the page is told about a photo or a burst."""

import asyncio
import base64
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

from shadegate.arrays import Array
from shadegate.camera.assessment import judge_recording
from shadegate.capture.burst import Burst
from shadegate.liveness.models import LivenessModels
from shadegate.segments import SEGMENTS, Pattern
from shadegate.vision.faces import Face, FaceFinder
from shadegate_host.demo.views import frame_pictures, shading_pictures
from shadegate_host.web.console.crowd import find_faces
from shadegate_host.web.console.uploads import open_photo

Json = dict[str, Any]
_Result = TypeVar("_Result")

SEARCHED_PX = 2000  # a larger photo is decoded at no less than this
PREVIEW_PX, THUMBNAIL_PX = 1400, 240


class Examiner:
    """One thread does all the work, so one picture is decoded at a time. Use `submit` or `run`."""

    def __init__(self, model_folder: Path, liveness_folder: Path | None) -> None:
        self._finder, self._liveness_models = (
            FaceFinder(model_folder),
            LivenessModels(liveness_folder),
        )
        self._thread = ThreadPoolExecutor(1, "examiner")
        manifest = self._liveness_models.texture.manifest
        self.texture_model = manifest.model_dump(include={"model", "simulated", "min_live_score"})

    def submit(self, work: Callable[[], _Result]) -> Future[_Result]:
        return self._thread.submit(work)

    async def run(self, work: Callable[[], _Result]) -> _Result:
        return await asyncio.wrap_future(self.submit(work))

    def check_photo(self, body: bytes) -> Json:
        photo = open_photo(body)
        image = photo.at_least(SEARCHED_PX)
        scale = photo.long_px / max(image.shape[:2])
        faces = find_faces(self._finder, image, photo.long_px)
        return {"faces": [self._describe(face, image, scale) for face in faces]}

    def check_burst(self, burst: Burst) -> Json:
        liveness = judge_recording(burst, self._liveness_models)
        maps = shading_pictures(liveness.shading) if liveness.shading else {}
        return {
            "verdict": liveness.verdict,
            "score": round(liveness.score, 4),
            "reason": liveness.reason,
            "advice": liveness.advice,
            "frames": [
                {"lit": listed(frame.lit), "picture": data_url(picture)}
                for frame, picture in zip(burst.frames, frame_pictures(burst), strict=True)
            ],
            "maps": [{"title": title, "picture": data_url(maps[title])} for title in maps],
        }

    def _describe(self, face: Face, image: Array, scale: float) -> Json:
        liveness = self._liveness_models.judge_photo(image, face.landmarks)
        box = np.clip(face.box, 0, image.shape[1::-1] * 2) * scale
        return {
            "box": box.astype(int).tolist(),
            "label": "live" if liveness.verdict == "live" else "spoof",
            "score": round(liveness.score, 4),
        }


def preview(body: bytes) -> tuple[bytes, int]:
    """An upright JPEG that any browser can show, and the length of the original's long side."""
    photo = open_photo(body)
    return jpeg(_shrunk(photo.at_least(PREVIEW_PX), PREVIEW_PX)), photo.long_px


def listed(pattern: Pattern) -> list[str]:
    return [segment for segment in SEGMENTS if segment in pattern]


def data_url(picture: Array, long_px: int = THUMBNAIL_PX) -> str:
    content = jpeg(_shrunk(picture, long_px))
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"


def _shrunk(picture: Array, long_px: int) -> Array:
    scale = min(long_px / max(picture.shape[:2]), 1)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
