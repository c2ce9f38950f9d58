"""What a table's columns may be called, and which line holds their titles."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Literal, NamedTuple

Field = Literal[
    "id",
    "name",
    "photo",
    "consent",
    "cards",
    "entry",
    "groups",
    "schedule",
    "valid_from",
    "valid_until",
    "active",
]
# The other columns are only another way to give a field.
Column = Field | Literal["first_name", "last_name", "inactive"]

REQUIRED: tuple[Field, ...] = "id", "name", "photo", "consent"
HEADER_WITHIN_ROWS, MAX_COLUMNS = 50, 256

_END = "(end|expiry|expiration|leaving|leave|termination|term|separation|exit|departure)"
_CARD = "(access|rfid|prox)?(card|badge|fob|keyfob|keycard|credential)s?|rfid"
# Titles are compared in lower case, with only their letters and digits.
_TITLES: dict[Column, str] = {
    "id": "id|(employee|staff|person|personnel)(id|no|number)",
    "name": "(full|employee|staff)?name",
    "first_name": "(first|given|fore)name",
    "last_name": "(last|family|sur)name",
    "photo": r"(photo|picture|image)s?(file|filename|path)?\d*",
    "consent": "consent(date|given|givenon)?|dateofconsent",
    "cards": rf"({_CARD})(id|uid|no|nr|num|number)?s?\d*",
    "entry": "entry",
    "groups": r"(access)?groups?\d*",
    "schedule": "schedule",
    "valid_from": "validfrom|(contract|employment|access)?startdate|(hire|joining)date"
    "|dateof(hire|joining)",
    "valid_until": f"valid(until|to|till|through|thru)|{_END}date|dateof{_END}|expires(on)?"
    "|expiry|expiration|(contract|employment|access)end(date)?|(terminated|left)on"
    "|date(terminated|left)|last(working)?day(worked|ofwork|ofemployment)?",
    "active": "(employee|employment|staff|worker)?status|(is)?active|enabled",
    "inactive": "(is)?(terminated|inactive|leaver|suspended)",
}


class Header(NamedTuple):
    line_index: int
    titles: list[str]
    places: dict[Column, list[int]]

    @property
    def missing(self) -> list[Field]:
        named = set(self.places)
        named |= {"name"} if {"first_name", "last_name"} <= named else set()
        return [column for column in REQUIRED if column not in named]


def column_named(title: str) -> Column | None:
    letters = re.sub(r"[\W_]", "", re.sub(r"\(.*\)", "", title[:100]).lower())
    return next((name for name, titles in _TITLES.items() if re.fullmatch(titles, letters)), None)


def find_header(lines: Iterable[list[str]]) -> Header:
    """Of the first lines, the one that names the most required columns."""
    headers = (_header(*each) for each in enumerate(islice(lines, HEADER_WITHIN_ROWS)))
    return min(headers, key=lambda header: len(header.missing), default=Header(0, [], {}))


def _header(line_index: int, titles: list[str]) -> Header:
    places = defaultdict(list)
    for place, title in enumerate(titles[:MAX_COLUMNS]):
        if title and (column := column_named(title)):
            places[column].append(place)
    return Header(line_index, titles, dict(places))
