"""Searches of an audit archive with a year of events from 200 doors and 20,000 people.

It needs about 5 GB of temporary disk.
"""

import json
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from shadegate.store.records import CHAIN_START, canonical, with_signature
from shadegate_host.site.audit import search
from shadegate_host.site.audit.archive import Archive, open_archive
from shadegate_host.site.audit.schema import microseconds

EVENTS, DOORS, PEOPLE = 5_000_000, 200, 20_000
END, YEAR = datetime(2027, 1, 1, tzinfo=UTC), timedelta(days=365)

# Straight into the table, since signing and collecting this many would take an hour.
_FILL = """
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :events),
made AS (SELECT n, :start + n * :step AS time_us, CASE
    WHEN n % 10007 = 0 THEN 'alarm' WHEN n % 1009 = 0 THEN 'too_late'
    WHEN n % 101 = 0 THEN 'near_miss' WHEN n % 31 = 0 THEN 'refused'
    WHEN n % 3 = 0 THEN 'admitted' WHEN n % 3 = 1 THEN 'unlocked' ELSE 'locked' END AS kind
    FROM numbers)
INSERT INTO records SELECT NULL, -1 - n % :doors, n / :doors + 1, 'door' || (n % :doors), kind,
    iif(kind IN ('alarm', 'locked', 'unlocked'), NULL, printf('%016x', n / 3 * 7919 % :people)),
    time_us, 1, time_us + iif(n % 499 = 0, 3600000000, 0), :record FROM made"""


def measure() -> dict[str, float]:
    with TemporaryDirectory() as folder:
        with open_archive(path := Path(folder, "audit.sqlite3")) as archive:
            fill(archive)
        times = timings(path)
    pages = [ms for name, ms in times.items() if name.startswith("page")]
    return {"archive_page_ms": max(pages), "archive_attendance_ms": times["attendance"]}


def timings(path: Path) -> dict[str, float]:
    """Each includes opening the archive, as a request to a server would."""
    times = {}
    for name, job in _jobs():
        began_s = time.perf_counter()
        with open_archive(path) as archive:
            job(archive)
        times[name] = 1000 * (time.perf_counter() - began_s)
    return times


def _jobs() -> Iterator[tuple[str, Callable[[Archive], object]]]:
    people = None, f"{1234:016x}"
    doors = (), ("door7",), tuple(f"door{number}" for number in range(20))
    kinds = (), search.ADMITTED, search.REFUSED, ("alarm",)
    periods = (None, None), (END - YEAR, END - 0.9 * YEAR), (END - timedelta(days=1), None)
    for person, door, kind, period in product(people, doors, kinds, periods):
        wanted = search.Filter(person, door, kind, *period)
        yield f"page {wanted}", partial(search.page, wanted=wanted)
        middle = f"{microseconds(END - YEAR / 2)}_0_0"
        yield f"page far back {wanted}", partial(search.page, wanted=wanted, older=middle)
    today = search.Filter(kinds=search.ADMITTED, since=END - timedelta(days=1))
    yield "attendance", partial(search.by_person, wanted=today)
    month = search.Filter(kinds=search.NEAR_MISS, since=END - timedelta(days=30))
    yield "near misses", partial(search.by_person, wanted=month)


def fill(archive: Archive, end: datetime = END) -> None:
    """Its journals' numbers are negative, so that a real door can add its own."""
    record = {"format": 1, "door": "door0", "journal": "f" * 16, "seq": 1, "id": "0" * 36}
    record |= {"event": "decision", "time": END.isoformat(), "time_trusted": True, "granted": True}
    record |= {"pseudonym": "f" * 16, "previous": CHAIN_START, "hash": CHAIN_START}
    text = canonical(with_signature(record, Ed25519PrivateKey.generate())).encode()
    start_us, end_us = microseconds(end - YEAR), microseconds(end)
    sizes = {"events": EVENTS, "doors": DOORS, "people": PEOPLE}
    archive.database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000")
    # Sorting each index once is several times quicker than adding to it row by row.
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = 'records'"
    indexes = dict(archive.database.execute(query))
    archive.database.executescript(";".join(f"DROP INDEX {name}" for name in indexes))
    archive.database.execute(
        _FILL, sizes | {"start": start_us, "step": (end_us - start_us) // EVENTS, "record": text}
    )
    archive.database.executescript(";".join(indexes.values()))


if __name__ == "__main__":
    print(json.dumps(measure()))
