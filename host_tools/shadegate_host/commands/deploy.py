"""`shadegate-host deploy`: install or upgrade doors over SSH."""

import argparse
import logging
import sys
from functools import partial
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate.vision.manifest import manifest
from shadegate_host.commands.delivery import show_taken_in
from shadegate_host.commands.options import actor_of
from shadegate_host.deploy import remote
from shadegate_host.deploy.boot_pins import releases_at_power_on
from shadegate_host.deploy.door_config import DoorConfig, door_config
from shadegate_host.deploy.door_models import DoorModels
from shadegate_host.deploy.first_boot import read_public_keys
from shadegate_host.deploy.model_change import survey
from shadegate_host.deploy.release import Release, make_release
from shadegate_host.deploy.rollout import Job, announce, one_first
from shadegate_host.deploy.selection import (
    add_door_arguments,
    health_check_of,
    known_or_new_door,
    note_last_deployed,
)
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.inventory import INVENTORY_NAME, SshTarget, load_inventory
from shadegate_host.site.service import Site
from shadegate_host.site.sync import sync
from shadegate_host.site.wording import plain
from shadegate_host.weights.obtain import obtain_each

log = logging.getLogger(__name__)

SYNC_WAIT_S = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_door_arguments(parser, "every door, one of them first")
    parser.add_argument(
        "--models",
        type=Path,
        metavar="DIR",
        help="take the models from here instead of from their makers",
    )
    parser.add_argument(
        "--accept-lost-faces",
        action="store_true",
        help="go on without asking, though some people have no template for this release's model",
    )
    parser.add_argument(
        "--only-ssh-key",
        type=Path,
        metavar="FILE",
        help="make the public keys in this file the only ones that log in to each door",
    )


def run(arguments: argparse.Namespace) -> int:
    site = Site.open_or_create(arguments.site)
    ssh_keys = read_public_keys(arguments.only_ssh_key) if arguments.only_ssh_key else None
    releases = _releases(site, arguments)
    doors = load_inventory(site.folder).doors
    targets = {name: doors[name].target for name in releases}
    may_lose_face = _prepare_faces(site, releases, targets, arguments)
    roster = site.roster()
    if not roster.people:
        log.warning("nobody is enrolled in %s yet, so its doors will admit nobody", site.folder)
    plan = remote.Plan(roster, health_check_of(arguments), may_lose_face, ssh_keys)
    jobs = [
        Job(name, targets[name], partial(remote.deploy, release=release, plan=plan))
        for name, release in releases.items()
    ]
    all_well, deployed, without_roster = True, [], []
    for report in one_first(jobs, arguments.at_once):
        if report.pop("awaits_sync", False):
            without_roster.append(report["door"])
        all_well &= announce(report)
        if report["result"] == "deployed":
            deployed.append(report["door"])
            note_last_deployed(site, deployed)
    if without_roster:
        all_well &= _sync(site, without_roster, arguments)
    if all_well and all(name in releases and not releases[name].config.mqtt for name in doors):
        site.note_delivery(roster.revision, actor_of(arguments))
    return 0 if all_well else 1


def _releases(site: Site, arguments: argparse.Namespace) -> dict[str, Release]:
    """Every door's configuration and models are checked before any door is touched."""
    named = [known_or_new_door(site, text) for text in arguments.doors]
    inventory = load_inventory(site.folder)
    doors = {name: door_config(site, inventory, name) for name in named or inventory.doors}
    if not doors:
        raise ShadegateError(
            f"{site.folder / INVENTORY_NAME} lists no doors; name one, as in HOST=pi@door1"
        )
    uses_camera = any(door.config.door.uses_camera for door in doors.values())
    models = DoorModels(_obtain_models(site, arguments.models)) if uses_camera else None
    releases = {}
    for name, door in doors.items():
        _warn_of_risks(door)
        files = models.files_for(door) if models else {}
        releases[name] = make_release(door, files, site.former_keys())
    return releases


def _prepare_faces(
    site: Site,
    releases: dict[str, Release],
    targets: dict[str, SshTarget],
    arguments: argparse.Namespace,
) -> set[str]:
    """Before a change of recognition model. Returns the ids of those who may lose entry by face."""
    by_door = survey(site.roster(), releases, targets, arguments.at_once)
    if not by_door:
        return set()
    # So that the doors have the new templates, and this folder has all who are on the doors.
    if synced := [name for name in by_door if releases[name].config.mqtt]:
        _sync(site, synced, arguments)
    embedder = manifest()["models"]["embedder"]["id"]
    if people := site.without_template(embedder):
        _get_agreement([plain(f"{person.name} ({person.id})") for person in people], arguments)
    return {person.id for person in site.roster().people if not person.templates.get(embedder)}


def _get_agreement(people: list[str], arguments: argparse.Namespace) -> None:
    log.warning(
        "this release recognises faces with another model. These people (%d) have no template "
        "for it, and would lose entry by face and by card plus face:\n  %s",
        *(len(people), "\n  ".join(people)),
    )
    if arguments.accept_lost_faces:
        return
    if sys.stdin.isatty():
        print("Switch the doors all the same? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in {"y", "yes"}:
            return
    raise ShadegateError(
        "no door was switched. Run `shadegate-host enrol` again with their photos, or agree with "
        "--accept-lost-faces (make deploy ACCEPT_LOST_FACES=yes)"
    )


def _sync(site: Site, doors: list[str], arguments: argparse.Namespace) -> bool:
    """By way of the broker, which first takes in revocations that this folder may lack."""
    try:
        with connected(broker_settings(site, None)) as broker:
            report = sync(site, broker, actor_of(arguments), SYNC_WAIT_S)
    except ShadegateError as error:
        log.error("the roster has not been sent (%s); run `shadegate-host sync`", error)
        return False
    show_taken_in(report)
    pending = [result for result in report.doors if result.door in doors and not result.applied]
    for result in pending:
        log.error("%s lacks the roster (%s); run `shadegate-host sync`", result.door, result.detail)
    return not (pending or report.conflicts)


def _obtain_models(site: Site, supplied: Path | None) -> Path:
    """In a folder of the site's own, since the demo fills the usual one from a copy."""
    folder = site.folder / "models"
    list(obtain_each(folder, supplied, ask_maker=True, allow_copy=False))
    return folder


def _warn_of_risks(door: DoorConfig) -> None:
    name = door.config.door.name
    if not door.config.mqtt:
        log.warning("%s has no broker, so only another deploy can revoke anyone there", name)
    if releases_at_power_on(door.config):
        log.warning(
            "%s: at power-on the Pi pulls GPIO%d to the level that releases this lock, until "
            "config.txt is read; fit a resistor that holds it at rest (docs/hardware.md)",
            *(name, door.config.lock.pin),
        )
