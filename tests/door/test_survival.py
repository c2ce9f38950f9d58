"""The running daemon, when it starts with a fault or a part of it hangs."""

import os
import signal
import socket
import threading
import time

import pytest

from shadegate.errors import ShadegateError
from shadegate.outputs.lock import DAEMON_SILENCE_S
from shadegate.parts import Part
from support.broker import eventually
from support.damage import cut, empty
from support.running_door import EMERGENCY, EXIT, RELAY, pause, start_online


def test_with_every_file_damaged_a_door_alarms_lets_people_out_and_can_be_mended(door, building):
    start_online(door, building)
    door.stop()
    roster = door.roster_file.read_bytes()
    for file in door.roster_file.parent.iterdir():
        (cut if file.suffix == ".sqlite3" else empty)(file)
    start_online(door, building)
    building.expect("state", alarms=["journal_damaged", "roster_damaged", "roster_rejected"])
    door.await_pulse(lambda: door.set_switch(EXIT, True))
    door.show_card("bo")
    building.expect("audit", reason="unknown_card")
    door.roster_file.write_bytes(roster)
    eventually(lambda: "roster_rejected" not in building.latest("state")["alarms"])
    door.await_pulse(lambda: door.show_card("bo"))


def test_with_a_read_only_folder_a_door_alarms_and_admits_again_once_it_can_write(door, building):
    if os.geteuid() == 0:  # root would write to it even so
        door.wrapper = "setpriv", "--bounding-set=-dac_override"
    door.roster_file.parent.chmod(0o500)
    start_online(door, building)
    building.expect("alarm", alarm="journal_failed", active=True)
    door.show_card("bo")
    building.expect("decision", reason="journal_failed")
    assert not door.relay
    door.await_pulse(lambda: door.set_switch(EXIT, True))
    door.roster_file.parent.chmod(0o700)
    building.expect("audit", event="exit_button")
    building.expect("alarm", alarm="journal_failed", active=False)
    door.await_pulse(lambda: door.show_card("bo"))


def test_a_journal_that_is_replaced_under_a_running_door_reaches_the_broker(door, building):
    start_online(door, building)
    first = building.expect("audit", event="started")["journal"]
    (door.folder / "state" / "journal.sqlite3").unlink()
    assert building.expect("audit", event="journal_replaced", seq=1)["journal"] != first
    door.await_pulse(lambda: door.show_card("bo"))
    building.expect("audit", granted=True)


def test_an_emergency_release_outlasts_a_daemon_that_cannot_start(door, monkeypatch, tmp_path):
    (tmp_path / "broken/paho").mkdir(parents=True)
    (tmp_path / "broken/paho/__init__.py").write_text("raise RuntimeError('a damaged library')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "broken"))
    door.set_switch(EMERGENCY, True)
    door.launch()
    eventually(lambda: "a damaged library" in door.log)
    pause()
    assert [change.level for change in door.relay] == [1] and door.process.poll() is None
    door.set_switch(EMERGENCY, False)
    assert door.wait() != 0 and not door.pi.board.level(RELAY)


def test_cards_work_when_the_models_runtime_is_damaged(door, building, monkeypatch, tmp_path):
    (tmp_path / "broken/ai_edge_litert").mkdir(parents=True)
    (tmp_path / "broken/ai_edge_litert/__init__.py").write_text("raise OSError('damaged')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "broken"))
    door.configure("door", entry=["face", "card"])
    start_online(door, building)
    building.expect("alarm", alarm="camera_failed", active=True)
    door.await_pulse(lambda: door.show_card("bo"))


def test_a_daemon_that_hangs_lets_the_watchdog_go_unfed(door, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{systemd.getsockname()[1:].decode()}")
        door.start()
        systemd.settimeout(60)
        eventually(lambda: systemd.recv(4096) == b"WATCHDOG=1")
        os.kill(door.process.pid, signal.SIGSTOP)
        give_up_s = time.monotonic() + 3 * DAEMON_SILENCE_S
        systemd.settimeout(2.5)
        with pytest.raises(TimeoutError):
            while time.monotonic() < give_up_s:
                systemd.recv(4096)
        door.await_pulse(lambda: door.set_switch(EXIT, True))


def test_a_part_that_fails_is_run_again_and_one_that_hangs_ends_the_daemon(monkeypatch):
    monkeypatch.setattr("shadegate.parts.RETRY_S", 0.01)
    runs, stuck = [], threading.Event()

    def loop(stop):
        runs.append(stop)
        if len(runs) == 1:
            raise ShadegateError("unplugged")
        stuck.wait()

    part = Part("camera", loop, hung_after_s=0.2)
    eventually(lambda: len(runs) == 2)
    with pytest.raises(ShadegateError, match="the camera loop has hung"):
        eventually(part.require_heartbeat)
    stuck.set()
    part.stop()
