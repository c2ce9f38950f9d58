"""`shadegate-host calibrate`: measure the embedder's distances, for its entry in the manifest."""

import argparse
import logging
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from shadegate.arrays import Array, Floats
from shadegate.errors import ShadegateError
from shadegate.identity.entry import Calibration
from shadegate_host.photos.photo import SUFFIXES
from shadegate_host.photos.portraits import PortraitReader, read_each, read_photo
from shadegate_host.photos.refusal import RefusedError

log = logging.getLogger(__name__)

MIN_PEOPLE, MAX_PHOTOS = 50, 10_000
TAIL_SHARE = 0.005
CARD_SHARE = 1e-4  # of other people whom a card's check would accept
OWN_SHARE = 0.99  # of a person's own photos that a usable threshold accepts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="two or more, each with one photo of each person, under the same file name in all",
    )


def run(arguments: argparse.Namespace) -> int:
    files = (file for folder in arguments.folders for file in sorted(folder.glob("[!.]*")))
    photos = [file for file in files if file.suffix.lower() in SUFFIXES]
    if len(photos) > MAX_PHOTOS:
        raise ShadegateError(f"there are over {MAX_PHOTOS:,} photos; take a sample")
    names, vectors = [], []
    for photo, result in zip(photos, read_each(photos, _embed), strict=True):
        if isinstance(result, RefusedError):
            log.warning("%s %s", photo, result)
        else:
            names.append(photo.stem)
            vectors.append(result)
    people, counts = np.unique(names, return_inverse=True, return_counts=True)[1:]
    if (counts > 1).sum() < MIN_PEOPLE:
        raise ShadegateError(f"it takes {MIN_PEOPLE} people who are each in two of the folders")
    distances, is_own = pdist(vectors), pdist(people[:, None]) == 0
    print(calibration_from(distances[is_own], distances[~is_own]).model_dump_json())
    return 0


def calibration_from(own: Array, others: Array) -> Calibration:
    tail_distance = np.quantile(others, TAIL_SHARE)
    if not others.min() > 0:
        raise ShadegateError("two people have the very same photo; remove one")
    # The maximum-likelihood exponent of a power law (Hill's), less one standard error.
    tail = others[others < tail_distance]
    exponent = (1 - len(tail) ** -0.5) / np.log(tail_distance / tail).mean()
    card_distance = tail_distance * (CARD_SHARE / TAIL_SHARE) ** (1 / exponent)
    return Calibration(
        tail_distance=round(tail_distance, 3),
        tail_share=TAIL_SHARE,
        tail_exponent=round(exponent, 1),
        card_distance=round(card_distance, 2),
        usable_distance=round(np.quantile(own, OWN_SHARE), 2),
        margin=round(card_distance / 10, 2),
    )


def _embed(reader: PortraitReader, photo: Path) -> Floats:
    return reader.embed(read_photo(photo))
