"""A photo as a phone saves it, upright in RGB, and decoded no larger than is needed."""

import io
import math
import warnings
from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin
from pillow_heif import register_heif_opener

from shadegate.arrays import Array
from shadegate_host.photos.files import FORMATS
from shadegate_host.photos.refusal import RefusedError

MAX_PIXELS = 210_000_000  # the largest phone cameras have 200 million
MAX_ASPECT = 20

# What sets a picture upright, for each value of the EXIF tag.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"

register_heif_opener()
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # editors leave long histories
Image.MAX_IMAGE_PIXELS = None  # the limit here is MAX_PIXELS
warnings.filterwarnings("ignore", module="PIL")  # about metadata that is not used


class Photo:
    def __init__(self, content: bytes) -> None:
        self._content, self._pixels = content, np.empty((0, 0, 3), np.uint8)
        width, height = _open(content).size
        self.long_px = max(width, height)
        if width * height > MAX_PIXELS or self.long_px > MAX_ASPECT * min(width, height):
            raise _unreadable(f"is {width} by {height} pixels; crop it or scale it down")

    def at_least(self, long_px: float) -> Array:
        """With its long side this long or longer, as far as the photo has the pixels."""
        if max(self._pixels.shape[:2]) < min(long_px, self.long_px):
            try:
                self._pixels = _decode(self._content, min(long_px / self.long_px, 1))
            except Exception as error:  # each format's decoder has errors of its own
                raise _unreadable(f"is damaged ({str(error).strip()}); copy it again") from error
        return self._pixels


def _open(content: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(content), formats=FORMATS)
    except Exception as error:
        raise _unreadable("is not a picture, or is damaged; save it as JPEG or PNG") from error


def _decode(content: bytes, scale: float) -> Array:
    try:
        return _pixels(content, scale)
    except OSError:
        if not content.startswith(_JPEG_START):
            raise
        # Some cameras leave out the end marker. If no pixel is missing, other data changes none.
        pixels = _pixels(content + _JPEG_END, scale)
        if not np.array_equal(pixels, _pixels(content + bytes(range(255)) + _JPEG_END, scale)):
            raise
        return pixels


def _pixels(content: bytes, scale: float) -> Array:
    image = _open(content)
    # A JPEG decodes several times faster at a half, a quarter or an eighth.
    image.draft("RGB", (math.ceil(image.width * scale), math.ceil(image.height * scale)))
    image.load()
    # Not ImageOps.exif_transpose, which writes all the tags out again and fails on odd ones.
    with suppress(Exception):  # no tag, or none that can be read
        image = image.transpose(_TURNS[image.getexif()[ExifTags.Base.Orientation]])
    return _rgb(image)


def _rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _unreadable(detail: str) -> RefusedError:
    return RefusedError("unreadable_photo", detail)
