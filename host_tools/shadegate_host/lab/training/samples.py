"""Samples: what the door's own code measures, kept on disk and read a batch at a time."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.random import Generator

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Burst, Frame, Landmarks
from shadegate.capture.challenge import CHALLENGES
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.canvas import CANVAS_LANDMARKS
from shadegate.liveness.features import FEATURES, INPUT_STEP
from shadegate.liveness.quality import framing_obstacle, measuring_obstacle
from shadegate_host.lab.dataset.folder import LIVE
from shadegate_host.lab.training.roughening import roughened_eyes
from shadegate_host.parallel import run_parallel
from shadegate_host.synth import outlines

MAP_SHAPE = (14, 12)  # relief rates cells of about 8 mm
_SOMEWHERE = 0.3  # a share that teaches no cell: a recorded attack may cover any part of the face


@dataclass(frozen=True)
class Example:
    label: str
    burst: Burst
    artificial: Floats | None = None  # in the first frame: 1 on whatever is not the person


Source = Callable[[Generator], Iterable[Example]]  # one shard's worth


def label_code(label: str) -> int:
    return zlib.crc32(label.encode(errors="surrogateescape"))


@cache
def views_shape(model: str) -> tuple[int, ...]:
    """Return how many views of a face the model takes, then the shape of each."""
    noise = np.random.default_rng(0).integers(256, size=(112, 96), dtype=np.uint8)
    burst = Burst(tuple(Frame(noise // (3 - len(lit)), lit) for lit in CHALLENGES[0]))
    return FEATURES[model].views(BurstFeatures(burst, CANVAS_LANDMARKS)).shape


def _row_type(model: str) -> np.dtype[Any]:
    return np.dtype([("features", "i1", views_shape(model)[1:]), ("artificial", "u1", MAP_SHAPE)])


@dataclass(frozen=True)
class Samples:
    """Each is one view of a face. Memory holds only its place and its label."""

    model: str
    shards: Sequence[Path]
    places: Array  # (samples, 2): shard and row
    labels: Array  # as codes

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_live(self) -> Array:
        return self.labels == label_code(LIVE)

    def subset(self, chosen: Array | slice) -> Self:
        return replace(self, places=self.places[chosen], labels=self.labels[chosen])

    def read(self) -> tuple[Floats, Floats]:
        """Return the features, and the share of each cell that is not the person."""
        row_type = _row_type(self.model)
        rows = np.empty(len(self), row_type)
        for row, (shard, place) in zip(rows[:, None], self.places.tolist(), strict=True):
            with self.shards[shard].open("rb", buffering=0) as file:
                file.seek(place * row_type.itemsize)
                file.readinto(row.view(np.uint8).data)
        return rows["features"] * np.float32(INPUT_STEP), rows["artificial"] / np.float32(255)

    def faces(self) -> Iterator[Self]:
        """Yield the views of one face after another."""
        views = views_shape(self.model)[0]
        return (self.subset(slice(start, start + views)) for start in range(0, len(self), views))


def gather_samples(
    model: str, sources: Sequence[Source], seed: int, folder: Path, renditions: int = 1
) -> Samples:
    """Measure whichever shards `folder` lacks, and return them all."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = [folder / f"{number}.rows" for number in range(len(sources))]
    jobs = [
        partial(
            _write_shard, model, source, renditions, shard, np.random.default_rng([seed, number])
        )
        for number, (source, shard) in enumerate(zip(sources, shards, strict=True))
        if not shard.with_suffix(".labels").exists()
    ]
    run_parallel(f"Samples: {folder.name.partition('-')[0]}", jobs)
    labels = [np.fromfile(shard.with_suffix(".labels"), np.uint32) for shard in shards]
    places = [np.c_[np.full(len(one), n), : len(one)].astype("i4") for n, one in enumerate(labels)]
    return Samples(model, shards, np.concatenate(places), np.concatenate(labels))


def _write_shard(model: str, source: Source, renditions: int, shard: Path, rng: Generator) -> None:
    labels = []
    with shard.open("wb") as file:
        for example in source(rng):
            for rendition in range(renditions if example.burst.landmarks else 0):
                rows = _rows(model, example, rng if rendition else None)
                file.write(rows.tobytes())
                labels += [label_code(example.label)] * len(rows)
    # The labels come last and whole, so their presence marks the shard as finished.
    (unfinished := shard.with_suffix(".part")).write_bytes(np.array(labels, np.uint32).tobytes())
    unfinished.replace(shard.with_suffix(".labels"))


def _rows(model: str, example: Example, rng: Generator | None) -> Array:
    """Return none for a burst that the quality gate would keep from the network."""
    landmarks, feature = example.burst.landmarks, FEATURES[model]
    assert landmarks
    is_eyes = feature.role == "eyes"
    placed = _misplaced(landmarks, rng) if rng and not is_eyes else landmarks
    features = BurstFeatures(example.burst, placed)
    if framing_obstacle(features, feature.role) or measuring_obstacle(features, feature.role):
        return np.empty(0, _row_type(model))
    if rng and is_eyes:
        features.eye_windows = roughened_eyes(features.eye_windows, rng)
    views = feature.views(features)
    rows = np.empty(len(views), _row_type(model))
    rows["features"] = np.rint(views / INPUT_STEP)
    share: Floats | float = 0.0 if example.label == LIVE else _SOMEWHERE
    if example.artificial is not None:
        on_canvas = outlines.on_canvas(example.artificial, landmarks)
        share = cv2.resize(on_canvas, MAP_SHAPE[::-1], interpolation=cv2.INTER_AREA)
    rows["artificial"] = np.rint(255 * share)
    return rows


def _misplaced(landmarks: Landmarks, rng: Generator) -> Landmarks:
    points = np.array(landmarks)
    centre, eyes_px = points.mean(axis=0), np.linalg.norm(points[1] - points[0])
    moved = centre + (points - centre) * np.exp(rng.normal(0, 0.12))
    return Landmarks.of(moved + eyes_px * rng.normal(0, 0.1, 2))
