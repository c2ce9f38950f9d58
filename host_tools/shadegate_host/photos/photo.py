"""A photo as a phone saves it, upright in RGB, and decoded no larger than is needed."""

import io
import math
import warnings

import numpy as np
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from shadegate.arrays import Array
from shadegate_host.photos.refusal import RefusedError

MAX_PHOTO_BYTES = 200 * 2**20
MAX_PIXELS = 210_000_000  # the largest phone cameras have 200 million
MAX_ASPECT = 20
FORMATS = "JPEG", "HEIF", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"
SUFFIXES = {f".{name.lower()}" for name in (*FORMATS, "jpg", "heic", "tif", "jfif", "pgm")}

register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # the limit here is MAX_PIXELS
warnings.filterwarnings("ignore", module="PIL")  # about metadata that is not used


class Photo:
    def __init__(self, content: bytes) -> None:
        self._content, self._pixels = content, np.empty((0, 0, 3), np.uint8)
        width, height = self._open().size
        self.long_px = max(width, height)
        if width * height > MAX_PIXELS or self.long_px > MAX_ASPECT * min(width, height):
            raise _unreadable(f"is {width} by {height} pixels; crop it or scale it down")

    def at_least(self, long_px: float) -> Array:
        """With its long side this long or longer, as far as the photo has the pixels."""
        if max(self._pixels.shape[:2]) < min(long_px, self.long_px):
            image, scale = self._open(), min(long_px / self.long_px, 1)
            try:
                # A JPEG decodes several times faster at a half, a quarter or an eighth.
                image.draft(
                    "RGB", (math.ceil(image.width * scale), math.ceil(image.height * scale))
                )
                ImageOps.exif_transpose(image, in_place=True)
                self._pixels = _rgb(image)
            except Exception as error:  # each format's decoder has errors of its own
                raise _unreadable(f"is damaged ({str(error).strip()}); copy it again") from error
        return self._pixels

    def _open(self) -> Image.Image:
        try:
            return Image.open(io.BytesIO(self._content), formats=FORMATS)
        except Exception as error:
            raise _unreadable("is not a picture, or is damaged; save it as JPEG or PNG") from error


def _rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _unreadable(detail: str) -> RefusedError:
    return RefusedError("unreadable_photo", detail)
