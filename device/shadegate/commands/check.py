"""`shadegate check`: judge recordings with the daemon's own code."""

import argparse
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from shadegate.arrays import Array
from shadegate.camera.assessment import judge_recording
from shadegate.capture.burst_folder import read_burst, read_image
from shadegate.capture.video import INTERVAL_S, VIDEO_SUFFIXES, blinks
from shadegate.dispatch import EXIT_USER_MISTAKE
from shadegate.errors import ShadegateError
from shadegate.liveness.models import LivenessModels
from shadegate.liveness.photo_pair import burst_of_photos
from shadegate.liveness.verdict import Liveness, unsure
from shadegate.vision.faces import shared_finder

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = {".bmp", ".heic", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff", ".webp"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "bursts",
        nargs="+",
        metavar="BURST",
        help="a folder with a burst.json, a video of a blinking light, "
        "or two photos in a row, one with a flash and one without",
    )
    add("--model", type=Path, metavar="DIR", help="a site's own models (default: the shipped ones)")
    add("--no-eye-check", action="store_true", help="as a door with door.eye_check = false")
    add(
        "--interval-s",
        type=float,
        default=INTERVAL_S,
        metavar="SECONDS",
        help=f"of a video, long enough to hold one blink (default: {INTERVAL_S})",
    )


def run(arguments: argparse.Namespace) -> int:
    if not 0.01 <= arguments.interval_s <= 10:
        raise ShadegateError("--interval-s must be from 0.01 to 10")
    models = LivenessModels(arguments.model, eye_check=not arguments.no_eye_check)
    for manifest in models.own.values():
        if manifest.vetting and manifest.refusals:
            log.warning("no door will take %s: %s", manifest.model, "; ".join(manifest.refusals))
    status = 0
    for names in _with_photos_paired(arguments.bursts):
        try:
            liveness = _judge([Path(name) for name in names], models, arguments.interval_s)
        except ShadegateError as error:
            log.error("%s", error)
            status = EXIT_USER_MISTAKE
            continue
        line = {
            "burst": " + ".join(names),
            "verdict": liveness.verdict,
            "score": round(liveness.score, 4),
            "reason": liveness.reason,
            "advice": liveness.advice,
            # A door would not open on this alone: patterned light can forge one IB map.
            "needs_card": bool(liveness.pair) and not models.stops_forged_ib,
        }
        print(json.dumps(line), flush=True)
    return status


def _is_file_of(suffixes: set[str], path: Path) -> bool:
    return path.suffix.lower() in suffixes and not path.is_dir()


def _with_photos_paired(names: list[str]) -> Iterator[list[str]]:
    waiting = list(names)
    while waiting:
        photos = [name for name in waiting[:2] if _is_file_of(PHOTO_SUFFIXES, Path(name))]
        yield [waiting.pop(0) for _ in range(2 if len(photos) == 2 else 1)]


def _judge(paths: list[Path], models: LivenessModels, interval_s: float) -> Liveness:
    if len(paths) == 2:
        return _judge_pairs([(read_image(paths[0]), read_image(paths[1]))], models)
    if _is_file_of(PHOTO_SUFFIXES, paths[0]):
        raise ShadegateError(f"{paths[0]} is one photo; name the one with a flash beside it")
    if _is_file_of(VIDEO_SUFFIXES, paths[0]):
        return _judge_pairs(blinks(paths[0], interval_s), models)
    return judge_recording(read_burst(paths[0]), models)


def _judge_pairs(pairs: Iterable[tuple[Array, Array]], models: LivenessModels) -> Liveness:
    """Return the middle verdict of those that could be reached, the lower one on a tie."""
    bursts = (burst_of_photos(*pair, shared_finder()) for pair in pairs)
    every = [judge_recording(burst, models) if burst else unsure("no_face") for burst in bursts]
    scored = [liveness for liveness in every if liveness.score or liveness.verdict == "spoof"]
    ranked = sorted(scored or every, key=lambda liveness: liveness.score)
    return ranked[(len(ranked) - 1) // 2]
