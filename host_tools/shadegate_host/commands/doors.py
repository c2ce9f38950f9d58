"""`shadegate-host doors retire`: take a door out of the site."""

import argparse
import logging

from shadegate.errors import ShadegateError
from shadegate.link.messages import State
from shadegate.link.sealing import ALL_DOORS
from shadegate_host.commands.delivery import show_taken_in
from shadegate_host.commands.options import (
    actor_of,
    add_broker_arguments,
    add_wait_argument,
    door_name,
)
from shadegate_host.deploy.broker_setup import update_broker
from shadegate_host.deploy.mosquitto import SiteTls
from shadegate_host.site.audit.archive import ARCHIVE_NAME, open_archive
from shadegate_host.site.audit.collector import collect
from shadegate_host.site.broker import Broker, broker_settings, connected
from shadegate_host.site.doors import roll_call
from shadegate_host.site.orders import Order
from shadegate_host.site.service import Site
from shadegate_host.site.sync import sync
from shadegate_host.site.wording import plain

log = logging.getLogger(__name__)

EXIT_UNFINISHED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    summary = "lock a door down for good, and remove it from the site and the broker"
    retire = actions.add_parser("retire", help=summary, description=summary)
    retire.add_argument("door", type=door_name, metavar="DOOR")
    add_broker_arguments(retire, site_required=True)
    add_wait_argument(retire)


def run(arguments: argparse.Namespace) -> int:
    site, door, actor = Site(arguments.site), arguments.door, actor_of(arguments)
    is_known = door in site.doors() or door in site.retired_doors()
    if not (site.settings.mqtt or arguments.broker):
        _require(is_known, door)
        site.retire_door(door, actor)
        _tell_of_its_roster(door)
        return 0
    with connected(broker_settings(site, arguments.broker)) as broker:
        presence = roll_call(broker).get(door)
        _require(is_known or presence is not None, door)
        # No revocation will reach it again, and no `audit` will ask it.
        is_done = not (presence and presence.may_admit) or _locks_down(broker, arguments)
        site.retire_door(door, actor)
        if presence and presence.online and presence.state:
            is_done &= _collects(site, broker, presence.state, arguments.wait)
        broker.forget(door)
    # The roster on the broker is sealed for it too, until the next.
    with connected(broker_settings(site, arguments.broker)) as broker:
        if site.doors():
            show_taken_in(report := sync(site, broker, actor, arguments.wait))
            is_done &= not report.conflicts
        else:
            broker.publish(ALL_DOORS, "roster", b"", retain=True)
    if plan := SiteTls(site).plan():
        SiteTls(site).door(door).remove()
        update_broker(site, plan)
    _tell_of_its_roster(door)
    return 0 if is_done else EXIT_UNFINISHED


def _require(is_known: bool, door: str) -> None:
    if not is_known:
        raise ShadegateError(f"neither doors.toml nor the broker knows {door}; check its name")


def _locks_down(broker: Broker, arguments: argparse.Namespace) -> bool:
    order = Order("lockdown", None, actor_of(arguments).name)
    order.send(broker, [arguments.door])
    (outcome,) = order.outcomes(broker, arguments.wait)
    if not outcome.ok:
        log.error("%s seems to be online, and did not confirm a lockdown", outcome.door)
    return outcome.ok


def _collects(site: Site, broker: Broker, state: State, wait_s: float) -> bool:
    try:
        with open_archive(site.folder / ARCHIVE_NAME) as archive:
            collector = collect(archive, broker, {state.door: state}, wait_s, lambda _done: None)
            archive.update_digests()
        trouble = collector.troubles.get(state.door)
    except ShadegateError as error:
        trouble = str(error)
    if trouble:
        log.error(
            "its last events were not collected (%s); `audit --journal` reads them from its card",
            plain(trouble),
        )
    return not trouble


def _tell_of_its_roster(door: str) -> None:
    log.warning(
        "%s is retired, and gets no more revocations. Its card still holds the roster, so take it "
        "off its lock and destroy that card",
        door,
    )
