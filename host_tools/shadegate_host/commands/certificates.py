"""`shadegate-host certificates`: the site's CA, its certificates, and Mosquitto's files."""

import argparse
import json
import logging

import tomlkit
from pydantic import ValidationError

from shadegate.errors import ShadegateError, describe_invalid
from shadegate.link.settings import MqttSettings
from shadegate.store.roster_file import write_private
from shadegate_host.commands.options import add_site_argument
from shadegate_host.deploy.certificates import (
    Holder,
    ensure_authority,
    ensure_client,
    ensure_server,
)
from shadegate_host.deploy.door_config import door_config
from shadegate_host.deploy.mosquitto import STAFF, BrokerPlan, SiteTls, broker_files
from shadegate_host.site.inventory import Inventory, load_inventory, set_in_file
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "All options but --replace are remembered for the next run."
    add_site_argument(parser)
    parser.add_argument("--broker", dest="host", help="the name or address that doors reach it by")
    parser.add_argument("--door-port", type=int, metavar="N", help="(default: 8883)")
    parser.add_argument("--staff-port", type=int, metavar="N", help="(default: 8884)")
    parser.add_argument("--listen", metavar="ADDRESS", help="of the broker's own (default: all)")
    parser.add_argument(
        "--folder",
        metavar="DIR",
        help="where its files will lie on the broker (default: /etc/mosquitto/shadegate)",
    )
    parser.add_argument(
        "--replace",
        action="append",
        default=[],
        metavar="NAME",
        help=f"give a door, or one of {', '.join(STAFF)}, a new key and shut out its old one",
    )


def run(arguments: argparse.Namespace) -> int:
    site = Site.open_or_create(arguments.site)
    tls, inventory = SiteTls(site), load_inventory(site.folder)
    plan = _plan(tls, arguments)
    for holder in [_holder(tls, inventory, name) for name in arguments.replace]:
        holder.make_key()
    _issue(tls, plan, inventory)
    write_private(tls.plan_file, tomlkit.dumps(plan.model_dump(exclude_none=True)).encode())
    operator = tls.tls_table(tls.staff("operator"))
    link = {"host": plan.host, "port": plan.staff_port, "tls": operator}
    set_in_file(site.settings_file, ("mqtt",), link)
    _write_broker_files(Site(site.folder), plan, inventory)
    return 0


def _plan(tls: SiteTls, arguments: argparse.Namespace) -> BrokerPlan:
    given = {key: getattr(arguments, key, None) for key in BrokerPlan.model_fields}
    wanted = dict(tls.plan() or {}) | {key: new for key, new in given.items() if new is not None}
    if "host" not in wanted:
        raise ShadegateError("the broker is not named yet; give --broker HOST")
    try:
        return BrokerPlan(**wanted)
    except ValidationError as error:
        raise ShadegateError(f"{describe_invalid(error)}; check the options") from error


def _holder(tls: SiteTls, inventory: Inventory, name: str) -> Holder:
    if (name in inventory.doors) == (name in STAFF):
        raise ShadegateError(f"--replace needs either a door or one of {', '.join(STAFF)}: {name}")
    return tls.staff(name) if name in STAFF else tls.door(name)


def _issue(tls: SiteTls, plan: BrokerPlan, inventory: Inventory) -> None:
    is_new = {holder: ensure_authority(holder) for holder in (tls.authority, tls.door_authority)}
    is_new[tls.broker] = ensure_server(tls.broker, tls.authority, plan.host)
    for holder in map(tls.staff, STAFF):
        is_new[holder] = ensure_client(holder, tls.authority)
    for holder in map(tls.door, inventory.doors):
        is_new[holder] = ensure_client(holder, tls.door_authority)
    for holder, new in is_new.items():
        expires = holder.certificate().not_valid_after_utc.date().isoformat()
        print(json.dumps({"certificate": str(holder.cert_file), "new": new, "expires": expires}))


def _write_broker_files(site: Site, plan: BrokerPlan, inventory: Inventory) -> None:
    doors: dict[str, MqttSettings] = {}
    for name in inventory.doors:
        if mqtt := door_config(site, inventory, name).config.mqtt:
            doors[name] = mqtt
    assert site.settings.mqtt
    folder = site.folder / "broker"
    for name, content in broker_files(SiteTls(site), plan, site.settings.mqtt, doors).items():
        write_private(folder / name, content)
    log.info(
        "copy %s to %s on %s and restart Mosquitto, then deploy (docs/deploy.md)",
        *(folder, plan.folder, plan.host),
    )
