"""`shadegate-host door-key`: what `deploy` would give a door, for one installed by hand."""

import argparse
import logging

from shadegate.link.commands import public_key_text
from shadegate_host.commands.options import add_site_argument, door_name
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("door", type=door_name, metavar="DOOR", help="as doors.toml names it")
    add_site_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    site = Site(arguments.site)
    print(site.door_keys([arguments.door])[arguments.door].text(), end="")
    log.info(
        'that is the secret for the file that roster.key_file names; commands.site_key is "%s"',
        public_key_text(site.signing_key()),
    )
    return 0
