"""`shadegate-host audit`: collect the doors' journals, verify them, and export events."""

import argparse
import logging
import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from io import TextIOWrapper
from pathlib import Path
from typing import get_args
from zoneinfo import ZoneInfo

from shadegate.errors import ShadegateError
from shadegate_host.commands.options import (
    actor_of,
    add_broker_arguments,
    add_door_argument,
    add_wait_argument,
    site_of,
)
from shadegate_host.parallel import progress_bar
from shadegate_host.site.audit import faults, search
from shadegate_host.site.audit.archive import ARCHIVE_NAME, Archive, open_archive
from shadegate_host.site.audit.clocks import TOLERANCE_US
from shadegate_host.site.audit.collector import collect
from shadegate_host.site.audit.copies import open_journal_copy
from shadegate_host.site.audit.export import Format, write_events, write_tallies
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.doors import NO_DOORS, listed_doors, roll_call
from shadegate_host.site.service import Site
from shadegate_host.site.times import read_time
from shadegate_host.site.wording import plain, tell_duration

log = logging.getLogger(__name__)

EXIT_FAULT = 1
FAULTS_TOLD = 10  # for each door
NEAR_MISS_DAYS = 30

_Troubles = dict[str, list[str]]  # for each door that the run is about, what went wrong with it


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
        choices=[*get_args(Format), "none"],
        help="default: text on a terminal, else jsonl; none only collects and verifies",
    )
    report = parser.add_mutually_exclusive_group()
    report.add_argument("--admitted", action="store_true", help="only the times someone came in")
    report.add_argument(
        "--attendance", action="store_true", help="one line for each who came in; by default today"
    )
    report.add_argument(
        "--near-misses",
        action="store_true",
        help=f"who may need a new photo; by default over {NEAR_MISS_DAYS} days",
    )
    parser.add_argument(
        "--acknowledge", action="store_true", help="stop reporting the faults found before this run"
    )


def run(arguments: argparse.Namespace) -> int:
    site = site_of(arguments)
    zone = ZoneInfo(site.rules().time_zone if site else "UTC")
    wanted = _filter(arguments, site, datetime.now(zone))  # first, since collecting can take long
    path = arguments.archive or (site.folder / ARCHIVE_NAME if site else None)
    if arguments.offline and not (path and path.exists()):
        raise ShadegateError("--offline needs the --site or --archive of an earlier audit")
    with ExitStack() as stack:
        copy = arguments.journal and stack.enter_context(open_journal_copy(arguments.journal))
        if copy and set(arguments.door) - {copy.door}:
            raise ShadegateError(
                f"{arguments.journal} is of the door {copy.door}; leave out --door"
            )
        doors = [copy.door] if copy else arguments.door
        archive = stack.enter_context(open_archive(path))
        if arguments.acknowledge:
            _acknowledge(archive, doors, actor_of(arguments).name)
        if copy:
            troubles = {copy.door: copy.add_to(archive)}
        elif not arguments.offline:
            troubles = _collect(arguments, site, archive)
        elif unknown := set(doors) - archive.doors:
            raise ShadegateError(f"the archive has no door {min(unknown)}; check --door")
        else:
            troubles = {}
        records = faults.verify(archive, doors, needs_digests=not arguments.archive)
        _export(arguments, archive, replace(wanted, doors=doors), site, zone)
        troubles = {door: [] for door in doors or archive.doors} | troubles
        return _conclude(troubles, faults.open_faults(archive, doors), records, bool(path))


def _filter(arguments: argparse.Namespace, site: Site | None, now: datetime) -> search.Filter:
    pseudonym = None
    if arguments.person is not None:
        if not site:
            raise ShadegateError("--person needs --site, whose roster says who each record means")
        pseudonym = site.person(arguments.person).pseudonym
    since = None if arguments.since is None else read_time(arguments.since, now, "start")
    until = None if arguments.until is None else read_time(arguments.until, now, "end")
    if since and until and since >= until:
        raise ShadegateError("--until is not after --since, so no event could match")
    if arguments.attendance and not (since or until):
        since = read_time("today", now, "start")
    if arguments.near_misses:
        since = since or (until or now) - timedelta(days=NEAR_MISS_DAYS)
        return search.Filter(pseudonym, (), search.NEAR_MISS, since, until)
    kinds = search.ADMITTED if arguments.admitted or arguments.attendance else ()
    return search.Filter(pseudonym, (), kinds, since, until)


def _acknowledge(archive: Archive, doors: list[str], by: str) -> None:
    found = faults.open_faults(archive, doors)
    faults.acknowledge(archive, found, by)
    for fault in found:
        log.info("acknowledged: %s: %s", fault.door or "the archive", fault.text)


def _collect(arguments: argparse.Namespace, site: Site | None, archive: Archive) -> _Troubles:
    troubles, states = {}, {}
    with connected(broker_settings(site, arguments.broker)) as broker:
        present = roll_call(broker)
        expected = present.keys() | (listed_doors(site) or archive.doors)
        retired = site.retired_doors() if site else set()
        for door in sorted((set(arguments.door) or expected) - retired):
            if door not in present:
                troubles[door] = ["the broker has not heard of it"]
            elif not present[door].online:
                troubles[door] = ["it is offline"]
            elif (state := present[door].state) and state.door == door:
                states[door] = state
            else:
                troubles[door] = ["its state cannot be read; does it run a newer release?"]
        bar = progress_bar()
        bar.disable = not sys.stderr.isatty()
        with bar:
            task = bar.add_task("Doors", total=len(states))
            collector = collect(
                archive, broker, states, arguments.wait, lambda n: bar.update(task, completed=n)
            )
    for door, behind_s in collector.behind_s.items():
        if abs(behind_s) > TOLERANCE_US / 1e6:
            way = "behind" if behind_s > 0 else "ahead of"
            log.warning("%s: its clock is %s %s ours", door, tell_duration(abs(behind_s)), way)
    return troubles | {door: [trouble] for door, trouble in collector.troubles.items()}


def _export(
    arguments: argparse.Namespace,
    archive: Archive,
    wanted: search.Filter,
    site: Site | None,
    zone: ZoneInfo,
) -> None:
    if arguments.format == "none":
        return
    form: Format = arguments.format or ("text" if sys.stdout.isatty() else "jsonl")
    names = site.names() if site else {}
    if isinstance(sys.stdout, TextIOWrapper):  # whatever the locale or the system
        sys.stdout.reconfigure(encoding="utf-8", newline="", write_through=False)
    if arguments.attendance or arguments.near_misses:
        tallies = search.by_person(archive, wanted)
        if arguments.near_misses:
            tallies.sort(key=lambda tally: -tally.times)
        write_tallies(tallies, form, names, zone, sys.stdout)
    else:
        write_events(search.events(archive, wanted), form, names, zone, sys.stdout)
    sys.stdout.flush()


def _conclude(troubles: _Troubles, found: list[faults.Fault], records: int, kept: bool) -> int:
    if not (troubles or found):
        log.error(NO_DOORS)
        return EXIT_FAULT
    told = defaultdict(list, troubles)
    for fault in found:
        told[fault.door or "the archive"].append(fault.text)
    for door, texts in sorted(told.items()):
        for text in texts[:FAULTS_TOLD]:
            log.error("%s: %s", door, plain(text))
        if len(texts) > FAULTS_TOLD:
            log.error("%s: and %d more faults", door, len(texts) - FAULTS_TOLD)
    if found and kept:
        log.info("the archive's faults are reported until you run this with --acknowledge")
    faulty = sum(map(bool, told.values()))
    log.info("%d records verified; doors: %d whole, %d not", records, len(told) - faulty, faulty)
    return EXIT_FAULT if faulty else 0
