"""A site's doors: where each is reached over SSH, and how it is configured."""

import re
import tomllib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator

from shadegate.errors import ShadegateError, describe_invalid
from shadegate.store.roster_file import write_private
from shadegate.strict import MAX_TOML_BYTES, DoorName, Strict, load_toml, read_text

INVENTORY_NAME = "doors.toml"
MAX_DOORS = 2000

Tables = dict[str, Any]

_SSH_TARGET = re.compile(
    r"(?:(?P<user>[A-Za-z_][\w.-]{0,31})@)?"
    r"(?:(?P<name>[A-Za-z0-9][\w.-]{0,252})|\[(?P<ipv6>[0-9A-Fa-f:]{2,39})\])"
    r"(?::(?P<port>\d{1,5}))?",
    re.ASCII,
)

_NEW_INVENTORY = """\
# This site's doors. Any table of a door's configuration can go under [defaults] for all of
# them, as [defaults.lock], or under one door, as [doors.front.lock]. See docs/deploy.md.
format = 1
"""


class SshTarget(NamedTuple):
    """What is left out is taken from ~/.ssh/config."""

    user: str | None
    host: str
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _SSH_TARGET.fullmatch(text)
        if not found or not 0 < int(found["port"] or 22) < 2**16:
            raise ValueError("write it as USER@HOST or USER@HOST:PORT, such as pi@door1.local")
        port = int(found["port"]) if found["port"] else None
        return cls(found["user"], (found["name"] or found["ipv6"]).lower(), port)


class DoorEntry(Strict):
    """Its further keys are tables of the door's configuration, checked when it is deployed."""

    model_config = ConfigDict(extra="allow")

    host: str
    # Raised after a theft: the door then gets a new roster key, and the old one opens nothing new.
    key_generation: int = Field(default=1, ge=1)

    @field_validator("host")
    @classmethod
    def _is_a_target(cls, text: str) -> str:
        SshTarget.parse(text)
        return text

    @property
    def target(self) -> SshTarget:
        return SshTarget.parse(self.host)


class Inventory(Strict):
    format: Literal[1] = 1
    defaults: Tables = Field(default_factory=dict)
    doors: dict[DoorName, DoorEntry] = Field(default_factory=dict, max_length=MAX_DOORS)

    @model_validator(mode="after")
    def _doors_differ(self) -> Self:
        # Names become file names, and many laptops do not tell those apart by letter case.
        seen: dict[object, str] = {}
        for name, door in self.doors.items():
            for what, key in ("name", name.lower()), ("host", (door.target.host, door.target.port)):
                if seen.setdefault(key, name) != name:
                    raise ValueError(f"{seen[key]} and {name} share a {what}; give each its own")
        return self

    def tables(self, name: str) -> Tables:
        """A door's configuration as far as the inventory states it."""
        return merged(self.defaults, self.doors[name].model_extra or {})


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Tables:
    """A deep copy of `base`, with each key that `over` has replaced."""
    result = {key: merged(old, {}) if isinstance(old, dict) else old for key, old in base.items()}
    for key, new in over.items():
        old = result.get(key)
        is_table = isinstance(new, dict)
        result[key] = merged(old if isinstance(old, dict) else {}, new) if is_table else new
    return result


def load_inventory(site_folder: Path) -> Inventory:
    """Empty for a site that has no doors yet. Doors keep the order of the file."""
    path = site_folder / INVENTORY_NAME
    return load_toml(path, Inventory, "docs/deploy.md") if path.exists() else Inventory()


def add_door(site_folder: Path, name: str, host: str) -> None:
    """Checks first that the inventory can take it, so that a refusal leaves the file alone."""
    doors = load_inventory(site_folder).doors
    if name in doors:
        raise ShadegateError(
            f"the door {name} is at {doors[name].host}, not {host}; "
            f"choose another name, or change its host in {site_folder / INVENTORY_NAME}"
        )
    try:
        Inventory(doors={**doors, name: DoorEntry(host=host)})
    except ValidationError as error:
        raise ShadegateError(f"{name} cannot be added: {describe_invalid(error)}") from error
    set_in_file(site_folder / INVENTORY_NAME, ("doors", name), {"host": host}, _NEW_INVENTORY)


def remove_door(site_folder: Path, name: str) -> None:
    """The other doors, and the comments, stay."""
    import tomlkit  # here and below, since a revocation never needs it

    if name not in load_inventory(site_folder).doors:
        return
    old = read_text(path := site_folder / INVENTORY_NAME, MAX_TOML_BYTES)
    document: Any = tomlkit.parse(old)
    wanted = tomllib.loads(old)
    del document["doors"][name], wanted["doors"][name]
    if not wanted["doors"]:
        del document["doors"], wanted["doors"]
    if not _means(text := tomlkit.dumps(document), wanted):
        raise ShadegateError(f"{path} cannot be edited as it is laid out; remove {name} yourself")
    write_private(path, text.encode())


def set_in_file(path: Path, keys: tuple[str, ...], values: Tables, if_new: str = "") -> None:
    """Set some keys of one table of a TOML file, and keep its comments and layout."""
    import tomlkit

    old = read_text(path, MAX_TOML_BYTES) if path.exists() else if_new
    change = reduce(lambda inner, key: {key: inner}, reversed(keys), values)
    wanted = merged(tomllib.loads(old), change)
    # Each is read back, since tomlkit can misplace a new table among tables that are out of order.
    for text in (f"{old}\n{tomlkit.dumps(change)}", _edited(old, keys, values)):
        if _means(text, wanted):
            write_private(path, text.encode())
            return
    raise ShadegateError(f"{path} cannot be edited as it is laid out; add this yourself: {change}")


def _edited(text: str, keys: tuple[str, ...], values: Tables) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    table: Any = document
    for key in keys:
        if key not in table:
            table[key] = {}
        table = table[key]
    table.update(values)
    return tomlkit.dumps(document)


def _means(text: str, tables: Tables) -> bool:
    try:
        return tomllib.loads(text) == tables
    except tomllib.TOMLDecodeError:
        return False
