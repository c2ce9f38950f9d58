"""Measure whether the room's lamps flicker with 50 Hz mains, with 60 Hz, or not at all."""

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.hardware.camera import MAX_CONTROL_LAG_FRAMES, Camera, Exposure

MAINS_HZ = (50, 60)
# Sampled at this period, 100 Hz beats at 0.20 cycles a frame and 120 Hz at 0.36.
# The exposure is short enough not to average the flicker away.
FIRST_PROBE = Exposure(time_s=0.002, gain=4.0, period_s=0.028)
_PROBE_FRAMES = 14
_GRID = (12, 12)  # the shutter sweeps over a block in a small part of a flicker cycle
_MIN_EXPLAINED = 0.75


def probe_mains(camera: Camera, probe: Exposure) -> int | None:
    """Watch the room for a moment. The camera must have been asked for `probe` already."""
    times_s: list[float] = []
    blocks = []
    for _ in range(MAX_CONTROL_LAG_FRAMES + _PROBE_FRAMES):
        with camera.shot() as shot:
            # Any period will do, if the sensor's mode is too slow for the one that was asked for.
            if shot.exposure._replace(period_s=probe.period_s).matches(probe, 0.1):
                green = shot.read_rgb(camera.view, step=6)[..., 1].astype(np.float32)
                blocks.append(cv2.resize(green, _GRID, interpolation=cv2.INTER_AREA).ravel())
                times_s.append(shot.time_s)
        if len(times_s) == _PROBE_FRAMES:
            return find_mains(np.array(times_s), np.array(blocks))
    return None


def find_mains(times_s: Floats, blocks: Floats) -> int | None:
    """The mains that explains how most blocks' brightness (frames, blocks) varies, if any does."""
    times_s = times_s - times_s.mean()
    trend = [np.ones_like(times_s), times_s]
    variation = _unexplained(trend, blocks)
    varying = variation > 1e-6  # black or clipped blocks say nothing
    if not varying.any():
        return None
    explained = {}
    for mains_hz in MAINS_HZ:
        phase = 2 * np.pi * 2 * mains_hz * times_s  # a lamp peaks twice in each cycle
        left = _unexplained([*trend, np.cos(phase), np.sin(phase)], blocks[:, varying])
        explained[mains_hz] = float(np.median(1 - left / variation[varying]))
    worse, better = sorted(MAINS_HZ, key=explained.__getitem__)
    # Dropped frames can leave the two indistinguishable, and a wrong answer is worse than none.
    return better if explained[better] >= _MIN_EXPLAINED > explained[worse] else None


def _unexplained(terms: list[Array], blocks: Floats) -> Floats:
    design = np.column_stack(terms)
    fitted = design @ np.linalg.lstsq(design, blocks, rcond=None)[0]
    return ((blocks - fitted) ** 2).sum(axis=0)
