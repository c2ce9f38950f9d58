"""Finds events in the archive by person, door, kind and time, and sums them up by person."""

import heapq
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, product
from typing import Any, NamedTuple

from shadegate.errors import ShadegateError
from shadegate_host.site.audit.archive import Archive
from shadegate_host.site.audit.chain import Entry, read_entry
from shadegate_host.site.audit.schema import from_microseconds, microseconds

# The kinds of a decision. Any other record's kind is its `event`.
ADMITTED, NEAR_MISS = ("admitted",), ("near_miss",)
REFUSED = "refused", "near_miss", "too_late"

_ENDLESS_US = 2**62
_SELECT = "SELECT at_us, seq, id, kind, at_us - time_us, CAST(record AS BLOB) FROM records"
# A grant that the door withdrew, having taken too long to record it, let nobody in.
_STANDS = """NOT EXISTS (
    SELECT 1 FROM records AS late INDEXED BY by_kind
    WHERE late.kind = 'too_late' AND late.at_us BETWEEN records.at_us - 6e8 AND records.at_us + 6e8
        AND late.door = records.door AND late.person IS records.person
        AND json_extract(CAST(late.record AS TEXT), '$.id')
            = json_extract(CAST(records.record AS TEXT), '$.id')
)"""


@dataclass(frozen=True)
class Filter:
    """What is left out matches everything. A time that is in doubt matches if it could."""

    pseudonym: str | None = None  # their near misses are found too
    doors: Collection[str] = ()
    kinds: Collection[str] = ()
    since: datetime | None = None
    until: datetime | None = None  # the first moment that does not count


class Found(NamedTuple):
    at_us: int
    seq: int
    id: int  # rises with each record that is added
    kind: str
    behind_us: int  # 0 unless the door's clock was wrong; then at most this far behind
    record: Entry  # as the door wrote it

    @property
    def time(self) -> datetime:
        """The door's time or, if its clock was wrong, the latest that the true one can be."""
        return from_microseconds(self.at_us)


class Page(NamedTuple):
    events: list[Found]  # newest first
    older: str | None  # gives the next page, however many events come meanwhile


class Tally(NamedTuple):
    pseudonym: str
    times: int
    first: datetime
    last: datetime
    doors: list[str]


def events(archive: Archive, wanted: Filter) -> Iterator[Found]:
    """Oldest first, in flat memory."""
    return _search(archive, wanted, None)


def page(archive: Archive, wanted: Filter, limit: int = 50, older: str | None = None) -> Page:
    try:
        at_us, seq, last_id = map(int, older.split("_")) if older else (_ENDLESS_US, 0, 0)
        found = list(islice(_search(archive, wanted, (at_us, seq, last_id)), limit + 1))
    except (ValueError, OverflowError):
        raise ShadegateError("that is no page of events; start from the first") from None
    more = "{}_{}_{}".format(*found[limit - 1][:3]) if len(found) > limit else None
    return Page(found[:limit], more)


def newest_id(archive: Archive) -> int:
    return archive.database.execute("SELECT ifnull(max(id), 0) FROM records").fetchone()[0]


def by_person(archive: Archive, wanted: Filter) -> list[Tally]:
    """In the order of their first event. Give a kind and a start, or it reads the whole archive."""
    tallies: dict[str, tuple[int, int, int, str]] = {}
    for index, where, values in _selections(wanted):
        query = f"""
            SELECT person, count(*), min(at_us), max(at_us), group_concat(DISTINCT door)
            FROM records INDEXED BY {index} WHERE {where} AND person IS NOT NULL GROUP BY person"""
        for person, times, first, last, doors in archive.database.execute(query, values):
            if held := tallies.get(person):
                times, first, last = times + held[0], min(first, held[1]), max(last, held[2])
                doors = f"{doors},{held[3]}"
            tallies[person] = times, first, last, doors
    return [
        Tally(person, times, from_microseconds(first), from_microseconds(last), _names_in(doors))
        for person, (times, first, last, doors) in sorted(tallies.items(), key=lambda x: x[1][1])
    ]


def _names_in(listed: str) -> list[str]:
    return sorted(set(listed.split(",")))


def _search(
    archive: Archive, wanted: Filter, before: tuple[int, int, int] | None
) -> Iterator[Found]:
    """Newest first if `before` is given."""
    order = "at_us DESC, seq DESC, id DESC" if before else "at_us, seq, id"
    bound = "AND (at_us, seq, id) < (:at, :seq, :id)" if before else ""
    place = dict(zip(("at", "seq", "id"), before or (), strict=False))
    cursors = [
        archive.database.execute(
            f"{_SELECT} INDEXED BY {index} WHERE {where} {bound} ORDER BY {order}", values | place
        )
        for index, where, values in _selections(wanted, before[0] if before else _ENDLESS_US)
    ]
    return iter(heapq.merge(*map(_parsed, cursors), reverse=bool(before)))


def _selections(
    wanted: Filter, latest_us: int = _ENDLESS_US
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each is one stretch of one index: its name, a condition and its values."""
    until_us = microseconds(wanted.until) if wanted.until else _ENDLESS_US
    values: dict[str, Any] = {
        "person": wanted.pseudonym,
        "since": microseconds(wanted.since) if wanted.since else -_ENDLESS_US,
        "until": until_us,
        "last": min(until_us - 1, latest_us),
    }
    chosen = {"door": wanted.doors, "kind": wanted.kinds}
    chosen = {column: set(names) for column, names in chosen.items() if names}
    values |= {f"{column}s": json.dumps(list(names)) for column, names in chosen.items()}
    always = [
        _STANDS if chosen.get("kind") == set(ADMITTED) else "+kind IS NOT NULL",
        *(["person = :person"] if wanted.pseudonym else []),
    ]
    any_of = [f"{column} IN (SELECT value FROM json_each(:{column}s))" for column in chosen]
    period = "at_us BETWEEN :since AND :last"
    if wanted.pseudonym:
        yield "by_person", " AND ".join([*always, *any_of, period]), values
    else:
        index = f"by_{'_and_'.join(chosen) or 'time'}"
        where = " AND ".join([*always, *(f"{column} = :{column}" for column in chosen), period])
        for names in product(*chosen.values()):
            yield index, where, values | dict(zip(chosen, names, strict=True))
    if wanted.until:
        doubtful = "at_us > time_us AND at_us >= :until AND time_us < :until"
        yield "by_doubt", " AND ".join([*always, *any_of, doubtful]), values


def _parsed(rows: Iterator[tuple[int, int, int, str, int, bytes]]) -> Iterator[Found]:
    for at_us, seq, record_id, kind, behind_us, text in rows:
        if entry := read_entry(text):  # verification reports the others
            yield Found(at_us, seq, record_id, kind, behind_us, entry)
