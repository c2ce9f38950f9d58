"""Vary a batch, so that a network learns what holds for other people, rooms and cameras."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from shadegate.arrays import Array, Floats
from shadegate.liveness.features import INPUT_LIMIT
from shadegate.liveness.glints import mirrored
from shadegate_host.lab.training.recipe import Variety
from shadegate_host.lab.training.roughening import roughened_ib, roughened_relief
from shadegate_host.synth.fields import blur, chance, mix, smooth_noise


@dataclass(frozen=True)
class Batch:
    features: Floats
    artificial: Floats
    is_live: Floats


def _mirror(batch: Batch, rng: Generator) -> Array:
    """Mirror about half of the batch in place, and return which."""
    chosen = rng.random(len(batch.is_live)) < 0.5
    for maps in (batch.features, batch.artificial):
        maps[chosen] = maps[chosen, :, ::-1]
    return chosen


def _shifted(features: Floats, reach_px: int, rng: Generator) -> Floats:
    down, right = rng.integers(0, 2 * reach_px + 1, 2)
    padded = np.pad(features, ((0, 0), (reach_px,) * 2, (reach_px,) * 2, (0, 0)), "edge")
    return padded[:, down:, right:][:, : features.shape[1], : features.shape[2]]


def _relief(batch: Batch, rng: Generator, is_late: bool) -> Batch:
    features = batch.features
    for index in range(len(features) if is_late else 0):
        if index % 4:  # a quarter stay as rendered
            features[index] = roughened_relief(features[index], batch.artificial[index], rng)
    features[_mirror(batch, rng), ..., 0] *= -1
    gains = np.exp(rng.normal(0, (0.1, 0.1, 0.2), (len(features), 1, 1, 3))).astype(np.float32)
    # Shifts under half a cell leave the labels true enough.
    features = np.clip(_shifted(features, 1, rng) * gains, -INPUT_LIMIT, INPUT_LIMIT)
    return replace(batch, features=features)


def _eyes(batch: Batch, rng: Generator, _is_late: bool) -> Batch:
    spots = batch.features
    chosen = rng.random(len(spots)) < 0.5
    spots[chosen] = mirrored(spots[chosen])
    return replace(batch, features=spots + 0.6 * (rng.random(spots.shape, np.float32) - 0.5))


def _ib(batch: Batch, rng: Generator, _is_late: bool) -> Batch:
    _mirror(batch, rng)
    features = np.array([roughened_ib(ib[..., 0], rng) for ib in batch.features])[..., None]
    return replace(batch, features=_shifted(features, 4, rng))


def _mirror_only(batch: Batch, rng: Generator, _is_late: bool) -> Batch:
    _mirror(batch, rng)
    return batch


def _camera(batch: Batch, rng: Generator, _is_late: bool) -> Batch:
    _mirror(batch, rng)
    crops = batch.features / np.float32(2 * INPUT_LIMIT) + np.float32(0.5)
    crops = _regraded(np.array([_reframed(crop, rng) for crop in crops]), rng)
    return replace(batch, features=(crops - np.float32(0.5)) * np.float32(2 * INPUT_LIMIT))


def _reframed(crop: Floats, rng: Generator) -> Floats:
    side_px = len(crop)
    if chance(rng, 0.3):
        turn = cv2.getRotationMatrix2D((side_px / 2, side_px / 2), rng.normal(0, 8), 1.05)
        crop = cv2.warpAffine(crop, turn, crop.shape[:2], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
    if chance(rng, 0.3):  # a softer or a sharper lens
        crop = mix(blur(crop, 0.8), crop, rng.uniform(0.3, 1.5))
    if chance(rng, 0.5):  # light from elsewhere
        crop = crop * np.exp(smooth_noise(rng, crop.shape[:2], side_px) * 0.12)[..., None]
    for _ in range(rng.integers(-3, 3)):  # other clothes, hair and furniture
        (top, left), (rows, columns) = (
            rng.integers(side_px, size=2),
            rng.integers(2, side_px // 3, 2),
        )
        crop[top : top + rows, left : left + columns] = rng.random() * rng.uniform(0.7, 1.2, 3)
    return crop


def _regraded(crops: Floats, rng: Generator) -> Floats:
    """Another camera's exposure, white balance, curve, saturation and noise."""

    def factor(spread: float, channels: int = 1) -> Floats:
        return np.exp(rng.normal(0, spread, (len(crops), 1, 1, channels))).astype(np.float32)

    crops = mix(crops.mean(axis=3, keepdims=True), crops, factor(0.2))
    crops = mix(crops.mean(axis=(1, 2, 3), keepdims=True), crops, factor(0.1))
    crops = np.maximum(crops, 1e-3) ** factor(0.18) * factor(0.15) * factor(0.05, 3)
    return np.clip(crops + rng.standard_normal(crops.shape, "f4") * 0.005 * factor(0.7), 0, 1)


# Each takes whether training is past its first stretch.
VARIETIES: dict[Variety, Callable[[Batch, Generator, bool], Batch]] = {
    "none": lambda batch, *_: batch,
    "relief": _relief,
    "eyes": _eyes,
    "ib": _ib,
    "mirror": _mirror_only,
    "camera": _camera,
}
