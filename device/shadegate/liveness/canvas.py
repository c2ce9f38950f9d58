"""The canvas: the inner face, from brow to below the mouth, at about a millimetre a pixel."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Burst, Encoding, Frame, Landmarks
from shadegate.capture.encoding import least_pixel, to_light

CANVAS_WIDTH_PX, CANVAS_HEIGHT_PX = 96, 112
CANVAS_LANDMARKS = Landmarks((17.7, 25.0), (77.3, 25.0), (47.5, 89.6))
MM_PER_CANVAS_PX = 1.06  # for eyes 63 mm apart
MARGIN_PX = 14  # round the canvas, for the face to move into
CLIPPED_LIGHT = 0.985

_INVERSE = cv2.WARP_INVERSE_MAP
_CANVAS_PX = (CANVAS_WIDTH_PX, CANVAS_HEIGHT_PX)


def affine_between(source: Landmarks, target: Landmarks) -> Floats:
    """Return the 3x3 matrix that takes one set of landmarks to another."""
    points = np.array([source, target], np.float32)
    return np.concatenate([cv2.getAffineTransform(points[0], points[1]), [(0, 0, 1)]])


def stretch_of(matrix: Floats) -> float:
    """Return how much more it enlarges one way than another; infinity if it mirrors or flattens."""
    (a, b), (c, d) = matrix[:2, :2].tolist()
    turning, mirroring = math.hypot(a + d, c - b), math.hypot(a - d, c + b)
    return (turning + mirroring) / (turning - mirroring) if turning > mirroring else math.inf


def shift(x_px: float, y_px: float) -> Floats:
    return np.array([[1, 0, x_px], [0, 1, y_px], [0, 0, 1]], float)


def zoom(factor: float) -> Floats:
    """Map a small image's pixel centres to those of one `factor` times as large."""
    offset = (factor - 1) / 2
    return np.array([[factor, 0, offset], [0, factor, offset], [0, 0, 1]], float)


def sample(
    image: Floats,
    to_image: Floats,
    size_px: tuple[int, int],
    method: int = cv2.INTER_LINEAR,
    out: Floats | None = None,
) -> Floats:
    """Resample `image`; `to_image` maps the result's pixels to it."""
    return cv2.warpAffine(
        image, to_image[:2], size_px, out, method | _INVERSE, cv2.BORDER_REPLICATE
    )


def sample_each(
    images: Sequence[Floats] | Floats,
    to_images: Iterable[Floats],
    size_px: tuple[int, int],
    method: int = cv2.INTER_LINEAR,
) -> Floats:
    """Resample grey float32 images into one stack, each by its own matrix."""
    stack = np.empty((len(images), *size_px[::-1]), np.float32)
    for image, to_image, layer in zip(images, to_images, stack, strict=True):
        sample(image, to_image, size_px, method, layer)
    return stack


@dataclass(frozen=True)
class FaceCrops:
    """The face's part of each frame as grey linear light, smoothed for the canvas's scale."""

    canvas_to_crop: Floats
    lights: list[Floats]
    sharp_lights: list[Floats]  # before smoothing, for the eyes
    _peak: Array  # each pixel's highest value in any frame
    _encoding: Encoding
    _window: tuple[slice, slice]
    _binning: int
    _sigma_px: float

    def with_frames(self, frames: Iterable[Frame]) -> Self:
        peak, lights, sharp_lights = self._peak.copy(), [*self.lights], [*self.sharp_lights]
        # One frame at a time, so that each is fetched from memory once.
        for frame in frames:
            crop = frame.pixels[self._window]
            np.maximum(peak, crop, out=peak)
            light = binned(_grey_light(crop, self._encoding), self._binning)
            sharp_lights.append(light)
            lights.append(cv2.GaussianBlur(light, (5, 5), self._sigma_px))
        return replace(self, lights=lights, sharp_lights=sharp_lights, _peak=peak)

    def on_canvas(self, motions: Floats) -> Floats:
        """Return the latest frames, one for each motion."""
        lights = self.lights[-len(motions) :]
        # Linear interpolation blurs each frame differently, and the difference reads as relief.
        return sample_each(lights, self.canvas_to_crop @ motions, _CANVAS_PX, cv2.INTER_CUBIC)

    def measured(self, motions: Floats) -> Floats:
        """Return 1 where the canvas stayed inside every frame and never clipped, else 0."""
        is_clipped = self._peak >= least_pixel(CLIPPED_LIGHT, self._peak.dtype, self._encoding)
        # Grey hides a clipped channel, so each one counts for its share.
        clipped = binned(to_light(_grey(is_clipped * np.uint8(255)), "linear"), self._binning)
        usable = 1 - np.minimum(3 * clipped, 1)
        shifts = motions[:, :2, 2]
        extremes = {*shifts.argmin(axis=0), *shifts.argmax(axis=0)}
        views = [
            cv2.warpAffine(
                usable,
                (self.canvas_to_crop @ motions[index])[:2],
                _CANVAS_PX,
                flags=cv2.INTER_LINEAR | _INVERSE,
            )
            for index in extremes
        ]
        return np.minimum.reduce(views)


def crop_face(burst: Burst, landmarks: Landmarks) -> FaceCrops:
    canvas_to_frame = affine_between(CANVAS_LANDMARKS, landmarks)
    frame_px_per_px = math.sqrt(abs(cv2.determinant(canvas_to_frame)))
    binning = max(1, int(frame_px_per_px / 1.2))
    corners = canvas_to_frame @ _corners(*_CANVAS_PX, MARGIN_PX)
    rows, columns = _window(corners, burst.frames[0].pixels.shape, binning)
    sigma_px = 0.45 * frame_px_per_px / binning
    canvas_to_crop = zoom(1 / binning) @ shift(-columns.start, -rows.start) @ canvas_to_frame
    peak, window = burst.frames[0].pixels[rows, columns], (rows, columns)
    empty = FaceCrops(canvas_to_crop, [], [], peak, burst.encoding, window, binning, sigma_px)
    return empty.with_frames(burst.frames)


def weighted_light(
    burst: Burst, weights: Floats, to_frames: Floats, size_px: tuple[int, int]
) -> Floats:
    """Resample each frame by its own matrix, and return the weighted sum of their linear light."""
    shape = burst.frames[0].pixels.shape
    rows, columns = _window(to_frames @ _corners(*size_px, margin_px=2), shape)
    to_windows = shift(-columns.start, -rows.start) @ to_frames
    total = np.zeros((*size_px[::-1], *shape[2:]), np.float32)
    for frame, to_window, weight in zip(burst.frames, to_windows, weights.tolist(), strict=True):
        # A copy streams the window into the cache, which is faster than the warp's scattered reads.
        pixels = sample(frame.pixels[rows, columns].copy(), to_window, size_px)
        cv2.scaleAdd(to_light(pixels, burst.encoding), weight, total, dst=total)
    return total


@cache
def _corners(width_px: int, height_px: int, margin_px: int) -> Floats:
    xs, ys = (-margin_px, width_px + margin_px), (-margin_px, height_px + margin_px)
    return np.array([(x, y, 1) for x in xs for y in ys], float).T


def _window(corners: Floats, shape: tuple[int, ...], binning: int = 1) -> tuple[slice, slice]:
    """Return the rows and columns, in whole bins, that hold points given as (x, y, 1) columns."""

    def span(places: Floats, length_px: int) -> slice:
        start, stop = max(int(places.min()), 0), min(int(places.max()), length_px)
        return slice(start, stop - (stop - start) % binning)

    return span(corners[..., 1, :], shape[0]), span(corners[..., 0, :], shape[1])


def _grey(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def _grey_light(pixels: Array, encoding: Encoding) -> Floats:
    if encoding == "linear" and pixels.dtype == np.uint16:  # the door's own frames
        return to_light(_grey(pixels), encoding)  # the same result, for a third of the work
    return _grey(to_light(pixels, encoding))


def binned(light: Floats, binning: int) -> Floats:
    """Average each square of `binning` pixels a side into one."""
    if binning == 1:
        return light
    return cv2.resize(light, None, fx=1 / binning, fy=1 / binning, interpolation=cv2.INTER_AREA)


def halved(images: Floats) -> Floats:
    """Bin one grey image with even sides by two, or each of a stack."""
    *stack, rows, columns = images.shape
    return binned(images.reshape(-1, columns), 2).reshape(*stack, rows // 2, columns // 2)
