"""Pictures in forms that any browser can show."""

import base64

import cv2

from shadegate.arrays import Array
from shadegate_host.web.console.uploads import open_photo

PREVIEW_PX, THUMBNAIL_PX = 1400, 240


def preview(body: bytes) -> tuple[bytes, int]:
    """Return an upload as a JPEG, and the length of the original's long side."""
    photo = open_photo(body)
    return jpeg(_shrunk(photo.at_least(PREVIEW_PX), PREVIEW_PX)), photo.long_px


def data_url(picture: Array, long_px: int = THUMBNAIL_PX) -> str:
    content = jpeg(_shrunk(picture, long_px))
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"


def jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def _shrunk(picture: Array, long_px: int) -> Array:
    scale = min(long_px / max(picture.shape[:2]), 1)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
