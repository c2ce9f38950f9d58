"""The quick burst, on a clock that the test turns, so that every switch is as late as it says."""

from itertools import cycle
from threading import RLock
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shadegate.capture import strobe
from shadegate.capture.challenge import CHALLENGES
from shadegate.capture.strobe import FramesLostError, Quick, Strobe
from shadegate.capture.timing import SPARE_S
from shadegate.hardware import camera as camera_module
from shadegate.hardware import ring as ring_module
from shadegate.hardware.camera import Exposure
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring, RingSettings
from shadegate.segments import SEGMENTS
from shadegate_host.virtual import board, pi
from shadegate_host.virtual import camera as virtual_camera
from support.optics import card_region, open_camera, show_card, stripe_levels

TIGHT = Exposure(time_s=0.01, gain=4.0, period_s=0.03045)
SLOW = TIGHT._replace(period_s=0.05)
OVERLAPPING = Exposure(time_s=0.5 / 30, gain=2.4, period_s=0.03)  # only a face's rows leave a gap
READOUT_S = 0.01737


class Clock:
    """Each sleep ends off its time by the next of `errors_s`."""

    def __init__(self, errors_s):
        self.now_s, self._errors_s = 100.0, cycle(errors_s)

    def monotonic(self):
        self.now_s += 1e-6
        return self.now_s

    def sleep(self, duration_s):
        self.now_s += max(duration_s + next(self._errors_s), 1e-5)


@pytest.fixture
def flash(tmp_path_factory, monkeypatch):
    # The ring's cutoff runs on the real clock, and would end a burst that a busy machine draws.
    monkeypatch.setattr(ring_module, "threading", SimpleNamespace(RLock=RLock, Timer=Mock()))

    def flash(challenge, errors_s=(0,), rows=(0, 648), write_s=0.0, pace=None, **conditions):
        clock = Clock(errors_s)
        for module in (strobe, camera_module, ring_module, board, pi, virtual_camera):
            monkeypatch.setattr(module, "time", clock)
        virtual = pi.VirtualPi(tmp_path_factory.mktemp("pi"))
        write = virtual.board.write

        def slow_write(pin, level):
            clock.now_s += write_s
            write(pin, level)

        virtual.board.write = slow_write
        virtual.change(room_lux=0, segment_lux=300, **conditions)
        exposure, in_gap, timed = pace or (TIGHT, True, False)
        show_card(virtual)
        with virtual.installed(), open_camera(exposure) as camera:
            ring = Ring(RingSettings())
            with camera.shot() as latest:
                region = card_region(camera.view)._replace(top=rows[0], height=rows[1] - rows[0])
            quick = Quick(region, READOUT_S) if in_gap else None
            taking = Strobe(camera, ring, region, latest, 0.25, quick, timed)
            try:
                burst = taking.take_burst(challenge)
            except FramesLostError:
                burst = None
        assert not any(map(virtual.board.level, RingSettings().pins))
        timing = burst and taking.timing()
        margin_s = timing and timing.margin_s(CameraSettings(), camera.limits.readout_s)
        changes = virtual.board.history()
        return SimpleNamespace(burst=burst, changes=changes, timing=timing, margin_s=margin_s)

    return flash


def assert_rightly_labelled(burst, challenge):
    assert tuple(frame.lit for frame in burst.frames) == challenge
    for frame in burst.frames:
        expected = [0.51 * (segment in frame.lit) for segment in SEGMENTS]
        assert np.abs(stripe_levels(frame.pixels) - expected).max() < 0.025


def periods(burst):
    return round((burst.frames[-1].time_s - burst.frames[0].time_s) / TIGHT.period_s)


@pytest.mark.parametrize("challenge", [CHALLENGES[0], CHALLENGES[700]])
def test_on_time_every_frame_is_used(flash, challenge):
    burst = flash(challenge).burst
    assert_rightly_labelled(burst, challenge)
    assert periods(burst) == 7


@pytest.mark.parametrize("late", [{"errors_s": [0.002]}, {"write_s": 0.001}])
def test_a_late_or_slow_switch_costs_frames(flash, late):
    burst = flash(CHALLENGES[700], **late).burst
    assert_rightly_labelled(burst, CHALLENGES[700])
    assert periods(burst) > 7


def test_rows_below_the_face_widen_the_gap(flash):
    burst = flash(CHALLENGES[700], errors_s=[0.002], rows=(100, 450)).burst
    assert_rightly_labelled(burst, CHALLENGES[700])
    assert periods(burst) == 7


@pytest.mark.parametrize("rows", [(0, 310), (170, 480), (338, 648)])
def test_frames_that_overlap_are_all_used_wherever_the_face_is(flash, rows):
    burst = flash(CHALLENGES[700], rows=rows, pace=(OVERLAPPING, True, False)).burst
    assert_rightly_labelled(burst, CHALLENGES[700])
    assert periods(burst) == 7


def test_a_face_that_leaves_no_gap_costs_frames(flash):
    burst = flash(CHALLENGES[700], pace=(OVERLAPPING, True, False)).burst
    assert_rightly_labelled(burst, CHALLENGES[700])
    assert periods(burst) > 7


def test_a_switch_that_comes_early_loses_the_burst_and_shows_no_pattern_twice(flash):
    taken = flash(CHALLENGES[700], errors_s=[-0.004])
    assert taken.burst is None
    assert [change.level for change in taken.changes] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    "pace", [(SLOW, False, True), (TIGHT, True, True), (OVERLAPPING, True, True)]
)
@pytest.mark.parametrize("rows", [(0, 648), (200, 500)])
def test_a_timed_burst_confirms_a_sound_camera_and_keeps_no_mixed_frame(flash, pace, rows):
    taken = flash(CHALLENGES[700], rows=rows, pace=pace)
    assert_rightly_labelled(taken.burst, CHALLENGES[700])
    assert taken.margin_s == pytest.approx(0.001, abs=0.0003)
    assert taken.timing.readout_s == pytest.approx(READOUT_S, abs=0.0005)


@pytest.mark.parametrize(
    "fault",
    [
        {"timestamp_early_ms": 1.5},
        {"timestamp_early_ms": -1},
        {"timestamp_early_ms": 30},
        {"timestamp_at_start": True},
        {"ring_lag_ms": (0, 1)},
        {"ring_lag_ms": (1, 0)},
        {"ring_lag_ms": (50, 50)},
    ],
)
def test_a_timed_burst_confirms_no_camera_or_ring_that_is_off(flash, fault):
    margin_s = flash(CHALLENGES[700], pace=(SLOW, False, True), **fault).margin_s
    assert margin_s is None or margin_s < SPARE_S


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    challenge=st.sampled_from(CHALLENGES),
    errors_s=st.lists(st.just(0) | st.floats(-0.003, 0.04), min_size=1, max_size=9),
    rows=st.sampled_from([(0, 648), (100, 450)]),
    write_s=st.sampled_from([0, 0.0001, 0.003]),
    dropped_share=st.sampled_from([0, 0, 0.3]),
    exposure=st.sampled_from([TIGHT, OVERLAPPING]),
)
def test_however_the_switches_fall_no_frame_is_mislabelled(
    flash, challenge, errors_s, rows, write_s, dropped_share, exposure
):
    pace = exposure, True, False
    if burst := flash(challenge, errors_s, rows, write_s, pace, dropped_share=dropped_share).burst:
        assert_rightly_labelled(burst, challenge)
