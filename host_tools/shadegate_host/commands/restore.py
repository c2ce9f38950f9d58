"""`shadegate-host restore`: make a site from a backup."""

import argparse
import logging
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate_host.commands.options import add_site_argument
from shadegate_host.commands.passphrase import add_passphrase_argument, read_passphrase
from shadegate_host.commands.signals import stops_as_interrupts
from shadegate_host.site.backup import restore_backup
from shadegate_host.site.service import Site
from shadegate_host.web.server.accounts import Accounts
from shadegate_host.web.server.store import STORE_NAME, Store

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="what `backup` wrote")
    add_site_argument(parser)
    add_passphrase_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.site.resolve()
    if folder.is_file() or any(folder.glob("*")):
        raise ShadegateError(f"{folder} is not empty, and is left alone; name a new folder")
    passphrase = read_passphrase(arguments.passphrase_file, is_new=False)
    try:
        with stops_as_interrupts():
            restore_backup(arguments.file, folder, passphrase)
    except OSError as error:
        raise ShadegateError(f"nothing was restored ({error}); check the paths") from error
    head = Site(folder).head()
    log.info("restored %d people, as they were at roster %d", head.people, head.version)
    log.warning("run `shadegate-host sync` before anything else: it takes in later revocations")
    if (folder / STORE_NAME).exists():
        Accounts(Store(folder)).forget_credentials()
        log.warning("the server's passwords and tokens are not restored; use `accounts reset NAME`")
    return 0
