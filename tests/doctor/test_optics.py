"""Camera and ring faults, injected into the virtual Pi and found by the whole command."""

import json
import signal
import subprocess

import numpy as np
import pytest

from shadegate.capture.challenge import CHALLENGES
from shadegate.capture.strobe import Strobe
from shadegate.config import load_config
from shadegate.hardware.ring import Ring
from shadegate.segments import SEGMENTS
from shadegate_host.virtual.conditions import LedChain
from support.broker import eventually
from support.optics import card_region, open_camera, show_card, stripe_levels


def flashes(pi):
    """When the ring went from dark to lit, and back."""
    lit, spans_s = set(), []
    for time_s, pin, level in pi.board.history(*pi.conditions.segment_sources):
        # Between two patterns of one burst, the pins are written one by one.
        if level and not lit and not (spans_s and time_s - spans_s[-1][1] < 0.1):
            spans_s.append([time_s, time_s])
        lit = lit | {pin} if level else lit - {pin}
        spans_s[-1][1] = time_s
    assert not lit
    return np.array(spans_s)


def worst_label_error(doctor):
    """In a burst by the door's own code and the doctor's settings, as a share of a lit row."""
    doctor.command()
    config = load_config(doctor.config)
    doctor.pi.change(room_lux=0, segment_lux=300, rotation=0)
    show_card(doctor.pi)
    timing = config.camera.model_dump(
        include={"timestamp_marks", "timestamp_offset_ms", "guard_ms"}
    )
    with doctor.pi.installed(), open_camera(**timing) as camera:
        with camera.shot() as latest:
            region = card_region(camera.view)
        burst = Strobe(camera, Ring(config.ring), region, latest, 2.0).take_burst(CHALLENGES[700])
    return max(
        np.abs(stripe_levels(frame.pixels) / 0.51 - [at in frame.lit for at in SEGMENTS]).max()
        for frame in burst.frames
    )


def test_a_sound_door_passes_within_the_rings_limits_and_stays_locked(doctor):
    doctor.settings |= {"camera.record_to": "faces", "ring.pause_s": 0.7}
    doctor.stand_there()
    visit = doctor.run()
    assert (visit.status, visit.failed) == (0, [])
    for check in ("camera", "exposure", "orientation", "timing", "segments", "decision", "eyes"):
        assert visit[check]["status"] == "pass"
    timing = visit["timing"]["measured"]
    fast = "allows the quick burst" in visit["timing"]["summary"]
    assert fast == (timing["margin_ms"] >= 0.5) or timing["margin_ms"] == 0.5  # it is rounded
    assert timing["readout_ms"] == pytest.approx(1296 * 0.0134, abs=1)
    assert np.abs(timing["first_row_ends_ms"]).max() < 1
    assert visit["decision"]["measured"]["latencies_ms"]
    on_s, off_s = flashes(doctor.pi).T
    assert min(on_s[1:] - off_s[:-1]) >= 0.7
    assert not doctor.pi.board.history(17)
    assert json.loads(doctor.report.read_text())["findings"] == visit.findings
    assert {file.name for file in doctor.config.parent.iterdir()} == {
        "pi",
        "door.toml",
        "report.json",
    }


def test_slow_leds_are_measured_and_the_door_then_labels_its_frames_rightly(doctor):
    doctor.pi.change(ring_lag_ms=(42, 36), room_lux=0)
    doctor.stand_there()
    visit = doctor.check_camera()
    assert (visit.status, visit.failed) == (1, ["timing"])
    advice = visit["timing"]["settings"]
    assert advice["camera.timestamp_marks"] == "exposure_end"
    assert advice["camera.timestamp_offset_ms"] == pytest.approx(-39, abs=1)
    assert 3 <= advice["camera.guard_ms"] <= 5
    assert worst_label_error(doctor) > 0.5
    doctor.obey(visit)
    assert worst_label_error(doctor) < 0.05


def test_a_door_with_everything_wrong_passes_once_it_is_set_as_advised(doctor):
    doctor.pi.change(
        rotation=180, timestamp_at_start=True, timestamp_early_ms=8, ring_pins=(23, 22, 24, 25)
    )
    doctor.stand_there()
    visit = doctor.check_camera()
    assert visit.failed == ["orientation", "timing", "segments"]
    assert "upside down" in visit["orientation"]["summary"]
    assert "top-left (GPIO22) is at the top-right" in visit["segments"]["summary"]
    assert visit["timing"]["settings"]["camera.timestamp_marks"] == "exposure_start"
    assert visit["timing"]["settings"]["camera.timestamp_offset_ms"] == pytest.approx(8, abs=1)
    doctor.obey(visit)
    again = doctor.check_camera()
    assert (again.failed, again["decision"]["status"]) == ([], "pass")


def test_a_swaying_installer_in_a_bright_room_is_timed_rightly(doctor):
    doctor.pi.change(room_lux=500, flicker=0.3)
    doctor.stand_there()
    doctor.pi.show(doctor.pi.conditions.subjects[0].model_copy(update={"sway_px": 5}))
    visit = doctor.check_camera()
    assert np.abs(visit["timing"]["measured"]["first_row_ends_ms"]).max() < 1.5
    assert visit["camera"]["measured"]["mains_hz"] in (50, None)


@pytest.mark.parametrize(
    ("fitted", "settings"),
    [
        ({"infrared": True}, {"camera.infrared": True}),
        ({"ws2812": LedChain(leds=60), "ring_lag_ms": (2, 2)}, {"ring.ws2812.leds": 60}),
    ],
)
def test_the_other_rings_pass_and_judge_a_face_live(doctor, fitted, settings):
    doctor.pi.change(**fitted)
    doctor.settings |= settings
    doctor.stand_there()
    visit = doctor.check_camera()
    assert (visit.failed, visit["decision"]["status"]) == ([], "pass")


@pytest.mark.parametrize(
    ("fault", "settings", "check", "words"),
    [
        ({"camera": "missing"}, {}, "camera", "ribbon cable"),
        ({"camera": "stalled"}, {}, "camera", "stalled"),
        ({"timestamp_early_ms": 9e4}, {}, "camera", "off the monotonic clock"),
        ({"exposure_locks": False}, {}, "exposure", "at gain 2."),
        ({}, {"door.model_folder": "nowhere"}, "models", "is missing"),
        ({"segment_lux": 0}, {}, "ring", "adds no light"),
        ({"subjects": ()}, {}, "ring", "stand about 50 cm"),
        ({}, {"ring.ws2812.leds": 24}, "ring", "dtparam=spi=on"),
        ({"ws2812": LedChain(clock_share=0.4)}, {"ring.ws2812.leds": 24}, "ring", "core clock"),
        ({"room_lux": 5000, "segment_lux": 500}, {}, "timing", "too bright"),
    ],
)
def test_a_fault_that_stops_the_checks_is_named(doctor, fault, settings, check, words):
    doctor.stand_there()
    doctor.pi.change(**fault)
    doctor.settings |= settings
    visit = doctor.check_camera()
    assert (visit.status, visit.failed) == (1, [check])
    assert words in visit.stderr
    assert visit["decision"]["status"] == "skipped"


def test_a_plain_ring_that_would_stop_the_daemon_for_want_of_a_reader_fails(doctor):
    doctor.pi.change(camera="missing")
    doctor.settings |= {"ring.plain_pin": 22}
    visit = doctor.check_camera()
    assert visit.failed == ["models", "camera"]
    assert "[cards]" in visit["models"]["remedy"]


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTSTP])
def test_a_dropped_session_or_ctrl_z_leaves_the_ring_dark(doctor, number):
    doctor.stand_there()
    command = doctor.command("--only", "camera")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        eventually(lambda: doctor.pi.board.history(22))
        process.send_signal(number)
    assert process.returncode == 130
    assert len(flashes(doctor.pi))
