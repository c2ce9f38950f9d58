"""A site's rules.toml: its time zone, groups, schedules and holidays."""

import logging

import tomlkit
from tzlocal import get_localzone_name

from shadegate.access.roster import Roster, Rules
from shadegate.errors import ShadegateError
from shadegate.store.roster_file import write_private
from shadegate.strict import load_toml
from shadegate_host.site.revisions import rules_of
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)

RULES_NAME = "rules.toml"

_PREFACE = """\
# This site's rules; `shadegate-host sync` takes changes to the doors. See docs/people.md.
"""
_EXAMPLES = """
# Doors admit nobody once their roster is this old. Run `sync` more often than that.
# max_age_hours = 168

# holidays = [2027-12-25, 2027-12-26]

# Each group's doors. With no groups, everyone may use every door.
# [groups]
# staff = ["front", "back"]

# [schedules]
# office = [{ days = ["mon", "tue", "wed", "thu", "fri"], start = "07:00", end = "19:00" }]
"""


def read_rules(site: Site | None, roster: Roster) -> Rules:
    """Without the file, the roster's own; a new site starts in this computer's time zone."""
    if site and (path := site.folder / RULES_NAME).exists():
        rules = load_toml(path, Rules, "docs/people.md")
        if "time_zone" not in rules.model_fields_set:  # as in a file that was emptied
            raise ShadegateError(f'{path} needs a line such as time_zone = "Europe/London"')
        return rules
    if roster.version:
        return rules_of(roster)
    return Rules(time_zone=get_localzone_name() or "UTC")


def ensure_rules_file(site: Site, rules: Rules) -> None:
    if not (path := site.folder / RULES_NAME).exists():
        write_private(path, _as_toml(rules))
        log.info("dates and schedules are in the time zone %s; %s sets it", rules.time_zone, path)


def replace_rules_file(site: Site, rules: Rules, version: int) -> None:
    """The earlier file may hold edits that no roster has, so it is kept."""
    path, aside = site.folder / RULES_NAME, site.folder / f"rules-before-{version}.toml"
    if path.exists():
        write_private(aside, path.read_bytes())
        log.warning("%s now has the doors' newer rules; yours are kept in %s", path, aside)
    write_private(path, _as_toml(rules))


def _as_toml(rules: Rules) -> bytes:
    stated = rules_of(rules).model_dump(mode="json", exclude_defaults=True)
    if rules.holidays:
        stated["holidays"] = sorted(rules.holidays)
    tables = {"format": rules.format, "time_zone": rules.time_zone} | stated
    return (_PREFACE + tomlkit.dumps(tables) + ("" if len(tables) > 2 else _EXAMPLES)).encode()
