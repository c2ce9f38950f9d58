"""`shadegate-host sync`: take the roster, with any edits of rules.toml, to every door."""

import argparse
import logging
from collections.abc import Collection

from shadegate.access.roster import Rules
from shadegate_host.commands.delivery import deliver, door_keys
from shadegate_host.commands.options import add_broker_arguments, add_wait_argument, door_name
from shadegate_host.site.revisions import revised
from shadegate_host.site.rules import read_rules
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
    with site.editing() as before:
        rules = read_rules(site, before)
        # An empty folder first takes in what the doors have.
        if before.version and (after := revised(before, rules=rules)) is not before:
            site.save_roster(after)
    _check_groups(rules, door_keys(site))
    return deliver(site, arguments, arguments.overrule)


def _check_groups(rules: Rules, doors: Collection[str]) -> None:
    named = {door for own in rules.groups.values() for door in own}
    if unknown := sorted(named.difference(doors)):
        log.warning("groups name doors that are not in doors.toml: %s", ", ".join(unknown))
    if rules.groups and (shut := [door for door in doors if door not in named]):
        log.warning("no group names these doors, so they admit nobody: %s", ", ".join(shut))
