"""`shadegate-host first-boot`: prepare a freshly written SD card, so that deploying reaches it."""

import argparse
import json
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate_host.commands.options import add_site_argument
from shadegate_host.deploy.first_boot import Account, first_boot_files, read_public_keys
from shadegate_host.deploy.selection import known_or_new_door, target_of
from shadegate_host.site.inventory import load_inventory
from shadegate_host.site.service import Site


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("door", metavar="DOOR", help="a name from doors.toml, or USER@HOST")
    parser.add_argument("boot", type=Path, metavar="BOOTFS", help="the card's mounted partition")
    add_site_argument(parser)
    parser.add_argument(
        "--ssh-key",
        type=Path,
        default=Path.home() / ".ssh/id_ed25519.pub",
        metavar="FILE",
        help="the public keys that may log in (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    site = Site.open_or_create(arguments.site)
    door = load_inventory(site.folder).doors.get(arguments.door)
    target = door.target if door else target_of(arguments.door)
    keys = read_public_keys(arguments.ssh_key)
    account = Account(target.host.partition(".")[0], target.user or "", keys)
    files = first_boot_files(arguments.boot, account)
    name = known_or_new_door(site, arguments.door)
    try:
        for file, text in files.items():
            (arguments.boot / file).write_bytes(text.encode())
    except OSError as error:
        raise ShadegateError(
            f"{error.filename} cannot be written ({error.strerror}); is the card locked?"
        ) from error
    print(json.dumps({"door": name, "hostname": account.hostname, "files": list(files)}))
    return 0
