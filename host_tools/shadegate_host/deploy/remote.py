"""What is done to one door over SSH, as pyinfra operations that each skip what is so already."""

import gzip
import json
from collections.abc import Collection
from typing import NamedTuple

from pyinfra.facts.deb import DebArch, DebPackages
from pyinfra.facts.files import Directory, File
from pyinfra.facts.server import OsRelease
from pyinfra.operations import apt, files, server

from shadegate.access.roster import Roster
from shadegate.errors import ShadegateError
from shadegate_host.deploy import door_roster
from shadegate_host.deploy.connection import PYTHON, Connection, connected
from shadegate_host.deploy.door_config import KEY_FOLDER, STATE_FOLDER, USER
from shadegate_host.deploy.on_door import (
    BOOT_CONFIG,
    CURRENT,
    PREVIOUS,
    RELEASES,
    HealthCheck,
    Report,
)
from shadegate_host.deploy.release import SWITCH_SCRIPT, Release

GROUPS = ["video", "gpio", "spi", "input", "dialout"]
SYSTEMS = ("bookworm", "trixie")
PACKAGES = [
    "python3-evdev",
    "python3-lgpio",
    "python3-numpy",
    "python3-picamera2",
    "python3-spidev",
    "python3-venv",
]


class Plan(NamedTuple):
    """All that a deploy brings to a door, but for its release."""

    roster: Roster
    health_check: HealthCheck
    may_lose_face: Collection[str]  # the ids of those whom the door need no longer recognise
    only_ssh_keys: list[str] | None


def deploy(pi: Connection, release: Release, plan: Plan) -> Report:
    _require_raspberry_pi_os(pi)
    _install_packages(pi)
    _add_user(pi)
    _send_release(pi, release)
    is_synced, held = release.config.mqtt is not None, door_roster.held_roster(pi)
    is_ahead = False
    if held and not is_synced:
        # Before the switch, so that a revocation arrives even with a release that fails.
        roster_format = door_roster.needs_of(pi, CURRENT).roster_format
        is_ahead = not door_roster.update(pi, plan.roster, roster_format)
    if lost := door_roster.would_lose_face(pi, release.needs).difference(plan.may_lose_face):
        raise ShadegateError(
            f"it stays as it is, since {len(lost)} people on its roster would lose entry by face; "
            "bring this folder and the door into step with `shadegate-host sync`, and deploy again"
        )
    pi.say(f"checking {release.name}")
    report = _switch(pi, f"{RELEASES / release.name / SWITCH_SCRIPT} activate", plan.health_check)
    # The rest waits until now, when the Pi is known to be this site's door.
    runs_release = report["release"] == release.name
    if runs_release and plan.roster.version and not is_synced:
        is_ahead = not door_roster.update(pi, plan.roster, release.needs.roster_format)
    if plan.only_ssh_keys and report["result"] != "failed":
        replace_ssh_keys(pi, plan.only_ssh_keys)
    if is_ahead and "detail" not in report:
        report["detail"] = "its roster has changes that this folder lacks, and stays as it is"
    has_stale_roster = report.pop("has_new_keys", False) or not held
    needs_sync = runs_release and is_synced and plan.roster.version > 0 and has_stale_roster
    return report | {"awaits_sync": needs_sync}


def roll_back(pi: Connection, health_check: HealthCheck) -> Report:
    if not pi.fact(File, path=str(CURRENT / SWITCH_SCRIPT)):
        raise ShadegateError("nothing has been deployed to it")
    pi.say("going back to the earlier release")
    needs = door_roster.needs_of(pi, PREVIOUS)
    lost = door_roster.would_lose_face(pi, needs)
    whole = door_roster.narrow(pi, needs.roster_format)
    report = _switch(pi, f"{CURRENT / SWITCH_SCRIPT} roll-back", health_check)
    if whole and report["result"] != "rolled_back":
        door_roster.send(pi, whole)
    if lost and report["result"] == "rolled_back":
        pi.say(f"{len(lost)} people who were enrolled since the upgrade now need a card here")
    return report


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


def replace_ssh_keys(pi: Connection, keys: list[str]) -> None:
    """The old ones come back unless this computer can still log in."""
    path = '"$(getent passwd "$SUDO_USER" | cut -d: -f6)/.ssh/authorized_keys"'

    def write(text: str) -> None:
        steps = f'f={path} && cp -p "$f" "$f.new" && base64 -d | gunzip > "$f.new"'
        pi.shell(
            f'{steps} && sync "$f.new" && mv "$f.new" "$f" && sync', gzip.compress(text.encode())
        )

    before, wanted = pi.shell(f"cat {path}"), "\n".join(keys)
    if before == wanted:
        return
    write(f"{wanted}\n")
    try:
        with connected(pi.door, pi.target):
            pi.changes.append("ssh keys")
    except ShadegateError as error:
        write(f"{before}\n")
        raise ShadegateError(
            "its SSH keys stay as they were, since this computer cannot log in with the new one; "
            "add that key to ssh-agent or ~/.ssh/config, and deploy again"
        ) from error


def _switch(pi: Connection, words: str, check: HealthCheck) -> Report:
    return json.loads(pi.shell(f"{PYTHON} {words} {check.steady_s} {check.wait_s}"))
