"""`shadegate record`: save one person's labelled bursts, as `train --data` reads them."""

import argparse
import json
import logging
import os
import re
import sys
import unicodedata
from contextlib import closing
from pathlib import Path

from shadegate.capture.labels import LIVE, means_live
from shadegate.dispatch import add_config_argument, end_gently_on_signals
from shadegate.errors import ShadegateError

log = logging.getLogger(__name__)

MAX_BURSTS = 200
EXIT_CUT_SHORT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Stop the daemon first. The door stays locked. See docs/recording.md."
    add_config_argument(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="added to, or made")
    parser.add_argument(
        "--person",
        type=_folder_name,
        required=True,
        metavar="NAME",
        help="whose face it is, also in an attack; the same every time",
    )
    label = parser.add_mutually_exclusive_group(required=True)
    label.add_argument("--live", action="store_true", help="the person stands there")
    label.add_argument(
        "--attack", type=_folder_name, metavar="NAME", help="what is shown, such as print or phone"
    )
    parser.add_argument(
        "--bursts", type=int, default=20, metavar="N", help="how many (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.attack and means_live(arguments.attack):
        raise ShadegateError(
            f"training would take {arguments.attack!r} for live people; give the attack another "
            "name, or for a real person, give --live"
        )
    if not 1 <= arguments.bursts <= MAX_BURSTS:
        raise ShadegateError(f"--bursts is {arguments.bursts}; give 1 to {MAX_BURSTS}")
    end_gently_on_signals()
    os.umask(0o077)
    folder = arguments.out / (arguments.attack or LIVE) / arguments.person
    saved = _record(arguments.config, folder, arguments.bursts)
    if saved < arguments.bursts:
        log.error("no face came for a while, so it ends with %d saved in %s", saved, folder)
        return EXIT_CUT_SHORT
    log.info("the bursts are in %s; start the door's daemon again", folder)
    return 0


def _record(config_file: Path, folder: Path, wanted: int) -> int:
    from shadegate.camera.recording_session import RecordingSession
    from shadegate.config import load_config
    from shadegate.doctor.lock import claim_lock
    from shadegate.liveness.verdict import Liveness

    def announce(burst: Path, liveness: Liveness) -> None:
        line = {"burst": str(burst), "verdict": liveness.verdict, "reason": liveness.reason}
        if not sys.stdout.isatty():
            print(json.dumps(line), flush=True)

    config = load_config(config_file)
    if not config.door.uses_camera:
        raise ShadegateError(f"{config_file} is of a door that takes only cards; check door.entry")
    with closing(claim_lock(config)) as lock:
        session = RecordingSession(config, folder, lock.cue, announce)
        session.run(wanted)
    return session.saved


def _folder_name(text: str) -> str:
    """In one spelling, or Ada and ada would be two people, on both sides of a test."""
    name = unicodedata.normalize("NFC", text.strip().lower())
    if not re.fullmatch(r"[^\W_][\w-]{0,59}", name):
        raise argparse.ArgumentTypeError(
            f"{text!r} cannot name a folder; use up to 60 letters, digits, - and _, "
            "and start with neither sign"
        )
    return name
