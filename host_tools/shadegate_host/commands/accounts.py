"""`shadegate-host accounts`: the server's accounts, for when nobody can sign in."""

import argparse
import logging

from shadegate.errors import ShadegateError
from shadegate_host.commands.options import actor_of, add_site_argument
from shadegate_host.site.audit.archive import ARCHIVE_NAME, open_archive
from shadegate_host.site.service import Site
from shadegate_host.site.wording import json_line
from shadegate_host.web.server.accounts import Accounts
from shadegate_host.web.server.links import link_to
from shadegate_host.web.server.store import Store

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add_site_argument(actions.add_parser("list", help="show each account and its role"))
    add_site_argument(actions.add_parser("first", help="print a new link for the first one"))
    reset = actions.add_parser("reset", help="end a password, and print a link that sets another")
    reset.add_argument("name", help="the account's")
    add_site_argument(reset)


def run(arguments: argparse.Namespace) -> int:
    site = Site(arguments.site)
    accounts = Accounts(store := Store(site.folder))
    if arguments.action == "list":
        for name, role, has_password, _ in accounts.listed():
            print(json_line({"name": name, "role": role, "has_password": bool(has_password)}))
        return 0
    token = accounts.reset(arguments.name) if arguments.action == "reset" else accounts.first_link()
    if not token:
        raise ShadegateError(
            "there is an administrator already; `accounts reset NAME` lets them in"
        )
    print(json_line({"setup_url": link_to(store, token), "setup_token": token}), flush=True)
    log.info("open that link within 24 hours; it works once")
    if arguments.action == "reset":
        with open_archive(site.folder / ARCHIVE_NAME) as archive:
            act = f"reset the password of {arguments.name}, from the shell"
            archive.note("site", "act", by=actor_of(arguments).name, act=act)
    return 0
