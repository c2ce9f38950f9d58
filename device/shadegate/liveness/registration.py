"""Follow the face through a burst, to a few hundredths of a pixel.

The light moves between frames, and plain image alignment would follow the shading. So frames are
aligned on the fine detail of log light, and pixels that change with the light lose their vote.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from shadegate.arrays import Array, Floats, quantile
from shadegate.liveness.canvas import (
    CANVAS_HEIGHT_PX,
    CANVAS_WIDTH_PX,
    MARGIN_PX,
    MM_PER_CANVAS_PX,
    FaceCrops,
    halved,
    sample_each,
    shift,
    zoom,
)

_INSET_PX = 6  # the canvas's rim may leave the frame, so it is not matched
_MATCHED_PX = (CANVAS_WIDTH_PX - 2 * _INSET_PX, CANVAS_HEIGHT_PX - 2 * _INSET_PX)
_PADDED_PX = (CANVAS_WIDTH_PX + 2 * MARGIN_PX, CANVAS_HEIGHT_PX + 2 * MARGIN_PX)
_CORNERS = np.array([(x, y, 1) for x in (16, 80) for y in (20, 92)], float).T
_PADDED_TO_CANVAS = shift(-MARGIN_PX, -MARGIN_PX)
_SPECTRUM_SHAPE = (72, 64)  # the half-size padded canvas, rounded up to sizes that transform fast

# The face may move right or down, grow or turn. A small motion is the identity plus a mix of these.
_IDENTITY = np.eye(3)
_MOVES = (
    shift(CANVAS_WIDTH_PX / 2, CANVAS_HEIGHT_PX / 2)
    @ np.array(
        [
            [[0, 0, 1], [0, 0, 0], [0, 0, 0]],
            [[0, 0, 0], [0, 0, 1], [0, 0, 0]],
            [[1, 0, 0], [0, 1, 0], [0, 0, 0]],
            [[0, -1, 0], [1, 0, 0], [0, 0, 0]],
        ]
    )
    @ shift(-CANVAS_WIDTH_PX / 2, -CANVAS_HEIGHT_PX / 2)
)
_RIDGE = 1e-9 * np.eye(len(_MOVES))  # keeps a featureless picture's equations solvable


class _Step(NamedTuple):
    """One step of Gauss-Newton, which moves any frame towards the mean of the lit ones."""

    template: Floats
    weighted_jacobian: Floats
    inverse_hessian: Floats

    def take(self, views: Floats, motions: Floats) -> Floats:
        amounts = self.inverse_hessian @ (self.weighted_jacobian @ (views - self.template).T)
        updates = (amounts.T @ _MOVES.reshape(len(_MOVES), -1)).reshape(-1, 3, 3)
        return motions @ (_IDENTITY - updates)


class _Contrast(NamedTuple):
    """From the first lit frame, for all."""

    floor: float  # keeps a black frame's noise from looking like detail
    caps: list[float]  # for each level, so that a glint counts no more than a freckle


@dataclass(frozen=True)
class Registration:
    motions: Floats  # a 3x3 matrix for each frame, from the canvas to where the face then was
    travel_mm: float  # the farthest that the face got from where it started
    sharpness: float  # fine detail over coarse detail
    steadiness: float  # the share of the face's detail that the poorest lit frame kept
    _contrast: _Contrast
    _last_start: Floats  # the last frame's motion, before any step
    _steps: list[_Step]

    def with_unlit(self, crops: FaceCrops) -> Self:
        """Follow the face into the unlit frames that `crops` has gained since.

        Unlit frames move no others, so this equals registering the whole burst afresh.
        """
        padded = _padded(crops, crops.lights[len(self.motions) :])
        details = _details(padded, self._contrast.floor)
        _cap(details, self._contrast.caps)
        motions = np.array([self._last_start] * len(padded))
        for (level, _), step in zip(_SCHEDULE, self._steps, strict=True):
            motions = step.take(level.views(details[level], motions), motions)
        return replace(self, motions=np.concatenate([self.motions, motions]))


class _Level:
    """The matched part of the canvas, at `scale` canvas pixels to one of its own."""

    def __init__(self, scale: int) -> None:
        self._size_px = width, height = _MATCHED_PX[0] // scale, _MATCHED_PX[1] // scale
        self._view_to_canvas = shift(_INSET_PX, _INSET_PX) @ zoom(scale)
        self._canvas_to_detail = np.linalg.inv(_PADDED_TO_CANVAS @ zoom(scale))
        y, x = np.indices((height, width)).reshape(2, -1)
        flows = _MOVES @ self._view_to_canvas @ (x, y, np.ones_like(x)) / scale
        # How far each move carries each pixel; halved, since gradients span two pixels.
        self._rightward, self._downward = (np.float32(flows[:, axis] / 2) for axis in (0, 1))

    def views(self, details: Floats, motions: Floats) -> Floats:
        """Return each frame under its motion, as a row."""
        to_details = self._canvas_to_detail @ motions @ self._view_to_canvas
        return sample_each(details, to_details, self._size_px).reshape(len(details), -1)

    def step_to_mean(self, views: Floats, lit_share: Floats, robust: bool) -> _Step:
        template = (lit_share @ views).reshape(self._size_px[::-1])
        weighted = jacobian = self._jacobian(template)
        if robust:
            variance = lit_share @ np.square(views - template.ravel())
            weighted = jacobian * _votes(variance.reshape(template.shape))
        return _Step(template.ravel(), weighted, cv2.invert(weighted @ jacobian.T + _RIDGE)[1])

    def _jacobian(self, template: Floats) -> Floats:
        """Return a row for each move: how it changes the template."""
        jacobian = self._rightward * cv2.Sobel(template, -1, 1, 0, ksize=1).ravel()
        jacobian += self._downward * cv2.Sobel(template, -1, 0, 1, ksize=1).ravel()
        return jacobian


_COARSE, _FINE = _Level(2), _Level(1)
# Each step's level, and whether it is robust. With a step fewer, more people are refused in bright
# rooms, where each step gains less.
_SCHEDULE = (_COARSE, False), (_COARSE, False), (_FINE, False), (_FINE, True), (_FINE, True)
_CAPS_IN_MEDIANS = {_COARSE: 1.5, _FINE: 4.0}


def register(crops: FaceCrops, is_lit: Array) -> Registration:
    first_lit = int(is_lit.argmax())
    lit_share = is_lit / np.float32(is_lit.sum())
    padded = _padded(crops, crops.lights)
    floor = 0.08 * cv2.mean(padded[first_lit])[0] + 1e-6
    details = _details(padded, floor)
    caps = [
        _CAPS_IN_MEDIANS[level] * quantile(np.abs(each[first_lit, ::3, ::3]), 0.5)
        for level, each in details.items()
    ]
    _cap(details, caps)

    motions = starts = _search(details[_COARSE], first_lit, is_lit)
    views, steps = {}, []
    for level, robust in _SCHEDULE:
        views[level] = level.views(details[level], motions)
        steps.append(level.step_to_mean(views[level], lit_share, robust))
        motions = steps[-1].take(views[level], motions)

    template, fine, coarse = steps[-1].template, views[_FINE][is_lit], views[_COARSE][is_lit]
    places = (motions @ _CORNERS)[is_lit, :2]
    return Registration(
        motions,
        travel_mm=MM_PER_CANVAS_PX * math.sqrt(np.square(places - places[0]).sum(axis=1).max()),
        sharpness=(_shared_power(fine) / _shared_power(coarse)) ** 0.5,
        steadiness=float((fine @ template).min()) / (float(template @ template) + 1e-9),
        _contrast=_Contrast(floor, caps),
        _last_start=starts[-1],
        _steps=steps,
    )


def _padded(crops: FaceCrops, lights: list[Floats]) -> Floats:
    to_crop = crops.canvas_to_crop @ _PADDED_TO_CANVAS
    return sample_each(lights, [to_crop] * len(lights), _PADDED_PX)


def _details(padded: Floats, floor: float) -> dict[_Level, Floats]:
    """Return what a blur removes from log light, at each level. `padded` is overwritten."""
    padded += np.float32(floor)
    rows = padded.reshape(-1, _PADDED_PX[0])
    logs = cv2.log(rows, dst=rows).reshape(padded.shape)
    return {_COARSE: _high_pass(halved(logs), sigma_px=1.8), _FINE: _high_pass(logs, sigma_px=1.0)}


def _high_pass(logs: Floats, sigma_px: float) -> Floats:
    side_px = 2 * round(2 * sigma_px) + 1
    for log in logs:
        log -= cv2.GaussianBlur(log, (side_px, side_px), sigma_px)
    return logs


def _cap(details: dict[_Level, Floats], caps: list[float]) -> None:
    for each, cap in zip(details.values(), caps, strict=True):
        each.clip(-cap, cap, out=each)


def _shared_power(views: Floats) -> float:
    """Return the power that successive frames have in common, which leaves their noise out."""
    return max(float(np.vdot(views[1:], views[:-1])) / views[1:].size, 1e-12)


def _search(coarse: Floats, reference: int, is_lit: Array) -> Floats:
    """Find each lit frame's shift to the nearest two pixels; unlit ones take their neighbours'."""
    reach = (MARGIN_PX + _INSET_PX) // 2
    template = _spectrum(coarse[reference, reach:-reach, reach:-reach])
    lit_indices = np.flatnonzero(is_lit)
    peaks: list[Sequence[int]] = [(reach, reach)]  # the reference is where it is
    for index in lit_indices[1:]:
        product = cv2.mulSpectrums(_spectrum(coarse[index]), template, 0, conjB=True)
        scores = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT)
        peaks.append(cv2.minMaxLoc(scores[: 2 * reach + 1, : 2 * reach + 1])[3])
    motions = np.array([_IDENTITY] * len(coarse))
    for axis, peak in enumerate(np.array(peaks).T):
        motions[:, axis, 2] = np.interp(range(len(coarse)), lit_indices, 2 * (peak - reach))
    return motions


def _spectrum(picture: Floats) -> Floats:
    padded = np.zeros(_SPECTRUM_SHAPE, np.float32)
    padded[: picture.shape[0], : picture.shape[1]] = picture
    return cv2.dft(padded)


def _votes(variance: Floats) -> Floats:
    """Return each pixel's weight, which is small where the frames disagree."""
    variance = cv2.GaussianBlur(variance, (7, 7), 1.5).ravel()
    typical = quantile(variance[::11], 0.5) + 1e-9
    return np.square(typical / (variance + typical))
