"""`shadegate-host people`: list people, or change some and take that to the doors at once."""

import argparse
import logging
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

from shadegate.errors import ShadegateError
from shadegate_host.arguments import whole_number
from shadegate_host.commands.changes import show_card_misfits, show_changes, tell_change
from shadegate_host.commands.delivery import deliver_change
from shadegate_host.commands.options import (
    actor_of,
    add_broker_arguments,
    add_cell_arguments,
    add_replace_face_argument,
    add_site_argument,
    add_wait_argument,
)
from shadegate_host.site.service import NO_LIMIT, Site
from shadegate_host.site.wording import json_line, plain

log = logging.getLogger(__name__)

_CHANGES = {
    "add": "enrol one person without a table",
    "pass": "give a visitor a pass that ends by itself",
    "set": "change one person's photo, cards, groups, schedule, dates or way in",
    "revoke": "end people's access, and keep their record",
    "reinstate": "end a revocation, or let an erased id be enrolled again",
    "erase": "remove people's name, face, cards and history from the site and its doors",
}
_WHO = {"add": ("ID", "a new one"), "pass": ("NAME", "the visitor's")}
_COLUMNS = "id name revoked visitor entry groups schedule valid_from valid_until cards faces"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add_site_argument(actions.add_parser("list", help="show everyone"))
    history = actions.add_parser("history", help="show who changed what, and when")
    history.add_argument("person", nargs="?", metavar="PERSON", help="(default: the whole site)")
    history.add_argument("--last", type=whole_number(1, 10**9), metavar="N", help="only so many")
    add_site_argument(history)
    for name, summary in _CHANGES.items():
        action = actions.add_parser(name, help=summary, description=summary)
        metavar, meaning = _WHO.get(name, ("PERSON", "an id or a whole name"))
        takes_cells = name in ("add", "pass", "set")
        count: Any = 1 if takes_cells else "+"
        action.add_argument("people", nargs=count, metavar=metavar, help=meaning)
        if takes_cells:
            add_cell_arguments(action, "+")
        if name == "set":
            add_replace_face_argument(action)
        add_broker_arguments(action, site_required=True)
        add_wait_argument(action)


def run(arguments: argparse.Namespace) -> int:
    action = arguments.action
    site = Site.open_or_create(arguments.site) if action == "add" else Site(arguments.site)
    if action == "list":
        _list(site)
        return 0
    if action == "history":
        _history(site, arguments.person, arguments.last or NO_LIMIT)
        return 0
    standings = {"revoke": site.revoke, "reinstate": site.reinstate, "erase": site.erase}
    if action in standings:
        try:
            show_changes(standings[action](arguments.people, actor_of(arguments)))
        except ShadegateError as error:
            raise ShadegateError(f"NOBODY WAS {action.upper()}D: {error}") from error
    else:
        _edit(site, arguments)
        show_card_misfits(site)
    if action == "erase":
        log.info("their photos, the table and earlier backups are yours to delete")
    return deliver_change(site, arguments)


def _edit(site: Site, arguments: argparse.Namespace) -> None:
    # Here, so that a revocation does not wait for the table's readers to load.
    from shadegate_host.commands.cells import row_of, show_result
    from shadegate_host.site.enrolment import edits

    (who,), actor = arguments.people, actor_of(arguments)
    given = {"add": {"id": who}, "pass": {"name": who}}.get(arguments.action, {})
    row = row_of(site, arguments, given)
    samples = edits.samples_named_in(row, Path())
    if arguments.action == "add":
        result = edits.add_person(site, row, actor, samples)
    elif arguments.action == "pass":
        result = edits.add_visitor(site, row, actor, samples)
    else:
        replace_face = arguments.replace_face
        result = edits.edit_person(site, who, row, actor, samples, replace_face=replace_face)
    show_result(result)


def _list(site: Site) -> None:
    lines = [person.summary() for person in site.everyone()]
    if not sys.stdout.isatty():
        sys.stdout.writelines(f"{json_line(line)}\n" for line in lines)
        return
    # No cell is cut to fit: a narrow terminal wraps the line.
    columns = [key for key in _COLUMNS.split() if any(line[key] for line in lines)]
    rows = [columns, *([_as_text(key, line[key]) for key in columns] for line in lines)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(f"{len(lines)} people, roster {site.head().version}")


def _as_text(key: str, value: Any) -> str:
    if key.startswith("valid_") and "T" in (value or ""):
        return f"{datetime.fromisoformat(value):%Y-%m-%d %H:%M}"
    if isinstance(value, list):
        return plain(",".join(value))
    return "yes" if value is True else plain(str(value or ""))


def _history(site: Site, person: str | None, last: int) -> None:
    for time, actor, source, change in reversed(site.history(person, limit=last).items):
        if sys.stdout.isatty():
            print(f"{time:%Y-%m-%d %H:%M}  {plain(f'{actor}, {source}')}  {tell_change(change)}")
        else:
            print(json_line({"time": time, "actor": actor, "source": source} | change.as_json()))
