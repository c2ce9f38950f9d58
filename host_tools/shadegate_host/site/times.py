"""Times as people type them on a command line, read off the site's wall clock."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Literal

from shadegate.errors import ShadegateError
from shadegate_host.site.days import possible_days, split_clock

_EXAMPLES = "2027-01-31 08:30, 31 Jan 2027 8:30pm, yesterday, monday 9am, or 17:45"
_YEARS = range(1970, 3000)
_NEAR_DAYS = {"": 0, "today": 0, "yesterday": -1, "tomorrow": 1}
_WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"

# What a day without a time stands for: its first moment, the one after its last, or a mistake.
Edge = Literal["start", "end"] | None


def read_time(text: str, now: datetime, edge: Edge = None) -> datetime:
    """In UTC. `now` is in the site's zone. With an edge, a weekday is the last, else the next."""
    words = " ".join(text.lower().split())
    if words == "now":
        return now.astimezone(UTC)
    try:
        day_text, clock = split_clock(words or "?")
        day = _day(day_text, now.date(), ahead=not edge)
        if clock:
            return _in_zone(datetime.combine(day, clock), now.tzinfo)
        if not edge:
            raise ValueError("it has no time of day")
    except ValueError as error:
        raise ShadegateError(f"{text!r} cannot be read: {error}; write like {_EXAMPLES}") from None
    day += timedelta(days=edge == "end")
    return datetime.combine(day, time(), now.tzinfo).astimezone(UTC)


def _day(text: str, today: date, ahead: bool) -> date:
    if text in _NEAR_DAYS:
        return today + timedelta(days=_NEAR_DAYS[text])
    for number, name in enumerate(_WEEKDAYS):
        if len(text) >= 3 and name.startswith(text):
            step = 1 if ahead else -1
            return today + timedelta(days=step * (step * (number - today.weekday()) % 7))
    return _calendar_day(text)


def _calendar_day(text: str) -> date:
    readings = possible_days(text) if re.search(r"\d{4}", text) and ":" not in text else []
    if len(readings) > 1:
        raise ValueError("it could be {} or {}".format(*readings))
    if not readings or readings[0].year not in _YEARS:
        raise ValueError("it names no day with a four-digit year from 1970 on")
    return readings[0]


def _in_zone(typed: datetime, zone: tzinfo | None) -> datetime:
    if typed.tzinfo:
        return typed.astimezone(UTC)
    first, second = (typed.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.timestamp() > second.timestamp():
        raise ValueError(f"clocks in {zone} skip that time")
    if first.timestamp() < second.timestamp():
        raise ValueError(f"it happens twice in {zone}, so add {first:%z} or {second:%z}")
    return first.astimezone(UTC)
