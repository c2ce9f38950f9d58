import subprocess
import sys
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from shadegate.hardware.pins import Output
from shadegate.hardware.system_clock import read_clock
from shadegate_host.synth.visitors import Staged
from shadegate_host.virtual.sensor import MODES, Exposed, Sensor
from support.optics import INDOORS, card_region, open_camera, show_card, stripe_levels

HOLD_PIN_17 = """
import sys, pathlib
from shadegate.hardware.pins import Output
from shadegate_host.virtual.pi import VirtualPi
with VirtualPi(pathlib.Path(sys.argv[1])).installed():
    Output(17, initial=False).set(True)
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("strict_gpiod", [True, False])
def test_a_killed_programs_pin_is_left_to_its_pull_or_else_stays_driven(pi, strict_gpiod):
    pi.change(strict_gpiod=strict_gpiod)
    command = [sys.executable, "-c", HOLD_PIN_17, pi.folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        with pytest.raises(BlockingIOError):
            pi.board.claim(17)
        assert pi.board.level(17) == 1
        program.kill()
    assert pi.board.level(17) == pi.board.is_output(17) == (not strict_gpiod)
    Output(17, initial=False)
    assert [change.level for change in pi.board.history(17)] == [1, 0]


def test_a_switch_during_readout_lights_only_the_later_rows(pi):
    pi.change(room_lux=0, pi_model=4)
    show_card(pi)
    pi.board.write(22, True)
    frame = Exposed(pi.board.history()[0].time_s - 0.005, exposure_s=0.002, gain=16)
    sensor = Sensor(pi.folder, pi.board, MODES[0], pi.conditions)
    raw = sensor.read_out(frame, pi.conditions).view(np.uint16)
    rows = raw[1::2, 1088:1120:2].mean(axis=1) - 64  # green sites of the first stripe
    first, full = (round(time_s / 13.4e-6 / 2) for time_s in (0.005, 0.007))
    assert rows[:first].mean() == pytest.approx(0, abs=1)
    assert rows[first:full].mean() == pytest.approx(rows[full:].mean() / 2, rel=0.05)
    assert rows[full:].mean() > 50


@pytest.mark.parametrize(("time_s", "banded"), [(0.002, True), (0.01, False)])
def test_flicker_makes_bands_unless_the_exposure_spans_whole_cycles(pi, time_s, banded):
    pi.change(flicker=0.3, room_lux=400)
    show_card(pi)
    with open_camera(INDOORS._replace(time_s=time_s)) as camera, camera.shot() as shot:
        rows = stripe_levels(shot.read_rgb(card_region(camera.view))).mean(axis=1)
    assert (rows.std() / rows.mean() > 0.05) == banded


def test_a_slow_reader_gets_the_newest_frame_and_drops_show_as_gaps(pi):
    pi.change(dropped_share=0.4)
    times_s = []
    with open_camera() as camera:
        time.sleep(0.5)
        asked_s = time.monotonic()
        for _ in range(8):
            with camera.shot() as shot:
                times_s.append(shot.time_s)
    assert times_s[0] > asked_s - 0.3
    periods = np.diff(times_s) / INDOORS.period_s
    np.testing.assert_allclose(periods, np.rint(periods), atol=1e-3)
    assert periods.max() > 1.5


def test_the_wall_clock_can_be_set_and_the_monotonic_one_runs_on(pi):
    before, then = read_clock(), datetime(2031, 3, 30, 1, 59, tzinfo=UTC)
    pi.set_clock(then, synchronised=False)
    after = read_clock()
    assert after.wall_s == pytest.approx(then.timestamp(), abs=5)
    assert after.mono_s == pytest.approx(before.mono_s, abs=5)
    assert (before.synchronised, after.synchronised) == (True, False)


def test_a_nearer_subject_hides_the_one_behind(pi):
    def square(reflectance):
        layers = np.full((5, 100, 100, 3), reflectance, np.float32)
        return pi.prepare(Staged(layers, 0 * layers[0], np.ones((100, 100), np.float32)))

    pi.show(square(0.1), square(0.8).moved(50))
    sensor = Sensor(pi.folder, pi.board, MODES[0], pi.conditions)
    raw = sensor.read_out(Exposed(time.monotonic() + 1, 0.02, 1), pi.conditions).view(np.uint16)
    green = raw[1::2, ::2][300:350] / 64 - 64
    alone, in_front, behind = (green[:, left : left + 30].mean() for left in (536, 586, 636))
    assert in_front == pytest.approx(alone, rel=0.05)
    assert behind == pytest.approx(8 * alone, rel=0.05)
