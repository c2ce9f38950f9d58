"""`shadegate-host calibrate`: measure the embedder's distances, for its entry in the manifest."""

import argparse
import logging
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from shadegate.arrays import Array, Floats
from shadegate.errors import ShadegateError
from shadegate.identity.entry import Calibration
from shadegate_host.photos.files import SUFFIXES
from shadegate_host.photos.portraits import PortraitReader, read_each, read_photo
from shadegate_host.photos.refusal import RefusedError

log = logging.getLogger(__name__)

MIN_PEOPLE, MAX_PHOTOS = 50, 10_000
SHARES = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5, 0.9)  # of the pairs of different people
MIN_PAIRS = 20  # within a share, for its distance to count as measured
OWN_SHARE = 0.8  # of a person's own photos that a usable threshold accepts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="one with a folder of photos for each person; or several, each with one photo of "
        "each person under the same file name",
    )


def run(arguments: argparse.Namespace) -> int:
    owners = {photo: owner for folder in arguments.folders for photo, owner in _photos_in(folder)}
    if len(owners) > MAX_PHOTOS:
        raise ShadegateError(f"there are over {MAX_PHOTOS:,} photos; take a sample")
    names, vectors = [], []
    for photo, result in zip(owners, read_each(list(owners), _embed), strict=True):
        if isinstance(result, RefusedError):
            log.warning("%s %s", photo, result)
        else:
            names.append(owners[photo])
            vectors.append(result)
    people, counts = np.unique(names, return_inverse=True, return_counts=True)[1:]
    if (counts > 1).sum() < MIN_PEOPLE:
        raise ShadegateError(f"it takes {MIN_PEOPLE} people who each have two photos or more")
    distances, is_own = pdist(vectors), pdist(people[:, None]) == 0
    print(calibration_from(distances[is_own], distances[~is_own]).model_dump_json())
    return 0


def calibration_from(own: Array, others: Array) -> Calibration:
    if not others.min() > 0:
        raise ShadegateError("two people have the very same photo; remove one")
    shares = [share for share in SHARES if share * len(others) >= MIN_PAIRS]
    distances = np.quantile(others, shares).round(3).tolist()
    return Calibration(
        strangers=list(zip(shares, distances, strict=True)),
        usable_distance=round(np.quantile(own, OWN_SHARE), 2),
        margin=round(distances[1] - distances[0], 2),  # strangers get about ten times rarer over it
    )


def _photos_in(folder: Path) -> list[tuple[Path, str]]:
    """Each photo, and whose it is."""
    files = [(file, file.stem) for file in folder.glob("[!.]*")]
    files += [(file, file.parent.name) for file in folder.glob("[!.]*/[!.]*")]
    return sorted((file, owner) for file, owner in files if file.suffix.lower() in SUFFIXES)


def _embed(reader: PortraitReader, photo: Path) -> Floats:
    return reader.embed(read_photo(photo))
