"""Sync as the commands do it: with the inventory's doors, a line for each, and an exit status."""

import argparse
import logging
import sys
from collections.abc import Collection

from shadegate.errors import ShadegateError
from shadegate.link.sealing import SecretKey
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.inventory import INVENTORY_NAME, load_inventory
from shadegate_host.site.service import Site
from shadegate_host.site.sync import Sync
from shadegate_host.site.wording import json_line

log = logging.getLogger(__name__)

EXIT_PENDING = 1


def door_keys(site: Site, wanted: Collection[str] = ()) -> dict[str, SecretKey]:
    """Of every door in the inventory, which must list some, and all those `wanted`."""
    doors = load_inventory(site.folder).doors
    if unlisted := [door for door in wanted if door not in doors] or ([] if doors else ["door"]):
        raise ShadegateError(
            f"{site.folder / INVENTORY_NAME} lists no {unlisted[0]}; add it there, or deploy it"
        )
    return {name: site.door_key(name, door.key_generation) for name, door in doors.items()}


def deliver(site: Site, arguments: argparse.Namespace, overruled: Collection[str] = ()) -> int:
    keys = door_keys(site, overruled)
    with connected(broker_settings(site, arguments.broker)) as broker:
        results = Sync(site, broker, keys).run(arguments.wait, overruled)
    pending = [result for result in results if not result.applied]
    if not sys.stdout.isatty():
        print(*(json_line(result._asdict()) for result in results), sep="\n", flush=True)
    for result in pending:
        log.warning("%s is pending: %s", result.door, result.detail)
    log.info("%d applied, %d pending", len(results) - len(pending), len(pending))
    return EXIT_PENDING if pending else 0


def deliver_change(site: Site, arguments: argparse.Namespace) -> int:
    """After a change that is already saved, and that the user may take to be in force."""
    try:
        status = deliver(site, arguments)
    except ShadegateError as error:
        log.error("%s", error)
        log.error("the change is saved here, but NO DOOR IS KNOWN TO HAVE IT; run `sync`")
        return EXIT_PENDING
    if status:
        log.error("the change is saved, but THE PENDING DOORS STILL DECIDE AS BEFORE")
    return status
