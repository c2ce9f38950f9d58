"""Cells of one person's row, as a command line gives them."""

import argparse
import logging
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

from shadegate.errors import ShadegateError
from shadegate_host.commands.changes import show_changes
from shadegate_host.site.enrolment.imports import conventions_of
from shadegate_host.site.enrolment.request import RowResult
from shadegate_host.site.service import Site
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.rows import Row, read_cells
from shadegate_host.site.tables.titles import column_named
from shadegate_host.site.wording import plain

log = logging.getLogger(__name__)

_NOT_BY_HAND = "id", "first_name", "last_name", "active", "inactive"


def row_of(site: Site, arguments: argparse.Namespace, given: Mapping[Any, str] = {}) -> Row:
    cells = dict(given)
    for text in arguments.cells:
        title, sign, value = text.partition("=")
        if not (sign and (column := column_named(title))) or column in _NOT_BY_HAND:
            raise ShadegateError(f"{text!r} is not like valid_until=2027-06-30")
        if column in cells:
            raise ShadegateError(f"{column} is given twice; put ; between several values")
        cells[column] = value.strip()
    try:
        how = conventions_of(site, arguments.dates)
    except ShadegateError as error:  # that must not hold up the cancelling of a card
        log.warning("%s", error)
        how = Conventions(ZoneInfo(site.rules().time_zone), arguments.dates)
    return read_cells(cells, how)


def show_result(result: RowResult) -> None:
    show_changes([result.change] if result.change else [])
    for note in result.notes:
        log.warning("%s", plain(f"id {result.id!r}: {note}"))
