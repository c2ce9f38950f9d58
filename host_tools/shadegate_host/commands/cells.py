"""Arguments that the commands about people share."""

import argparse
from typing import get_args

from shadegate.access.roster import Rules
from shadegate_host.site.days import DateOrder
from shadegate_host.site.enrolment.applications import Application
from shadegate_host.site.revisions import AS_CHANGED
from shadegate_host.site.tables.columns import Column, column_named, read_fields


def add_dates_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dates", choices=get_args(DateOrder), help="how to read 01/02/2027")


def add_cell_arguments(parser: argparse.ArgumentParser, count: str) -> None:
    parser.add_argument(
        "cells",
        nargs=count,
        type=_cell,
        metavar="COLUMN=VALUE",
        help="as in the table: name, consent, cards, entry, groups, schedule, valid_from or "
        "valid_until; an empty value clears it",
    )
    add_dates_argument(parser)


def application_of(person_id: str, arguments: argparse.Namespace, rules: Rules) -> Application:
    cells: dict[Column, str] = {"id": person_id, **dict(arguments.cells)}
    fields = read_fields(cells, rules, arguments.dates)
    return Application(fields["id"], fields=fields | AS_CHANGED)


def _cell(text: str) -> tuple[Column, str]:
    title, sign, value = text.partition("=")
    column = column_named(title)
    if not (sign and column) or column in ("id", "photo", "first_name", "last_name"):
        raise argparse.ArgumentTypeError(f"{text!r} is not like valid_until=2027-06-30")
    return column, value.strip()
