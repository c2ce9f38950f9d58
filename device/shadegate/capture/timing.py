"""When each row of the sensor gathers light, against its frame's timestamp, read off the picture.

If the ring switches at time t while a row is exposed for E, and the row ends up a share p of the
way from the old brightness to the new, its exposure ended at t + pE. A ring that answers late looks
like a camera that exposes early, and needs the same correction.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.capture.encoding import to_light
from shadegate.hardware.camera_settings import CameraSettings, TimestampMarks
from shadegate.hardware.ring import LightChange

CLIPPED = 0.97
SPARE_S = 0.0005  # the margin that the quick burst needs, for the measurement's own error
MIN_EXPOSURE_S = 0.004  # or it is unclear which end of it the timestamp marks
PICTURES_FOR_DRIFT = 5  # three terms, the mixed picture, and one to check by
_BAND_ROWS = 6
_ENOUGH_BANDS = 4
_PARTLY = (0.15, 0.85)
_MAX_UNSTEADINESS = 0.025  # of a band's light, against what the ring adds to it
_MAX_HOLD_UP_S = 0.001  # of a switch, beyond which its moment is too vague to use


class Picture(NamedTuple):
    stamp_s: float
    pixels: Array  # unturned, so that its rows are the sensor's


class Edge(NamedTuple):
    """One switch of the ring, with pictures from well before it, around it, and well after."""

    switch: LightChange
    before: list[Picture]
    during: list[Picture]
    after: list[Picture]
    rows: tuple[float, float] = (0.0, 1.0)  # the places of the pictures' top and bottom

    def was_prompt(self, usual_switching_s: float) -> bool:
        before_s, after_s, _ = self.switch
        return after_s - before_s <= 1.5 * usual_switching_s + _MAX_HOLD_UP_S


class Crossing(NamedTuple):
    """How far each lit band of one picture's rows had gone from the old light to the new."""

    places: Floats  # 0 is the sensor's first row and 1 its last
    progress: Floats
    ends_s: Floats  # of their exposure, after the timestamp; only a bound unless partly lit
    exposure_s: float
    switching_s: float  # as the ring logged it

    @property
    def partly(self) -> Array:
        """The bands that were being exposed as the ring switched."""
        return (self.progress > _PARTLY[0]) & (self.progress < _PARTLY[1])

    @property
    def is_clear(self) -> bool:
        return bool(self.partly.sum() >= max(2, min(len(self.places) / 2, _ENOUGH_BANDS)))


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

    def margin_s(self, settings: CameraSettings, longest_readout_s: float) -> float:
        """How far every row lies within the span that the door keeps the ring steady for."""
        errors_s = self.errors_s(settings)
        # The ring's log already covers the whole of a slow switch, of which we took the middle.
        allowed_s = settings.guard_ms / 1e3 + self.switchings_s / 2
        overruns_s = np.maximum(-errors_s, errors_s + self.readout_s - longest_readout_s)
        return float((allowed_s - overruns_s).min())


def green(picture: Picture) -> Floats:
    return to_light(picture.pixels[..., 1], "linear")


def smoothed(light: Floats) -> Floats:
    return cv2.blur(light, (9, 9))


def ring_lit(added: Floats) -> Array:
    """Where the ring's light falls: the subject, as against a far wall."""
    return added > 0.3 * np.percentile(added, 99)


def crossings_of(edge: Edge, exposure_s: float) -> list[Crossing]:
    """One for each doubtful picture, or none if the subject moved too much to tell."""
    pictures = [*edge.before, *edge.during, *edge.after]
    lights = np.array([green(picture) for picture in pictures])
    stepped = smoothed(np.abs(green(edge.after[0]) - green(edge.before[-1])))
    # Whole rows of the subject are summed, so that a sideways sway changes nothing.
    usable = ring_lit(stepped).any(axis=0) & (lights.max(axis=0) < CLIPPED)
    rows = (lights * usable).sum(axis=2, dtype=np.float64)
    bands = np.add.reduceat(rows, range(0, rows.shape[1], _BAND_ROWS), axis=1)
    times_s = np.array([picture.stamp_s for picture in pictures]) - edge.switch.before_s
    doubtful = range(len(edge.before), len(pictures) - len(edge.after))
    if not doubtful:
        return []
    errors, old, change = min(
        (_drift_and_step(times_s, bands, mixed) for mixed in doubtful), key=lambda fit: fit[0].sum()
    )
    (lit,) = np.nonzero(np.abs(change) > 0.4 * np.abs(change).max())
    if not (lit.size and np.median(errors[lit] / np.abs(change[lit])) < _MAX_UNSTEADINESS):
        return []
    places = np.interp((lit + 0.5) * _BAND_ROWS, (0, rows.shape[1]), edge.rows)
    switching_s = edge.switch.after_s - edge.switch.before_s
    crossings = []
    for index in doubtful:
        progress = (bands - old)[index, lit] / change[lit]
        ends_s = switching_s / 2 - times_s[index] + progress * exposure_s
        crossings.append(Crossing(places, progress, ends_s, exposure_s, switching_s))
    return crossings


def fit_timing(crossings: list[Crossing], longest_readout_s: float) -> Timing:
    """Parallel lines, one through each crossing's partly lit bands, whose slope is the readout."""
    lines = [(each.places[each.partly], each.ends_s[each.partly]) for each in crossings]
    offsets = np.concatenate([places - places.mean() for places, _ in lines])
    slope_s = offsets @ np.concatenate([ends_s for _, ends_s in lines]) / (offsets @ offsets)
    readout_s = float(np.clip(slope_s, 0, longest_readout_s))
    first_rows_s = [np.median(ends_s - readout_s * places) for places, ends_s in lines]
    exposures_s, switchings_s = np.array([(c.exposure_s, c.switching_s) for c in crossings]).T
    return Timing(np.array(first_rows_s), exposures_s, switchings_s, readout_s)


def _drift_and_step(times_s: Floats, bands: Floats, mixed: int) -> tuple[Floats, Floats, Floats]:
    """Fit all pictures but one. Return each band's error, its old light throughout, and its step.

    A subject who drifts up or down changes a band steadily, which must not pass for the ring.
    """
    drift = times_s * (len(times_s) >= PICTURES_FOR_DRIFT)
    design = np.column_stack([np.ones_like(times_s), drift, times_s > times_s[mixed]])
    others = np.arange(len(times_s)) != mixed
    terms = np.linalg.lstsq(design[others], bands[others], rcond=None)[0]
    return (design @ terms - bands)[others].std(axis=0), design[:, :2] @ terms[:2], terms[2]
