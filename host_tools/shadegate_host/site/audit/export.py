"""Puts names to events and to tallies of them, and writes them out one at a time."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TextIO
from zoneinfo import ZoneInfo

from shadegate_host.site.audit.chain import Entry
from shadegate_host.site.audit.search import Found, Tally
from shadegate_host.site.wording import json_line, line, plain, tell_event

Format = Literal["text", "jsonl", "json", "csv"]
# Ids and names by pseudonym. Someone who was erased has no entry, and so no name.
Names = Mapping[str, tuple[str, str]]

COLUMNS = (
    *("time", "door", "seq", "event", "person", "name", "granted", "reason", "method", "action"),
    *("signed", "release", "alarm", "active", "roster_version", "count", "time_trusted", "id"),
    *("pseudonym", "journal", "by", "for_s", "near_miss_name", "distance", "limit", "true_time"),
    *("act", "token"),
)
TALLY_COLUMNS = "person", "name", "times", "first", "last", "doors", "pseudonym"
_TIME_COLUMNS = "time", "true_time", "first", "last"
# A spreadsheet runs a cell that starts with one of these, and some trim spaces first.
_FORMULA_STARTS = "-=+@\uff1d\uff0b\uff0d\uff20"
_QUOTED_FORMULA = re.compile(f'"[{_FORMULA_STARTS} ]')
_NOBODY = None, None


def named(entry: Entry, names: Names) -> Entry:
    entry["person"], entry["name"] = names.get(str(entry.get("pseudonym")), _NOBODY)
    return entry


def described(found: Found, names: Names, zone: ZoneInfo) -> Entry:
    """With all that a reader needs, so that it no longer matches its hash."""
    entry = named(found.record, names)
    entry["time"] = datetime.fromisoformat(entry["time"]).astimezone(zone)
    if "near_miss_of" in entry:
        entry["near_miss_name"] = names.get(str(entry["near_miss_of"]), _NOBODY)[1]
    entry["true_time"] = found.time.astimezone(zone) if found.behind_us else None
    return entry


def write_events(
    events: Iterable[Found], form: Format, names: Names, zone: ZoneInfo, out: TextIO
) -> None:
    if form in ("json", "jsonl"):
        _write_json((_as_written(found, names) for found in events), form, out)
        return
    entries = (described(found, names, zone) for found in events)
    if form == "csv":
        _write_csv(entries, COLUMNS, out)
    else:
        out.writelines(_sentence(entry) + "\n" for entry in entries)


def write_tallies(
    tallies: Iterable[Tally], form: Format, names: Names, zone: ZoneInfo, out: TextIO
) -> None:
    rows = tally_rows(tallies, names, zone)
    if form in ("json", "jsonl"):
        _write_json(rows, form, out)
    elif form == "csv":
        _write_csv((row | {"doors": " ".join(row["doors"])} for row in rows), TALLY_COLUMNS, out)
    else:
        out.writelines(_tally_sentence(row) + "\n" for row in rows)


def _as_written(found: Found, names: Names) -> Entry:
    entry = named(found.record, names)
    if found.behind_us and entry.get("time_trusted"):  # or nothing would mark it
        entry["true_time"] = found.time
    return entry


def _sentence(entry: Entry) -> str:
    doubt = "" if entry.get("time_trusted") else " [clock not trusted]"
    if true_time := entry["true_time"]:
        how = "about" if entry.get("time_trusted") else "at the latest"
        doubt += f" [true time {how} {true_time:%Y-%m-%d %H:%M}]"
    return line(entry["time"], entry["door"], tell_event(entry["event"], entry) + doubt)


def tally_rows(tallies: Iterable[Tally], names: Names, zone: ZoneInfo) -> Iterator[Entry]:
    for tally in tallies:
        person, name = names.get(tally.pseudonym, _NOBODY)
        times = {"first": tally.first.astimezone(zone), "last": tally.last.astimezone(zone)}
        yield {"person": person, "name": name} | tally._asdict() | times


def _tally_sentence(row: Entry) -> str:
    who = f"{row['name']} ({row['person']})" if row["person"] else row["pseudonym"]
    when = f"{row['first']:%Y-%m-%d %H:%M}"
    if row["times"] > 1:
        when += f" to {row['last']:%Y-%m-%d %H:%M}, {row['times']} times"
    return plain(f"{who:<32}  {when}, at {', '.join(row['doors'])}")


def _write_json(values: Iterable[Any], form: Format, out: TextIO) -> None:
    if form == "jsonl":
        out.writelines(json_line(value) + "\n" for value in values)
        return
    out.write("[")
    out.writelines((",\n" if n else "\n") + json_line(value) for n, value in enumerate(values))
    out.write("\n]\n")


def _write_csv(rows: Iterable[Entry], columns: Sequence[str], out: TextIO) -> None:
    out.write("\ufeff")  # without it, Excel takes UTF-8 for the local code page
    # Quoted throughout, or a spreadsheet that splits at semicolons would split a name.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    times, quotes = [column for column in columns if column in _TIME_COLUMNS], 2 * len(columns)
    for row in rows:
        for column in times:
            if type(time := row.get(column)) is datetime:
                row[column] = time.isoformat(" ", "seconds")
        cells = '","'.join(["" if cell is None else f"{cell}" for cell in map(row.get, columns)])
        text = f'"{cells}"'
        # Hardly any row needs escaping, and `csv` would take a third of a large export's time.
        if text.count('"') == quotes and text.isprintable() and not _QUOTED_FORMULA.search(text):
            out.write(f"{text}\r\n")
        else:
            writer.writerow(_inert(x) if type(x) is str else x for x in map(row.get, columns))


def _inert(cell: str) -> str:
    text = plain(cell)
    return "'" + text if re.match(rf"\s*[{_FORMULA_STARTS}]", text) else text
