"""Which doors a command is for."""

import argparse
from typing import Literal

import tomlkit

from shadegate.errors import ShadegateError
from shadegate.store.roster_file import write_private
from shadegate.strict import DoorName, Strict, load_toml
from shadegate_host.arguments import whole_number
from shadegate_host.commands.options import add_site_argument
from shadegate_host.deploy.on_door import HealthCheck
from shadegate_host.site.inventory import (
    INVENTORY_NAME,
    Inventory,
    SshTarget,
    add_door,
    load_inventory,
)
from shadegate_host.site.service import Site

LAST_DEPLOY_NAME = "last-deploy.toml"


class LastDeploy(Strict):
    format: Literal[1] = 1
    doors: tuple[DoorName, ...] = ()


def add_door_arguments(parser: argparse.ArgumentParser, by_default: str) -> None:
    add_site_argument(parser)
    parser.add_argument(
        "doors",
        nargs="*",
        metavar="DOOR",
        help=f"a name from {INVENTORY_NAME}, or USER@HOST (default: {by_default})",
    )
    for option, default, unit, meaning in (
        ("--at-once", 8, "N", "doors changed at the same time"),
        ("--steady-s", 15, "S", "how long a release must stay healthy"),
        ("--wait-s", 60, "S", "how long it may take to become healthy"),
    ):
        explained = f"{meaning} (default: {default})"
        parser.add_argument(
            option, type=whole_number(1, 600), default=default, metavar=unit, help=explained
        )


def health_check_of(arguments: argparse.Namespace) -> HealthCheck:
    return HealthCheck(arguments.steady_s, arguments.wait_s)


def find_door(inventory: Inventory, text: str) -> str | None:
    """By its name, or by its host."""
    if text in inventory.doors:
        return text
    wanted = target_of(text)
    for name, door in inventory.doors.items():
        if (door.target.host, door.target.port) == (wanted.host, wanted.port):
            if wanted.user not in {None, door.target.user}:
                raise ShadegateError(f"{INVENTORY_NAME} has {name} at {door.host}; use that user")
            return name
    return None


def known_door(inventory: Inventory, text: str) -> str:
    if name := find_door(inventory, text):
        return name
    raise ShadegateError(f"{INVENTORY_NAME} has no door {text}; check the name, or add it there")


def known_or_new_door(site: Site, text: str) -> str:
    """Only USER@HOST adds a door, so that a mistyped name adds none. It takes the host's name."""
    inventory = load_inventory(site.folder)
    if "@" not in text or find_door(inventory, text):
        return known_door(inventory, text)
    host = target_of(text).host
    is_address = ":" in host or host.replace(".", "").isdigit()
    name = host.replace(".", "-").replace(":", "-").strip("-") if is_address else host.split(".")[0]
    add_door(site.folder, name, text)
    return name


def last_deployed(site: Site) -> tuple[str, ...]:
    path = site.folder / LAST_DEPLOY_NAME
    return load_toml(path, LastDeploy, "docs/deploy.md").doors if path.exists() else ()


def note_last_deployed(site: Site, doors: list[str]) -> None:
    """So that a plain rollback leaves alone the doors that the last deploy did not change."""
    text = tomlkit.dumps(LastDeploy(doors=tuple(doors)).model_dump())
    write_private(site.folder / LAST_DEPLOY_NAME, text.encode())


def target_of(text: str) -> SshTarget:
    try:
        return SshTarget.parse(text)
    except ValueError as error:
        raise ShadegateError(f"{text!r} is not a door or a host; {error}") from error
