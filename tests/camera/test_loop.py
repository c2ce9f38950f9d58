"""The camera loop in this process, with the real models, on the virtual Pi."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest

from shadegate.camera.assessment import Assessor
from shadegate.camera.loop import CameraLoop
from shadegate.capture.challenge import PLAIN_FLASH
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import RingSettings
from shadegate_host.demo.cast import ENROLLED
from support.visitors import staged

CAMERA, RING = CameraSettings(), RingSettings()


class Notes:
    def __init__(self, allowed=True):
        self.allowed = allowed
        self.asked = threading.Semaphore(0)
        self.hints, self.attempts = queue.SimpleQueue(), queue.SimpleQueue()

    def may_attempt(self):
        self.asked.release()
        return self.allowed

    def hint(self, advice):
        self.hints.put(advice)

    def ring_is_resting(self):
        self.hints.put("ring_is_resting")

    def attempted(self, assessment, captured_mono_s, final, others_waiting):
        assert 0 <= time.monotonic() - captured_mono_s < 10
        self.attempts.put((assessment.liveness.verdict, assessment.liveness.reason, final))

    def next_attempt(self):
        return self.attempts.get(timeout=30)

    def await_looks(self, count):
        for _ in range(count):
            assert self.asked.acquire(timeout=30)


@pytest.fixture
def watching(pi, model_folder):
    @contextmanager
    def watching(notes, distance_mm=550, assessor=None, camera=CAMERA, ring=RING):
        pi.show(pi.prepare(staged(model_folder, ENROLLED, distance_mm=distance_mm)))
        assessor = assessor or Assessor(model_folder)
        loop = CameraLoop(camera, ring, assessor, assessor.finder, notes)
        stop = threading.Event()
        with closing(loop), ThreadPoolExecutor(1) as pool:
            loop.open()
            running = pool.submit(loop.run, stop)
            try:
                yield loop, running
            finally:
                stop.set()
        assert not any(map(pi.board.level, ring.pins))

    return watching


def test_nothing_flashes_until_the_door_allows_it_and_a_card_can_ask_again(pi, watching):
    with watching(notes := Notes(allowed=False)) as (loop, _):
        notes.await_looks(12)
        assert not pi.board.history()
        notes.allowed = True
        assert notes.next_attempt() == ("live", "face_relief", True)
        loop.rearm()
        assert notes.next_attempt() == ("live", "face_relief", True)


@pytest.mark.parametrize(("distance_mm", "advice"), [(1200, "come_closer"), (260, "step_back")])
def test_a_visitor_out_of_range_is_told_so_and_not_flashed(pi, watching, distance_mm, advice):
    with watching(notes := Notes(), distance_mm):
        assert notes.hints.get(timeout=30) == advice
    assert not pi.board.history()


def test_a_face_that_is_turned_away_is_not_flashed_until_it_turns(pi, watching, model_folder):
    assessor, turn_degrees = Assessor(model_folder), [50]
    find, looks = assessor.finder.find_central, threading.Semaphore(0)

    def turned(*arguments):
        """The virtual visitors cannot turn their heads, so the mesh is turned for them."""
        looks.release()
        face, angle = find(*arguments), np.radians(turn_degrees[0])
        cos, sin = np.cos(angle), np.sin(angle)
        return replace(
            face, mesh=face.mesh @ np.float32([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
        )

    assessor.finder.find_central = turned
    with watching(notes := Notes(), assessor=assessor):
        assert all(looks.acquire(timeout=30) for _ in range(8))
        assert not pi.board.history()
        turn_degrees[0] = 0
        notes.next_attempt()


def test_someone_who_must_wait_for_the_ring_is_reported(watching):
    with watching(notes := Notes(), ring=RingSettings(pause_s=60.0)) as (loop, _):
        notes.next_attempt()
        loop.rearm()
        while notes.hints.get(timeout=30) != "ring_is_resting":
            pass


def test_in_sunlight_the_retries_run_out_with_no_alarm(pi, watching):
    pi.change(room_lux=20_000)
    with watching(notes := Notes()):
        attempts = [notes.next_attempt() for _ in range(3)]
    assert [(verdict, final) for verdict, _, final in attempts] == [
        ("unsure", False),
        ("unsure", False),
        ("unsure", True),
    ]


def test_a_ring_that_clips_the_face_is_allowed_for_in_the_retry(pi, watching):
    pi.change(room_lux=15, segment_lux=800)
    with watching(notes := Notes()):
        assert notes.next_attempt() == ("unsure", "overexposed", False)
        assert notes.next_attempt() == ("live", "face_relief", True)


def test_the_door_times_its_camera_and_is_quick_until_frames_drop(pi, watching, model_folder):
    assessor, periods_s = Assessor(model_folder), []
    assess = assessor.assess

    def noting(burst, early):
        periods_s.append(np.diff([frame.time_s for frame in burst.frames]).min())
        return assess(burst, early)

    def attempts():
        """A busy machine may spoil a timing or a quick burst, which the door then tries again."""
        for _ in range(50):
            yield notes.next_attempt()
            loop.rearm()

    assessor.assess = noting
    with watching(notes := Notes(), assessor=assessor, ring=RingSettings(pause_s=0.5)) as (loop, _):
        assert any(verdict == "live" and periods_s[-1] < 0.04 for verdict, *_ in attempts())
        assert periods_s[0] > 0.049
        pi.change(dropped_share=0.3)
        loop.rearm()
        assert ("unsure", "frames_lost", False) in attempts()
        assert ("live", "face_relief", True) in attempts()
    assert periods_s[-1] > 0.049


def test_a_plain_ring_flashes_once_and_its_pair_is_judged(pi, watching, model_folder):
    pi.change(ring_pins=(24,) * 4)
    assessor, bursts = Assessor(model_folder, plain_ring=True), []
    assess = assessor.assess
    assessor.assess = lambda burst, early: bursts.append(burst) or assess(burst, early)
    plain = RingSettings(plain_pin=24, pause_s=60.0)
    with watching(notes := Notes(), assessor=assessor, ring=plain):
        assert notes.next_attempt()[1] != "patterns_do_not_span_ring"
    assert [tuple(frame.lit for frame in burst.frames) for burst in bursts] == [PLAIN_FLASH]
    assert [change[1:] for change in pi.board.history()] == [(24, 1), (24, 0)]


@pytest.mark.parametrize("stage", ["begin", "assess"])
def test_a_fault_in_the_assessor_ends_the_loop_with_no_verdict(watching, model_folder, stage):
    assessor = Assessor(model_folder)
    setattr(assessor, stage, lambda *_: 1 / 0)
    with watching(notes := Notes(), assessor=assessor) as (_, running):
        assert isinstance(running.exception(timeout=30), ZeroDivisionError)
    assert notes.attempts.empty()
