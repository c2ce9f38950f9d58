"""People to photograph, in colour and cut out of their backgrounds: portraits or rendered heads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from shadegate.arrays import Floats
from shadegate.capture.burst import Landmarks
from shadegate.capture.encoding import to_light
from shadegate.errors import ShadegateError
from shadegate.liveness.canvas import binned, sample
from shadegate.liveness.portrait import Portrait
from shadegate_host.lab.dataset.media import largest_face, read_photo
from shadegate_host.photos.files import SUFFIXES
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.fields import blur, chance, inside, mix
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import random_person
from shadegate_host.synth.subject import BACKDROP, View

_SIDE_PX, _SIDE_IN_EYES, _SIDE_MM = 320, 5.0, 315
_RENDERED_SHARE = 0.2  # beside portraits, which may be few


@dataclass(frozen=True)
class Sitter:
    light: Floats  # (rows, columns, 3), linear
    matte: Floats  # 1 on the person
    view: View


def portraits_in(folder: Path) -> list[Path]:
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
    )
    if not paths:
        raise ShadegateError(f"{folder} holds no photos; name a folder of portraits")
    return paths


def random_sitter(portraits: Sequence[Path], rng: Generator) -> Sitter:
    if portraits and not chance(rng, _RENDERED_SHARE):
        return portrait_sitter(portraits[int(rng.integers(len(portraits)))])
    return rendered_sitter(rng)


@lru_cache(150)
def portrait_sitter(path: Path) -> Sitter:
    """The cut is clean where the backdrop is plain, and an oval elsewhere."""
    try:
        photo = read_photo(path)
    except RefusedError as error:
        raise ShadegateError(f"{path} {error}") from error
    if not (landmarks := largest_face(photo)):
        raise ShadegateError(f"{path} shows no face; take it out of the portraits")
    to_photo = Portrait(photo, "srgb", landmarks).square(_SIDE_IN_EYES, 2 * _SIDE_PX)
    picture = binned(sample(photo, to_photo, (2 * _SIDE_PX,) * 2), 2)
    points = (np.array(landmarks) - to_photo[:2, 2]) / to_photo[0, 0] / 2
    view = View(_camera(600), 600, Landmarks.of(points))
    backdrop = np.median(picture[:20, [*range(20), *range(-20, 0)]], axis=(0, 1))
    differs = inside(blur(np.abs(picture - backdrop).max(axis=2).astype("f4"), 1) - 24, 14)
    body = view.oval((0, 260), (210, 140), 4)
    outline = np.maximum(view.oval((0, 30), (125, 175), 4) * differs, body)
    matte = np.maximum(outline, view.oval((0, 40), (58, 110), 6))
    return Sitter(to_light(picture, "srgb"), matte, view)


def rendered_sitter(rng: Generator) -> Sitter:
    person = random_person(makehuman_heads(), rng)
    person = replace(person, camera=_camera(person.distance_mm))
    view = person.bare.view
    redness = rng.uniform(0.2, 0.55) + 0.06 * view.noise(rng, 25)
    redness += view.oval((0, 68), (25, 9), 5) * rng.uniform(0, 0.4)
    tint = np.exp(redness[..., None] * np.array([1, -0.25, -rng.uniform(0.6, 1.1)], "f4"))
    skin = 0.55 * person.portrait[..., None] * tint
    head = cv2.blur((person.bare.parts != BACKDROP).astype(np.float32), (3, 3))
    hair = view.oval((0, -5), (rng.uniform(75, 100), rng.uniform(95, 125)), 5)
    hair *= 1 - view.oval((0, 50), (70, rng.uniform(95, 125)), 8) * head
    hair_colour = rng.uniform(0.1, 0.6) ** 2 * np.array([1, 0.7, 0.5], "f4")
    light = mix(skin, hair_colour * np.exp(0.3 * view.noise(rng, 2, 8))[..., None], hair[..., None])
    return Sitter(light, np.maximum.reduce([head, hair, view.oval((0, 260), (210, 140), 4)]), view)


def _camera(distance_mm: float) -> Pinhole:
    return Pinhole(_SIDE_PX, _SIDE_PX, _SIDE_PX / _SIDE_MM * distance_mm)
