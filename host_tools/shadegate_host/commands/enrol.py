"""`shadegate-host enrol`: enrol people from a table and their photos."""

import argparse
import codecs
import gc
import logging
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from shadegate.errors import ShadegateError
from shadegate_host.arguments import whole_number
from shadegate_host.commands.changes import show_card_misfits, show_changes
from shadegate_host.commands.delivery import EXIT_PENDING, catch_up_first, deliver_change
from shadegate_host.commands.options import (
    actor_of,
    add_broker_arguments,
    add_dates_argument,
    add_wait_argument,
)
from shadegate_host.site.enrolment.imports import apply_import, conventions_of, prepare_import
from shadegate_host.site.enrolment.photos import embedder_id
from shadegate_host.site.enrolment.request import RowResult
from shadegate_host.site.history import Change
from shadegate_host.site.rules import RULES_NAME
from shadegate_host.site.service import SETTINGS_NAME, Site
from shadegate_host.site.tables.rows import read_table
from shadegate_host.site.wording import json_line, plain

log = logging.getLogger(__name__)

EXIT_SOME_REFUSED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        type=Path,
        metavar="TABLE",
        help="CSV, XLSX, XLS or ODS, with id, name, photo and consent",
    )
    add_broker_arguments(parser, site_required=True)
    add_wait_argument(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the changes; make none")
    parser.add_argument(
        "--whole-staff", action="store_true", help="revoke everyone whom the table lacks"
    )
    parser.add_argument(
        "--most-leavers",
        type=whole_number(0, 10**6),
        metavar="N",
        help="how many the whole staff may lack (default: a tenth or 5, but never over half)",
    )
    add_dates_argument(parser)
    parser.add_argument("--sheet", metavar="NAME", help="where a workbook has several tables")
    parser.add_argument(
        "--encoding", type=encoding, help="of a CSV that is not Unicode or Western, such as cp1250"
    )


def encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise ValueError from error


def run(arguments: argparse.Namespace) -> int:
    if arguments.most_leavers is not None and not arguments.whole_staff:
        raise ShadegateError("--most-leavers needs --whole-staff")
    path, is_new = arguments.table, not (arguments.site / SETTINGS_NAME).exists()
    with _rarer_collections(), _site_so_far(arguments.site, is_new) as site:
        has_broker = not is_new and bool(site.settings.mqtt or arguments.broker)
        status = catch_up_first(site, arguments) if has_broker and not arguments.dry_run else 0
        how = conventions_of(site, arguments.dates)
        table = read_table(path, how, arguments.encoding, arguments.sheet)
        for note in table.notes:
            log.warning("%s", plain(note))
        requests = prepare_import(site, table, path.parent)
        site = site if arguments.dry_run else Site.open_or_create(arguments.site)
        report = apply_import(
            *(site, requests, actor_of(arguments, path.name)),
            dry_run=arguments.dry_run,
            whole_staff=arguments.whole_staff,
            most_leavers=arguments.most_leavers,
        )
        if not arguments.dry_run and any(each.samples for each in requests):
            _tell_of_missing_templates(site)
        show_changes(report.changes)
        _show_rows(report.results)
        if not arguments.dry_run:
            show_card_misfits(site)
    for note in report.notes:
        log.warning("%s", plain(note))
    counts = Counter(result.outcome for result in report.results)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    status |= EXIT_SOME_REFUSED if any(x.refusal or x.disputed for x in report.results) else 0
    if arguments.dry_run:
        log.info("%s; this was a dry run, and nothing was saved", tally)
        return status
    log.info("%s", tally)
    return status | _deliver(site, report.changes, arguments)


def _deliver(site: Site, changes: list[Change], arguments: argparse.Namespace) -> int:
    """What takes access away goes to the doors now, even if an earlier command saved it."""
    if site.owes_doors():
        if site.settings.mqtt or arguments.broker:
            log.info("access has been taken away, so the roster goes to the doors now")
            return deliver_change(site, arguments, prints_doors=False)
        if site.doors():
            log.error(
                "access has been taken away, but no broker is named, so THE DOORS STILL DECIDE AS "
                "BEFORE; give --broker or, if they have none, `deploy` them all"
            )
            return EXIT_PENDING
    if changes:
        log.info("NO DOOR HAS THIS until `shadegate-host sync` takes it there")
    return 0


@contextmanager
def _rarer_collections() -> Iterator[None]:
    """Every row is needed to the end. Searching them for garbage took a third of a large import."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def _site_so_far(folder: Path, is_new: bool) -> Iterator[Site]:
    """An empty one stands in for a new site, so that a dry run or a bad table makes none."""
    if not is_new:
        yield Site(folder)
        return
    with TemporaryDirectory() as name:
        Path(name, SETTINGS_NAME).touch()
        if (folder / RULES_NAME).is_file():
            shutil.copy(folder / RULES_NAME, name)
        yield Site(Path(name))


def _tell_of_missing_templates(site: Site) -> None:
    if people := site.without_template(embedder_id()):
        log.warning(
            "%d people have no face that this release's doors can use; give each a photo, or "
            "enrol them at a door: %.500r",
            *(len(people), [person.id for person in people[:100]]),
        )


def _show_rows(results: list[RowResult]) -> None:
    remarks = []
    for result in results:
        refusal = [f"REFUSED: {result.refusal}"] if result.refusal else []
        for remark in refusal + result.notes:
            rows = f"row {', '.join(map(str, result.rows[:20]))}, " if result.rows else ""
            remarks.append(plain(f"{rows}id {result.id[:200]!r}: {remark}"))
    if remarks:
        log.warning("%s", "\n  ".join(["these rows need a look:", *remarks]))
    if not sys.stdout.isatty():
        sys.stdout.write("".join(f"{json_line(_as_json(result))}\n" for result in results))


def _as_json(result: RowResult) -> dict[str, object]:
    refusal, fields = result.refusal, result.change.fields if result.change else ()
    return {
        "rows": result.rows,
        "id": result.id,
        "outcome": result.outcome,
        "notes": result.notes,
        "reason": refusal and refusal.reason,
        "detail": refusal and str(refusal),
        "changes": [field._asdict() for field in fields],
    }
