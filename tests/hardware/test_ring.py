import time
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from shadegate.hardware import ring as ring_module
from shadegate.hardware.ring import Ring, RingLimitError, RingSettings
from shadegate.segments import HALVES, UNLIT, WHOLE_RING

TOP, BOTTOM, LEFT, _ = HALVES


def levels(pi):
    return [pi.board.level(pin) for pin in RingSettings().pins]


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now_s=100.0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr(ring_module, "time", clock)
    return clock


def test_each_segment_has_its_pin(pi):
    ring = Ring(RingSettings())
    with ring.burst():
        ring.show(TOP)
        assert levels(pi) == [1, 1, 0, 0]
        ring.show(LEFT)
        assert levels(pi) == [1, 0, 1, 0]
    assert levels(pi) == [0, 0, 0, 0]


def test_the_ring_goes_dark_while_its_caller_hangs(pi):
    ring = Ring(RingSettings(max_on_s=0.6))
    with ring.burst():
        ring.show(TOP)
        while any(levels(pi)):
            time.sleep(0.02)
        with pytest.raises(RingLimitError):
            ring.show(BOTTOM)
    assert not pi.board.history(24, 25)


def test_the_ring_goes_dark_when_its_caller_fails(pi):
    ring = Ring(RingSettings())
    with pytest.raises(ZeroDivisionError), ring.burst():
        ring.show(TOP)
        raise ZeroDivisionError
    assert not any(levels(pi))


def test_no_light_outside_a_burst(pi):
    with pytest.raises(RingLimitError):
        Ring(RingSettings()).show(TOP)
    assert not pi.board.history()


def test_bursts_are_spaced_and_counted(pi, clock):
    ring = Ring(RingSettings(max_bursts_per_minute=3))
    started_s = []
    for tick in range(260):
        clock.now_s = 100 + tick / 4
        try:
            with ring.burst():
                started_s.append(clock.now_s - 100)
        except RingLimitError:
            assert not ring.ready()
    assert started_s == [0, 1, 2, 60, 61, 62]


def test_a_span_has_a_light_only_if_nothing_switched_in_it(pi, clock):
    ring = Ring(RingSettings())
    with ring.burst():
        for clock.now_s, pattern in [(101, TOP), (102, TOP), (103, LEFT)]:
            ring.show(pattern)
        assert ring.light_during(99.0, 99.5) is None
        assert ring.light_during(100.1, 100.9) == UNLIT
        assert ring.light_during(101.1, 102.9) == TOP
        assert ring.light_during(102.9, 103.1) is None
        assert ring.light_during(103.1, 103.2) == LEFT


def test_one_failing_pin_leaves_the_others_dark_and_the_light_unknown(pi, monkeypatch):
    ring = Ring(RingSettings())
    ring.glow(True)
    write = pi.board.write
    monkeypatch.setattr(pi.board, "write", lambda pin, level: write(pin, level + 0 / (pin - 24)))
    with pytest.raises(ZeroDivisionError):
        ring.off()
    assert levels(pi) == [0, 0, 0.08, 0]
    assert ring.light_during(time.monotonic(), time.monotonic()) is None


def test_the_glow_is_dim_and_never_disturbs_a_burst(pi):
    ring = Ring(RingSettings())
    ring.glow(True)
    assert levels(pi) == [0.08] * 4
    with ring.burst():
        ring.show(UNLIT)
        ring.glow(True)
        assert not any(levels(pi))


def test_a_plain_ring_drives_one_pin_and_refuses_a_half(pi):
    ring = Ring(RingSettings(plain_pin=24))
    ring.glow(True)
    with pytest.raises(ValueError, match="plain"), ring.burst():
        ring.show(WHOLE_RING)
        ring.show(TOP)
    assert [change[1:] for change in pi.board.history()] == [(24, x) for x in (0.08, 1, 0)]
    assert not pi.board.is_output(22)
    assert not ring.ready()


@pytest.mark.parametrize(
    "bad",
    [
        {"top_left_pin": 23},
        {"top_left_pin": 28},
        {"max_on_s": 60.0},
        {"glow": 1.0},
        {"pins": 1},
        {"plain_pin": 22, "top_left_pin": 5},
        {"plain_pin": 22, "ws2812": {"leds": 24}},
    ],
)
def test_unsafe_settings_are_refused(bad):
    with pytest.raises(ValidationError):
        RingSettings(**bad)


def test_by_default_a_visitor_every_two_seconds_never_waits_and_no_second_has_two_bursts(pi, clock):
    ring = Ring(RingSettings())
    for visitor in range(120):
        clock.now_s = 100 + 2 * visitor
        with ring.burst():
            clock.now_s += 0.75
        assert ring.wait_s() == 1
