import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.capture.burst import Burst, Frame
from shadegate.capture.mains import FIRST_PROBE
from shadegate.capture.metering import GOOD_LEVELS, NEAREST_M, USUAL_FLASH_RATE, Meter, Subject
from shadegate.capture.pace import Pace
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.segments import HALVES, UNLIT
from support.optics import MODULE_3, timing_off_by


def meter_for(mains_hz, period_s=None, in_gap=False, plain=False):
    period_ms = period_s and 1e3 * period_s
    settings = CameraSettings(mains_hz=mains_hz, frame_period_ms=period_ms)
    pace = Pace(settings)
    if in_gap:
        pace.note_timing(timing_off_by(0), MODULE_3.readout_s)
    return Meter(MODULE_3, settings, pace, plain, switching_s=0)


def whole(number):
    return number == pytest.approx(round(number))


@given(st.floats(0, 5000), st.floats(0.3, 1.0), st.sampled_from([50, 60, None]), st.booleans())
def test_from_darkness_to_sunlight_a_lit_face_is_in_range_and_the_choice_holds(
    rate, distance_m, mains_hz, in_gap
):
    meter = meter_for(mains_hz, in_gap=in_gap)
    subject = Subject(rate, distance_m)
    exposure = meter.choose(subject, FIRST_PROBE)
    lit_level, nearest_level = (
        (rate + USUAL_FLASH_RATE * (0.5 / each_m) ** 2) * exposure.product_s
        for each_m in (distance_m, min(distance_m, NEAREST_M))
    )
    assert lit_level <= GOOD_LEVELS[1]
    # A dim face has had all the time, and more gain would clip it as it comes nearer.
    assert lit_level >= GOOD_LEVELS[0] or (exposure.time_s > 0.016 and nearest_level > 0.7)
    assert meter.choose(subject._replace(rate=1.05 * rate), exposure) == exposure
    assert exposure.time_s + MODULE_3.readout_s / (2 if in_gap else 1) < exposure.period_s


@given(st.floats(0, 25), st.sampled_from([50, 60]), st.floats(0.02, 0.1))
def test_indoors_exposure_and_period_are_whole_flicker_cycles(rate, mains_hz, period_s):
    exposure = meter_for(mains_hz, period_s).choose(Subject(rate, 0.55), FIRST_PROBE)
    assert whole(exposure.time_s * 2 * mains_hz)
    assert whole(exposure.period_s * 2 * mains_hz)


@pytest.mark.parametrize("in_gap", [False, True])
@pytest.mark.parametrize("mains_hz", [50, 60, None])
def test_a_face_that_was_too_noisy_gets_twice_the_light(mains_hz, in_gap):
    meter, subject = meter_for(mains_hz, in_gap=in_gap), Subject(1.0, 0.85)
    usual = meter.choose(subject, FIRST_PROBE)
    slow = meter.choose(subject._replace(faint_flash_rate=1.0), usual)
    assert slow.time_s == pytest.approx(2 * usual.time_s)
    assert slow.time_s + MODULE_3.readout_s / (2 if in_gap else 1) < slow.period_s <= 0.1


@given(st.floats(0, 5000), st.floats(0.3, 1.0), st.sampled_from([50, 60, None]))
def test_the_quick_burst_gathers_as_much_light_and_is_blind_to_flicker(rate, distance_m, mains_hz):
    subject = Subject(rate, distance_m)
    time_s, _, period_s = meter_for(mains_hz, in_gap=True).choose(subject, FIRST_PROBE)
    assert time_s == meter_for(mains_hz or 60).choose(subject, FIRST_PROBE).time_s
    assert period_s - time_s - MODULE_3.readout_s / 2 > 0.002
    for each_hz in [mains_hz] if mains_hz else [50, 60]:
        assert whole(time_s * 2 * each_hz) or whole(period_s * 2 * each_hz)
    assert period_s < 0.034 or (time_s < 0.5 / 60 and not mains_hz)


def test_a_plain_ring_is_given_more_headroom():
    half, whole_ring = (
        meter_for(50, plain=plain).choose(Subject(0, NEAREST_M), FIRST_PROBE)
        for plain in (False, True)
    )
    assert whole_ring.product_s == pytest.approx(half.product_s / 2, rel=0.2)


def test_with_unknown_mains_the_period_suits_both():
    period_s = meter_for(None, 0.03).choose(Subject(5, 0.55), FIRST_PROBE).period_s
    assert whole(period_s * 100)
    assert whole(period_s * 120)


def test_a_ring_that_clipped_gets_less_exposure_next_time():
    meter, subject = meter_for(50), Subject(1.0, 0.5)
    first = meter.choose(subject, FIRST_PROBE)
    unlit, lit = (np.full((60, 60, 3), level, np.uint16) for level in (2000, 65535))
    meter.learn(Burst((Frame(unlit, UNLIT), Frame(lit, HALVES[0]))), first, 0.5)
    assert meter.choose(subject, first).product_s < first.product_s / 4
