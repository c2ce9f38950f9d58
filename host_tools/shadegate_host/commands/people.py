"""`shadegate-host people`: list people, or change some and take that to the doors at once."""

import argparse
import logging
import sys
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from shadegate.access.roster import Person, Roster
from shadegate.store.roster_file import remove_staged
from shadegate_host.commands.cells import add_cell_arguments, application_of
from shadegate_host.commands.delivery import deliver_change
from shadegate_host.commands.options import (
    add_broker_arguments,
    add_site_argument,
    add_wait_argument,
)
from shadegate_host.site.enrolment.registry import enter_one
from shadegate_host.site.erasure import erasure_mark
from shadegate_host.site.lookup import Directory, find_person
from shadegate_host.site.revisions import AS_CHANGED, revised
from shadegate_host.site.rules import read_rules
from shadegate_host.site.service import Site
from shadegate_host.site.wording import json_line, plain

log = logging.getLogger(__name__)

_CHANGES = {
    "set": "change one person's cards, groups, schedule, dates or way in",
    "revoke": "end people's access, and keep their record",
    "reinstate": "end a revocation, or let an erased id be enrolled again",
    "erase": "remove people's name, face and cards from the site and its doors",
}
_SHOWN = ["id", "name", "revoked", "entry", "groups", "schedule", "valid_from", "valid_until"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add_site_argument(actions.add_parser("list", help="show everyone"))
    for name, summary in _CHANGES.items():
        action = actions.add_parser(name, help=summary, description=summary)
        count: Any = 1 if name == "set" else "+"
        action.add_argument("people", nargs=count, metavar="PERSON", help="an id or a whole name")
        if name == "set":
            add_cell_arguments(action, "+")
        add_broker_arguments(action, site_required=True)
        add_wait_argument(action)


def run(arguments: argparse.Namespace) -> int:
    site = Site(arguments.site)
    if arguments.action == "list":
        _list(site.roster())
        return 0
    if arguments.action == "set":
        roster = site.roster()
        person = find_person(roster, arguments.people[0])
        enter_one(application_of(person.id, arguments, read_rules(site, roster)), site)
    else:
        _change_standing(site, arguments.action, arguments.people)
    return deliver_change(site, arguments)


def _change_standing(site: Site, action: str, names: list[str]) -> None:
    """It does not read rules.toml, so that no mistake there can hold up a revocation."""
    with site.editing() as before:
        people, directory, told = dict(before.by_id), Directory(before), []
        erased: dict[str, str | None] = dict(before.erased)
        standing = AS_CHANGED | {"revoked": action != "reinstate"}
        for name in names:
            if name not in before.by_id and (mark := erasure_mark(site, name)) in before.erased:
                erased[mark] = None
                if action == "reinstate":
                    del erased[mark]
                else:
                    directory.refuse_near_ids(name)  # or a slip would pass for a revocation
                told.append(f"the id {name!r}, which was erased")
                continue
            person = directory.find(name)
            told.append(f"{person.name!r} (id {person.id!r})")
            people[person.id] = person.model_copy(update=standing)
            if action == "erase":
                del people[person.id]
                erased[erasure_mark(site, person.id)] = None
        if action == "erase":
            remove_staged(site.folder)
        site.save_roster(revised(before, people.values(), erased=erased))
    log.info("%sd in this folder: %s", action, ", ".join(told))
    if action == "erase":
        log.info("their photos, the table and earlier backups are yours to delete")


def _list(roster: Roster) -> None:
    lines = [_described(person) for person in roster.people]
    if not sys.stdout.isatty():
        sys.stdout.writelines(f"{json_line(line)}\n" for line in lines)
        return
    columns = [key for key in (*_SHOWN, "cards", "faces") if any(line[key] for line in lines)]
    table = Table(*columns, box=None, caption=f"{len(lines)} people, roster {roster.version}")
    for line in lines:
        table.add_row(*(Text(plain(_as_text(line[key]))) for key in columns))
    Console().print(table)


def _described(person: Person) -> dict[str, Any]:
    """Cards are counted and not shown, since a number is enough to copy one."""
    shown = person.model_dump(mode="json", include={*_SHOWN, "consent", "pseudonym"})
    faces = max(map(len, person.templates.values()), default=0)
    return shown | {"cards": len(person.cards), "faces": faces, "models": list(person.templates)}


def _as_text(value: Any) -> str:
    return (
        ", ".join(value)
        if isinstance(value, list)
        else "yes"
        if value is True
        else str(value or "")
    )
