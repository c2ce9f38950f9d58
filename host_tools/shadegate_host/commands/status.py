"""`shadegate-host status`: each door's link, health, alarms and roster."""

import argparse
import logging
import sys
from typing import Any

from shadegate.errors import ShadegateError
from shadegate_host.commands.options import add_broker_arguments, add_wait_argument
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.doors import NO_DOORS
from shadegate_host.site.rules import RULES_NAME, read_rules_file
from shadegate_host.site.service import Site
from shadegate_host.site.status import DoorStatus, survey
from shadegate_host.site.wording import json_line, plain

log = logging.getLogger(__name__)

EXIT_NEEDS_ATTENTION = 1
_OF_THE_STATE = "roster_version", "lock", "mode", "alarms", "health", "version"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_broker_arguments(parser, site_required=True)
    add_wait_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    site = Site(arguments.site)
    with connected(broker_settings(site, arguments.broker)) as broker:
        doors = survey(site, broker, arguments.wait)
    if not doors:
        raise ShadegateError(NO_DOORS)
    width = max(len(each.door) for each in doors)
    for each in doors:
        print(_as_text(each, width) if sys.stdout.isatty() else json_line(_as_json(each)))
    troubled = [each.door for each in doors if each.problems]
    if troubled:
        log.warning("%d of %d doors need attention: %.300s", len(troubled), len(doors), troubled)
    else:
        log.info("every door is online and well, and has roster %d", site.head().version)
    if has_edits := read_rules_file(site.folder) not in (None, site.rules()):
        log.warning("%s has edits that no door has; run `sync`", RULES_NAME)
    return EXIT_NEEDS_ATTENTION if troubled or has_edits else 0


def _as_json(status: DoorStatus) -> dict[str, Any]:
    line = status._asdict()
    state = line.pop("state")
    return line | {key: state and getattr(state, key) for key in _OF_THE_STATE}


def _as_text(status: DoorStatus, width: int) -> str:
    link = "online" if status.online else "OFFLINE"
    roster = "up to date" if status.up_to_date else "BEHIND"
    lock = status.state.lock if status.state and status.online else ""
    lines = [f"{status.door:<{width}}  {link:<7}  {roster:<10}  {lock}".rstrip()]
    return "\n".join(lines + [plain(f"  - {problem}") for problem in status.problems])
