"""When each row of the sensor gathers light, against its frame's timestamp, read off the picture.

If the ring switches at time t while a row is exposed for E, and the row ends up a share p of the
way from the old brightness to the new, its exposure ended at t + pE. A ring that answers late looks
like a camera that exposes early, and needs the same correction.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shadegate.arrays import Floats
from shadegate.doctor.camera import expose_and_wait
from shadegate.doctor.findings import Finding
from shadegate.doctor.flash import (
    CLIPPED,
    EARLIEST_S,
    LATEST_S,
    Edge,
    green,
    record_flash,
    ring_lit,
    smoothed,
)
from shadegate.errors import ShadegateError
from shadegate.hardware.camera import Camera, Exposure
from shadegate.hardware.camera_settings import CameraSettings, TimestampMarks
from shadegate.hardware.ring import Ring

_BAND_ROWS = 6
_ENOUGH_BANDS = 4
_PARTLY = (0.15, 0.85)
_MAX_FLASHES = 10  # for each exposure
_MAX_UNSTEADINESS = 0.025  # of a band's light, against what the ring adds to it
_MAX_HOLD_UP_S = 0.001  # of a switch, beyond which its moment is too vague to use
_SPARE_S = 0.0005
_MIN_EXPOSURE_S = 0.004  # or it is unclear which end of it the timestamp marks


class Crossing(NamedTuple):
    """The bands of rows that were being exposed as the ring switched."""

    places: Floats  # 0 is the first row and 1 the last
    ends_s: Floats  # of their exposure, after the timestamp
    exposure_s: float
    switching_s: float  # as the ring logged it


@dataclass(frozen=True)
class Timing:
    first_rows_s: Floats  # where each crossing puts the end of the first row's exposure
    exposures_s: Floats
    switchings_s: Floats
    readout_s: float

    @property
    def marks(self) -> TimestampMarks:
        slope = np.polyfit(self.exposures_s, self.first_rows_s, 1)[0]
        return "exposure_start" if slope > 0.5 else "exposure_end"

    def errors_s(self, settings: CameraSettings) -> Floats:
        """How much later than these settings say the first row's exposure ended."""
        return self.first_rows_s - [settings.exposure_end_s(0, each) for each in self.exposures_s]


class _EdgeSearch:
    """Aims one edge of the flash at the moment when the subject's rows are being exposed."""

    def __init__(self, readout_s: float, exposure_s: float, span_s: tuple[float, float]) -> None:
        self._readout_s, self._exposure_s = readout_s, exposure_s
        self._earliest_s, self._latest_s = span_s  # bounds on when the middle of them ends
        self.crossings: list[Crossing] = []
        self.found = False

    @property
    def end_s(self) -> float:
        return (self._earliest_s + self._latest_s) / 2

    @property
    def aim_s(self) -> float:
        return self.end_s - self._exposure_s / 2

    def learn(self, edge: Edge, switching_s: float) -> None:
        before_s, after_s, _ = edge.switch
        middle_s = (before_s + after_s) / 2
        if (seen := _progress(edge)) is None:
            return
        places, progresses = seen
        for picture, progress in zip(edge.during, progresses, strict=True):
            ends_s = middle_s - picture.stamp_s + progress * self._exposure_s
            partly = (progress > _PARTLY[0]) & (progress < _PARTLY[1])
            if partly.sum() >= 2:
                at_middle_s = ends_s - self._readout_s * (places - places.mean())
                self._earliest_s = self._latest_s = float(np.median(at_middle_s[partly]))
                if after_s - before_s <= 1.5 * switching_s + _MAX_HOLD_UP_S:
                    crossing = Crossing(
                        places[partly], ends_s[partly], self._exposure_s, after_s - before_s
                    )
                    self.crossings.append(crossing)
                    self.found |= partly.sum() >= min(len(places) / 2, _ENOUGH_BANDS)
                return
            if progress.mean() < 0.5:
                self._latest_s = min(self._latest_s, float(ends_s.mean()))
            else:
                self._earliest_s = max(self._earliest_s, float(ends_s.mean()))


def measure_timing(camera: Camera, ring: Ring, exposure: Exposure) -> Timing:
    """Catch the ring going on and going off, at this exposure and at a third of it."""
    if exposure.time_s < _MIN_EXPOSURE_S:
        raise ShadegateError("it is too bright to measure; step back, shade the door or await dusk")
    gain = min(3 * exposure.gain, camera.limits.max_gain)
    brief = exposure._replace(time_s=exposure.time_s / 3, gain=gain)
    searches = _search(camera, ring, exposure, [(EARLIEST_S, LATEST_S)] * 2)
    # If the timestamp marks the exposure's start, a shorter one ends that much sooner.
    sooner_s = exposure.time_s - brief.time_s
    spans_s = [(each.end_s - 2 * sooner_s, each.end_s + 2 * sooner_s) for each in searches]
    searches += _search(camera, ring, brief, spans_s)
    crossings = [crossing for search in searches for crossing in search.crossings]
    return _fit(crossings, camera.limits.readout_s)


def check_timing(timing: Timing, settings: CameraSettings, longest_readout_s: float) -> Finding:
    """Whether every row falls within the span that the door keeps the ring steady for."""
    errors_s = timing.errors_s(settings)
    # The ring's log already covers the whole of a slow switch, of which we took the middle.
    allowed_s = settings.guard_ms / 1e3 + timing.switchings_s / 2
    overruns_s = np.maximum(-errors_s, errors_s + timing.readout_s - longest_readout_s)
    margin_s = float((allowed_s - overruns_s).min())
    measured = {
        "timestamp_marks": timing.marks,
        "first_row_ends_ms": np.round(1e3 * timing.first_rows_s, 2).tolist(),
        "at_exposures_ms": np.round(1e3 * timing.exposures_s, 2).tolist(),
        "readout_ms": round(1e3 * timing.readout_s, 2),
        "margin_ms": round(1e3 * margin_s, 2),
    }
    summary = (
        f"rows gather light {1e3 * errors_s.min():+.1f} to {1e3 * errors_s.max():+.1f} ms from "
        f"when the door expects, and are read in {1e3 * timing.readout_s:.1f} ms"
    )
    if not (margin_s >= 0 and timing.marks == settings.timestamp_marks):
        remedy = "frames could be taken for lit by the wrong segments"
        return Finding("timing", "fail", summary, remedy, _corrected_settings(timing), measured)
    if settings.switch_in_gap:
        return Finding("timing", "pass", summary, _mains_remedy(settings), measured=measured)
    if margin_s < _SPARE_S:
        remedy = "that is too close for the fast burst"
        return Finding("timing", "pass", summary, remedy, _corrected_settings(timing), measured)
    summary += ", which allows the fast burst"
    faster = {"camera.switch_in_gap": True}
    return Finding("timing", "pass", summary, _mains_remedy(settings), faster, measured)


def _mains_remedy(settings: CameraSettings) -> str:
    return "" if settings.mains_hz else "for full speed, set camera.mains_hz to 50 or 60"


def _corrected_settings(timing: Timing) -> dict[str, str | float]:
    errors_s = timing.errors_s(CameraSettings(timestamp_marks=timing.marks))
    guard_ms = math.ceil(2e3 * (np.ptp(errors_s) / 2 + _SPARE_S)) / 2
    return {
        "camera.timestamp_marks": timing.marks,
        "camera.timestamp_offset_ms": round(500 * float(errors_s.min() + errors_s.max()), 1),
        "camera.guard_ms": max(guard_ms, 1.0),
    }


def _search(
    camera: Camera, ring: Ring, exposure: Exposure, spans_s: list[tuple[float, float]]
) -> list[_EdgeSearch]:
    exposure_s = expose_and_wait(camera, exposure)[0].exposure.time_s
    rise, fall = (_EdgeSearch(camera.limits.readout_s, exposure_s, span_s) for span_s in spans_s)
    for _ in range(_MAX_FLASHES):
        flash = record_flash(camera, ring, rise.aim_s, fall.aim_s)
        rise.learn(flash.rise, ring.switching_s)
        fall.learn(flash.fall, ring.switching_s)
        if rise.found and fall.found:
            return [rise, fall]
    raise ShadegateError(
        "no steady frame caught the ring switching; keep still, come nearer and shade the door"
    )


def _progress(edge: Edge) -> tuple[Floats, Floats] | None:
    """Each lit band's place, and how far each doubtful picture has it from old light to new.

    None if the subject moved too much to tell.
    """
    pictures = [*edge.before, *edge.during, *edge.after]
    lights = np.array([green(picture) for picture in pictures])
    stepped = smoothed(np.abs(green(edge.after[0]) - green(edge.before[-1])))
    # Whole rows of the subject are summed, so that a sideways sway changes nothing.
    usable = ring_lit(stepped).any(axis=0) & (lights.max(axis=0) < CLIPPED)
    rows = (lights * usable).sum(axis=2, dtype=np.float64)
    bands = np.add.reduceat(rows, range(0, rows.shape[1], _BAND_ROWS), axis=1)
    times_s = np.array([picture.stamp_s for picture in pictures]) - edge.switch.before_s
    doubtful = range(len(edge.before), len(pictures) - len(edge.after))
    if not doubtful or len(pictures) < 5:  # three terms, the mixed picture, and one to check by
        return None
    errors, old, change = min(
        (_drift_and_step(times_s, bands, mixed) for mixed in doubtful), key=lambda fit: fit[0].sum()
    )
    (lit,) = np.nonzero(np.abs(change) > 0.4 * np.abs(change).max())
    if not (lit.size and np.median(errors[lit] / np.abs(change[lit])) < _MAX_UNSTEADINESS):
        return None
    places = (lit + 0.5) * _BAND_ROWS / rows.shape[1]
    return places, (bands - old)[doubtful][:, lit] / change[lit]


def _drift_and_step(times_s: Floats, bands: Floats, mixed: int) -> tuple[Floats, Floats, Floats]:
    """Fit all pictures but one. Return each band's error, its old light throughout, and its step.

    A subject who drifts up or down changes a band steadily, which must not pass for the ring.
    """
    design = np.column_stack([np.ones_like(times_s), times_s, times_s > times_s[mixed]])
    others = np.arange(len(times_s)) != mixed
    terms = np.linalg.lstsq(design[others], bands[others], rcond=None)[0]
    return (design @ terms - bands)[others].std(axis=0), design[:, :2] @ terms[:2], terms[2]


def _fit(crossings: list[Crossing], longest_readout_s: float) -> Timing:
    """Parallel lines, one for each crossing, whose slope is the readout."""
    places = np.concatenate([each.places - each.places.mean() for each in crossings])
    ends_s = np.concatenate([each.ends_s for each in crossings])
    readout_s = float(np.clip(places @ ends_s / (places @ places), 0, longest_readout_s))
    first_rows_s = [np.median(each.ends_s - readout_s * each.places) for each in crossings]
    exposures_s, switchings_s = np.array([(c.exposure_s, c.switching_s) for c in crossings]).T
    return Timing(np.array(first_rows_s), exposures_s, switchings_s, readout_s)
