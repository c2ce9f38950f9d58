import numpy as np
import pytest

from shadegate.camera.motion import LOOK_ANYWAY_S, MotionDetector

FULL_SCALE_E, GAIN = 8000, 3.0


def read_green(rng, wall_e, face_e=None):
    """With a face the size of one at a metre."""
    electrons = np.full((108, 108), float(wall_e))
    if face_e is not None:
        electrons[40:61, 49:70] = face_e
    noisy = rng.poisson(electrons) + rng.normal(0, 2.5, electrons.shape)
    return (noisy * GAIN / FULL_SCALE_E).astype(np.float32)


@pytest.mark.parametrize(("wall_e", "face_e"), [(0, 6), (20, 10), (300, 250), (2000, 2400)])
def test_noise_is_no_change_and_a_far_face_is_one(wall_e, face_e):
    rng, changes = np.random.default_rng(0), MotionDetector()
    looks = [changes.wants_look(read_green(rng, wall_e), GAIN, 0.06 * n) for n in range(15)]
    assert looks == [True] + [False] * 14
    assert changes.wants_look(read_green(rng, wall_e, face_e), GAIN, 0.9)


def test_a_slow_change_adds_up():
    rng, changes = np.random.default_rng(0), MotionDetector()
    looks = [
        changes.wants_look(read_green(rng, 300, 300 + 5 * n), GAIN, 0.06 * n) for n in range(15)
    ]
    assert any(looks[1:])


def test_a_still_doorstep_is_looked_at_anyway():
    still, changes = read_green(np.random.default_rng(0), 300), MotionDetector()
    looks = [changes.wants_look(still, GAIN, LOOK_ANYWAY_S * n / 2) for n in range(5)]
    assert looks == [True, False, True, False, True]
