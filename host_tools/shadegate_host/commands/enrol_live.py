"""`shadegate-host enrol-live`: enrol the one person who steps up to a door."""

import argparse
import logging
import sys
from datetime import UTC, datetime

from rich.console import Console
from rich.prompt import Confirm
from rich.text import Text

from shadegate.access.roster import Person, Roster, new_pseudonym
from shadegate.errors import ShadegateError
from shadegate.identity.entry import embedder_entry
from shadegate.link.commands import ENROL_WINDOW_S, Command, new_command
from shadegate.link.messages import Decision, Reply
from shadegate.link.sealing import LiveTemplate, SecretKey, enrolment_purpose
from shadegate_host.commands.cells import add_cell_arguments, application_of
from shadegate_host.commands.delivery import deliver_change, door_keys
from shadegate_host.commands.options import add_broker_arguments, add_wait_argument, door_name
from shadegate_host.site.broker import Broker, broker_settings, connected
from shadegate_host.site.doors import parse
from shadegate_host.site.enrolment.admission import LIVE, refuse_erased
from shadegate_host.site.enrolment.applications import Application, Sample
from shadegate_host.site.enrolment.registry import enter_one
from shadegate_host.site.rules import read_rules
from shadegate_host.site.service import Site
from shadegate_host.site.wording import plain

log = logging.getLogger(__name__)

EXIT_NOT_ENROLLED = 1
GRACE_S = 3  # for a face that is taken at the window's last moment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a new person also needs name= and consent=")
    add_cell_arguments(parser, "*")
    parser.add_argument("--door", type=door_name, required=True, metavar="NAME")
    parser.add_argument("--yes", action="store_true", help="do not ask who it was that stood there")
    add_broker_arguments(parser, site_required=True)
    add_wait_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.yes or sys.stdin.isatty()):
        raise ShadegateError("it will ask who stood at the door; use a terminal, or give --yes")
    site, door = Site(arguments.site), arguments.door
    roster, key = site.roster(), door_keys(site, [door])[door]
    application = application_of(arguments.id, arguments, read_rules(site, roster))
    name = _complete(application, roster, site)
    order = new_command("enrol", door, datetime.now(UTC), pseudonym=application.fields["pseudonym"])
    with connected(broker_settings(site, arguments.broker)) as broker:
        _open_window(broker, door, order.signed_by(site.signing_key()), arguments.wait)
        log.info("%r has %d s to step up to %s, alone", name, ENROL_WINDOW_S, door)
        template = _await_template(broker, order, key)
    question = Text(f"The door took a face. Did you see that it was {name!r}?")
    if not (template and (arguments.yes or Confirm.ask(question, console=Console(stderr=True)))):
        log.error("nobody was enrolled%s", "" if template else ": no new, live face came in time")
        return EXIT_NOT_ENROLLED
    application.samples.append(Sample(LIVE, template))
    enter_one(application, site)
    return deliver_change(site, arguments)


def _complete(application: Application, roster: Roster, site: Site) -> str:
    """Refuse what can be refused before anyone is flashed. Returns the person's name."""
    refuse_erased([application], roster, site)
    if application.refusal:
        raise application.refusal
    old: Person | None = roster.by_id.get(application.id)
    fields = dict(old or {}) | application.fields
    if not (fields.get("name") and fields.get("consent")):
        raise ShadegateError(f"give name=... and consent=DATE for the id {application.id!r}")
    application.fields["pseudonym"] = old.pseudonym if old else new_pseudonym()
    return fields["name"]


def _open_window(broker: Broker, door: str, order: Command, wait_s: float) -> None:
    broker.subscribe("reply", "decision", "enrolment", door=door)
    broker.publish(door, "command", order.payload())
    for _, leaf, payload, _ in broker.messages(wait_s):
        if leaf == "reply" and (reply := parse(Reply, payload)) and reply.id == order.id:
            if reply.ok:
                return
            raise ShadegateError(plain(f"{door} refused ({reply.reason}): {reply.detail}"))
    raise ShadegateError(f"{door} did not answer in {wait_s} s; check that it is online")


def _await_template(broker: Broker, order: Command, key: SecretKey) -> str | None:
    for _, leaf, payload, _ in broker.messages(ENROL_WINDOW_S + GRACE_S):
        if leaf == "decision" and (seen := parse(Decision, payload)):
            log.info("%s", plain(f"at the door: {seen.advice or seen.reason}".replace("_", " ")))
        elif leaf == "enrolment":
            if not (
                parcel := parse(LiveTemplate, key.open(enrolment_purpose(order.id), payload) or b"")
            ):
                log.warning("a template does not open with this door's key, and is passed over")
            elif parcel.model != embedder_entry().id:
                raise ShadegateError(f"the door runs the model {parcel.model!r}; deploy it again")
            else:
                return parcel.template
    return None
