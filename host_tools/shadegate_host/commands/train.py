"""`shadegate-host train`: fit a liveness model, quantise it and vet it."""

import argparse
import logging
import signal
from dataclasses import fields
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate.liveness.model_folder import Manifest
from shadegate_host.arguments import whole_number
from shadegate_host.lab.training.curriculum import FAMILIES
from shadegate_host.lab.training.recipe import DESIGNS, WITH_CLASSIFIER, Recipe

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, people = parser.add_argument, whole_number(1, 200_000)
    add("model", type=str.lower, choices=DESIGNS, metavar="MODEL", help=", ".join(DESIGNS))
    add("--out", type=Path, required=True, metavar="DIR", help="for the model and its manifest")
    add(
        "--data",
        type=Path,
        metavar="DIR",
        help="bursts, photos or videos under live/<person>/ and <attack name>/<person>/ "
        "(default: the simulator's)",
    )
    start = parser.add_mutually_exclusive_group().add_argument
    start("--from", dest="start", type=Path, metavar="DIR", help="fine-tune this folder's model")
    start("--from-scratch", action="store_true", help="with --data, not from the shipped model")
    add("--classifier", type=str.lower, choices=("svm", "fc"), help="on LBP (default: svm)")
    add("--steps", type=whole_number(2, 10**7), help="batches to learn from (default: by the data)")
    add("--seed", type=whole_number(0, 2**31), default=Recipe.seed, help="of all that is random")
    add("--no-vetting", action="store_true", help="for experiments: no door will take the model")
    add(
        "--work",
        type=Path,
        default=Path("build/training"),
        metavar="DIR",
        help="for samples and checkpoints; the same command resumes (default: build/training)",
    )
    add = parser.add_argument_group("the simulator").add_argument
    add("--people", type=people, help="to simulate")
    add("--development-people", type=people, metavar="PEOPLE", help="more, which set the threshold")
    add("--portraits", type=Path, metavar="DIR", help="real faces to recapture, for texture models")
    add("--leave-out", choices=FAMILIES, help="train without one family of attacks")


def run(arguments: argparse.Namespace) -> int:
    recipe = Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)})
    if recipe.classifier and recipe.model not in WITH_CLASSIFIER:
        raise ShadegateError(f"--classifier is for {', '.join(WITH_CLASSIFIER)}")
    if recipe.portraits and (recipe.data or recipe.role != "texture"):
        raise ShadegateError("--portraits is for a texture model without --data")
    if recipe.data and recipe.role == "eyes":
        raise ShadegateError("eyes learns from the simulator alone, so leave --data out")
    from shadegate_host.lab.training.train import train

    # So that the samples of a site's faces are deleted, however training is stopped.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has its way
            signal.signal(number, signal.default_int_handler)
    try:
        # Made first, so that a wrong path does not cost an hour.
        arguments.out.mkdir(parents=True, exist_ok=True)
        manifest = train(recipe, arguments.out, arguments.work, not arguments.no_vetting)
    except OSError as error:
        place = error.filename or f"under {arguments.work} or {arguments.out}"
        raise ShadegateError(f"cannot write {place}: {error.strerror or error}") from error
    print(manifest.model_dump_json())
    log.info("%s", _outlook(manifest))
    return 0


def _outlook(manifest: Manifest) -> str:
    if manifest.refusals:
        return f"it can be evaluated, but no door will take it: {'; '.join(manifest.refusals)}"
    if manifest.vetting and manifest.vetting.stops_forged_ib_with:
        return "it may go on a door, and a plain ring's door then needs no card"
    return "it may go on a door"
