"""Roughen rendered shading, since real faces have more on them than any renderer draws.

Folds, scars, tufts and sheen are added, mostly to skin. Edges and oddities then prove nothing,
and the network has to find paper by the shape that it lacks.
"""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from shadegate.arrays import Floats
from shadegate.liveness.relief import RELIEF_HEIGHT_PX, RELIEF_WIDTH_PX
from shadegate_host.synth.fields import blur, chance, inside, log_uniform, mix, smooth_noise

_SHAPE = (RELIEF_HEIGHT_PX, RELIEF_WIDTH_PX)
_GRID = np.indices(_SHAPE, np.float32)[::-1]
_STOCK = 2000  # of each kind of map; drawing them afresh would take as long as learning
_CORNEA_SHIFT = 10  # how far its glint moves, in the units of the eyes' windows


def roughened_relief(features: Floats, artificial: Floats, rng: Generator) -> Floats:
    """Return one sample's features, changed too little to change its labels."""
    swells, marks = _stock()

    def swell() -> Floats:
        return swells[rng.integers(_STOCK)]

    if chance(rng, 0.6):
        x, y = _GRID + swell() * rng.uniform(0, 0.9)
        features = cv2.remap(features, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    slopes = np.sinh(features.transpose(2, 0, 1)[:2])
    size = np.abs(features[..., :2]).mean()
    if chance(rng, 0.5):
        slopes += (slopes - np.array([blur(axis, 1.3) for axis in slopes])) * rng.uniform(0, 0.7)
    if chance(rng, 0.4):  # hard shadows make steep slopes steeper
        slopes *= 0.85 + np.minimum(np.abs(slopes), 4) * rng.uniform(0.05, 0.25)
    skin = 1 - np.minimum(2 * cv2.resize(artificial, _SHAPE[::-1]), 1)
    if chance(rng, 0.5):
        slopes *= 1 + skin * np.expm1(swell()[0] * rng.uniform(0, 0.35))
        slopes += skin * swell() * (size * rng.uniform(0, 0.3))
    marked = skin if chance(rng, 0.8) else 1
    for _ in range(rng.integers(4)):
        slopes += marked * marks[rng.integers(_STOCK)] * (size * log_uniform(rng, 0.5, 3))
    return np.dstack([*np.arcsinh(slopes), np.maximum(features[..., 2], 0)])


def roughened_ib(ib: Floats, rng: Generator) -> Floats:
    swells, marks = _stock()
    gain = np.exp(swells[rng.integers(_STOCK), 0] * rng.uniform(0, 0.3) + rng.normal(0, 0.15))
    added = marks[rng.integers(_STOCK, size=rng.integers(4)), 0].sum(axis=0) * rng.uniform(0.3, 1.2)
    gain, added = (cv2.resize(one.astype("f4"), ib.shape[::-1]) for one in (gain, added))
    return np.clip(blur(ib, max(rng.uniform(-1.5, 1.5), 0)) * gain + added, -3, 3)


def roughened_eyes(windows: Floats, rng: Generator) -> Floats:
    """Add, to true and false eyes alike, what paint, folds, tears and a camera could add."""
    swells, marks = _stock()
    maps = np.moveaxis(windows, 0, -1).copy()
    light, changes = maps[..., :1], maps[..., 1:]

    def drawn(stock: Floats) -> Floats:
        return cv2.resize(stock[rng.integers(_STOCK)].transpose(1, 2, 0), maps.shape[1::-1])

    if chance(rng, 0.5):
        changes += light * (drawn(marks) + drawn(marks) + drawn(swells) / 3) * rng.uniform(0, 2)
    if chance(rng, 0.4):  # frames that are not quite aligned, by far less than a glint moves
        changes += _edges(light[..., 0]) @ rng.normal(0, _CORNEA_SHIFT / 8, (2, 2))
    if chance(rng, 0.25):
        maps += _sparkles(maps.shape[:2], rng)
    if chance(rng, 0.5):
        maps *= np.exp(drawn(swells)[..., :1] * rng.uniform(0, 0.3))
    if chance(rng, 0.4):
        maps[:] = mix(blur(maps, 0.8), maps, rng.uniform(0.4, 1.4))
    if chance(rng, 0.4):
        changes += rng.standard_normal(changes.shape, np.float32) * rng.uniform(0, 0.4)
    maps *= np.exp(rng.normal(0, 0.12, 3) + rng.normal(0, 0.2))
    return np.moveaxis(maps, -1, 0).copy()


def _edges(light: Floats) -> Floats:
    return np.dstack([np.gradient(light, axis=1), np.gradient(light, axis=0)])


def _sparkles(shape: tuple[int, ...], rng: Generator) -> Floats:
    """Tears along a lid, and beads of sweat: bright, but too tightly curved to move far."""
    points = np.zeros(shape, np.float32)
    places = rng.integers(points.size, size=rng.integers(2, 14))
    points.flat[places] = rng.uniform(0.5, 5, len(places))
    light = blur(points, rng.uniform(0.6, 1))
    return np.dstack([light, -_edges(light) * _CORNEA_SHIFT * rng.uniform(0.05, 0.4, 2)])


@cache
def _stock() -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    swells = [_pair(rng, rng.uniform(6, 20)) for _ in range(_STOCK)]
    marks = [(_tuft, _fold, _spots)[number % 3](rng) for number in range(_STOCK)]
    return np.array(swells), np.array(marks, np.float32)


def _pair(rng: Generator, grain_px: float, stretch_down: float = 1.0) -> Floats:
    return np.array([smooth_noise(rng, _SHAPE, grain_px, stretch_down) for _ in range(2)])


def _somewhere(rng: Generator, least_px: float, most_px: float) -> Floats:
    centre_px = rng.random(2) * _SHAPE[::-1]
    radii_px = rng.uniform(least_px, most_px, 2)
    reach = np.linalg.norm((_GRID - centre_px[:, None, None]) / radii_px[:, None, None], axis=0)
    return inside(1 - reach, 0.6)


def _tuft(rng: Generator) -> Floats:
    return _pair(rng, rng.uniform(1, 2.5), log_uniform(rng, 1, 8)) * _somewhere(rng, 4, 18)


def _fold(rng: Generator) -> Floats:
    """A sharp line that fades on one side, as a fold and its shadow do."""
    field = smooth_noise(rng, _SHAPE, rng.uniform(14, 30))
    down, across = np.gradient(field)
    steepness = np.hypot(across, down) + 1e-3
    offset_px = field / steepness
    profile = inside(offset_px, 1) * np.exp(-np.abs(offset_px) / rng.uniform(0.8, 2.5))
    return 1.5 * profile * np.array([across, down]) / steepness * _somewhere(rng, 8, 20)


def _spots(rng: Generator) -> Floats:
    """Blotches of sheen or shadow, each far smaller than a patch."""
    blotches = inside(smooth_noise(rng, _SHAPE, rng.uniform(2, 5)) - rng.uniform(0.3, 1.2), 0.5)
    return blotches * _somewhere(rng, 4, 11) * rng.normal(0, 0.7, (2, 1, 1))
