"""Find the camera's timing against the ring, however wrong it is, and advise settings for it."""

import math

import numpy as np

from shadegate.capture.timing import (
    MIN_EXPOSURE_S,
    PICTURES_FOR_DRIFT,
    SPARE_S,
    Crossing,
    Edge,
    Timing,
    crossings_of,
    fit_timing,
)
from shadegate.doctor.camera import expose_and_wait
from shadegate.doctor.findings import Finding
from shadegate.doctor.flash import EARLIEST_S, LATEST_S, record_flash
from shadegate.errors import ShadegateError
from shadegate.hardware.camera import Camera, Exposure
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring

_MAX_FLASHES = 10  # for each exposure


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
        if len(edge.before + edge.during + edge.after) < PICTURES_FOR_DRIFT:
            return
        for crossing in crossings_of(edge, self._exposure_s):
            places, progress, ends_s, _, _ = crossing
            if crossing.partly.sum() >= 2:
                at_middle_s = ends_s - self._readout_s * (places - places.mean())
                self._earliest_s = self._latest_s = float(np.median(at_middle_s[crossing.partly]))
                if edge.was_prompt(switching_s):
                    self.crossings.append(crossing)
                    self.found |= crossing.is_clear
                return
            if progress.mean() < 0.5:
                self._latest_s = min(self._latest_s, float(ends_s.mean()))
            else:
                self._earliest_s = max(self._earliest_s, float(ends_s.mean()))


def measure_timing(camera: Camera, ring: Ring, exposure: Exposure) -> Timing:
    """Catch the ring going on and going off, at this exposure and at a third of it."""
    if exposure.time_s < MIN_EXPOSURE_S:
        raise ShadegateError("it is too bright to measure; step back, shade the door or await dusk")
    gain = min(3 * exposure.gain, camera.limits.max_gain)
    brief = exposure._replace(time_s=exposure.time_s / 3, gain=gain)
    searches = _search(camera, ring, exposure, [(EARLIEST_S, LATEST_S)] * 2)
    # If the timestamp marks the exposure's start, a shorter one ends that much sooner.
    sooner_s = exposure.time_s - brief.time_s
    spans_s = [(each.end_s - 2 * sooner_s, each.end_s + 2 * sooner_s) for each in searches]
    searches += _search(camera, ring, brief, spans_s)
    crossings = [crossing for search in searches for crossing in search.crossings]
    return fit_timing(crossings, camera.limits.readout_s)


def check_timing(timing: Timing, settings: CameraSettings, longest_readout_s: float) -> Finding:
    """Whether every row falls within the span that the door keeps the ring steady for."""
    errors_s, margin_s = timing.errors_s(settings), timing.margin_s(settings, longest_readout_s)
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
    if margin_s < SPARE_S:
        remedy = "that is too close for the quick burst"
        return Finding("timing", "pass", summary, remedy, _corrected_settings(timing), measured)
    return Finding("timing", "pass", f"{summary}, which allows the quick burst", measured=measured)


def _corrected_settings(timing: Timing) -> dict[str, str | float]:
    errors_s = timing.errors_s(CameraSettings(timestamp_marks=timing.marks))
    guard_ms = math.ceil(2e3 * (np.ptp(errors_s) / 2 + SPARE_S)) / 2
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
