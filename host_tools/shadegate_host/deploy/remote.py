"""What is done to one door over SSH, as pyinfra operations that each skip what is so already."""

import gzip
import json
import logging
import shlex
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paramiko import SSHException
from pyinfra.api.config import Config as PyinfraConfig
from pyinfra.api.exceptions import ConnectError, PyinfraError
from pyinfra.api.inventory import Inventory
from pyinfra.api.operation import add_op
from pyinfra.api.operations import run_ops
from pyinfra.api.state import State
from pyinfra.facts.deb import DebArch, DebPackages
from pyinfra.facts.files import Directory, File
from pyinfra.facts.server import OsRelease
from pyinfra.operations import apt, files, server

from shadegate.access.roster import Roster
from shadegate.errors import ShadegateError
from shadegate_host.deploy.door_config import KEY_FOLDER, STATE_FOLDER
from shadegate_host.deploy.on_door import BOOT_CONFIG, CURRENT, RELEASES, Patience, Report
from shadegate_host.deploy.release import SWITCH_SCRIPT, Release
from shadegate_host.site.inventory import SshTarget

log = logging.getLogger(__name__)

USER = "shadegate"
GROUPS = ["video", "gpio", "spi", "input"]
SYSTEMS = ("bookworm", "trixie")
PACKAGES = [
    "python3-evdev",
    "python3-lgpio",
    "python3-numpy",
    "python3-picamera2",
    "python3-spidev",
    "python3-venv",
]
KEEPALIVE_S = 15

_PYTHON = "/usr/bin/python3 -I"
_LAST_CHANGE = (
    "import json, sys; held = json.load(sys.stdin); "
    'print(json.dumps({"version": held["version"], "history": held.get("history", [])[-1:]}))'
)


class Connection:
    def __init__(self, door: str, target: SshTarget) -> None:
        self._door, self._target = door, target
        address = {"ssh_hostname": target.host, "ssh_user": target.user, "ssh_port": target.port}
        inventory = Inventory(([(door, address)], {}))  # type: ignore[no-untyped-call]
        self._state = State(inventory, PyinfraConfig(SUDO=True))  # type: ignore[no-untyped-call]
        self._host: Any = inventory.get_host(door)
        self.changes: list[str] = []

    def open(self) -> None:
        try:
            self._host.connect(show_errors=False, raise_exceptions=True)
        except ConnectError as error:
            raise ShadegateError(
                f"{error.args[0]}; check that `ssh` reaches {self._target.host} with your key"
            ) from error
        self._host.connector.client.get_transport().set_keepalive(KEEPALIVE_S)
        self._state.activate_host(self._host)

    def close(self) -> None:
        self._host.disconnect()
        self._host.connector.client.close()

    def fact(self, kind: type, **arguments: Any) -> Any:
        return self._host.get_fact(kind, **arguments)

    def ensure(self, change: str, operation: Callable[..., Any], **arguments: Any) -> None:
        """Run one operation at once, so that the next can depend on what it did."""
        self._state.ops[self._host].clear()
        self._state.is_executing = False
        outcome = add_op(self._state, operation, name=change, **arguments)[self._host]
        try:
            run_ops(self._state)
        except PyinfraError as error:
            raise ShadegateError(f"the step `{change}` failed: {outcome.stderr}") from error
        if outcome.did_change():
            self.changes.append(change)

    def shell(self, command: str, gzipped: bytes | None = None, user: str | None = None) -> str:
        """`gzipped` arrives on standard input in base64, so that no secret waits in a file."""
        feed = gzipped and b64encode(gzipped).decode()
        is_done, output = self._host.run_shell_command(
            command, _sudo=True, _sudo_user=user, _stdin=feed
        )
        if not is_done:
            raise ShadegateError(f"a command failed on the Pi: {output.stderr or command}")
        return output.stdout

    def say(self, doing: str) -> None:
        log.info("%s: %s", self._door, doing)


@contextmanager
def connected(door: str, target: SshTarget) -> Iterator[Connection]:
    connection = Connection(door, target)
    connection.open()
    try:
        connection.shell("true")  # so that a user who may not sudo is told that first
        yield connection
    except (OSError, EOFError, SSHException, PyinfraError) as error:
        raise ShadegateError(
            f"the connection failed ({error}); the Pi finishes or undoes a switch by itself, "
            "so run this again to see how it stands"
        ) from error
    finally:
        connection.close()


def deploy(pi: Connection, release: Release, roster: Roster, patience: Patience) -> Report:
    _require_raspberry_pi_os(pi)
    _install_packages(pi)
    _add_user(pi)
    _send_release(pi, release)
    path, is_synced = release.config.door.roster_file, release.config.mqtt is not None
    has_roster = bool(pi.fact(File, path=str(path)))
    # Before the switch, so that a revocation arrives even with a release that fails.
    is_ahead = has_roster and not is_synced and not _update_roster(pi, path, roster)
    pi.say(f"checking {release.name}")
    report = _switch(pi, f"{RELEASES / release.name / SWITCH_SCRIPT} activate", patience)
    # After it, when the Pi is known to be this site's door.
    needs_roster = report["release"] == release.name and roster.version > 0 and not has_roster
    if needs_roster and not is_synced:
        _send_roster(pi, path, roster)
    if is_ahead and "detail" not in report:
        report["detail"] = "its roster has changes that this folder lacks, and stays as it is"
    return report | {"awaits_sync": needs_roster and is_synced}


def roll_back(pi: Connection, patience: Patience) -> Report:
    if not pi.fact(File, path=str(CURRENT / SWITCH_SCRIPT)):
        raise ShadegateError("nothing has been deployed to it")
    pi.say("going back to the earlier release")
    return _switch(pi, f"{CURRENT / SWITCH_SCRIPT} roll-back", patience)


def _require_raspberry_pi_os(pi: Connection) -> None:
    # dpkg's architecture, since the 32-bit system boots a 64-bit kernel too.
    system, architecture = pi.fact(OsRelease).get("version_codename"), pi.fact(DebArch)
    has_boot_config = pi.fact(File, path=str(BOOT_CONFIG))
    if system not in SYSTEMS or architecture != "arm64" or not has_boot_config:
        raise ShadegateError(
            f"it runs {system} on {architecture}, {'with' if has_boot_config else 'without'} "
            f"{BOOT_CONFIG}; write 64-bit Raspberry Pi OS Bookworm or Trixie to its card"
        )


def _install_packages(pi: Connection) -> None:
    # Asked first, so that a door that has them needs no mirror.
    if set(PACKAGES) - set(pi.fact(DebPackages)):
        pi.say("installing packages, which takes some minutes")
        pi.ensure("packages", apt.packages, packages=PACKAGES, update=True, no_recommends=True)


def _add_user(pi: Connection) -> None:
    home = str(STATE_FOLDER)
    account = {"home": home, "shell": "/usr/sbin/nologin", "groups": GROUPS, "ensure_home": False}
    pi.ensure("user", server.user, user=USER, system=True, **account)
    pi.ensure("state folder", files.directory, path=home, user=USER, group=USER, mode="700")


def _send_release(pi: Connection, release: Release) -> None:
    folder = RELEASES / release.name
    if pi.fact(Directory, path=str(folder)):
        return
    pi.say(f"sending {release.name}")
    part = f"{folder}.part"
    steps = [
        f"umask 022 && rm -rf {part} && mkdir -p {part}/{KEY_FOLDER}",
        f"base64 -d | tar -xzm -C {part}",
        f"chown -R {USER}: {part}/{KEY_FOLDER} && chmod 700 {part}/{KEY_FOLDER}",
        f"sync --file-system {part} && mv -T {part} {folder}",
    ]
    pi.shell(" && ".join(steps), release.archive())
    pi.changes.append("release")


def _update_roster(pi: Connection, path: Path, roster: Roster) -> bool:
    """False if the door has changes that this roster lacks, which may be revocations."""
    asking = f"{_PYTHON} -c {shlex.quote(_LAST_CHANGE)} < {path}"
    held = Roster.model_validate_json(pi.shell(asking, user=USER))
    if (held.version, held.revision) == (roster.version, roster.revision):
        return True
    if follows := roster.follows(held):
        _send_roster(pi, path, roster)
    return follows


def _send_roster(pi: Connection, path: Path, roster: Roster) -> None:
    new = f"{path}.new"
    steps = f"umask 077 && base64 -d | gunzip > {new} && sync {new} && mv {new} {path}"
    pi.shell(steps, gzip.compress(roster.model_dump_json().encode()), USER)
    pi.changes.append("roster")


def _switch(pi: Connection, words: str, patience: Patience) -> Report:
    return json.loads(pi.shell(f"{_PYTHON} {words} {patience.steady_s} {patience.wait_s}"))
