"""Options that the commands about a site share."""

import argparse
import re
from pathlib import Path

from shadegate.strict import DOOR_NAME_PATTERN
from shadegate_host.arguments import address, whole_number
from shadegate_host.site.service import SETTINGS_NAME, Site


def add_site_argument(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--site", type=Path, metavar="DIR", required=required, help="the site's folder"
    )


def add_broker_arguments(parser: argparse.ArgumentParser, site_required: bool = False) -> None:
    add_site_argument(parser, site_required)
    parser.add_argument(
        "--broker",
        type=address,
        metavar="HOST:PORT",
        help=f"in place of the host and port in the site's {SETTINGS_NAME}",
    )


def add_door_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--door",
        type=door_name,
        action="append",
        default=[],
        metavar="NAME",
        help="only this door; may be given again",
    )


def add_wait_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--wait",
        type=whole_number(1, 600),
        default=10,
        metavar="SECONDS",
        help="for a silent door (default: %(default)s)",
    )


def door_name(text: str) -> str:
    """The type of an argument that will enter a topic."""
    if not re.fullmatch(DOOR_NAME_PATTERN, text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a door's name: letters, digits, - and _")
    return text


def site_of(arguments: argparse.Namespace) -> Site | None:
    return Site(arguments.site) if arguments.site else None
