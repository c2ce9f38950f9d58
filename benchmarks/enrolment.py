"""Enrolment: 12-megapixel photos in turn with the peer, and a table of ten times the people."""

import io
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from unittest import mock

import cv2
import numpy as np

from benchmarks.peer import Peer
from benchmarks.scenes import save_phone_photos
from benchmarks.search import made_up_faces
from benchmarks.timing import timed
from shadegate.arrays import Array
from shadegate_host.cli import main
from shadegate_host.photos.portraits import PortraitReader, read_photo
from shadegate_host.weights.obtain import obtain_models

PHOTOS = 8
USUAL_PEOPLE, RUNS = 300, 3


def measure() -> dict[str, float]:
    obtain_models()
    with TemporaryDirectory() as name:
        return _photos(Path(name)) | {
            figure: median(_table_s(Path(name, f"{figure}-{run}"), people) for run in range(RUNS))
            for figure, people in (("enrol_s", USUAL_PEOPLE), ("enrol_10x_s", 10 * USUAL_PEOPLE))
        }


def _photos(folder: Path) -> dict[str, float]:
    def decoded(photo: Path) -> Array:
        return np.asarray(cv2.imread(str(photo), cv2.IMREAD_REDUCED_COLOR_4))[..., ::-1].copy()

    photos = save_phone_photos(folder, PHOTOS)
    reader, peer = PortraitReader(), Peer(decoded(photos[0]))

    def times_ms(photo: Path) -> tuple[float, float]:
        ours_ms = timed(lambda: reader.embed(read_photo(photo)))[0]
        return ours_ms, timed(lambda: peer.decide(decoded(photo), check_liveness=False))[0]

    ours_ms, peer_ms = zip(*map(times_ms, photos), strict=True)
    return {"photos_per_s": 1e3 / mean(ours_ms), "peer_photos_per_s": 1e3 / mean(peer_ms)}


def _table_s(folder: Path, people: int) -> float:
    """All of `enrol` but start-up and the look at each photo, which would hide any growth."""
    folder.mkdir()
    for number in range(people):
        (folder / f"{number}.jpg").write_text(str(number))
    rows = (f"p{number},Person {number},{number}.jpg,2025-01-31\n" for number in range(people))
    (table := folder / "people.csv").write_text("id,name,photo,consent\n" + "".join(rows))
    faces = made_up_faces(people)
    with (
        mock.patch.object(PortraitReader, "embed", lambda _, content: faces[int(content)]),
        redirect_stdout(log := io.StringIO()),
        redirect_stderr(log),
    ):
        words = ["enrol", str(table), "--site", str(folder / "site")]
        time_ms, status = timed(partial(main, words))
    if status:
        raise RuntimeError(f"enrol refused some of the table:\n{log.getvalue()}")
    return time_ms / 1e3
