"""IB and relief: the surface's two slopes, with its colour and the room's light cancelled."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from shadegate.arrays import Array, Floats, quantile
from shadegate.capture.burst import Burst
from shadegate.liveness.canvas import CANVAS_HEIGHT_PX, CANVAS_WIDTH_PX, halved
from shadegate.segments import SEGMENT_DIRECTIONS, Pattern

RELIEF_WIDTH_PX, RELIEF_HEIGHT_PX = CANVAS_WIDTH_PX // 2, CANVAS_HEIGHT_PX // 2
DARK_SHARE = 0.12  # of the face's typical brightness; slopes fade out below it
# A face under a ring 3 degrees off axis has more; anything shallower is not scaled up to look deep.
MIN_SLOPE_SCALE = 0.01

# Hair and background reach into the canvas's corners, so averages lean on its middle.
_y, _x = np.ogrid[-1 : 1 : RELIEF_HEIGHT_PX * 1j, -1 : 1 : RELIEF_WIDTH_PX * 1j]
CENTRE_WEIGHT = np.clip(1.25 - _x**2 - _y**2, 0, 1).astype(np.float32).ravel()
CENTRE_WEIGHT /= CENTRE_WEIGHT.sum()

_CURVATURE = np.array([1, -2, 1], np.float32)


@dataclass(frozen=True)
class Shading:
    ib: Floats  # the first paper's map, for one segment
    slopes: Floats  # (2, rows, columns): rightward and downward, times the ring's angle
    reliability: Floats  # 0 where a pixel is clipped, black or out of frame; 1 on skin
    measured: Floats  # 0 where it is clipped or out of frame
    residuals: Floats  # for each lit frame, the shading that its pattern does not explain
    brightness: Floats  # for each lit frame, a segment's light over that of the average segment
    ring_share: float  # the light that one segment adds, over the room's
    noise: float  # the slopes' standard deviation from pixel to pixel


def ib_map(lit: Floats, ambient: Floats) -> Floats:
    """Return (lit - ambient) / ambient. The floor keeps it finite in the dark."""
    return (lit - ambient) / _floored(ambient)


def _floored(ambient: Floats) -> Floats:
    return np.maximum(ambient, np.float32(1e-4))


def light_model(patterns: list[Pattern]) -> Floats:
    """Return a row for each lit pattern: 1, then the mean direction of its segments."""
    return np.array([(1, *_direction(lit)) for lit in patterns], np.float32)


def spans_ring(patterns: list[Pattern]) -> bool:
    """Whether these lit patterns tell both slopes from the level."""
    return len(patterns) >= 3 and bool(cv2.SVDecomp(light_model(patterns))[0][-1, 0] > 1e-4)


@cache
def _direction(lit: Pattern) -> list[float]:
    return np.mean([SEGMENT_DIRECTIONS[name] for name in lit], axis=0).tolist()


def smoothed(maps: Floats) -> Floats:
    """Return each map with a third of its noise, as one row."""
    return np.array([cv2.blur(one, (3, 3)).ravel() for one in maps])


def slope_scales(shading: Shading) -> Floats:
    """Return the usual size of each slope, which on a face says how wide the ring is."""
    sizes = np.abs(smoothed(shading.slopes))
    # Capped, so that glints and shadows do not flatten everything else.
    scales = np.array(
        [np.minimum(one, 3 * quantile(one[::5], 0.5)) @ CENTRE_WEIGHT for one in sizes]
    )
    return np.maximum(scales, max(MIN_SLOPE_SCALE, 0.4 * scales.max()))


def room_weights(burst: Burst, is_lit: Array) -> Floats:
    """Return how much of each unlit frame makes up the room's light during each lit one."""
    stamps_s = [frame.time_s for frame in burst.frames]
    times = np.arange(len(stamps_s)) if None in stamps_s else np.array(stamps_s)
    lit_times, unlit_times = times[is_lit], times[~is_lit]
    columns = [np.interp(lit_times, unlit_times, unit) for unit in np.eye(len(unlit_times))]
    return np.array(columns, np.float32).T


def shading_of(burst: Burst, is_lit: Array, canvases: Floats, measured: Floats) -> Shading:
    """Fit every pixel's IB in all lit frames as level * (1 + direction . slopes)."""
    shape = (RELIEF_HEIGHT_PX, RELIEF_WIDTH_PX)
    frames = halved(canvases).reshape(len(canvases), -1)
    measured = halved(measured).ravel()
    patterns = [frame.lit for frame in burst.frames if frame.lit]
    segment_counts = np.array([len(lit) for lit in patterns], np.float32)

    rooms = room_weights(burst, is_lit) @ frames[~is_lit]
    ambient = rooms.sum(axis=0) / len(rooms)
    ibs = ib_map(frames[is_lit] - (rooms - ambient), ambient) / segment_counts[:, None]
    # The room cancels in the slopes. Scaling it back in leaves a level that tells dark from light.
    ring_light = ibs * _floored(ambient)
    skin = _skin_weights(ring_light, measured)
    added = ring_light @ skin
    per_segment = float(added.sum()) / len(added)
    # Segments differ in strength, so each frame is scaled to a mean of one.
    shares = ring_light / np.maximum(added, 1e-9)[:, None]

    model = light_model(patterns)
    pseudo_inverse = cv2.invert(model * segment_counts[:, None], flags=cv2.DECOMP_SVD)[1]
    fit = pseudo_inverse * segment_counts @ shares
    level = np.maximum(fit[0], 0)
    per_level = measured * level / (np.square(level) + DARK_SHARE**2)
    slopes = (fit[1:] * per_level).reshape(2, *shape)
    return Shading(
        ib=ibs.sum(axis=0).reshape(shape) / len(ibs),
        slopes=slopes,
        reliability=(level * per_level).reshape(shape),
        measured=measured.reshape(shape),
        residuals=((shares - model @ fit) * per_level).reshape(-1, *shape),
        brightness=added / max(per_segment, 1e-9),
        ring_share=per_segment / float(skin @ _floored(ambient) + 1e-9),
        noise=_noise(slopes),
    )


def _skin_weights(ring_light: Floats, measured: Floats) -> Floats:
    """Return weights for averaging over the face that leave out glints, which outshine skin."""
    peak = ring_light.max(axis=0)
    typical = quantile(peak[::5], 0.6) + 1e-9
    weights = CENTRE_WEIGHT * measured * (3 - peak / typical).clip(0, 1)
    return weights / (weights.sum() + np.float32(1e-9))


def _noise(slopes: Floats) -> float:
    """Estimate noise from the finest checkerboard, where a face has next to nothing."""
    checkers = [cv2.sepFilter2D(axis, -1, _CURVATURE, _CURVATURE)[6:-6, 6:-6] for axis in slopes]
    # The filter multiplies white noise by 6, and a normal's median size is 0.6745 of its sigma.
    return quantile(np.abs(checkers), 0.5) / (6 * 0.6745)
