"""`shadegate-host reproduce`: our counterparts of the papers' tables and figures."""

import argparse
import logging
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate_host.arguments import whole_number

log = logging.getLogger(__name__)

_TABLES = (
    "table-i",
    "table-ii",
    "table-iii",
    "table-iv",
    "second-paper",
    "ib-against-relief",
    "adversarial",
)
_EXPERIMENTS = (*_TABLES, "figure-10", "figure-11")
_CAVEAT = (
    "The data differs, so the two columns cannot be ranked. The papers used real recordings of "
    "real attacks. Ours are simulated: sets A, B and C are photos through three different kits of "
    "cameras, printers and screens, and the flash pairs are of rendered heads. Every model ran as "
    "int8, on people that it never saw, and unsure counts as refused."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", nargs="+", choices=_EXPERIMENTS, metavar="NAME", help=", ".join(_EXPERIMENTS))
    add(
        "--out",
        type=Path,
        default=Path("build/reproduce"),
        metavar="DIR",
        help="the same command resumes",
    )
    add("--portraits", type=Path, metavar="DIR", help="real faces to recapture, one name a person")
    add("--yale-b", type=Path, metavar="DIR", help="compare IB and relief on real faces too")
    add("--people", type=whole_number(9, 10_000), default=68, help="in each set (default: 68)")
    add("--steps", type=whole_number(2, 10**7), help="for every model (default: each one's own)")


def run(arguments: argparse.Namespace) -> int:
    from shadegate_host.lab.evaluation.page import Part, page, print_tables
    from shadegate_host.lab.papers import figures, tables
    from shadegate_host.lab.papers.lab import Lab
    from shadegate_host.synth.sitters import portraits_in

    portraits = portraits_in(arguments.portraits) if arguments.portraits else []
    # Named by its settings, so that other settings never resume it.
    folder = arguments.out / f"{arguments.people}-{len(portraits)}-{arguments.steps or 'own'}"
    lab = Lab(folder, arguments.people, portraits, arguments.yale_b, arguments.steps)
    parts: list[Part] = [_CAVEAT]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.only or _EXPERIMENTS:
            parts += getattr(tables if name in _TABLES else figures, name.replace("-", "_"))(lab)
        report = arguments.out / "report.html"
        report.write_text(page("The two papers, and our counterparts", parts), encoding="utf-8")
    except OSError as error:
        raise ShadegateError(f"cannot write {error.filename}: {error.strerror}") from error
    print(_CAVEAT, end="\n\n")
    print_tables(parts)
    log.info("wrote %s", report)
    return 0
