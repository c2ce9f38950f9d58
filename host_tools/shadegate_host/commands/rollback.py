"""`shadegate-host rollback`: put doors back on the release before their present one."""

import argparse
from functools import partial

from shadegate.errors import ShadegateError
from shadegate_host.deploy import remote
from shadegate_host.deploy.rollout import Job, announce, in_groups
from shadegate_host.deploy.selection import (
    add_door_arguments,
    health_check_of,
    known_door,
    last_deployed,
    note_last_deployed,
)
from shadegate_host.site.inventory import load_inventory
from shadegate_host.site.service import Site


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_door_arguments(parser, "those that the last deploy changed")


def run(arguments: argparse.Namespace) -> int:
    site = Site(arguments.site)
    inventory, to_undo = load_inventory(site.folder), last_deployed(site)
    names = dict.fromkeys(known_door(inventory, text) for text in arguments.doors or to_undo)
    if not names:
        raise ShadegateError("no deploy from this site is left to undo; name a door")
    work = partial(remote.roll_back, health_check=health_check_of(arguments))
    jobs = [Job(name, inventory.doors[name].target, work) for name in names]
    all_well = True
    for report in in_groups(jobs, arguments.at_once):
        all_well &= announce(report)
        if report["result"] == "rolled_back":
            note_last_deployed(
                site, [door for door in last_deployed(site) if door != report["door"]]
            )
    return 0 if all_well else 1
