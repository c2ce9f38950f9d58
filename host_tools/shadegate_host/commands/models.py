"""`shadegate-host models`: obtain and verify the third-party models."""

import argparse
import json
from itertools import chain
from pathlib import Path

from shadegate.vision.models import default_model_folder
from shadegate_host.weights.obtain import obtain_each, obtain_optional


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=default_model_folder(),
        metavar="DIR",
        help="where the models go (default: $SHADEGATE_MODELS or %(default)s)",
    )
    parser.add_argument(
        "--from",
        dest="supplied",
        type=Path,
        metavar="DIR",
        help="take the makers' files, or finished models, from here instead of downloading them",
    )


def run(arguments: argparse.Namespace) -> int:
    required = obtain_each(arguments.out, arguments.supplied, ask_maker=True)
    for report in chain(required, obtain_optional(arguments.out, arguments.supplied)):
        print(json.dumps(report), flush=True)
    return 0
