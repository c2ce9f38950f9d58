"""Options that the commands about a site share."""

import argparse
import getpass
import os
import re
from pathlib import Path

from shadegate.strict import DOOR_NAME_PATTERN
from shadegate_host.arguments import address, whole_number
from shadegate_host.site.history import Actor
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


def add_dates_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dates", choices=("day-first", "month-first"), help="how to read 01/02/2027"
    )


def add_cell_arguments(parser: argparse.ArgumentParser, count: str) -> None:
    parser.add_argument(
        "cells",
        nargs=count,
        metavar="COLUMN=VALUE",
        help="as in the table: name, photo, consent, cards, entry, groups, schedule, valid_from "
        "or valid_until; an empty value clears it",
    )
    add_dates_argument(parser)


def add_replace_face_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--replace-face",
        action="store_true",
        help="the face on record is the wrong one: remove it, and keep only the new one",
    )


def actor_of(arguments: argparse.Namespace, source: str | None = None) -> Actor:
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid {os.getuid()}"
    words = arguments.command, getattr(arguments, "action", None), source
    return Actor(user, " ".join(filter(None, words)))
