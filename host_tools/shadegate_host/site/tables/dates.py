"""Dates as tables spell them. One that could be two days is never guessed."""

from datetime import date

from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.days import DateOrder, possible_days


def read_date(column: str, text: str, order: DateOrder | None) -> date:
    days = possible_days(text, order)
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
        raise RefusedError(
            "no_consent" if column == "consent" else "bad_value",
            f"the {column} {text[:80]!r} is not {kind}; write it like 2027-01-31",
        )
    return days[0]
