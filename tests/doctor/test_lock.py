import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shadegate.config import Config, DoorSettings
from shadegate.doctor.card_reader import check_card_reader
from shadegate.doctor.lock import check_inputs
from shadegate.hardware.card_reader import CardSettings
from shadegate.hardware.switches import InputSettings, SwitchSettings
from support.broker import eventually

RELAY, CONTACT, EXIT, EMERGENCY = 17, 5, 6, 13
LOCK = ("--only", "lock")


@pytest.fixture
def wired(doctor):
    for name, pin, active_when in [
        ("door_contact", CONTACT, "open"),
        ("exit_button", EXIT, "closed"),
        ("emergency_release", EMERGENCY, "open"),
    ]:
        doctor.settings |= {f"inputs.{name}.pin": pin, f"inputs.{name}.active_when": active_when}
    doctor.pi.board.drive(CONTACT, False)
    doctor.pi.board.drive(EMERGENCY, False)
    return doctor


def relay_levels(doctor):
    return [change.level for change in doctor.pi.board.history(RELAY)]


@pytest.mark.parametrize("active_high", [True, False])
def test_the_door_stays_locked_unasked_even_with_miswired_switches(wired, active_high):
    wired.settings["lock.active_high"] = active_high
    wired.pi.board.drive(EXIT, False)
    wired.pi.board.drive(EMERGENCY, None)
    visit = wired.run(*LOCK)
    assert relay_levels(wired) == ([] if active_high else [1])
    assert (visit["relay"]["status"], visit.failed) == ("skipped", ["inputs", "inputs"])
    assert "exit_button (GPIO6) reads as pressed" in visit.stderr
    assert "would hold the door unlocked" in visit.stderr


def test_a_pulse_that_nothing_confirms_is_no_pass(wired):
    wired.settings["lock.pulse_s"] = 0.3
    visit = wired.run(*LOCK, "--pulse-relay")
    assert relay_levels(wired) == [1, 0]
    assert (visit.status, visit["relay"]["status"]) == (0, "warn")


def test_a_pulse_passes_when_the_door_opens(wired):
    with subprocess.Popen(wired.command(*LOCK, "--pulse-relay"), stderr=subprocess.PIPE) as process:
        eventually(lambda: relay_levels(wired))
        wired.pi.board.drive(CONTACT, None)
        assert b"and the door opened" in process.stderr.read()
    assert relay_levels(wired) == [1, 0]


def test_the_door_locks_if_the_doctor_is_killed_during_the_pulse(wired):
    wired.settings["lock.pulse_s"] = 30.0
    with subprocess.Popen(wired.command(*LOCK, "--pulse-relay")) as process:
        eventually(lambda: relay_levels(wired))
        process.kill()
    eventually(lambda: relay_levels(wired) == [1, 0], patience_s=15)


def test_a_running_daemon_is_named_and_left_alone(doctor):
    doctor.command()
    command = doctor.pi.command("run", "--config", doctor.config, until_eof=True)
    with subprocess.Popen(command, stdin=subprocess.PIPE) as daemon:
        eventually(lambda: doctor.pi.board.is_output(22))
        visit = doctor.run("--pulse-relay")
        assert doctor.run("--only", "broker").status == 2
        assert doctor.run("--only", "system").status != 2
        assert daemon.poll() is None
    assert (visit.status, visit.findings) == (2, [])
    assert "systemctl stop shadegate" in visit.stderr
    assert not relay_levels(doctor)


def test_a_switch_that_never_changes_or_cannot_be_claimed_is_named(pi, monkeypatch):
    pins = {"exit_button": EXIT, "tamper": 12, "door_contact": CONTACT}
    inputs = {name: SwitchSettings(pin=pin, active_when="closed") for name, pin in pins.items()}
    presses = iter([None])
    monkeypatch.setattr(time, "sleep", lambda _: pi.board.drive(EXIT, next(presses, False)))
    with pi.board.claim(CONTACT):
        findings = list(check_inputs(InputSettings(**inputs), watch_s=0.3))
    assert [(each.status, each.summary[:28]) for each in findings] == [
        ("fail", "door_contact: GPIO5 cannot b"),
        ("pass", "exit_button (GPIO6) changed "),
        ("fail", "tamper (GPIO12) never change"),
    ]


@pytest.mark.parametrize(
    ("typed", "status", "words"),
    [("0C0159", "pass", "12:345"), ("0Q0159", "warn", "US keyboard"), (None, "fail", "no card")],
)
def test_the_card_reader_is_tried_and_the_number_stays_out_of_the_report(pi, typed, status, words):
    settings = CardSettings(device=pi.card_reader.device, format="hexadecimal")
    config = Config(door=DoorSettings(name="front"), cards=settings)
    with ThreadPoolExecutor() as thread:
        checking = thread.submit(check_card_reader, config, watch_s=20 if typed else 0.1)
        if typed:
            eventually(lambda: pi.card_reader.is_open)
            pi.card_reader.present(typed, ending="nothing")
    finding = checking.result()
    assert finding.status == status and words in finding.for_reading()
    assert "345" not in str(finding.public()) and "159" not in str(finding.public())


def test_an_unplugged_reader_is_named_and_the_report_is_saved_from_any_folder(doctor, tmp_path):
    doctor.settings["cards.device"] = str(doctor.pi.card_reader.device)
    doctor.pi.card_reader.unplug()
    command = [word for word in doctor.command(*LOCK) if "report" not in Path(word).name]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(command, cwd="/proc", env=environment, capture_output=True, text=True)
    (report,) = tmp_path.glob("shadegate-*/shadegate-doctor.json")
    assert done.returncode == 1 and str(report) in done.stderr
    assert "check its cable" in report.read_text()
