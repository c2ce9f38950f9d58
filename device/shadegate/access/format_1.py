"""A roster as release 0.1.0 can read it, for doors that have not been upgraded or were rolled back.

That release refuses any key that it does not know. What it cannot be told, it is told more
strictly: it never admits anyone whom the whole roster refuses.
"""

import struct
from base64 import b64encode
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from shadegate.access.roster import Person, Roster

EMBEDDER = "dlib-resnet-v1-int8-1"
# That release refuses a roster whose templates are all another embedder's, revocations and all.
# This one is far from every face.
NOBODY = (b64encode(struct.pack("<128f", *[100.0] * 128)).decode(),)


def narrowed(roster: Roster) -> Roster:
    """Whoever needs no change is the same object."""
    people = [narrowed_person(person, roster) for person in roster.people]
    models = {model for person in people for model, own in person.templates.items() if own}
    if EMBEDDER not in models and any(person.templates for person in people):
        templates = people[0].templates | {EMBEDDER: NOBODY}
        people[0] = people[0].model_copy(update={"templates": templates})
    return roster.replaced(
        format=1, people=tuple(people), group_schedules={}, unlocked={}, lockdown=None
    )


def as_json(roster: Roster) -> bytes:
    """Without the keys that have their defaults, which that release may not know."""
    return roster.model_dump_json(exclude_defaults=True).encode()


def narrowed_person(person: Person, roster: Roster) -> Person:
    changes = _whole_days(person, roster.time_zone) | _one_schedule(person, roster.group_schedules)
    if any(":" in card for card in person.cards):
        changes["cards"] = tuple(card for card in person.cards if ":" not in card)
    if roster.lockdown:
        changes["revoked"] = True
    return person.model_copy(update=changes) if changes else person


def _whole_days(person: Person, zone: str) -> dict[str, Any]:
    days: dict[str, date] = {}
    if isinstance(person.valid_from, datetime):
        start = person.valid_from.astimezone(ZoneInfo(zone))
        days["valid_from"] = start.date() + timedelta(days=start.time() != time())
    if isinstance(person.valid_until, datetime):
        days["valid_until"] = person.valid_until.astimezone(ZoneInfo(zone)).date() - timedelta(1)
    return days


def _one_schedule(person: Person, group_schedules: dict[str, str]) -> dict[str, Any]:
    """The person keeps the groups that one schedule of their own can stand for."""
    schedules = [group_schedules.get(group) for group in person.groups]
    if not any(schedules):
        return {}
    kept = person.schedule or (None if None in schedules else schedules[0])
    groups = (group for group in person.groups if group_schedules.get(group) in (None, kept))
    return {"groups": tuple(groups), "schedule": kept}
