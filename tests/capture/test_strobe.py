import random
import time

import numpy as np
import pytest

from shadegate.capture.challenge import CHALLENGES, PLAIN_FLASH
from shadegate.capture.strobe import FramesLostError, Strobe
from shadegate.hardware.ring import Ring, RingSettings
from shadegate.segments import SEGMENTS
from support.libcamera_stand_in import real_picamera2
from support.optics import INDOORS, card_region, open_camera, show_card, stripe_levels

CHALLENGE = CHALLENGES[700]
PATIENT_S = 2.0


class SlowRing(Ring):
    """Switches at any moment of a frame, as on a busy Pi."""

    def show(self, pattern):
        time.sleep(random.uniform(0.01, 0.05))
        super().show(pattern)


def flash(pi, ring, max_gap_s=PATIENT_S, before=lambda camera: None, challenge=CHALLENGE):
    show_card(pi)
    with open_camera() as camera:
        with camera.shot() as latest:
            before(camera)
        strobe = Strobe(camera, ring, card_region(camera.view), latest, max_gap_s)
        return strobe.take_burst(challenge)


def assert_dark(pi):
    assert not any(pi.board.level(pin) for pin in RingSettings().pins)


@pytest.mark.parametrize(
    ("ring_class", "dropped_share"), [(Ring, 0.0), (SlowRing, 0.0), (Ring, 0.3)]
)
def test_every_row_of_every_frame_saw_the_pattern_it_is_labelled_with(
    pi, ring_class, dropped_share
):
    pi.change(room_lux=0, segment_lux=300, dropped_share=dropped_share)
    ring = ring_class(RingSettings(max_on_s=3.0))
    ring.glow(True)
    burst = flash(pi, ring)
    assert tuple(frame.lit for frame in burst.frames) == CHALLENGE
    for frame in burst.frames:
        expected = [0.51 * (segment in frame.lit) for segment in SEGMENTS]
        assert np.abs(stripe_levels(frame.pixels) - expected).max() < 0.025
    assert_dark(pi)


def test_a_burst_through_the_real_picamera2_is_labelled_rightly(pi):
    pi.change(room_lux=0, segment_lux=300)
    with real_picamera2(pi):
        burst = flash(pi, Ring(RingSettings(max_on_s=3.0)))
    for frame, lit in zip(burst.frames, CHALLENGE, strict=True):
        expected = [0.51 * (segment in lit) for segment in SEGMENTS]
        assert np.abs(stripe_levels(frame.pixels) - expected).max() < 0.025


def test_a_plain_ring_flashes_whole_between_two_unlit_frames(pi):
    pi.change(room_lux=0, segment_lux=300, ring_pins=(24,) * 4)
    burst = flash(pi, Ring(RingSettings(plain_pin=24, max_on_s=3.0)), challenge=PLAIN_FLASH)
    assert tuple(frame.lit for frame in burst.frames) == PLAIN_FLASH
    for frame, level in zip(burst.frames, (0, 0.51, 0), strict=True):
        assert np.abs(stripe_levels(frame.pixels) - level).max() < 0.025


def test_a_ring_with_segments_takes_no_plain_flash(pi):
    with pytest.raises(ValueError, match="plain flash"):
        flash(pi, Ring(RingSettings()), challenge=PLAIN_FLASH)
    assert not pi.board.history()


def test_a_burst_is_one_flash(pi):
    flash(pi, Ring(RingSettings(max_on_s=3.0)))
    changes = pi.board.history()
    lit = np.cumsum([1 if change.level else -1 for change in changes])
    held_s = np.diff([change.time_s for change in changes])
    assert set(lit[:-1][held_s > 0.025]) == {2}


def test_a_run_of_dropped_frames_ends_the_burst(pi):
    def drop(camera):
        pi.change(dropped_share=0.75)

    with pytest.raises(FramesLostError, match="dropped"):
        flash(pi, Ring(RingSettings()), max_gap_s=0.055, before=drop)
    assert_dark(pi)


def test_a_burst_that_outlasts_the_rings_limit_is_lost(pi):
    with pytest.raises(FramesLostError):
        flash(pi, SlowRing(RingSettings.model_construct(max_on_s=0.2)), max_gap_s=0.5)
    assert_dark(pi)


def test_a_change_of_exposure_ends_the_burst(pi):
    def brighten(camera):
        camera.expose(INDOORS._replace(gain=8.0))
        time.sleep(0.3)

    with pytest.raises(FramesLostError, match="exposure"):
        flash(pi, Ring(RingSettings(max_on_s=3.0)), before=brighten)
