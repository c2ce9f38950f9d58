from dataclasses import replace

import cv2
import numpy as np
import pytest

from shadegate.capture.burst import Burst, Frame, Landmarks
from shadegate.capture.challenge import CHALLENGES
from shadegate.liveness.canvas import CANVAS_LANDMARKS, affine_between
from shadegate.liveness.evidence import gather_evidence
from shadegate.liveness.features import relief_input
from shadegate.liveness.relief import ib_map
from shadegate.segments import SEGMENT_DIRECTIONS
from shadegate_host.synth.fields import smooth_noise
from support.bursts import simulated, with_frames

LANDMARKS = Landmarks((50, 60), (147, 60), (98, 165))


def test_ib_is_the_papers_ratio_and_finite_in_the_dark():
    assert ib_map(np.float32([0.6]), np.float32([0.4])) == pytest.approx(0.5)
    assert np.isfinite(ib_map(np.float32([0.6]), np.float32([0.0])))


@pytest.mark.parametrize("room_level", [0.0, 0.3])
def test_relief_recovers_slopes_whatever_the_albedo_room_and_segment_strengths(room_level):
    rng, shape = np.random.default_rng(1), (220, 200)
    albedo = np.exp(0.15 * smooth_noise(rng, shape, 3))
    room = room_level * np.exp(0.2 * smooth_noise(rng, shape, 40))
    slopes = 0.05 * np.array([smooth_noise(rng, shape, 40) for _ in range(2)])
    strengths = dict(zip(SEGMENT_DIRECTIONS, [0.09, 0.1, 0.11, 0.1], strict=True))

    def frame(lit):
        ring = [strengths[s] * (1 + np.tensordot(SEGMENT_DIRECTIONS[s], slopes, 1)) for s in lit]
        return Frame((40_000 * albedo * (room + sum(ring))).astype(np.uint16), lit)

    found = gather_evidence(Burst(tuple(map(frame, CHALLENGES[700]))), LANDMARKS).shading.slopes
    to_frame = affine_between(CANVAS_LANDMARKS, LANDMARKS)[:2]
    for truth, axis in zip(slopes, found, strict=True):
        on_canvas = cv2.warpAffine(truth, to_frame, (96, 112), flags=cv2.WARP_INVERSE_MAP | 1)
        assert np.std(cv2.resize(on_canvas, (48, 56)) - axis) < 0.15 * truth.std()


@pytest.mark.parametrize("ring_share", [0.1, 0.4, 1000])
def test_the_moving_light_does_not_move_a_still_face(ring_share):
    burst = simulated(ring_share=ring_share, ring_deg=12)
    assert gather_evidence(burst, burst.landmarks).registration.travel_mm < 0.3


def test_registration_finds_known_shifts_to_a_tenth_of_a_pixel():
    still = simulated()
    shifts_px = np.random.default_rng(2).uniform(-4, 4, (8, 2))

    def shifted(number, frame):
        matrix = np.column_stack([np.eye(2), shifts_px[number]])
        size = frame.pixels.shape[::-1]
        return replace(
            frame, pixels=cv2.warpAffine(frame.pixels, matrix, size, flags=cv2.INTER_CUBIC)
        )

    motions = gather_evidence(with_frames(still, shifted), still.landmarks).registration.motions
    middles_px = (affine_between(CANVAS_LANDMARKS, still.landmarks) @ motions @ (48, 56, 1))[:, :2]
    errors_px = (middles_px - shifts_px)[1:-1]
    assert np.abs(errors_px - errors_px.mean(axis=0)).max() < 0.1


@pytest.mark.parametrize(
    ("left_px", "right_px", "shows"), [(8, 0, False), (5, 5, False), (9, 0, True), (7, 7, True)]
)
def test_a_lost_edge_is_made_up_for_unless_it_could_hide_a_patch(left_px, right_px, shows):
    burst = simulated()
    shading = gather_evidence(burst, burst.landmarks).shading
    measured = np.zeros_like(shading.measured)
    measured[:, left_px : measured.shape[1] - right_px] = 1
    features = relief_input(replace(shading, measured=measured, reliability=measured))
    assert features[..., 2].any() == shows
