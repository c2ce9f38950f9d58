"""`shadegate-host enrol-live`: enrol the face or the card of the one who steps up to a door."""

import argparse
import logging
import sys

from rich.console import Console
from rich.prompt import Confirm
from rich.text import Text

from shadegate.access.roster import new_pseudonym
from shadegate.errors import ShadegateError
from shadegate_host.commands.cells import row_of, show_result
from shadegate_host.commands.changes import show_card_misfits
from shadegate_host.commands.delivery import deliver_change
from shadegate_host.commands.options import (
    actor_of,
    add_broker_arguments,
    add_cell_arguments,
    add_replace_face_argument,
    add_wait_argument,
    door_name,
)
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.enrolment.at_door import DoorEnrolment
from shadegate_host.site.enrolment.edits import add_person, check_before_door, edit_person
from shadegate_host.site.service import Site
from shadegate_host.site.tables.rows import Row

log = logging.getLogger(__name__)

EXIT_NOT_ENROLLED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a new person also needs name= and consent=")
    add_cell_arguments(parser, "*")
    parser.add_argument("--door", type=door_name, required=True, metavar="NAME")
    parser.add_argument("--card", action="store_true", help="take a card, in place of a face")
    add_replace_face_argument(parser)
    parser.add_argument("--yes", action="store_true", help="do not ask who it was that stood there")
    add_broker_arguments(parser, site_required=True)
    add_wait_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.yes or sys.stdin.isatty()):
        raise ShadegateError("it will ask who stood at the door; use a terminal, or give --yes")
    site, actor, what = (
        Site(arguments.site),
        actor_of(arguments),
        "card" if arguments.card else "face",
    )
    row = row_of(site, arguments, {"id": arguments.id})
    if "photo" in row.values or (
        arguments.card and (arguments.replace_face or "cards" in row.values)
    ):
        raise ShadegateError(f"the door gives the {what}; change the rest with `people set`")
    person = check_before_door(site, row, needs_consent=not arguments.card)
    name, pseudonym = (
        (person.name, person.pseudonym) if person else (row.values["name"], new_pseudonym())
    )
    with connected(broker_settings(site, arguments.broker)) as broker:
        door = DoorEnrolment(site, broker, arguments.door, actor, arguments.wait)
        card = door.take_card(pseudonym) if arguments.card else None
        sample = None if arguments.card else door.take_face(pseudonym, arguments.replace_face)
    if not (card or sample):
        log.error(
            "nobody was enrolled: no new%s came in time",
            " card" if arguments.card else ", live face",
        )
        return EXIT_NOT_ENROLLED
    question = Text(f"The door took a {what}. Did you see that it was that of {name!r}?")
    if not (arguments.yes or Confirm.ask(question, console=Console(stderr=True))):
        log.error("nobody was enrolled")
        return EXIT_NOT_ENROLLED
    samples = [sample] if sample else []
    if person:
        replace_face = arguments.replace_face
        result = edit_person(
            site, person.id, row, actor, samples, replace_face=replace_face, further_card=card
        )
    else:
        row = Row([], row.values | {"cards": (card,)}) if card else row
        result = add_person(site, row, actor, samples, pseudonym=pseudonym)
    show_result(result)
    show_card_misfits(site)
    return deliver_change(site, arguments)
