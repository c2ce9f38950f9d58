"""Later rosters for a door, and people for a site, without the commands that make them."""

import secrets
from datetime import UTC, datetime

from shadegate.access.roster import Roster
from shadegate_host.site.editor import Update
from shadegate_host.site.history import Actor
from shadegate_host.site.migration import migrated

TESTER = Actor("tester", "a test")


def revised(roster, people=None):
    people = roster.people if people is None else tuple(people)
    history = (*roster.history, secrets.token_hex(6))
    return reissued(roster).replaced(people=people, history=history)


def reissued(roster, above=0):
    return roster.replaced(version=max(roster.version, above) + 1, issued=datetime.now(UTC))


def add_people(site, people):
    """Each is a door's `Person`."""
    rules = {key: value for key, value in site.rules() if key != "format"}
    roster = Roster(version=1, people=tuple(people), **rules)
    theirs = migrated(roster.model_dump_json().encode(), "the test's roster")
    with site.editing(TESTER) as editor:
        editor.save([Update(None, x, templates=theirs.templates[x.id]) for x in theirs.people])
