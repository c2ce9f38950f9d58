"""Sync as the commands do it: with a line for each door, and an exit status."""

import argparse
import logging
import sys
from collections.abc import Collection
from typing import TYPE_CHECKING

from shadegate.errors import ShadegateError
from shadegate_host.commands.changes import show_changes
from shadegate_host.commands.options import actor_of
from shadegate_host.site.service import Site
from shadegate_host.site.wording import json_line, plain

if TYPE_CHECKING:
    from shadegate_host.site.sync import SyncReport

log = logging.getLogger(__name__)

EXIT_PENDING = 1


def deliver(
    site: Site,
    arguments: argparse.Namespace,
    overruled: Collection[str] = (),
    prints_doors: bool = True,
) -> "SyncReport":
    site.door_keys(overruled)
    # Here, so that a revocation is saved before the libraries for the network load.
    from shadegate_host.site.broker import broker_settings, connected
    from shadegate_host.site.sync import sync

    with connected(broker_settings(site, arguments.broker)) as broker:
        report = sync(site, broker, actor_of(arguments), arguments.wait, overruled)
    show_taken_in(report)
    if prints_doors and not sys.stdout.isatty():
        print(*(json_line(result._asdict()) for result in report.doors), sep="\n", flush=True)
    for result in (result for result in report.doors if result.reason):
        standing = "outdated" if result.applied else "pending"
        log.warning("%s is %s: %s", result.door, standing, result.detail)
    applied = sum(result.applied for result in report.doors)
    log.info("%d applied, %d pending", applied, len(report.doors) - applied)
    return report


def deliver_change(site: Site, arguments: argparse.Namespace, prints_doors: bool = True) -> int:
    """After a change that is already saved, and that the user may take to be in force."""
    try:
        report = deliver(site, arguments, prints_doors=prints_doors)
    except ShadegateError as error:
        log.error("%s", error)
        log.error("the change is saved here, but NO DOOR IS KNOWN TO HAVE IT; run `sync`")
        return EXIT_PENDING
    if not all(result.applied for result in report.doors):
        log.error("the change is saved, but THE PENDING DOORS STILL DECIDE AS BEFORE")
        return EXIT_PENDING
    return EXIT_PENDING if report.conflicts else 0


def catch_up_first(site: Site, arguments: argparse.Namespace) -> int:
    """A table takes nothing from someone of whom only another copy of the site knows."""
    from shadegate_host.site.broker import broker_settings, connected
    from shadegate_host.site.sync import catch_up

    try:
        with connected(broker_settings(site, arguments.broker)) as broker:
            show_taken_in(report := catch_up(site, broker, actor_of(arguments)))
    except ShadegateError as error:
        log.warning("if another copy of this site has changes, they are not seen: %s", error)
        return 0
    return EXIT_PENDING if report.conflicts else 0


def show_taken_in(report: "SyncReport") -> None:
    if changes := report.taken_in:
        revoked = (x for change in changes for x in change.fields if x.field == "revoked")
        log.warning(
            "the doors had changes that this folder lacked, as after a restore. They are taken "
            "in: %d people are added, %d are revoked and %d are erased",
            sum(change.action == "enrolled" for change in changes),
            sum(field.after for field in revoked),
            sum(change.action == "erased" for change in changes),
        )
        show_changes(changes)
    for conflict in report.conflicts:
        log.error(
            "another copy of this site also changed %s. Only what both allow stands, so check it",
            plain(conflict),
        )
