"""Each segment's strength, and the side that it really lights from.

A face and a flat card are both brighter towards the lamp, so a segment's share of the ring's light
rises across the picture in the direction where it sits.
"""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.doctor.findings import Finding
from shadegate.doctor.ring_light import FAINT_REMEDY, FAINT_SHARE, measure_ring_light
from shadegate.hardware.camera import Camera
from shadegate.hardware.ring import PIN_KEYS, Ring, RingSettings
from shadegate.hardware.ring_ws2812 import Ws2812Settings
from shadegate.segments import SEGMENT_DIRECTIONS, SEGMENTS, UNLIT

_SINGLES = tuple(frozenset({segment}) for segment in SEGMENTS)
_ORDER = (UNLIT, *_SINGLES, *reversed(_SINGLES), UNLIT)
_DEAD, _WEAK = 0.15, 0.6  # of the strongest
_MIN_SLOPE = 0.004  # of a segment's share, for each standard deviation of the lit area
_MAX_ASKEW_DEG = 20
_DARK_SHARE = 10
# As (right + down * j) in the picture.
_PLACES = np.array([complex(*direction) for direction in SEGMENT_DIRECTIONS.values()])


class Segments(NamedTuple):
    strengths: Floats  # against the strongest
    slopes: Array  # complex, like _PLACES
    ring_share: float  # what the strongest adds, over the room's light


def measure_segments(camera: Camera, ring: Ring) -> Segments:
    added, subject, ring_share = measure_ring_light(camera, ring, _ORDER)
    mean = added.mean(axis=0)
    totals = added[:, subject].sum(axis=1)
    shares = added[:, subject] / mean[subject] / np.maximum(totals / totals.mean(), 1e-3)[:, None]
    rows, columns = (each - each.mean() for each in np.nonzero(subject))
    design = np.column_stack([columns, rows, np.ones_like(rows)])
    across, down, _ = np.linalg.lstsq(design, shares.T, rcond=None)[0]
    slopes = (across + 1j * down) * math.sqrt(columns.std() * rows.std())
    return Segments(totals / totals.max(), slopes, ring_share)


def check_segments(segments: Segments, settings: RingSettings) -> Finding:
    strengths = dict(zip(SEGMENTS, segments.strengths.astype(float).round(2).tolist(), strict=True))
    measured = {"strengths": strengths, "ring_share": round(segments.ring_share, 3)}
    pins = [f" (GPIO{pin})" for pin in settings.pins] or [""] * len(SEGMENTS)
    names = np.char.add(SEGMENTS, pins)
    if dead := " and ".join(names[segments.strengths < _DEAD]):
        remedy = "check its wire, its driver and its LEDs; one that is stuck on looks the same"
        if settings.ws2812:
            remedy = "check ring.ws2812.leds; a failed LED also cuts off all that follow it"
        return Finding("segments", "fail", f"no light from {dead}", remedy, measured=measured)
    across, down = segments.slopes.real, segments.slopes.imag
    if not min(across.std(), down.std()) >= _MIN_SLOPE:
        summary = "the segments do not light the subject from four sides"
        remedy = "come nearer; check that each segment is one corner of a wide ring"
        return Finding("segments", "fail", summary, remedy, measured=measured)
    # A face curves more from side to side than from top to bottom.
    places = across / across.std() + 1j * down / down.std()
    angles = np.round(np.angle(places / _PLACES, deg=True)).tolist()
    measured["degrees_off"] = dict(zip(SEGMENTS, angles, strict=True))
    if max(map(abs, angles)) > _MAX_ASKEW_DEG:
        return _misplaced(places, names, settings, measured)
    if weak := " and ".join(names[segments.strengths < _WEAK]):
        summary = f"weak light from {weak}: down to {min(strengths.values()):.0%} of the strongest"
        remedy = "look for a failed LED, or something that shades it"
        return Finding("segments", "warn", summary, remedy, measured=measured)
    adds = f"a segment adds {segments.ring_share:.0%} to the room's light"
    if segments.ring_share > _DARK_SHARE:
        adds = "the room is dark, so their strength against its light is unknown"
    if segments.ring_share < FAINT_SHARE:
        return Finding("segments", "warn", f"{adds}, too little", FAINT_REMEDY, measured=measured)
    return Finding("segments", "pass", f"all four are in place; {adds}", measured=measured)


def _misplaced(
    places: Array, names: Array, settings: RingSettings, measured: dict[str, Any]
) -> Finding:
    sides = np.abs(places[:, None] - _PLACES).argmin(axis=1).tolist()
    wrong = [f"{names[at]} is at the {SEGMENTS[to]}" for at, to in enumerate(sides) if at != to]
    summary = f"in the picture, {', '.join(wrong) or 'the ring is askew'}"
    corrected: dict[str, Any] = {}
    if settings.ws2812:
        corrected = _remounted(places, settings.ws2812)
    elif len(set(sides)) == len(SEGMENTS):
        pins = settings.pins
        corrected = {f"ring.{PIN_KEYS[to]}": pins[at] for at, to in enumerate(sides) if at != to}
    remedy = (
        "" if corrected else "each segment must be one corner; look for a turned ring or a short"
    )
    return Finding("segments", "fail", summary, remedy, corrected, measured)


def _remounted(places: Array, settings: Ws2812Settings) -> dict[str, Any]:
    """The turn, with or without a mirroring, that takes the quadrants to where they were seen."""
    # These have the angle that a visitor sees, clockwise from the top.
    seen, meant = (-each.imag - 1j * each.real for each in (places / abs(places), _PLACES / 2**0.5))
    turned, mirrored = (seen / meant).mean(), (seen * meant).mean()
    sense, turn = (1, turned) if abs(turned) > abs(mirrored) else (-1, mirrored)
    if abs(turn) < math.cos(math.radians(_MAX_ASKEW_DEG)):
        return {}
    # The driver takes the first LED to sit in the middle of its share of the circle.
    pitch_deg = 360 / settings.leds
    first_deg = (settings.first_led_degrees // pitch_deg + 0.5) * pitch_deg
    degrees = round(math.degrees(cmath.phase(turn)) + sense * first_deg) % 360
    return {
        "ring.ws2812.first_led_degrees": degrees,
        "ring.ws2812.clockwise": settings.clockwise == (sense > 0),
    }
