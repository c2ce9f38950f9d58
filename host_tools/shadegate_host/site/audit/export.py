"""Chooses audit records, puts names to them, and writes them out one at a time."""

import csv
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TextIO
from zoneinfo import ZoneInfo

from shadegate.access.roster import Person, Roster
from shadegate_host.site.audit.chain import Entry
from shadegate_host.site.wording import json_line, line, plain, tell_event

COLUMNS = (
    *("time", "door", "seq", "event", "person", "name", "granted", "reason", "method", "action"),
    *("signed", "release", "alarm", "active", "roster_version", "count", "time_trusted", "id"),
    *("pseudonym", "journal"),
)
# A spreadsheet runs a cell that starts with one of these, and some trim spaces first.
_FORMULA_STARTS = frozenset("=+-@ \uff1d\uff0b\uff0d\uff20")


class Names:
    """The roster's people by pseudonym. Someone who was erased has no entry, and no name."""

    def __init__(self, roster: Roster) -> None:
        self._people = {person.pseudonym: (person.id, person.name) for person in roster.people}

    def add_to(self, entry: Entry) -> Entry:
        entry["person"], entry["name"] = self._people.get(str(entry.get("pseudonym")), (None, None))
        return entry


def chosen(
    entries: Iterable[Entry], person: Person | None, since: datetime | None, until: datetime | None
) -> Iterable[Entry]:
    if person:
        entries = (each for each in entries if each.get("pseudonym") == person.pseudonym)
    if since:
        entries = (each for each in entries if datetime.fromisoformat(each["time"]) >= since)
    if until:
        entries = (each for each in entries if datetime.fromisoformat(each["time"]) < until)
    return entries


def _write_text(entries: Iterable[Entry], zone: ZoneInfo, out: TextIO) -> None:
    for entry in entries:
        story = tell_event(entry["event"], entry)
        doubt = "" if entry.get("time_trusted") else " [clock not trusted]"
        out.write(line(_local_time(entry, zone), entry["door"], story + doubt) + "\n")


def _write_json_lines(entries: Iterable[Entry], _zone: ZoneInfo, out: TextIO) -> None:
    out.writelines(json_line(entry) + "\n" for entry in entries)


def _write_json(entries: Iterable[Entry], _zone: ZoneInfo, out: TextIO) -> None:
    out.write("[")
    out.writelines((",\n" if n else "\n") + json_line(entry) for n, entry in enumerate(entries))
    out.write("\n]\n")


def _write_csv(entries: Iterable[Entry], zone: ZoneInfo, out: TextIO) -> None:
    out.write("\ufeff")  # without it, Excel takes UTF-8 for the local code page
    # Quoted throughout, or a spreadsheet that splits at semicolons would split a name.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    for entry in entries:
        entry["time"] = _local_time(entry, zone).isoformat(" ", "seconds")
        writer.writerow(
            [
                _inert(cell)
                if type(cell) is str and (cell[:1] in _FORMULA_STARTS or not cell.isprintable())
                else cell
                for cell in map(entry.get, COLUMNS)
            ]
        )


def _inert(cell: str) -> str:
    text = plain(cell)
    return "'" + text if text.lstrip()[:1] in _FORMULA_STARTS else text


def _local_time(entry: Entry, zone: ZoneInfo) -> datetime:
    return datetime.fromisoformat(entry["time"]).astimezone(zone)


WRITERS: dict[str, Callable[[Iterable[Entry], ZoneInfo, TextIO], None]] = {
    "text": _write_text,
    "jsonl": _write_json_lines,
    "json": _write_json,
    "csv": _write_csv,
}
