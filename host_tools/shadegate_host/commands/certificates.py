"""`shadegate-host certificates`: the site's CA, its certificates, and Mosquitto's files."""

import argparse
import json

from pydantic import ValidationError

from shadegate.errors import ShadegateError, describe_invalid
from shadegate_host.commands.options import add_site_argument
from shadegate_host.deploy.broker_setup import issue_certificates, update_broker
from shadegate_host.deploy.certificates import (
    Holder,
)
from shadegate_host.deploy.mosquitto import STAFF, BrokerPlan, SiteTls
from shadegate_host.site.inventory import Inventory, load_inventory
from shadegate_host.site.service import Site


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "All options but --replace are remembered for the next run."
    add_site_argument(parser)
    parser.add_argument("--broker", dest="host", help="the name or address that doors reach it by")
    add_broker_ssh_argument(parser)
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


def add_broker_ssh_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--broker-ssh",
        dest="ssh",
        metavar="USER@HOST",
        help="install the broker's files on that computer, now and from then on",
    )


def run(arguments: argparse.Namespace) -> int:
    site = Site.open_or_create(arguments.site)
    tls, inventory = SiteTls(site), load_inventory(site.folder)
    plan = plan_of(tls, arguments)
    for holder in [_holder(tls, inventory, name) for name in arguments.replace]:
        holder.make_key()
    for holder, new in issue_certificates(site, plan).items():
        expires = holder.certificate().not_valid_after_utc.date().isoformat()
        print(json.dumps({"certificate": str(holder.cert_file), "new": new, "expires": expires}))
    update_broker(site, plan)
    return 0


def plan_of(tls: SiteTls, arguments: argparse.Namespace) -> BrokerPlan:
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
