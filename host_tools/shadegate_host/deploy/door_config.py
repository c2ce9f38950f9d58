"""A door's own door.toml, made from the site's inventory, with the keys that it names."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import tomlkit
from pydantic import ValidationError

from shadegate.config import Config
from shadegate.errors import ShadegateError, describe_invalid
from shadegate.link.commands import public_key_text
from shadegate.strict import MAX_TOML_BYTES, read_text
from shadegate_host.deploy.mosquitto import SiteTls
from shadegate_host.site.inventory import INVENTORY_NAME, Inventory, Tables, merged
from shadegate_host.site.service import Site

USER = "shadegate"
STATE_FOLDER = Path("/var/lib/shadegate")
KEY_FOLDER, MODEL_FOLDER = "keys", "models"  # in a release
LIVENESS_FOLDER = "liveness"  # there, and in the site

_ROSTER_KEY = f"{KEY_FOLDER}/roster.key"
_HEADING = f"# Made from the site's {INVENTORY_NAME}. Change it there, and deploy again.\n"


class DoorConfig(NamedTuple):
    config: Config
    files: Mapping[str, bytes]  # by their paths in a release
    liveness_folder: Path | None  # on this computer


def door_config(site: Site, inventory: Inventory, name: str) -> DoorConfig:
    stated = inventory.tables(name)
    fixed = {"name": name, "state_folder": str(STATE_FOLDER), "model_folder": MODEL_FOLDER}
    tables = merged({"door": fixed, **_from_the_site(site, name)}, stated)
    if "mqtt" in tables:
        tables = merged({"roster": {"key_file": _ROSTER_KEY}}, tables)
    try:
        config = _checked(tables, fixed)
    except ValueError as error:
        problem = describe_invalid(error) if isinstance(error, ValidationError) else error
        raise ShadegateError(
            f"{site.folder / INVENTORY_NAME}, door {name}: {problem} (see docs/configuration.md)"
        ) from error
    files = dict(_gather_files(site.folder, tables))
    if liveness_folder := _liveness_folder(site, config):
        tables["door"]["liveness_folder"] = LIVENESS_FOLDER
    if config.roster:
        key = site.door_key(name, inventory.doors[name].key_generation)
        files[_ROSTER_KEY] = key.text().encode()
    files["door.toml"] = (_HEADING + tomlkit.dumps(tables)).encode()
    return DoorConfig(config, files, liveness_folder)


def _liveness_folder(site: Site, config: Config) -> Path | None:
    folder = site.folder / (config.door.liveness_folder or LIVENESS_FOLDER)
    # A link that leads nowhere counts, so that it is refused and not taken for no models.
    is_meant = config.door.liveness_folder or os.path.lexists(folder)
    return folder if is_meant and config.door.uses_camera else None


def _from_the_site(site: Site, name: str) -> Tables:
    """What the inventory need not say: the site's key, and its broker if it has its own."""
    tables: Tables = {"commands": {"site_key": public_key_text(site.signing_key())}}
    tls, mqtt = SiteTls(site), site.settings.mqtt
    if mqtt and (plan := tls.plan()):
        if not tls.door(name).cert_file.exists():
            raise ShadegateError(
                f"{name} has no certificate yet; run `shadegate-host certificates`, "
                "and give the broker its new files"
            )
        link = {"host": plan.host, "port": plan.door_port, "tls": tls.tls_table(tls.door(name))}
        tables["mqtt"] = link | mqtt.model_dump(include={"prefix", "home_assistant_prefix"})
    return tables


def _checked(tables: Tables, fixed: Tables) -> Config:
    config = Config.model_validate_json(json.dumps(tables, default=str))
    for key, value in fixed.items():
        if tables["door"][key] != value:
            raise ValueError(f"door.{key} is set by deploying; remove it")
    if config.roster and tables["roster"]["key_file"] != _ROSTER_KEY:
        raise ValueError("roster.key_file is set by deploying; remove it")
    if config.camera.record_to and not config.camera.record_to.is_relative_to(STATE_FOLDER):
        raise ValueError(f"camera.record_to must be under {STATE_FOLDER}, where a door may write")
    return config


def _gather_files(folder: Path, tables: Tables, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    """Read each file that the tables name, and point them to its place in the release."""
    for key, value in tables.items():
        if isinstance(value, dict):
            yield from _gather_files(folder, value, f"{prefix}{key}.")
        elif key.endswith("_file") and value != _ROSTER_KEY:
            tables[key] = f"{KEY_FOLDER}/{prefix}{key}"
            yield tables[key], read_text(folder / value, MAX_TOML_BYTES).encode()
