"""`shadegate-host explain`: why a person would be let in at a door and time, or not."""

import argparse
import logging
import sys
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from shadegate.access.policy import Situation
from shadegate.access.roster import Person, Roster
from shadegate.access.terms import EVERY_METHOD
from shadegate.errors import ShadegateError
from shadegate.identity.entry import embedder_entry
from shadegate.identity.gallery import Gallery
from shadegate.link.messages import State
from shadegate.liveness.models import LivenessModels
from shadegate_host.commands.options import add_broker_arguments, door_name
from shadegate_host.deploy.door_config import door_config
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.doors import listed_doors, roll_call
from shadegate_host.site.explanation import Explanation, explain, situation_at
from shadegate_host.site.inventory import load_inventory
from shadegate_host.site.rules import RULES_NAME, read_rules_file
from shadegate_host.site.service import Site
from shadegate_host.site.times import read_time
from shadegate_host.site.wording import json_line, plain

log = logging.getLogger(__name__)

_PANEL_DECIDES = "this door only sends cards: whomever these rules let in, its panel may refuse"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("person", help="an id or a name")
    parser.add_argument("--door", type=door_name, required=True, metavar="NAME")
    parser.add_argument(
        "--at", default="now", metavar="TIME", help="such as monday 8am, in the site's time zone"
    )
    parser.add_argument("--method", choices=EVERY_METHOD, help="default: any that the person has")
    parser.add_argument(
        "--live",
        action="store_true",
        help="ask the door how it stands; by default it is as doors.toml says, in normal service",
    )
    parser.add_argument("--json", action="store_true", help="JSON, even on a terminal")
    add_broker_arguments(parser, site_required=True)


def run(arguments: argparse.Namespace) -> int:
    site = Site(arguments.site)
    roster, door = site.roster(), arguments.door
    zone, person = ZoneInfo(roster.time_zone), roster.by_id[site.person(arguments.person).id]
    time = read_time(arguments.at, datetime.now(zone)).astimezone(zone)
    if arguments.live or arguments.broker:
        situation = _as_it_stands(_state_of(door, site, arguments.broker), time, roster)
    else:
        situation = _as_planned(door, site, time, roster)
    _check_rules(site)
    if person.templates and embedder_entry().id not in person.templates:
        log.warning(
            "their face is of an earlier release, which upgraded doors cannot use; enrol it"
        )
    explanation = explain(person, arguments.method, roster, situation)
    show = _print_json if arguments.json or not sys.stdout.isatty() else _print_text
    show(person, door, time, explanation, time.date() in roster.holidays)
    return 0


def _as_planned(door: str, site: Site, time: datetime, roster: Roster) -> Situation:
    """In normal service, as the next deploy would configure it."""
    gallery = Gallery(roster.templates_for(embedder_entry().id), roster.admitted_by_face())
    usual = Situation(door, time, lockdown=bool(roster.lockdown), face_alone_safe=gallery.usable)
    if door not in (listed := listed_doors(site)):
        if listed:
            log.warning("doors.toml has no door %s; it has %.200s", door, ", ".join(sorted(listed)))
        return usual
    try:
        config, _, liveness_folder = door_config(site, load_inventory(site.folder), door)
        needs_card = config.ring.plain and not LivenessModels(liveness_folder).stops_forged_ib
    except ShadegateError as error:
        log.warning("%s; the answer is for a door with the default settings", error)
        return usual
    if not config.relay:
        log.warning(_PANEL_DECIDES)
    return replace(usual, entry=config.door.entry, ring_needs_card=needs_card)


def _check_rules(site: Site) -> None:
    if read_rules_file(site.folder) not in (None, site.rules()):
        log.warning("%s has edits that count neither here nor at a door until `sync`", RULES_NAME)


def _state_of(door: str, site: Site, address: tuple[str, int] | None) -> State:
    with connected(broker_settings(site, address)) as broker:
        presence = roll_call(broker).get(door)
    if not (presence and presence.online and presence.state):
        raise ShadegateError(f"the door {door} is not online; check --door, or leave out --live")
    return presence.state


def _as_it_stands(state: State, time: datetime, roster: Roster) -> Situation:
    if state.roster_version != roster.version:
        log.warning(
            "the door has roster %d and the site has %d, so the door may decide otherwise",
            *(state.roster_version, roster.version),
        )
    if state.lock is None:
        log.warning(_PANEL_DECIDES)
    return situation_at(state, time)


def _print_json(person: Person, door: str, time: datetime, why: Explanation, holiday: bool) -> None:
    asked = {"person": person.id, "name": person.name, "door": door, "time": time}
    answer = {"holiday": holiday, "method": why.method, **why.ruling._asdict()}
    answer["stands_unlocked"] = why.stands_unlocked
    print(json_line(asked | answer | {"rules": [rule._asdict() for rule in why.rules]}))


def _print_text(person: Person, door: str, time: datetime, why: Explanation, holiday: bool) -> None:
    day = f"{time:%A %Y-%m-%d %H:%M %Z}" + (", a holiday" if holiday else "")
    print(plain(f"{person.name} ({person.id}) at {door}, by {why.method}, on {day}"))
    for rule in why.rules:
        print(plain(f"  {rule.rule:<12} {rule.reason or 'ok':<19} {rule.basis}"))
    verdict = "Let in" if why.ruling.granted else "Not let in"
    print(verdict if why.ruling.reason == "granted" else f"{verdict}: {why.ruling.reason}")
    if why.stands_unlocked:
        print(plain(f"The door then stands unlocked for everyone ({why.stands_unlocked})"))
