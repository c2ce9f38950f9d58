"""Written dates and times of day, with every day that a date could mean."""

import re
from contextlib import suppress
from datetime import date, time
from functools import cache, lru_cache
from typing import Literal

from dateutil import parser

DateOrder = Literal["day-first", "month-first"]

# Their names for the months do not clash.
LANGUAGES = "da", "de", "es", "fr", "it", "nb", "nl", "pl", "pt", "sv"

_CLOCK = re.compile(
    r"(?:^|[ ,]+(?:at )?|(?<=\d)t)"
    r"(?P<clock>\d\d?[:.]\d\d(?::\d\d(?:[.,]\d+)?)?|\d\d?(?= ?[ap]\.?m))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: \(.*\))?$"
)
_FILLERS = {"st", "nd", "rd", "th", "of", "de", "er"}


class _English(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """As POSIX does. dateutil's own rule changes from year to year."""
        if century_specified or year >= 100:
            return year
        return year + (2000 if year < 69 else 1900)


_ENGLISH = _English()


def split_clock(text: str) -> tuple[str, time | None]:
    """The day's part, and the time of day. Raises ValueError if there is no such time."""
    words = " ".join(text[:100].lower().split())
    if not (match := _CLOCK.search(words)):
        return words, None
    hour, minute, rest = re.findall(r"^(\d+)[:.]?(\d*)(.*)", match["clock"])[0]
    if match["half"]:
        if not 1 <= int(hour) <= 12:
            raise ValueError(f"there is no {hour}{match['half']}m")
        hour = int(hour) % 12 + (12 if match["half"] == "p" else 0)
    # Not left to dateutil, which takes GMT+1 to be behind GMT.
    offset = "Z" if match["utc"] else ""
    if match["sign"]:
        offset = f"{match['sign']}{match['hours']:0>2}:{match['minutes'] or '00'}"
    return words[: match.start()], time.fromisoformat(f"{hour:0>2}:{minute or '00'}{rest}{offset}")


@lru_cache(maxsize=16_384)  # a table repeats its dates
def possible_days(text: str, order: DateOrder | None = None) -> list[date]:
    with suppress(ValueError):
        return [day for day in [date.fromisoformat(text)] if day.year >= 1900]
    words = _words(text)
    numbers = [word for word in words if word.isdigit()]
    if len(words) != 3 or len(numbers) < 2:
        return []
    days = set()
    for layout in _layouts(text, numbers, order):
        with suppress(ValueError, OverflowError):
            day = parser.parse(
                " ".join(words), _ENGLISH, yearfirst=layout[0] == "y", dayfirst=layout[0] == "d"
            ).date()
            # To dateutil an order is only a hint, which it drops when the numbers do not fit.
            parts = {"y": day.year % 100, "m": day.month, "d": day.day}
            if [parts[part] for part in layout] == [int(number) % 100 for number in numbers]:
                days.add(day)
    return sorted(day for day in days if day.year >= 1900)


def _layouts(text: str, numbers: list[str], order: DateOrder | None) -> list[str]:
    """What the numbers may stand for, in turn: year, month and day."""
    if len(numbers) == 2:  # the month has its name
        return ["yd" if len(numbers[0]) == 4 else "dy"]
    if len(numbers[0]) == 4:
        return ["ymd"]
    if len(numbers[2]) not in (2, 4):
        return []
    if order:
        return ["dmy" if order == "day-first" else "mdy"]
    like_iso = re.match(r"\d\d-\d\d-\d\d\b", text)
    layouts = ["dmy", "mdy", *(["ymd"] if like_iso else [])]
    return [layout for layout in layouts if int(numbers[layout.index("m")]) <= 12]


def _words(text: str) -> list[str]:
    """Numbers, and months by their English names."""
    words = re.findall(r"[0-9]+|[^\W\d_]+", text[:80].lower())
    words = [word for word in words if word not in _FILLERS and _ENGLISH.weekday(word) is None]
    return [
        word if word.isdigit() or _ENGLISH.month(word) else _foreign_months().get(word, "?")
        for word in words
    ]


@cache
def _foreign_months() -> dict[str, str]:
    from babel.dates import get_month_names  # slow to import, and seldom needed

    return {
        name.lower().rstrip("."): _ENGLISH.MONTHS[number - 1][0]
        for language in LANGUAGES
        for width in ("wide", "abbreviated")
        for number, name in get_month_names(width, locale=language).items()
    }
