"""Find the spots that might be a cornea's reflection, and describe each in a few numbers.

The description is local and physical: how a spot's light and its two changes are shaped, and how
it compares with what lies round it. It does not show what the eye looks like, which paint can copy.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shadegate.arrays import Array, Floats, quantile
from shadegate.liveness.eyes import WINDOW_HEIGHT_PX, WINDOW_WIDTH_PX

_CLEAREST, _STRONGEST = 4, 2  # spots of each window
SPOTS_A_WINDOW = _CLEAREST + _STRONGEST
_EYE_ROWS = 2 * WINDOW_HEIGHT_PX
_REACH_PX = 5
# A cornea gives more even beside the palest skin. A painted catch-light gives less, though a lid's
# shadow on it may well imitate the lobes that lie downward.
_MIN_LOBES_ACROSS = 0.7
TOO_FAINT = 2.0  # in a spot's last column, which is otherwise 0
_SHAPE_COLUMNS = 2 * 3 * 3 * 3


def _profiles(sigma_px: float, offset_px: float = 0.0) -> Floats:
    """Return three filters, which answer to a level, a pair of opposite lobes, and a peak."""
    places = (np.arange(-_REACH_PX, _REACH_PX + 1) - offset_px) / sigma_px
    level = np.exp(-np.square(places) / 2)
    level /= level.sum()
    others = [level * shape - level * (level @ shape) for shape in (places, 1 - np.square(places))]
    return np.array([level, *others], np.float32)


_, _LOBES, _PEAK = _profiles(1.0)[:, 2:-2]
# By a spot's offset from its pixel, in quarters; then a fine size and a coarse one.
_FILTERS = np.array([[_profiles(0.85, at), _profiles(1.6, at)] for at in np.linspace(-0.5, 0.5, 5)])


class _Maps(NamedTuple):
    strength: Floats  # of a pair of lobes that points with the light, both across and down
    clarity: Floats  # the same, over what surrounds it
    surroundings: Floats  # (3, rows, columns): other lobes across, other lobes down, and glare
    noise: float


def describe_spots(windows: Floats) -> Floats:
    """Return a row of numbers for each of the likeliest spots, a window's after another's."""
    maps = _maps(windows)
    y, x = _likeliest(maps)
    strengths = maps.strength[y, x] + 0.02
    shapes = _shapes(windows, maps.strength, y, x)
    levels = np.maximum(shapes[:, :, 0, 0, 0], 0)
    shapes[:, :, 0] *= 8  # the light itself is about that much smaller than its changes
    in_other_eye = cv2.dilate(maps.clarity, np.ones((5, 7), np.uint8))
    columns = [
        np.arcsinh(shapes.reshape(len(y), -1) / strengths[:, None]),
        np.log(levels + 0.05),
        np.log(maps.surroundings[:, y, x].T / strengths[:, None] + 0.03),
        np.log(strengths) - 1,
        np.log(maps.noise / strengths + 0.003) + 2,
        maps.clarity[y, x],
        in_other_eye[(y + WINDOW_HEIGHT_PX) % _EYE_ROWS, x],
        np.abs(x / WINDOW_WIDTH_PX - 0.5) * 4,
        np.abs(y % WINDOW_HEIGHT_PX / WINDOW_HEIGHT_PX - 0.5) * 4,
        TOO_FAINT * (shapes[:, 0, 1, 0, 1] < _MIN_LOBES_ACROSS),
    ]
    return np.column_stack(columns).astype(np.float32)


def mirrored(spots: Floats) -> Floats:
    """Return the description that the spots would have in a mirror."""
    signs = np.ones(spots.shape[-1], np.float32)
    shapes = signs[:_SHAPE_COLUMNS].reshape(2, 3, 3, 3)
    shapes[:, 1] *= -1  # the rightward change
    shapes[..., 1] *= -1  # lobes that lie across
    return spots * signs


def _maps(windows: Floats) -> _Maps:
    _, rightward, downward = windows
    # The peak filter ignores lids and the rims of glasses, which are lines and not spots.
    across = cv2.sepFilter2D(rightward, -1, _LOBES, _PEAK)
    down = cv2.sepFilter2D(downward, -1, _PEAK, _LOBES)
    strength = np.maximum(np.minimum(across, down) + (across + down) / 4, 0)
    sizes = np.abs(across), np.abs(down), 0.03 * (np.abs(rightward) + np.abs(downward))
    surroundings = np.array([cv2.blur(size, (9, 9)) for size in sizes])
    clutter = surroundings.sum(axis=0)
    noise = quantile(clutter[:_EYE_ROWS:3, ::3], 0.4) + 1e-3
    return _Maps(strength, strength / (clutter + noise), surroundings, noise)


def _likeliest(maps: _Maps) -> tuple[Array, Array]:
    """Return rows and columns. The clearest may be corneas; the strongest betray varnish."""
    is_peak = maps.strength >= cv2.dilate(maps.strength, np.ones((3, 3), np.uint8))
    chosen = []
    for measure, count in ((maps.clarity, _CLEAREST), (maps.strength, _STRONGEST)):
        inner = (measure * is_peak).reshape(-1, WINDOW_HEIGHT_PX, WINDOW_WIDTH_PX)[:, 1:-1, 1:-1]
        chosen.append(np.argpartition(-inner.reshape(len(inner), -1), count)[:, :count])
    y, x = np.divmod(np.hstack(chosen), WINDOW_WIDTH_PX - 2)
    y += WINDOW_HEIGHT_PX * np.arange(len(y))[:, None]
    return y.ravel() + 1, x.ravel() + 1


def _shapes(windows: Floats, strength: Floats, y: Array, x: Array) -> Floats:
    """Return (spots, sizes, maps, 3, 3): each profile down times each profile across."""

    def filters(before: Floats, after: Floats) -> Floats:
        offsets_px = (after - before) / (2 * (2 * strength[y, x] - before - after) + 1e-6)
        quarters = np.rint(4 * np.nan_to_num(offsets_px).clip(-0.5, 0.5) + 2).astype(int)
        return _FILTERS[quarters][:, :, None]

    down = filters(strength[y - 1, x], strength[y + 1, x])
    across = filters(strength[y, x - 1], strength[y, x + 1])
    merged, reach = cv2.merge(list(windows)), _REACH_PX
    padded = cv2.copyMakeBorder(merged, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    patches = sliding_window_view(padded, (2 * reach + 1,) * 2, (0, 1))[y, x]
    return down @ patches[:, None] @ across.swapaxes(-1, -2)
