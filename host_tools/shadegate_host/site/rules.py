"""A site's rules, as rules.toml states them and as single entries that can be compared."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shadegate.access.roster import Rules
from shadegate.errors import ShadegateError, describe_invalid
from shadegate.store.roster_file import write_private
from shadegate.strict import MAX_TOML_BYTES, load_toml, read_text
from shadegate_host.site.history import FieldChange

RULES_NAME = "rules.toml"

_NEW_FILE = """\
# This site's rules; `shadegate-host sync` takes changes to the doors. See docs/people.md.
format = 1
time_zone = "UTC"

# Doors admit nobody once their roster is this old. Run `sync` more often than that.
# max_age_hours = 168

# holidays = [2027-12-25, 2027-12-26]

# Each group's doors. With no groups, everyone may use every door.
# [groups]
# staff = ["front", "back"]

# [schedules]
# office = [{ days = ["mon", "tue", "wed", "thu", "fri"], start = "07:00", end = "19:00" }]

# When a group's doors admit it. A group that is not listed has them at any time.
# [group_schedules]
# staff = "office"

# When a door stands unlocked, once it has admitted someone.
# [unlocked]
# front = { schedule = "office" }
"""


def read_rules_file(folder: Path) -> Rules | None:
    if not (path := folder / RULES_NAME).exists():
        return None
    rules = load_toml(path, Rules, "docs/people.md")
    if "time_zone" not in rules.model_fields_set:  # as in a file that was emptied
        raise ShadegateError(f'{path} needs a line such as time_zone = "Europe/London"')
    if "holidays" in rules.groups and not rules.holidays:  # a date would pass for a door's name
        raise ShadegateError(f"{path} has holidays under [groups]; move that line to the top")
    return rules


def write_rules_file(folder: Path, rules: Rules) -> None:
    """Its comments and layout stay, as far as they can."""
    path = folder / RULES_NAME
    with suppress(ShadegateError, ValueError):
        text = _edited(read_text(path, MAX_TOML_BYTES), rules)
        if _rules_in(text) == rules:
            write_private(path, text.encode())
            return
    write_private(path, _edited(_NEW_FILE, rules).encode())


def _edited(text: str, rules: Rules) -> str:
    import tomlkit  # here, since a revocation never needs it

    document, old = tomlkit.parse(text), _rules_in(text)
    stated = rules.model_dump(mode="json", exclude_defaults=True) | {"time_zone": rules.time_zone}
    if rules.holidays:
        stated["holidays"] = sorted(rules.holidays)
    for key in (key for key, value in rules if value != getattr(old, key)):
        if key in stated:
            document[key] = stated[key]
        else:
            document.pop(key, None)
    return tomlkit.dumps(document)


def _rules_in(text: str) -> Rules:
    return Rules.model_validate_json(json.dumps(tomllib.loads(text), default=str))


def without_door(rules: Rules, door: str) -> Rules:
    groups = {name: tuple(x for x in own if x != door) for name, own in rules.groups.items()}
    unlocked = {name: when for name, when in rules.unlocked.items() if name != door}
    return rules.model_copy(update={"groups": groups, "unlocked": unlocked})


def rule_entries(rules: Rules) -> dict[str, Any]:
    """Such as `groups.staff` and `holidays`, each with its value as JSON."""
    entries: dict[str, Any] = {}
    for key, value in rules.model_dump(mode="json", exclude={"format"}).items():
        if isinstance(value, dict):
            entries |= {f"{key}.{name}": each for name, each in value.items()}
        elif value:
            entries[key] = sorted(value) if key == "holidays" else value
    return entries


def rules_from(entries: Mapping[str, Any]) -> Rules:
    tables: dict[str, Any] = {}
    for entry, value in entries.items():
        key, dot, name = entry.partition(".")
        if value is not None:
            tables[key] = tables.get(key, {}) | {name: value} if dot else value
    return checked_rules(tables)


def checked_rules(tables: Mapping[str, Any]) -> Rules:
    """From JSON's types."""
    try:
        return Rules.model_validate_json(json.dumps(tables))
    except ValidationError as error:
        raise ShadegateError(f"the rules were not changed: {describe_invalid(error)}") from error


def stricter_rule(entry: str, held: Any, offered: Any) -> Any:
    """What both values allow; `held` where they cannot be compared. None is an absent entry."""
    match entry.partition(".")[0]:
        case "groups" | "schedules":
            return [each for each in offered or () if each in (held or ())]
        case "holidays":
            return sorted({*(held or ()), *(offered or ())})
        case "unlocked":
            return offered if offered == held else None
        case "max_age_hours":
            return min(filter(None, (held, offered)), default=None)
        case "lockdown":
            return offered or held
    return held or offered


def rule_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> tuple[FieldChange, ...]:
    changes = []
    for entry in dict.fromkeys((*before, *after)):
        if (old := before.get(entry)) != (new := after.get(entry)):
            gains, loses = _gives_access(entry, old, after), _gives_access(entry, new, before)
            changes.append(FieldChange(entry, old, new, gains, loses))
    return tuple(changes)


def _gives_access(entry: str, held: Any, entries: Mapping[str, Any]) -> bool:
    if entry.startswith("groups.") and not any(key.startswith("groups.") for key in entries):
        return True  # with no groups, every door admits everyone
    offered = entries.get(entry)
    return (stricter_rule(entry, held, offered) or None) != (offered or None)
