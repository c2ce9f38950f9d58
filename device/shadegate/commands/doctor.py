"""`shadegate doctor`: commission a door, and save a report that can go with a bug."""

import argparse
import json
import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from shadegate.config import Config, load_config
from shadegate.dispatch import add_config_argument, end_gently_on_signals
from shadegate.doctor.broker import check_broker
from shadegate.doctor.card_reader import check_card_reader
from shadegate.doctor.findings import Finding, report
from shadegate.doctor.lock import check_inputs, check_relay, claim_lock
from shadegate.doctor.optics import check_optics
from shadegate.doctor.panel import check_panel
from shadegate.doctor.system import check_clock, check_permissions, check_versions
from shadegate.errors import ShadegateError
from shadegate.hardware.pins import PinBusyError

log = logging.getLogger(__name__)

PARTS = ("system", "broker", "lock", "camera")
WATCH_INPUTS_S = 60.0
USUAL_REPORT = Path("shadegate-doctor.json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)
    parser.add_argument(
        "--report",
        type=Path,
        default=USUAL_REPORT,
        metavar="FILE",
        help="where to save the report (default: %(default)s)",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PARTS,
        default=PARTS,
        help="check only these; system alone can be checked while the door runs",
    )
    parser.add_argument(
        "--pulse-relay", action="store_true", help="UNLOCK THE DOOR once, for lock.pulse_s"
    )
    parser.add_argument(
        "--send-card", metavar="FACILITY:NUMBER", help="send this to the panel, which MAY UNLOCK"
    )
    parser.add_argument(
        "--watch-inputs", action="store_true", help="wait for each switch to change, and for a card"
    )


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    if (arguments.pulse_relay or arguments.watch_inputs) and "lock" not in arguments.only:
        raise ShadegateError("--pulse-relay and --watch-inputs need `lock` after --only")
    if arguments.send_card and not (config.panel and "lock" in arguments.only):
        raise ShadegateError("--send-card needs a [panel] table, and `lock` after --only")
    if arguments.report.resolve() == arguments.config.resolve():
        raise ShadegateError("--report would overwrite the door's file; name another")
    end_gently_on_signals()
    findings = []
    with ExitStack() as stack:
        for finding in _run_checks(config, arguments, stack):
            findings.append(finding)
            print(finding.for_reading(), file=sys.stderr)
            if not sys.stdout.isatty():
                print(json.dumps(finding.public()), flush=True)
    path = _save(report(config, findings), arguments.report)
    failures = sum(finding.status == "fail" for finding in findings)
    log.info("%d of %d failed; the report is %s", failures, len(findings), path)
    return 1 if failures else 0


def _run_checks(
    config: Config, arguments: argparse.Namespace, stack: ExitStack
) -> Iterator[Finding]:
    parts, lock = arguments.only, None
    # A broker that names clients by their certificate would drop a running door for our sake.
    if set(parts) != {"system"}:
        try:
            lock = stack.enter_context(closing(claim_lock(config)))
        except PinBusyError:
            raise
        except ShadegateError as error:
            yield Finding("relay", "fail", str(error))
    if "system" in parts:
        yield from (check_versions(), check_permissions(config), check_clock(config))
    if "broker" in parts:
        yield check_broker(config.mqtt, config.door.name)
    if "camera" in parts:
        yield from stack.enter_context(closing(check_optics(config)))
    if "lock" in parts and lock:
        yield from check_inputs(config.inputs, WATCH_INPUTS_S * arguments.watch_inputs)
        if config.cards:
            yield check_card_reader(config, WATCH_INPUTS_S * arguments.watch_inputs)
        if config.panel:
            yield check_panel(config, lock, arguments.send_card)
        yield check_relay(config, lock, arguments.pulse_relay)


def _save(text: str, path: Path) -> Path:
    try:
        path.write_text(text + "\n")
    except OSError as error:
        if path == USUAL_REPORT:  # the door's user can seldom write where the installer stands
            folder = Path(tempfile.mkdtemp(prefix="shadegate-"))
            folder.chmod(0o755)
            return _save(text, folder / path)
        raise ShadegateError(
            f"{path} cannot be written ({error.strerror}); name another file with --report"
        ) from error
    return path
