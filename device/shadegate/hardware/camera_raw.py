"""Raw Bayer buffers to linear RGB at half the sensor's resolution."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.errors import ShadegateError

FULL_SCALE = 65535
# Sensors saturate a little under their format's top, and a Pi 5 pads their bits with zeros.
_SATURATION = 0.98
_BAND_PX = 2**16  # at a time, since larger scratch arrays cost more in page faults than in work
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_UNPACKED_BAYER = re.compile(r"S(RGGB|GRBG|GBRG|BGGR)(10|12|14|16)")


class Region(NamedTuple):
    """Pixels of the upright, half-resolution view."""

    left: int
    top: int
    width: int
    height: int


class Levels(NamedTuple):
    black: float  # on a 16-bit scale, whatever the format
    red_gain: float
    blue_gain: float


@dataclass(frozen=True)
class RawLayout:
    order: str
    bits: int
    width: int
    height: int
    rotation: int  # degrees clockwise that make the picture upright
    grey: bool = False

    @classmethod
    def parse(cls, name: str, size: tuple[int, int], rotation: int, grey: bool = False) -> Self:
        match = _UNPACKED_BAYER.fullmatch(name)
        if not match:
            raise ShadegateError(
                f"the camera gives {name} frames, not unpacked Bayer ones; "
                "use a colour or NoIR camera module"
            )
        return cls(match[1], int(match[2]), *size, rotation, grey)

    @property
    def view(self) -> Region:
        width, height = self.width // 2, self.height // 2
        return Region(0, 0, height, width) if self.rotation % 180 else Region(0, 0, width, height)

    def rows_of(self, region: Region) -> tuple[float, float]:
        """The share of the sensor's rows that have been read as the region begins, and ends."""
        left, top, width, height = region
        rows = self.height // 2
        last_rows = {0: top + height, 90: rows - left, 180: rows - top, 270: left + width}
        last, count = last_rows[self.rotation], width if self.rotation % 180 else height
        return (last - count) / rows, last / rows

    def read_rgb(self, buffer: Array, levels: Levels, region: Region, step: int = 1) -> Array:
        """Every `step`th pixel of the region as uint16 RGB: black is 0, clipped is full scale."""
        left, top, width, height = region
        pixels = np.empty((math.ceil(height / step), math.ceil(width / step), 3), np.uint16)
        band_rows = _BAND_PX // pixels.shape[1]
        for first in range(0, len(pixels), band_rows):
            out = pixels[first : first + band_rows]
            band = Region(left, top + first * step, width, len(out) * step)
            sites = [site for row in range(2) for site in self._sites(buffer, row, band, step)]
            cv2.merge([self._upright(colour) for colour in self._colours(sites, levels)], out)
        return pixels

    def read_green(self, buffer: Array, black: float, region: Region, step: int) -> Floats:
        """One green site of every `step`th pixel, unturned, as a share of the format's range."""
        row, column = divmod(self.order.index("G"), 2)
        green = self._within(region, step, buffer.view(np.uint16)[row::2, column::2])
        return green * np.float32(2**-self.bits) - np.float32(black / 2**16)

    def _sites(self, buffer: Array, row: int, region: Region, step: int) -> Sequence[Array]:
        """One row of each 2x2 cell, unturned. Only the region's pixels are read from the buffer."""
        copied = np.ascontiguousarray(self._within(region, step, buffer.view(np.uint32)[row::2]))
        return cv2.split(copied.view(np.uint16).reshape(*copied.shape, 2))

    def _within(self, region: Region, step: int, cells: Array) -> Array:
        """An unturned view of the region, given one value for each 2x2 cell of the buffer."""
        left, top, width, height = region
        cells = cells[: self.height // 2, : self.width // 2]
        wanted = np.s_[top : top + height : step, left : left + width : step]
        turns = self.rotation // 90
        return np.rot90(np.rot90(cells, -turns)[wanted], turns) if turns else cells[wanted]

    def _upright(self, plane: Array) -> Array:
        return cv2.rotate(plane, _TURNS[self.rotation]) if self.rotation else plane

    def _colours(self, sites: list[Array], levels: Levels) -> list[Array]:
        red, blue = sites[self.order.index("R")], sites[self.order.index("B")]
        greens = sites[self.order.index("G")], sites[self.order.rindex("G")]
        black = levels.black / 2 ** (16 - self.bits)
        white = _SATURATION * 2**self.bits

        def scaled(one: Array, other: Array, gain: float = 1.0) -> Array:
            # A gain under 1 would pull clipped pixels down to where they look valid.
            scale = max(gain, 1.0) * FULL_SCALE / (white - black)
            return cv2.addWeighted(one, scale / 2, other, scale / 2, -black * scale)

        def clipped_with(mean: Array, parts: Sequence[Array]) -> Array:
            _, clipped = cv2.threshold(reduce(cv2.max, parts), white, FULL_SCALE, cv2.THRESH_BINARY)
            return cv2.max(mean, clipped)

        if self.grey:
            # Near-infrared passes all three dyes alike, so the four sites measure the same thing.
            grey = cv2.addWeighted(scaled(*greens), 0.5, scaled(red, blue), 0.5, 0)
            return [clipped_with(grey, sites)] * 3
        green = clipped_with(scaled(*greens), greens)
        return [scaled(red, red, levels.red_gain), green, scaled(blue, blue, levels.blue_gain)]
