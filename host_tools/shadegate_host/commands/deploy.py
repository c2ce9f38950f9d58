"""`shadegate-host deploy`: install or upgrade doors over SSH."""

import argparse
import logging
from functools import partial
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate_host.commands.delivery import show_taken_in
from shadegate_host.deploy import remote
from shadegate_host.deploy.boot_pins import releases_at_power_on
from shadegate_host.deploy.door_config import DoorConfig, door_config
from shadegate_host.deploy.door_models import DoorModels
from shadegate_host.deploy.release import make_release
from shadegate_host.deploy.rollout import Job, announce, one_first
from shadegate_host.deploy.selection import (
    add_door_arguments,
    known_or_new_door,
    note_last_deployed,
    patience_of,
)
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.history import Actor
from shadegate_host.site.inventory import INVENTORY_NAME, load_inventory
from shadegate_host.site.service import Site
from shadegate_host.site.sync import sync
from shadegate_host.weights.obtain import obtain_each

log = logging.getLogger(__name__)

SYNC_WAIT_S = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_door_arguments(parser, "every door, one of them first")
    parser.add_argument(
        "--models",
        type=Path,
        metavar="DIR",
        help="take dlib's weights file, or finished models, from here instead of from their makers",
    )


def run(arguments: argparse.Namespace) -> int:
    site = Site.open_or_create(arguments.site)
    all_well, deployed, without_roster = True, [], []
    for report in one_first(_jobs(site, arguments), arguments.at_once):
        if report.pop("awaits_sync", False):
            without_roster.append(report["door"])
        all_well &= announce(report)
        if report["result"] == "deployed":
            deployed.append(report["door"])
            note_last_deployed(site, deployed)
    if without_roster:
        all_well &= _sync_first_roster(site, without_roster)
    return 0 if all_well else 1


def _sync_first_roster(site: Site, doors: list[str]) -> bool:
    """By way of the broker, which first takes in revocations that this folder may lack."""
    try:
        with connected(broker_settings(site, None)) as broker:
            report = sync(site, broker, Actor("deploy", "deploy"), SYNC_WAIT_S)
        show_taken_in(report)
        results = report.doors
        problems = [f"{r.door}: {r.detail}" for r in results if r.door in doors and not r.applied]
    except ShadegateError as error:
        problems = [str(error)]
    for problem in problems:
        log.error("the first roster has not arrived (%s); run `shadegate-host sync`", problem)
    return not problems


def _jobs(site: Site, arguments: argparse.Namespace) -> list[Job]:
    """Every door's configuration and models are checked before any door is touched."""
    named = [known_or_new_door(site, text) for text in arguments.doors]
    inventory = load_inventory(site.folder)
    doors = {name: door_config(site, inventory, name) for name in named or inventory.doors}
    if not doors:
        raise ShadegateError(
            f"{site.folder / INVENTORY_NAME} lists no doors; name one, as in HOST=pi@door1"
        )
    roster, patience, jobs = site.roster(), patience_of(arguments), []
    if not roster.people:
        log.warning("nobody is enrolled in %s yet, so its doors will admit nobody", site.folder)
    uses_camera = any(door.config.door.uses_camera for door in doors.values())
    models = DoorModels(_obtain_models(site, arguments.models)) if uses_camera else None
    for name, door in doors.items():
        _warn_of_risks(door)
        release = make_release(door, models.files_for(door) if models else {})
        work = partial(remote.deploy, release=release, roster=roster, patience=patience)
        jobs.append(Job(name, inventory.doors[name].target, work))
    return jobs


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
