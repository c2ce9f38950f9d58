"""`shadegate-host sync`: take the roster, with any edits of rules.toml, to every door."""

import argparse
import logging
from collections.abc import Collection

from shadegate.access.roster import Rules
from shadegate.errors import ShadegateError
from shadegate_host.commands.changes import show_card_misfits, show_changes
from shadegate_host.commands.delivery import EXIT_PENDING, deliver
from shadegate_host.commands.options import (
    actor_of,
    add_broker_arguments,
    add_wait_argument,
    door_name,
)
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_broker_arguments(parser, site_required=True)
    add_wait_argument(parser)
    parser.add_argument(
        "--overrule",
        type=door_name,
        action="append",
        default=[],
        metavar="DOOR",
        help="give up changes that only this door has, even revocations",
    )


def run(arguments: argparse.Namespace) -> int:
    site = Site(arguments.site)
    try:
        show_changes(site.apply_rules_file(actor_of(arguments)))
    except ShadegateError:
        log.error("the rules stay as they were, but every other change goes to the doors")
        deliver(site, arguments, arguments.overrule)
        raise
    report = deliver(site, arguments, arguments.overrule)
    show_card_misfits(site)
    _check_groups(site.rules(), site.doors())
    return EXIT_PENDING if report.conflicts or any(each.reason for each in report.doors) else 0


def _check_groups(rules: Rules, doors: Collection[str]) -> None:
    named = {door for own in rules.groups.values() for door in own}
    if unknown := sorted(named.union(rules.unlocked).difference(doors)):
        log.warning("the rules name doors that are not in doors.toml: %s", ", ".join(unknown))
    if rules.groups and (shut := [door for door in doors if door not in named]):
        log.warning("no group names these doors, so they admit nobody: %s", ", ".join(shut))
