"""`shadegate-host backup`: save a site's whole folder in one encrypted file."""

import argparse
import logging
import sqlite3
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate_host.commands.options import add_site_argument
from shadegate_host.commands.passphrase import add_passphrase_argument, read_passphrase
from shadegate_host.commands.signals import stops_as_interrupts
from shadegate_host.site.backup import write_backup
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a new file, outside the site")
    add_site_argument(parser)
    add_passphrase_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    site, file = Site(arguments.site), arguments.file
    if file.exists() or file.resolve().is_relative_to(site.folder.resolve()):
        raise ShadegateError(f"{file} exists or is inside the site; name a new file elsewhere")
    passphrase = read_passphrase(arguments.passphrase_file, is_new=True)
    site.signing_key()  # a backup without it would be of little use
    try:
        with stops_as_interrupts():
            write_backup(site, file, passphrase)
    except (OSError, sqlite3.Error) as error:
        raise ShadegateError(f"no backup was made ({error}); check the path and space") from error
    log.info("saved %s; without the passphrase, nobody can open it", file)
    return 0
