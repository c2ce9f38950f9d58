"""`shadegate-host audit`: collect the doors' journals, verify them, and export events."""

import argparse
import heapq
import logging
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from io import TextIOWrapper
from operator import itemgetter
from pathlib import Path
from zoneinfo import ZoneInfo

from shadegate.access.roster import Roster
from shadegate.errors import ShadegateError
from shadegate_host.commands.options import (
    add_broker_arguments,
    add_door_argument,
    add_wait_argument,
    site_of,
)
from shadegate_host.parallel import progress_bar
from shadegate_host.site.audit.archive import Archive, open_archive, open_journal_copy
from shadegate_host.site.audit.chain import Entry, Findings
from shadegate_host.site.audit.collector import collect
from shadegate_host.site.audit.export import WRITERS, Names, chosen
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.doors import NO_DOORS, listed_doors, roll_call
from shadegate_host.site.lookup import find_person
from shadegate_host.site.service import Site
from shadegate_host.site.times import read_time
from shadegate_host.site.wording import plain

log = logging.getLogger(__name__)

ARCHIVE_NAME = "audit.sqlite3"
EXIT_FAULT = 1

_Report = defaultdict[str, Findings]  # by door


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_broker_arguments(parser)
    add_wait_argument(parser)
    parser.add_argument(
        "--archive", type=Path, metavar="FILE", help=f"in place of the site's {ARCHIVE_NAME}"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--offline", action="store_true", help="use the archive as it stands")
    source.add_argument(
        "--journal", type=Path, metavar="FILE", help="read a copy of a door's journal.sqlite3"
    )
    add_door_argument(parser)
    parser.add_argument("--person", help="an id or a name")
    parser.add_argument("--since", metavar="TIME", help="such as yesterday or 2027-01-31 08:00")
    parser.add_argument("--until", metavar="TIME", help="a day without a time counts to its end")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=[*WRITERS, "none"],
        help="default: text on a terminal, else jsonl; none only collects and verifies",
    )


def run(arguments: argparse.Namespace) -> int:
    site = site_of(arguments)
    export = _exporter(arguments, site.roster() if site else Roster(version=0))
    report: _Report = defaultdict(Findings)
    with ExitStack() as stack:
        journals = _journals(arguments, site, report, stack)
        export(heapq.merge(*journals, key=itemgetter("time")))
    return _conclude(report)


def _exporter(arguments: argparse.Namespace, roster: Roster) -> Callable[[Iterator[Entry]], None]:
    """Made first, so that a mistyped filter is reported before a long collection."""
    zone = ZoneInfo(roster.time_zone)
    if arguments.person is not None and not arguments.site:
        raise ShadegateError("--person needs --site, whose roster says who each record means")
    person = None if arguments.person is None else find_person(roster, arguments.person)
    since, until = _period(arguments.since, arguments.until, datetime.now(zone))
    form = arguments.format or ("text" if sys.stdout.isatty() else "jsonl")

    def export(entries: Iterator[Entry]) -> None:
        if form != "none":
            named = map(Names(roster).add_to, chosen(entries, person, since, until))
            if isinstance(sys.stdout, TextIOWrapper):  # whatever the locale or the system
                sys.stdout.reconfigure(encoding="utf-8", newline="", write_through=False)
            WRITERS[form](named, zone, sys.stdout)
            sys.stdout.flush()
        deque(entries, maxlen=0)

    return export


def _period(
    since: str | None, until: str | None, now: datetime
) -> tuple[datetime | None, datetime | None]:
    start = None if since is None else read_time(since, now, "start")
    end = None if until is None else read_time(until, now, "end")
    if start and end and start >= end:
        raise ShadegateError("--until is not after --since, so no event could match")
    return start, end


def _journals(
    arguments: argparse.Namespace, site: Site | None, report: _Report, stack: ExitStack
) -> list[Iterator[Entry]]:
    path = arguments.archive or (site.folder / ARCHIVE_NAME if site else None)
    doors = set(arguments.door)
    if arguments.offline and not (path and path.exists()):
        raise ShadegateError("--offline needs the --site or --archive of an earlier audit")
    copy = arguments.journal and stack.enter_context(open_journal_copy(arguments.journal))
    if copy and doors - {copy.door}:
        raise ShadegateError(f"{arguments.journal} is of the door {copy.door}; leave out --door")
    if copy and not path:
        return [copy.entries(report[copy.door])]
    archive = stack.enter_context(open_archive(path))
    if copy:
        copy.add_to(archive, report[copy.door])
        doors = {copy.door}
    elif not arguments.offline:
        _collect(arguments, site, archive, report)
    elif unknown := doors - archive.doors:
        raise ShadegateError(f"the archive has no door {min(unknown)}; check --door")
    return [
        archive.entries(source, report[door])
        for door in sorted(doors or archive.doors)
        for source in archive.sources(door)
    ]


def _collect(
    arguments: argparse.Namespace, site: Site | None, archive: Archive, report: _Report
) -> None:
    with connected(broker_settings(site, arguments.broker)) as broker:
        present, heads = roll_call(broker), {}
        expected = present.keys() | (listed_doors(site) or archive.doors)
        for door in sorted(set(arguments.door) or expected):
            if door not in present:
                report[door].add("the broker has not heard of it")
            elif not present[door].online:
                report[door].add("it is offline")
            elif state := present[door].state:
                heads[door] = state.seq
            else:
                report[door].add("its state cannot be read; does it run a newer release?")
        bar = progress_bar()
        bar.disable = not sys.stderr.isatty()
        with bar:
            advance = partial(bar.advance, bar.add_task("Doors", total=len(heads)))
            collect(broker, archive, heads, report, arguments.wait, advance)


def _conclude(report: _Report) -> int:
    if not report:
        log.error(NO_DOORS)
        return EXIT_FAULT
    for door, findings in sorted(report.items()):
        for fault in findings.told:
            log.error("%s: %s", door, plain(fault))
        if untold := findings.faults - len(findings.told):
            log.error("%s: and %d more faults", door, untold)
    faulty = sum(bool(findings.faults) for findings in report.values())
    records = sum(findings.records for findings in report.values())
    log.info("%d records verified; doors: %d whole, %d not", records, len(report) - faulty, faulty)
    return EXIT_FAULT if faulty else 0
