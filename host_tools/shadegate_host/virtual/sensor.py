"""A Camera Module 3's sensor: light in, a raw buffer out, as a Pi 4 or a Pi 5 lays it out."""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate_host.virtual.board import Board
from shadegate_host.virtual.conditions import Conditions, Placed
from shadegate_host.virtual.light import PinLight, room_lux_s

FOCAL_PX = 846.0  # 4.74 mm, in pixels of the half-resolution view
BITS = 10
BLACK = 64
ORDER = "BGGR"
COLOUR_GAINS = (2.0, 1.7)  # red and blue sites are so much less sensitive than green ones
FULL_SCALE_E = 8000.0  # at a gain of 1
FULL_SCALE_LUX_S = 12.0  # on white paper: ISO 100 at f/1.8
READ_NOISE_E = 2.5
WALL_REFLECTANCE = 0.35
SCREEN_WHITE_LUX = 600.0  # about 200 cd/m2
_BAND_ROWS = 64  # drawn at a time, to stay in the processor's cache


class Mode(NamedTuple):
    width: int
    height: int
    line_s: float
    min_period_us: int


MODES = (Mode(2304, 1296, 13.4e-6, 17849), Mode(1536, 864, 9.2e-6, 8322))


class Exposed(NamedTuple):
    time_s: float  # the end of the first row's exposure
    exposure_s: float
    gain: float


class Sensor:
    def __init__(self, folder: Path, board: Board, mode: Mode, conditions: Conditions) -> None:
        self._folder, self._mode = folder, mode
        self._pins = PinLight(board)
        self._shift = 16 - BITS if conditions.pi_model == 5 else 0
        self._infrared = conditions.infrared
        self.format = f"S{ORDER}{BITS + self._shift}"
        # Real rows are padded only in some modes; padding always puts the driver to the test.
        self.stride = 2 * mode.width + 64
        self._buffer = np.empty((mode.height, self.stride // 2), np.uint16)
        self._rng = np.random.default_rng()
        self._backdrop: tuple[bytes, Array] | None = None
        self._still_scene: tuple[object, ...] | None = None  # empty, and in steady light

    def read_out(self, frame: Exposed, conditions: Conditions) -> Array:
        """Bytes shaped (height, stride), which hold until the next call."""
        scene = None if conditions.subjects or conditions.flicker else (conditions, *frame[1:])
        if scene is None or scene != self._still_scene:
            self._raw, self._still_scene = self._expose(frame, conditions), scene
        return self._raw

    def _expose(self, frame: Exposed, conditions: Conditions) -> Array:
        ends_s = frame.time_s + np.arange(0, self._mode.height, 2) * self._mode.line_s
        room = room_lux_s(conditions, ends_s, frame.exposure_s)
        wall = WALL_REFLECTANCE * room + conditions.backlight_lux * frame.exposure_s
        raw = self._empty_view(wall, frame.gain)
        if conditions.subjects and conditions.arrived_s <= frame.time_s - frame.exposure_s:
            self._pins.catch_up()
            ring = [
                (share * conditions.segment_lux)
                * self._pins.high_s(pin, ends_s, frame.exposure_s, conditions.ring_lag_ms)
                for pin, share in zip(
                    conditions.segment_sources, conditions.segment_shares, strict=True
                )
            ]
            screen = np.full_like(room, SCREEN_WHITE_LUX * frame.exposure_s)
            # A subject's last layer is its coverage, which takes the wall's light away.
            weights = np.column_stack([room, *ring, screen, -wall]).astype(np.float32)
            self._buffer[:] = raw
            raw = self._buffer
            self._draw(raw, conditions, weights, frame)
        return raw.view(np.uint8)

    def _empty_view(self, wall: Floats, gain: float) -> Array:
        """The wall is out of the ring's reach, so it is drawn again only when its light changes."""
        key = np.round(np.log(wall + 1e-9) * 200).tobytes() + np.float64(gain).tobytes()
        if self._backdrop is None or self._backdrop[0] != key:
            raw = np.full_like(self._buffer, 0xFFFF)
            strip = self._digitise(np.tile(wall[:, None, None], (1, 64, 3)), gain)
            raw[:, : self._mode.width] = np.tile(strip, self._mode.width // strip.shape[1])
            self._backdrop = key, raw
        return self._backdrop[1]

    def _draw(self, raw: Array, conditions: Conditions, weights: Floats, frame: Exposed) -> None:
        rows, columns = self._mode.height // 2, self._mode.width // 2
        lit = []
        for placed in reversed(conditions.subjects):
            subject, stack = _as_seen(self._folder, placed, conditions.rotation)
            left, top = columns // 2 + subject.left_px, rows // 2 + subject.top_px
            own = weights[np.clip(np.arange(top, top + len(stack)), 0, rows - 1)]
            sway = subject.sway_px * np.sin(frame.time_s * np.array([2.1, 1.3]))
            picture = (own[:, None] @ stack).reshape(len(stack), -1, 3)
            lit.append((picture, stack[:, -1].reshape(picture.shape), np.add(sway, (left, top))))
        first = np.min([corner for *_, corner in lit], axis=0)
        last = np.max([corner + picture.shape[1::-1] for picture, _, corner in lit], axis=0)
        (left, top), (right, bottom) = np.clip([first, last + 1], 0, (columns, rows)).astype(int)
        for row in range(top, bottom, _BAND_ROWS) if left < right else ():
            wall = -weights[row : row + _BAND_ROWS, -1]
            lux_s = np.repeat(wall, 3 * (right - left)).reshape(len(wall), -1, 3)
            size = lux_s.shape[1::-1]
            for nearness, (picture, coverage, corner) in enumerate(lit):
                move = np.column_stack([np.eye(2), corner - (left, row)])
                if nearness:  # take away whoever stands behind; the picture takes away the wall
                    lux_s -= cv2.warpAffine(coverage, move, size) * (lux_s - wall[:, None, None])
                lux_s += cv2.warpAffine(picture, move, size)
            band = raw[2 * row : 2 * (row + _BAND_ROWS), 2 * left : 2 * right]
            band[:] = self._digitise(lux_s, frame.gain)

    def _digitise(self, lux_s: Floats, gain: float) -> Array:
        """RGB light at half resolution to a noisy Bayer mosaic."""
        rows, columns, _ = lux_s.shape
        per_lux_s = FULL_SCALE_E / FULL_SCALE_LUX_S / np.insert(COLOUR_GAINS, 1, 1.0)
        electrons = np.empty((2 * rows, 2 * columns), np.float32)
        for site, colour in enumerate(ORDER):
            channel = "RGB".index(colour)
            # Near-infrared passes every dye. A subject's red stands in for how it reflects it.
            light, dye = (0, 1) if self._infrared else (channel, channel)
            plane = electrons[site // 2 :: 2, site % 2 :: 2]
            np.multiply(lux_s[..., light], float(per_lux_s[dye]), out=plane)
        noise = np.sqrt(np.abs(electrons) + READ_NOISE_E**2)
        noise *= self._normals(noise.size).reshape(noise.shape)
        scale = gain * (2**BITS - BLACK) / FULL_SCALE_E
        counts = cv2.addWeighted(electrons, scale, noise, scale, BLACK, dtype=cv2.CV_16U)
        return np.minimum(counts, 2**BITS - 1) << self._shift

    def _normals(self, count: int) -> Floats:
        """Drawing fresh random numbers would cost more than all the rest of a frame."""
        pool = _noise_pool()
        start = self._rng.integers(len(pool) - count)
        return pool[start : start + count]


@cache
def _noise_pool() -> Floats:
    return np.random.default_rng(0).standard_normal(1_000_000, np.float32)


@lru_cache(maxsize=16)
def _as_seen(folder: Path, subject: Placed, rotation: int) -> tuple[Placed, Floats]:
    """The subject's place, and its light as (rows, layers, columns x RGB).

    In that shape each row is one small matrix product.
    """
    stack = np.asarray(np.load(folder / subject.file, mmap_mode="r"))
    for _ in range(rotation // 90):
        width = stack.shape[2] // 3
        turned = np.rot90(stack.reshape(len(stack), -1, width, 3), axes=(0, 2))
        stack = turned.reshape(width, stack.shape[1], -1)
        place = {"left_px": subject.top_px, "top_px": -subject.left_px - width}
        subject = subject.model_copy(update=place)
    return subject, stack
