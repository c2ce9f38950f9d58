"""Whether a known person may pass: the same pure function on the door and on a laptop."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from shadegate.access.roster import Person, Roster, Rules
from shadegate.access.schedule import covers
from shadegate.access.terms import EVERY_METHOD, Method, Reason


@dataclass(frozen=True)
class Situation:
    door: str
    time: datetime | None  # with a time zone; None while the door's clock is not trusted
    entry: tuple[Method, ...] = EVERY_METHOD
    lockdown: bool = False
    emergency_release: bool = False
    face_alone_safe: bool = True  # false for a roster that is too large or too alike
    ring_needs_card: bool = False  # a plain ring, whose models were not validated on site


class Ruling(NamedTuple):
    granted: bool
    reason: Reason


def decide(person: Person, method: Method, roster: Roster, situation: Situation) -> Ruling:
    """The first rule that applies gives the reason."""
    refusal = (
        ("lockdown" if situation.lockdown else None)
        or ("revoked" if person.revoked else None)
        or _too_old(roster, situation.time)
        or _wrong_time(person, roster, situation.time)
        or _wrong_door(person, roster, situation)
        or _wrong_method(person, method, situation)
        or (_face_not_enough(situation) if method == "face" else None)
    )
    if refusal:
        return Ruling(False, refusal)
    return Ruling(True, "emergency_release" if situation.emergency_release else "granted")


def method_for_card(person: Person, situation: Situation) -> Method:
    """Whether this person's card is to be judged alone, or a face must follow it."""
    methods = _methods(person, situation)
    return "card_and_face" if "card_and_face" in methods and "card" not in methods else "card"


def in_schedule(name: str, rules: Rules, time: datetime) -> bool:
    local = time.astimezone(ZoneInfo(rules.time_zone))
    return covers(rules.schedules[name], local, rules.holidays)


def _methods(person: Person, situation: Situation) -> set[Method]:
    methods = set(person.entry) & set(situation.entry)
    # Whoever is asked for a card as well as their face must be able to enter that way.
    if situation.ring_needs_card and "face" in methods:
        methods.add("card_and_face")
    return methods


def _too_old(roster: Roster, time: datetime | None) -> Reason | None:
    if time is None:
        return "time_untrusted" if roster.max_age_hours else None
    return "roster_expired" if roster.is_expired(time) else None


def _wrong_time(person: Person, roster: Roster, time: datetime | None) -> Reason | None:
    if not (person.valid_from or person.valid_until or person.schedule):
        return None
    if time is None:
        return "time_untrusted"
    start, end = person.valid_between(ZoneInfo(roster.time_zone))
    # As timestamps, since times of one zone are compared by their clock faces.
    if start and time.timestamp() < start.timestamp():
        return "not_yet_valid"
    if end and time.timestamp() >= end.timestamp():
        return "expired"
    if person.schedule and not in_schedule(person.schedule, roster, time):
        return "outside_schedule"
    return None


def _wrong_door(person: Person, roster: Roster, situation: Situation) -> Reason | None:
    """One group must give both this door and this time."""
    if not roster.groups:
        return None
    # Once a site has groups, a door that none of them names admits nobody: a typo fails shut.
    groups = [group for group in person.groups if situation.door in roster.groups[group]]
    if not groups:
        return "wrong_door"
    if any(group not in roster.group_schedules for group in groups):
        return None
    if (time := situation.time) is None:
        return "time_untrusted"
    is_time = any(in_schedule(roster.group_schedules[group], roster, time) for group in groups)
    return None if is_time else "outside_schedule"


def _wrong_method(person: Person, method: Method, situation: Situation) -> Reason | None:
    methods = _methods(person, situation)
    if method in methods:
        return None
    return "card_required" if method == "face" and methods else "method_not_allowed"


def _face_not_enough(situation: Situation) -> Reason | None:
    if not situation.face_alone_safe:
        return "face_alone_unsafe"
    return "ring_needs_card" if situation.ring_needs_card else None
