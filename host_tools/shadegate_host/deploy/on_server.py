"""The steps of `deploy-server` that need the site. They run on the server, as its owner."""

import sys
from base64 import b64decode
from pathlib import Path

from pydantic import BaseModel, ValidationError

from shadegate.errors import ShadegateError, describe_invalid
from shadegate.link.commands import public_key_text
from shadegate.store.roster_file import write_private
from shadegate_host.deploy.broker_setup import files_for_broker, issue_certificates
from shadegate_host.deploy.mosquitto import BrokerPlan, SiteTls
from shadegate_host.site.backup import restore_backup
from shadegate_host.site.inventory import (
    INVENTORY_NAME,
    Inventory,
    Tables,
    load_inventory,
    merged,
    set_in_file,
)
from shadegate_host.site.service import Site
from shadegate_host.web.server.accounts import Accounts
from shadegate_host.web.server.links import link_to
from shadegate_host.web.server.store import Store

SITE_FOLDER = Path("site")


class Copy(BaseModel):
    """Names the laptop's copy of a site."""

    key: str
    revision: str | None


class Handover(BaseModel):
    plan: BrokerPlan  # counts only for a site that arrives
    backup: str | None = None  # of the whole site, in base64, if the server has none
    passphrase: str = ""
    copy_with_people: Copy | None = None
    doors: dict[str, Tables] = {}
    files: dict[str, str] = {}  # that those doors' tables name


class Arrival(BaseModel):
    plan: BrokerPlan
    broker_files: dict[str, str]
    hosts: dict[str, str]  # of every door


class Entrance(BaseModel):
    url: str
    setup_url: str | None


def described(inventory: Inventory, name: str) -> Tables:
    """A door's entry, with the defaults that it takes."""
    return inventory.tables(name) | {"host": inventory.doors[name].host}


def take_over(handover: Handover) -> Arrival:
    if handover.backup:
        (file := Path("arriving.backup")).write_bytes(b64decode(handover.backup))
        try:
            restore_backup(file, SITE_FOLDER.resolve(), handover.passphrase)
        finally:
            file.unlink()
    site = Site(SITE_FOLDER)
    if handover.copy_with_people:
        _require_nothing_new(site, handover.copy_with_people)
    for name, tables in handover.doors.items():
        _add_door(site, name, tables)
    for name, text in handover.files.items():
        write_private(site.folder / name, text.encode())
    # The laptop installs the broker's files, since only its login there is sure to have sudo.
    moved = handover.plan.model_dump(include={"host", "listen"}) if handover.backup else {}
    plan = (SiteTls(site).plan() or handover.plan).model_copy(update=moved | {"ssh": None})
    issue_certificates(site, plan)
    files = files_for_broker(Site(SITE_FOLDER), plan)
    return Arrival(
        plan=plan,
        broker_files={name: content.decode() for name, content in files.items()},
        hosts={name: door.host for name, door in load_inventory(site.folder).doors.items()},
    )


def entrance() -> Entrance:
    token = Accounts(store := Store(SITE_FOLDER)).first_link()
    return Entrance(url=store.setting("url"), setup_url=token and link_to(store, token))


def _require_nothing_new(site: Site, copy: Copy) -> None:
    """Or a revocation that was made on the laptop would be lost without a word."""
    if copy.key not in (public_key_text(site.signing_key()), *site.former_keys()):
        raise ShadegateError("this server runs another site; give --site an empty folder")
    with site.reading() as records:
        if copy.revision not in records.revisions():
            raise ShadegateError("the laptop has changes that the server lacks; `sync` them first")


def _add_door(site: Site, name: str, tables: Tables) -> None:
    inventory = load_inventory(site.folder)
    if name not in inventory.doors:
        # Checked whole and written at once: with half its tables it could stand unlocked.
        listed = {**inventory.doors, name: tables}
        try:
            Inventory.model_validate({"doors": listed})
        except ValidationError as error:
            raise ShadegateError(f"{name} cannot be added: {describe_invalid(error)}") from error
        set_in_file(site.folder / INVENTORY_NAME, ("doors", name), tables, "format = 1\n")
    elif merged(held := described(inventory, name), tables) != held:
        raise ShadegateError(
            f"the server describes {name} otherwise; remove it from the laptop's {INVENTORY_NAME}, "
            f"and make any change in {(site.folder / INVENTORY_NAME).resolve()}"
        )


def main(step: str) -> None:
    try:
        if step == "take-over":
            print(take_over(Handover.model_validate_json(sys.stdin.read())).model_dump_json())
        else:
            print(entrance().model_dump_json())
    except ShadegateError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
