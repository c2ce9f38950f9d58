"""The search of a large roster."""

from functools import partial
from statistics import median

import numpy as np

from benchmarks.timing import timed
from shadegate.arrays import Floats
from shadegate.identity.gallery import Gallery

PEOPLE = 10_000


def made_up_faces(count: int) -> Floats:
    """Unit vectors, as the embedder's are."""
    faces = np.random.default_rng(0).standard_normal((count, 128), np.float32)
    return faces / np.linalg.norm(faces, axis=1, keepdims=True)


def gallery_of(people: int) -> Gallery:
    return Gallery({str(number): [face] for number, face in enumerate(made_up_faces(people))})


def measure() -> dict[str, float]:
    gallery, probes = gallery_of(PEOPLE), made_up_faces(PEOPLE)[::20]
    return {"search_ms": median(timed(partial(gallery.identify, probe))[0] for probe in probes)}
