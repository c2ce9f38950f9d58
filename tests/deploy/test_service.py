"""The systemd unit, and what the daemon tells systemd."""

import os
import re
import shutil
import signal
import socket
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

from shadegate.notifier import FEED_EVERY_S
from shadegate_host.demo.broker import LOOPBACK

UNIT = files("shadegate_host.systemd") / "shadegate.service"

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this needs systemd")


def analyze(*words):
    done = subprocess.run(["systemd-analyze", *words], capture_output=True, text=True)
    return done.stdout + done.stderr


def values(key):
    return " ".join(re.findall(f"^{key}=(.*)", UNIT.read_text(), re.MULTILINE)).split()


@needs_systemd
def test_the_exposure_is_low():
    report = analyze("security", "--offline=true", UNIT)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 3.0


@needs_systemd
def test_systemd_knows_every_setting():
    lines = analyze("verify", "--man=no", UNIT).splitlines()
    assert [line for line in lines if "shadegate" in line and "not executable" not in line] == []


def test_the_sandbox_leaves_the_hardware_and_the_clock_within_reach():
    classes = {"video4linux", "media", "dma_heap", "gpiochip", "spi", "input", "ttyAMA", "ttyUSB"}
    assert {f"char-{name}" for name in classes} <= set(values("DeviceAllow"))
    assert set(values("SupplementaryGroups")) == {"video", "gpio", "spi", "input", "dialout"}
    assert "clock_adjtime" in values("SystemCallFilter")
    for blinding in ("PrivateDevices", "PrivateUsers", "ProtectClock", "ProcSubset"):
        assert values(blinding) == []
    assert int(values("WatchdogSec")[0]) >= 2 * FEED_EVERY_S


@pytest.fixture
def systemd(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind("")  # the kernel picks an abstract name
        notices.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{notices.getsockname()[1:].decode()}")
        yield notices


def await_notice(systemd, wanted):
    assert any(systemd.recv(4096).decode() == wanted for _ in range(60))


def pending(systemd, for_s):
    """What comes until there is a silence this long, but no more than a few."""
    systemd.settimeout(for_s)
    try:
        for _ in range(15):
            yield systemd.recv(4096)
    except TimeoutError:
        return


def test_the_door_reports_its_faults(systemd, door):
    door.start()
    await_notice(systemd, "READY=1\nSTATUS=healthy")
    door.set_clock(3600)
    await_notice(systemd, "READY=1\nSTATUS=faults: clock")


def test_a_door_is_not_called_healthy_before_its_camera_has_been_tried(systemd, door, model_folder):
    door.configure("door", entry=["face", "card"], model_folder=str(model_folder))
    door.pi.change(camera="missing")
    door.start()
    notices = iter(lambda: systemd.recv(4096).decode(), None)
    assert next(each for each in notices if "READY" in each) == "READY=1\nSTATUS=faults: camera"


def test_a_broker_that_is_down_is_a_fault(systemd, door, broker):
    door.configure("mqtt", host=LOOPBACK, port=broker.port)
    door.start()
    await_notice(systemd, "READY=1\nSTATUS=healthy")
    broker.stop()
    await_notice(systemd, "READY=1\nSTATUS=faults: broker")


def test_only_the_locks_loop_feeds_the_watchdog(systemd, door):
    door.start()
    await_notice(systemd, "READY=1\nSTATUS=healthy")
    await_notice(systemd, "WATCHDOG=1")
    pid = door.process.pid
    lock_pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
    os.kill(lock_pid, signal.SIGSTOP)
    try:
        assert len(list(pending(systemd, 2.5 * FEED_EVERY_S))) < 15
    finally:
        os.kill(lock_pid, signal.SIGCONT)
    systemd.settimeout(60)
    await_notice(systemd, "WATCHDOG=1")
