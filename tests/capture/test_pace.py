import numpy as np
import pytest

from shadegate.capture.pace import FIRST_REST, RETIME_EVERY, TRIES_IN_A_ROW, Pace
from shadegate.hardware.camera_settings import CameraSettings
from support.optics import INDOORS, MODULE_3, timing_off_by

SOUND, OFF = timing_off_by(0.0001), timing_off_by(0.002)


def visits(pace, count, timing):
    """For each live visitor: whether their burst was quick, and whether it was timed."""
    bursts = []
    for _ in range(count):
        bursts.append((pace.is_quick, timed := pace.wants_timing(INDOORS)))
        if timed and timing:
            pace.note_timing(timing, MODULE_3.readout_s)
        else:
            pace.note_burst(looked_right=True)
    return bursts


def test_a_sound_door_is_slow_once_and_is_timed_again_now_and_then():
    expected = [(False, True), *[(True, False)] * RETIME_EVERY, (True, True), (True, False)]
    assert visits(Pace(CameraSettings()), len(expected), SOUND) == expected


@pytest.mark.parametrize("timing", [OFF, None, timing_off_by(np.nan)])
def test_a_door_that_is_off_or_cannot_be_timed_stays_slow_and_seldom_tries(timing):
    quick, timed = zip(*visits(Pace(CameraSettings()), 100, timing), strict=True)
    assert not any(quick)
    assert 10 < sum(timed) < 20


@pytest.mark.parametrize("timing", [OFF, None])
def test_drift_ends_the_quick_burst(timing):
    visits(pace := Pace(CameraSettings()), 1, SOUND)
    visits(pace, RETIME_EVERY + TRIES_IN_A_ROW, timing)
    assert not pace.is_quick


def test_after_a_refusal_the_next_burst_is_slow_and_timed():
    visits(pace := Pace(CameraSettings()), 3, SOUND)
    pace.note_burst(looked_right=False)
    assert visits(pace, 2, SOUND) == [(False, True), (True, False)]


def test_a_door_that_keeps_losing_quick_bursts_tries_them_ever_more_seldom():
    visits(pace := Pace(CameraSettings()), 1, SOUND)
    for rest in (FIRST_REST, 2 * FIRST_REST, 4 * FIRST_REST):
        pace.note_lost_burst()
        assert visits(pace, rest + 1, SOUND) == [*[(False, False)] * rest, (False, True)]
        assert pace.is_quick


def test_it_can_be_turned_off():
    assert set(visits(Pace(CameraSettings(switch_in_gap=False)), 20, SOUND)) == {(False, False)}
