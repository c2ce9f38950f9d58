"""The light, the movement and the camera during one burst."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from shadegate.capture.burst import Encoding
from shadegate.capture.challenge import CHALLENGES, PLAIN_FLASH, Challenge
from shadegate.liveness.relief import light_model
from shadegate.segments import HALVES, SEGMENTS, UNLIT
from shadegate_host.synth.fields import chance, log_uniform

Strobing = Literal["halves", "singles", "mixed", "plain", "beside"]  # the last two flash once
DARK, SUNLIGHT = 1000.0, 0.01  # ring shares


@dataclass(frozen=True)
class Conditions:
    """The defaults are a still visitor indoors, at a door with a good camera."""

    ring_share: float = 0.4  # the light that a segment adds, over the room's
    ring_deg: float = 8.0  # how far off the lens's axis the visitor sees each segment
    strobing: Strobing = "halves"
    room_drift: float = 0.0  # change in the room's light over the burst
    flicker: float = 0.0  # change from frame to frame that locking the exposure left

    drift_mm: float = 0.0
    turn_deg: float = 0.0
    shake_mm: float = 0.0  # from frame to frame
    twitch_mm: float = 0.0  # of one part against another

    blur_mm: float = 0.0
    peak: float = 0.8  # the face's highlights, over full scale
    full_scale_electrons: float = 6000.0
    read_noise_electrons: float = 8.0
    encoding: Encoding = "linear"
    bits: Literal[8, 16] = 16
    gamma_error: float = 1.0  # the power by which the camera's curve differs from its label
    jpeg_quality: int | None = None
    landmark_error_mm: float = 0.0
    hidden_clip_percentile: float | None = None  # a recorder that clips short of full scale


def door_conditions(rng: Generator) -> Conditions:
    """Draw from the range in which a door is meant to admit people."""
    return Conditions(
        ring_share=DARK if chance(rng, 0.15) else log_uniform(rng, 0.1, 2),
        ring_deg=rng.uniform(3, 12),
        room_drift=rng.normal(0, 0.02),
        flicker=rng.uniform(0, 0.002),
        drift_mm=rng.uniform(0, 4),
        turn_deg=rng.uniform(0, 0.5),
        shake_mm=rng.uniform(0, 0.15),
        blur_mm=rng.uniform(0.3, 0.7),
        peak=rng.uniform(0.6, 0.95),
        full_scale_electrons=log_uniform(rng, 6000, 24000),
        landmark_error_mm=1.2,
    )


def training_conditions(rng: Generator) -> Conditions:
    """Draw from a wider range, which takes in other cameras and recorders too."""
    srgb, moves = chance(rng, 0.25), chance(rng, 0.7)
    haste = 2.5 if chance(rng, 0.15) else 1
    electrons = log_uniform(rng, 4000, 100000)
    strobings: tuple[Strobing, ...] = ("halves", "halves", "halves", "singles", "mixed")
    return Conditions(
        ring_share=DARK if chance(rng, 0.15) else log_uniform(rng, 0.07, 2),
        ring_deg=rng.triangular(2.5, 12, 14),
        strobing=strobings[rng.integers(len(strobings))],
        room_drift=rng.normal(0, 0.02) * chance(rng, 0.5),
        flicker=rng.uniform(0, 0.006) * chance(rng, 0.4),
        drift_mm=rng.uniform(0, 6) * moves * haste,
        turn_deg=rng.uniform(0, 0.9) * moves * haste,
        shake_mm=log_uniform(rng, 0.03, 1) * moves,
        twitch_mm=max(rng.uniform(-0.3, 0.3), 0),
        blur_mm=rng.uniform(0.1, 1.0),
        peak=rng.uniform(0.5, 1.06),
        full_scale_electrons=electrons,
        read_noise_electrons=electrons * log_uniform(rng, 0.0002, 0.006),
        encoding="srgb" if srgb else "linear",
        bits=8 if srgb or chance(rng, 0.3) else 16,
        gamma_error=rng.uniform(0.9, 1.1) if srgb else 1.0,
        jpeg_quality=int(rng.integers(80, 99)) if srgb and chance(rng, 0.3) else None,
        landmark_error_mm=rng.uniform(1, 3),
        hidden_clip_percentile=rng.uniform(93, 100) if chance(rng, 0.07) else None,
    )


def with_one_flash(conditions: Conditions, rng: Generator, beside_odds: float = 0.0) -> Conditions:
    """A plain ring, or a lamp beside the camera, in a room with some light. It is over sooner."""
    brief = replace(
        conditions, drift_mm=0.4 * conditions.drift_mm, turn_deg=0.4 * conditions.turn_deg
    )
    flash_share = log_uniform(rng, 0.2, 3)
    if chance(rng, beside_odds):
        return replace(
            brief, strobing="beside", ring_share=flash_share, ring_deg=rng.uniform(3, 35)
        )
    return replace(brief, strobing="plain", ring_share=flash_share / len(SEGMENTS))


def draw_challenge(strobing: Strobing, rng: Generator) -> Challenge:
    singles = [frozenset({segment}) for segment in SEGMENTS]
    if strobing == "halves":
        return CHALLENGES[rng.integers(len(CHALLENGES))]
    if strobing == "plain":
        return PLAIN_FLASH
    if strobing == "beside":
        return (UNLIT, singles[rng.integers(len(singles))])
    if strobing == "singles":
        return (
            UNLIT,
            *(singles[index] for index in rng.permutation(4)),
            *[UNLIT][: rng.integers(2)],
        )
    choices = [*singles, *HALVES]
    while True:
        patterns = [choices[index] for index in rng.permutation(8)[: rng.integers(4, 7)]]
        if np.linalg.svd(light_model(patterns), compute_uv=False)[-1] > 1:
            return (UNLIT, *patterns, UNLIT)
