import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from shadegate.capture.challenge import CHALLENGES
from shadegate.capture.strobe import Strobe
from shadegate.config import load_config
from shadegate.errors import ShadegateError
from shadegate.hardware.ring import Ring, RingLimitError, RingSettings
from shadegate.hardware.ring_ws2812 import SPI_HZ, Ws2812Settings
from shadegate.segments import HALVES, SEGMENTS, WHOLE_RING
from shadegate_host.virtual import spi
from shadegate_host.virtual.conditions import WS2812_QUADRANTS, LedChain
from support.optics import card_region, open_camera, show_card, stripe_levels

TOP = HALVES[0]


def fitted(pi, leds=24, limits=None, **mounting):
    pi.change(ws2812=LedChain(leds=leds, **mounting))
    return Ring(RingSettings(ws2812=Ws2812Settings(leds=leds, **mounting), **limits or {}))


def levels(pi):
    return [pi.board.level(quadrant) for quadrant in WS2812_QUADRANTS]


@pytest.mark.parametrize(
    ("leds", "first_led_degrees", "clockwise"),
    [(24, 0, True), (8, 180, False), (16, 100, True), (60, 359, False), (120, 45, True)],
)
def test_each_segment_lights_its_own_quadrant(pi, leds, first_led_degrees, clockwise):
    ring = fitted(pi, leds, first_led_degrees=first_led_degrees, clockwise=clockwise)
    with ring.burst():
        for segment in SEGMENTS:
            ring.show(frozenset({segment}))
            assert levels(pi) == [segment == other for other in SEGMENTS]
    assert not any(levels(pi))
    assert not pi.board.history(*range(28))


@given(st.integers(2, 30), st.integers(0, 359), st.booleans())
def test_the_quadrants_are_always_equally_bright(quarter, first_led_degrees, clockwise):
    ring = Ws2812Settings(
        leds=4 * quarter, first_led_degrees=first_led_degrees, clockwise=clockwise
    )
    assert sorted(map(ring.segment_of, range(ring.leds))) == sorted(SEGMENTS * quarter)


def test_the_pulses_keep_to_the_data_sheet_in_one_transfer(pi, monkeypatch):
    sent = []
    monkeypatch.setattr(spi.SpiDev, "writebytes2", lambda _, data: sent.append(data))
    ring = fitted(pi, leds=120)
    with ring.burst():
        ring.show(TOP)
    line = np.unpackbits(np.frombuffer(sent[1], np.uint8)).astype(int)
    changes = np.flatnonzero(np.diff(line, prepend=1, append=1))
    before_ns, *pulses_ns, after_ns = np.diff(changes) * 1e9 / SPI_HZ
    assert len(sent[1]) <= spi.BUFFER_BYTES
    assert min(before_ns, after_ns) > 280_000
    zero, one = sorted(set(zip(pulses_ns[::2], pulses_ns[1::2], strict=False)))
    assert zero == pytest.approx((400, 850), abs=150)
    assert one == pytest.approx((800, 450), abs=150)
    assert zero[0] <= 380  # later chips are stricter


def test_it_keeps_the_limits_of_every_ring(pi):
    ring = fitted(pi, limits={"max_on_s": 0.6, "pause_s": 60.0})
    with ring.burst():
        ring.show(TOP)
        while any(levels(pi)):
            time.sleep(0.02)
    with pytest.raises(RingLimitError), ring.burst():
        pass
    ring.glow(True)
    assert levels(pi) == pytest.approx([0.08] * 4, abs=0.002)


def test_no_frame_is_trusted_until_the_leds_pwm_has_caught_up(pi):
    ring = fitted(pi)
    with ring.burst():
        ring.show(TOP)
        latched_s = pi.board.history()[-1].time_s
        assert ring.light_during(latched_s + 0.002, latched_s + 0.1) is None
        assert ring.light_during(time.monotonic() + 0.003, time.monotonic() + 0.1) == TOP


def test_a_burst_is_labelled_rightly(pi):
    pi.change(room_lux=0, segment_lux=300, ring_lag_ms=(2.5, 2.5))
    ring = fitted(pi, limits={"max_on_s": 3.0})
    show_card(pi)
    with open_camera() as camera:
        with camera.shot() as latest:
            region = card_region(camera.view)
        burst = Strobe(camera, ring, region, latest, max_gap_s=2.0).take_burst(CHALLENGES[9])
    for frame in burst.frames:
        expected = [0.51 * (segment in frame.lit) for segment in SEGMENTS]
        assert np.abs(stripe_levels(frame.pixels) - expected).max() < 0.025


def test_a_slowed_clock_turns_every_zero_into_a_one(pi):
    pi.change(ws2812=LedChain(clock_share=0.4))
    Ring(RingSettings(ws2812=Ws2812Settings(leds=24)))
    assert all(levels(pi))


def test_safe_outputs_turns_off_a_ring_that_was_left_lit(pi, tmp_path):
    pi.change(ws2812=LedChain())
    with pytest.MonkeyPatch.context() as killed:
        killed.setattr(Ring, "off", lambda _: None)
        killed.setattr("fcntl.flock", lambda *_: None)  # a dead process holds nothing
        ring = fitted(pi)
        with ring.burst():
            ring.show(WHOLE_RING)
    assert all(levels(pi))
    (tmp_path / "door.toml").write_text("[ring.ws2812]\nleds = 24\n")
    subprocess.run(pi.command("safe-outputs", "--config", tmp_path / "door.toml"), check=True)
    assert not any(levels(pi))


def test_each_reason_for_having_no_bus_is_named(pi, monkeypatch):
    settings = RingSettings(ws2812=Ws2812Settings(leds=24))
    with pytest.raises(ShadegateError, match="dtparam=spi=on"):
        Ring(settings)
    fitted(pi)
    with pytest.raises(ShadegateError, match="in use"):
        Ring(settings)
    with monkeypatch.context() as patch, pytest.raises(ShadegateError, match="python3-spidev"):
        patch.setitem(sys.modules, "spidev", None)
        Ring(settings)


@pytest.mark.parametrize("bad", [{"leds": 22}, {"leds": 124}, {}, {"leds": 24, "clockwise": 1}])
def test_a_ring_that_cannot_be_driven_is_refused(bad):
    with pytest.raises(ValidationError):
        Ws2812Settings(**bad)


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        ("[lock]\npin = 10", "both GPIO10"),
        ("[ring]\ntop_left_pin = 5", "no segment pins"),
        ("[camera]\ninfrared = true", "no infrared"),
    ],
)
def test_settings_that_clash_with_it_are_refused(tmp_path, tables, complaint):
    file = tmp_path / "door.toml"
    file.write_text(f'[door]\nname = "a"\n{tables}\n[ring.ws2812]\nleds = 24\n')
    with pytest.raises(ShadegateError, match=complaint):
        load_config(file)
