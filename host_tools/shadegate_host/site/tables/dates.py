"""Dates as tables spell them. One that could be two days is never guessed."""

import re
from datetime import date, datetime, time, tzinfo

from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.days import DateOrder, possible_days, split_clock

_LAST_MINUTE = time(23, 59)


def read_moment(column: str, text: str, order: DateOrder | None, zone: tzinfo) -> date | datetime:
    """A whole day or, where the time of day matters, a minute in the site's zone."""
    try:
        day_text, clock = split_clock(text)
    except ValueError:
        day_text, clock = "", None
    day = _one_day(column, text, day_text, order)
    # Exports give midnight to a day that has no time, and the year 9999 to "never".
    if clock is None or clock.replace(tzinfo=None) == time() or day.year == date.max.year:
        return day
    local = datetime.combine(day, clock, clock.tzinfo or zone).astimezone(zone)
    local = local.replace(second=0, microsecond=0)
    whole_day = local.time() == (_LAST_MINUTE if column == "valid_until" else time())
    return local.date() if whole_day or column == "consent" else local


def _one_day(column: str, text: str, day_text: str, order: DateOrder | None) -> date:
    days = possible_days(day_text, order)
    # A short year from 69 up is read as 19xx, yet 31/12/99 is also how tables say "never".
    if years := [day.year for day in days if day.year < 2000 and str(day.year) not in text]:
        raise RefusedError(
            "ambiguous_date",
            f"the {column} {text[:80]!r} could be in {years[0]} or in {years[0] + 100}; "
            "write the year with four digits",
        )
    if len(days) > 1:
        raise RefusedError(
            "ambiguous_date",
            f"the {column} {text!r} could be {' or '.join(f'{day:%d %B %Y}' for day in days)}; "
            "give --dates day-first or --dates month-first, or write it like 2027-01-31",
        )
    if not days:
        kind = f"a {order} date" if order else "a date"
        if re.fullmatch(r"\d{5}(\.\d+)?", text):
            kind += " but may be a spreadsheet's count of days; format the column as dates, or"
        else:
            kind += ";"
        raise RefusedError(
            "no_consent" if column == "consent" else "bad_value",
            f"the {column} {text[:80]!r} is not {kind} write it like 2027-01-31, "
            "2027-01-31 17:00 or 2027-01-31 17:00 +01:00",
        )
    return days[0]
