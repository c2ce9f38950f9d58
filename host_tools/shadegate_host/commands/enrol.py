"""`shadegate-host enrol`: enrol people from a table and their photos."""

import argparse
import codecs
import logging
from pathlib import Path

from shadegate.access.roster import Roster
from shadegate.identity.entry import embedder_entry
from shadegate_host.commands.cells import add_dates_argument
from shadegate_host.commands.options import add_site_argument
from shadegate_host.site.enrolment.admission import refuse_erased
from shadegate_host.site.enrolment.applications import Application, add_samples, read_applications
from shadegate_host.site.enrolment.registry import enter, gallery_of, report
from shadegate_host.site.rules import read_rules
from shadegate_host.site.service import SETTINGS_NAME, Site
from shadegate_host.site.tables.table import read_table

log = logging.getLogger(__name__)

EXIT_SOME_REFUSED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="CSV or XLSX, with id, name, photo and consent"
    )
    add_site_argument(parser)
    parser.add_argument("--dry-run", action="store_true", help="check every row; change nothing")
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
    rows = read_table(arguments.table, arguments.encoding, arguments.sheet)
    site = _site(arguments.site, arguments.dry_run)
    roster = site.roster() if site else Roster(version=0)
    rules = read_rules(site, roster)
    applications = read_applications(rows, arguments.table.parent, rules, arguments.dates)
    refuse_erased(applications, roster, site)
    # The slow part takes no lock, so that it never holds up a revocation.
    add_samples(applications, roster, embedder_entry().id)
    before, after = enter(applications, site, arguments.dry_run)
    counts = report(applications, before, after)
    _tell_of_the_whole(applications, after)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    if arguments.dry_run:
        log.info("%s; this was a dry run, and nothing was saved", tally)
    else:
        log.info("%s; `shadegate-host sync` takes the roster to the doors", tally)
    return EXIT_SOME_REFUSED if counts["refused"] else 0


def _site(folder: Path, dry_run: bool) -> Site | None:
    return (
        None if dry_run and not (folder / SETTINGS_NAME).exists() else Site.open_or_create(folder)
    )


def _tell_of_the_whole(applications: list[Application], roster: Roster) -> None:
    listed = {each.id for each in applications}
    if absent := [each.id for each in roster.people if not (each.id in listed or each.revoked)]:
        log.info("%d who are not in this table keep their access: %.200r", len(absent), absent)
    if (gallery := gallery_of(roster)).usable and len(gallery):
        log.info("the threshold for a face alone is %.3f", gallery.threshold)
