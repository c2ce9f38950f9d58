"""What a laptop's site folder hands to the server, and gives up once the server has it."""

import logging
import secrets
import tempfile
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate.link.commands import public_key_text
from shadegate.strict import MAX_TOML_BYTES, read_text
from shadegate_host.deploy.mosquitto import BrokerPlan
from shadegate_host.deploy.on_server import Copy, Handover, described
from shadegate_host.site.backup import write_backup
from shadegate_host.site.inventory import INVENTORY_NAME, Tables, load_inventory, remove_door
from shadegate_host.site.keys import KEY_NAME
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)


def whole_site(folder: Path, plan: BrokerPlan) -> Handover:
    """For a server that has none yet. A folder that is no site becomes a new one."""
    site, passphrase = Site.open_or_create(folder), secrets.token_hex(16)
    site.key()  # a folder that has given its site to a server cannot start another
    inventory = load_inventory(folder)
    if elsewhere := [x for x in inventory.doors if "host" in inventory.tables(x).get("mqtt", {})]:
        raise ShadegateError(
            f"{INVENTORY_NAME} gives {elsewhere[0]} a broker of its own; remove that, or keep your "
            "broker and run `shadegate-host serve` yourself"
        )
    with tempfile.TemporaryDirectory() as scratch:
        write_backup(site, file := Path(scratch, "site.backup"), passphrase)
        return Handover(
            plan=plan, backup=b64encode(file.read_bytes()).decode(), passphrase=passphrase
        )


def new_doors(folder: Path, plan: BrokerPlan) -> Handover:
    """For a server that has its site: the doors that were listed here since."""
    inventory, copy = load_inventory(folder), None
    doors = {name: described(inventory, name) for name in inventory.doors}
    names = {name for tables in doors.values() for name in _files_named(tables)}
    if outside := [name for name in names if Path(name).is_absolute() or ".." in Path(name).parts]:
        raise ShadegateError(f"{INVENTORY_NAME} names {outside[0]}; move that file into {folder}")
    if (folder / KEY_NAME).exists() and (revision := (site := Site(folder)).head().revision):
        copy = Copy(key=public_key_text(site.signing_key()), revision=revision)
    files = {name: read_text(folder / name, MAX_TOML_BYTES) for name in names}
    return Handover(plan=plan, copy_with_people=copy, doors=doors, files=files)


def give_up(folder: Path) -> None:
    """Its keys, so that a lost laptop has none, and its doors, so that each is described once."""
    for name in load_inventory(folder).doors:
        remove_door(folder, name)
    had_people = (folder / KEY_NAME).exists() and Site(folder).head().people
    for key in (folder / KEY_NAME, *folder.glob("tls/**/*.key"), *folder.glob("broker/*.key")):
        key.unlink(missing_ok=True)
    if had_people:
        log.warning(
            "the site and its keys have moved to the server. Back it up there, and then delete "
            "%s, whose records no change or erasure reaches any more",
            folder,
        )


def _files_named(tables: Tables) -> Iterator[str]:
    for key, value in tables.items():
        if isinstance(value, dict):
            yield from _files_named(value)
        elif key.endswith("_file"):
            yield str(value)
