"""Switches a door to another release. It travels in each release, and runs there as root.

It needs only the system's Python, and finishes even if the SSH connection is lost. It prints one
JSON line, and never touches the roster or the journal.
"""

import argparse
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

HOME = Path("/opt/shadegate")
RELEASES, VENVS = HOME / "releases", HOME / "venvs"
CURRENT, PREVIOUS = HOME / "current", HOME / "previous"  # both have passed the health check
RUNNING = Path("/run/shadegate-release")
BOOT_CONFIG = Path("/boot/firmware/config.txt")
KERNEL_COMMAND_LINE = Path("/boot/firmware/cmdline.txt")
SPI_DEVICE = Path("/dev/spidev0.0")

UNIT = "shadegate.service"
FORMER_KEYS_NAME = "former-site-keys.txt"  # in a release
# systemd prefers the first, and a reboot removes it.
TRIAL_UNIT, LASTING_UNIT = Path("/run/systemd/system"), Path("/usr/local/lib/systemd/system")
SPI_ON, UART_ON = "dtparam=spi=on", "dtparam=uart0=on"
BLOCK_BEGIN, BLOCK_END = "# Shadegate: begin (deploying rewrites this block)", "# Shadegate: end"
# A new door may be ready before its broker or its time server is.
OUTSIDE_FAULTS = frozenset({"broker", "clock"})
POLL_S = 0.5

_LAUNCHER = """\
#!{release}/venv/bin/python -I
import sys

sys.path.insert(0, "{release}/lib")
from shadegate.cli import main

sys.exit(main())
"""

Report = dict[str, Any]


class StepFailedError(Exception):
    pass


class HealthCheck(NamedTuple):
    steady_s: float  # how long a release must stay healthy
    wait_s: float  # how long it may take to get there


class Service(NamedTuple):
    pid: str | None  # None unless it is running
    faults: frozenset[str]


def activate(release: Path, health_check: HealthCheck) -> Report:
    current, before = _target(CURRENT), _service()
    if current:
        _require_same_door(current, release)
    rebuilt = prepare(release)
    if not rebuilt and before.pid and release == current == _target(RUNNING):
        return _commit(release, before, "unchanged")
    if SPI_ON in _boot_lines(release) and not SPI_DEVICE.exists():
        _set_boot_pins(release)
        raise StepFailedError("SPI is now on in config.txt; reboot this Pi and deploy again")
    has_new_keys = current is not None and _keys(current) != _keys(release)
    return _switch(release, "deployed", health_check) | {"has_new_keys": has_new_keys}


def roll_back(health_check: HealthCheck) -> Report:
    current, previous = _target(CURRENT), _target(PREVIOUS)
    if not (current and previous):
        raise StepFailedError("it has no earlier release to go back to")
    # The old configuration comes back too, and on new wiring it could hold the door open.
    if (_wiring(previous), _keys(previous)) != (_wiring(current), _keys(current)):
        raise StepFailedError(
            "the lock's wiring, the switches or the keys have changed since the earlier release; "
            "deploy that version of Shadegate with today's doors.toml instead"
        )
    prepare(previous)
    return _switch(previous, "rolled_back", health_check)


def prepare(release: Path) -> bool:
    """Give a release its libraries and its launcher. False if it had them already."""
    venv = _venv_for((release / "requirements.txt").read_text())
    if _target(release / "venv") == venv:
        return False
    _write(release / "shadegate", _LAUNCHER.format(release=release), 0o755)
    _run(sys.executable, "-m", "compileall", "-q", release / "lib")
    _link(release / "venv", venv)
    return True


def _venv_for(requirements: str) -> Path:
    """Releases that need the same libraries share them, and then install without a network."""
    # picamera2 is built against the system's NumPy, and does not import beside another.
    wanted = [f"numpy=={version('numpy')}", *requirements.splitlines()]
    venv = VENVS / hashlib.sha256(repr((sys.version_info[:2], wanted)).encode()).hexdigest()[:12]
    if not (venv / "complete").exists():
        _run(sys.executable, "-m", "venv", "--clear", "--system-site-packages", venv)
        pip = venv / "bin/python", "-m", "pip", "install", "--quiet", "--no-cache-dir"
        _run(*pip, "--only-binary=:all:", *wanted)
        _run("sync", "--file-system", venv)
        _write(venv / "complete", "")
    return venv


def _switch(release: Path, result: str, health_check: HealthCheck) -> Report:
    before, began_s = _service(), time.time()
    # A fault that the door had already is not the new release's doing.
    excused = (before.faults if before.pid else OUTSIDE_FAULTS) | _new_links(release)
    try:
        _start(release)
        after = _await_health(excused, health_check)
    except (StepFailedError, OSError) as error:
        log = _output("journalctl", "-u", UNIT, "-n", "15", "-o", "cat", f"--since=@{began_s:.0f}")
        return _recover(release, f"{release.name} failed: {error}\n{log}".strip())
    current = _target(CURRENT)
    _link(CURRENT, release)
    if result == "rolled_back":
        PREVIOUS.unlink()
    elif current and current != release:
        _link(PREVIOUS, current)
    return _commit(release, after, result)


def _new_links(release: Path) -> set[str]:
    """An OSDP link that is new may need a reboot and pairing, and both need this release."""
    current = _target(CURRENT)
    old, new = _config(current) if current else {}, _config(release)
    return {
        fault
        for table, fault in (("panel", "panel"), ("cards", "card_reader"))
        if new.get(table, {}).get("osdp") not in (None, old.get(table, {}).get("osdp"))
    }


def _start(release: Path) -> None:
    # First, so that the old release's stop hook still finds its own pins.
    _output("systemctl", "stop", UNIT)
    _link(RUNNING, release)
    _link(Path("/etc/shadegate"), RUNNING)
    _link(Path("/usr/local/bin/shadegate"), RUNNING / "shadegate")
    _write(TRIAL_UNIT / UNIT, (release / UNIT).read_text())
    _run("systemctl", "daemon-reload")
    _run("systemctl", "start", UNIT)


def _await_health(excused: frozenset[str], health_check: HealthCheck) -> Service:
    pid, began_s = _service().pid, time.monotonic()
    well_since_s = began_s
    while True:
        time.sleep(POLL_S)
        service, now_s = _service(), time.monotonic()
        if not pid or service.pid != pid:
            raise StepFailedError("it stopped soon after it started")
        if faults := service.faults - excused:
            well_since_s = now_s
            if now_s - began_s > health_check.wait_s:
                raise StepFailedError(f"it reports faults in: {', '.join(sorted(faults))}")
        elif now_s - well_since_s >= health_check.steady_s:
            return service


def _recover(failed: Path, detail: str) -> Report:
    if not (current := _target(CURRENT)):
        # It stays installed, so that `shadegate doctor` can look for the cause.
        _output("systemctl", "stop", UNIT)
        _set_boot_pins(failed)
        return {"result": "failed", "release": None, "detail": detail}
    try:
        _start(current)
    except StepFailedError as error:
        raise StepFailedError(f"{detail}\n{current.name} does not start either: {error}") from error
    return _commit(current, _service(), "reverted") | {"faults": [], "detail": detail}


def _commit(release: Path, service: Service, result: str) -> Report:
    """Make the running release the one that the Pi boots into. Writes only what differs."""
    rule = (release / "shadegate.tmpfiles.conf").read_text()
    _write(Path("/etc/tmpfiles.d/shadegate.conf"), rule)
    if _write(LASTING_UNIT / UNIT, (release / UNIT).read_text()) or (TRIAL_UNIT / UNIT).exists():
        (TRIAL_UNIT / UNIT).unlink(missing_ok=True)
        _run("systemctl", "daemon-reload")
    if _output("systemctl", "is-enabled", UNIT) != "enabled":
        _run("systemctl", "enable", UNIT)
    reboot = _set_boot_pins(release)
    _prune()
    faults = sorted(service.faults)
    return {"result": result, "release": release.name, "faults": faults, "reboot": reboot}


def _prune() -> None:
    kept = {_target(CURRENT), _target(PREVIOUS)}
    kept |= {_target(release / "venv") for release in kept if release}
    for folder in {*RELEASES.iterdir(), *VENVS.iterdir()} - kept:
        shutil.rmtree(folder)


def _set_boot_pins(release: Path) -> bool:
    text = BOOT_CONFIG.read_bytes().decode(errors="surrogateescape")
    is_changed = _write(BOOT_CONFIG, with_block(text, _boot_lines(release)), mode=None)
    if UART_ON in _boot_lines(release):
        words = without_serial_console(KERNEL_COMMAND_LINE.read_text())
        is_changed |= _write(KERNEL_COMMAND_LINE, words, mode=None)
    return is_changed


def without_serial_console(command_line: str) -> str:
    """It would put a login prompt on the RS-485 cable."""
    return re.sub(r"(?<!\S)console=(serial0|ttyAMA0)\b\S* ?", "", command_line)


def with_block(config_text: str, lines: list[str]) -> str:
    """config.txt with Shadegate's block set to `lines`, and all else as it was."""
    block = "\n".join([BLOCK_BEGIN, "[all]", *lines, BLOCK_END])
    old = f"{re.escape(BLOCK_BEGIN)}(?:(?!{re.escape(BLOCK_BEGIN)}).)*?{re.escape(BLOCK_END)}"
    text, found = re.subn(old, lambda _: block, config_text, flags=re.DOTALL)
    return text if found else f"{config_text}\n{block}\n"


def _boot_lines(release: Path) -> list[str]:
    return (release / "config.txt").read_text().splitlines()


def _wiring(release: Path) -> tuple[object, ...]:
    return _boot_lines(release)[0], _config(release).get("inputs")


def _keys(release: Path) -> tuple[object, ...]:
    files = {path.name: path.read_bytes() for path in release.glob("keys/*key*")}
    return files, _config(release)["commands"]["site_key"]


def _require_same_door(current: Path, release: Path) -> None:
    old, new = _config(current), _config(release)
    own_keys = [new["commands"]["site_key"], *(release / FORMER_KEYS_NAME).read_text().split()]
    if old["commands"]["site_key"] not in own_keys:
        raise StepFailedError("this Pi belongs to another site; check SITE, or write its card anew")
    if (name := old["door"]["name"]) != new["door"]["name"]:
        raise StepFailedError(f"this Pi is the door {name}; check its host in doors.toml")


def _config(release: Path) -> dict[str, Any]:
    return tomllib.loads((release / "door.toml").read_text("utf-8"))


def _service() -> Service:
    lines = _output("systemctl", "show", UNIT, "--property=ActiveState,MainPID,StatusText")
    shown = dict(line.partition("=")[::2] for line in lines.splitlines())
    faults = shown.get("StatusText", "").partition("faults: ")[2].split()
    is_running = shown.get("ActiveState") == "active"
    return Service(shown["MainPID"] if is_running else None, frozenset(faults))


def _target(link: Path) -> Path | None:
    return link.resolve() if link.exists() else None


def _link(link: Path, target: Path) -> None:
    if not (link.is_symlink() and link.readlink() == target):
        _draft_of(link).symlink_to(target)
        _put_in_place(link)


def _write(path: Path, text: str, mode: int | None = 0o644) -> bool:
    """False if it was so already. The boot partition is FAT, which has no modes."""
    content = text.encode(errors="surrogateescape")
    if path.exists() and path.read_bytes() == content:
        return False
    draft = _draft_of(path)
    draft.write_bytes(content)
    if mode:
        draft.chmod(mode)
    _put_in_place(path)
    return True


def _draft_of(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    return draft


def _put_in_place(path: Path) -> None:
    """Whole or not at all, and only once everything before it is on the card."""
    _run("sync", "--file-system", path.parent)
    path.with_name(f"{path.name}.new").replace(path)
    _run("sync", "--file-system", path.parent)


def _run(*words: str | Path) -> None:
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        said = (done.stdout + done.stderr).strip()[-2000:]
        raise StepFailedError(f"`{' '.join(map(str, words))}` failed: {said}")


def _output(*words: str) -> str:
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    return done.stdout.strip()


def _carry_out(action: str, health_check: HealthCheck) -> Report:
    try:
        fcntl.flock(os.open(HOME, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise StepFailedError("another deploy is at work on it; wait, then try again") from None
    if action == "roll-back":
        return roll_back(health_check)
    return activate(Path(__file__).resolve().parent, health_check)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["activate", "roll-back"])
    parser.add_argument("steady_s", type=float)
    parser.add_argument("wait_s", type=float)
    arguments = parser.parse_args()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.umask(0o022)
    try:
        report = _carry_out(arguments.action, HealthCheck(arguments.steady_s, arguments.wait_s))
    except (StepFailedError, OSError) as error:
        current = _target(CURRENT)
        report = {"result": "failed", "release": current and current.name, "detail": str(error)}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
