"""Bursts from real faces: the Extended Yale Face Database B, cropped, one strobe to an image.

Light adds, so four strobes round the lens make a ring and a few others make a room.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from shadegate.arrays import Floats
from shadegate.capture.burst import Burst, Landmarks
from shadegate.capture.challenge import Challenge
from shadegate.capture.encoding import to_light
from shadegate.errors import ShadegateError
from shadegate.segments import SEGMENT_DIRECTIONS
from shadegate_host.lab.evaluation.trials import Case, Role
from shadegate_host.synth import outlines
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.conditions import DARK, SUNLIGHT, Conditions, draw_challenge
from shadegate_host.synth.fields import blur, log_uniform, mix, unit
from shadegate_host.synth.film import light_levels, middle, record, strobe
from shadegate_host.synth.glasses import wear_glasses
from shadegate_host.synth.heads import EYE_DISTANCE_MM
from shadegate_host.synth.lights import Rig, illuminate, random_rig, ring_lamps
from shadegate_host.synth.presentations import PRINTS, make_print
from shadegate_host.synth.simulate import replayed_patterns
from shadegate_host.synth.subject import View
from shadegate_host.synth.surface import Surface, normals_of

SOURCE = "real photographs, Yale B"
ATTACK_SOURCE = "simulated on real photographs, Yale B"
# These people's bursts were studied while the method was built, so results leave them out.
DEVELOPMENT_PEOPLE = {f"yaleB{number:02}" for number in (1, 5, 9, 13, 18, 22, 26, 30, 34, 38)}

# Azimuth and elevation in the order of SEGMENTS; a positive azimuth lights from the image's left.
_RING_STROBES = ((5, 10), (-5, 10), (5, -10), (-5, -10))
_ROOM_STROBES, _MAX_ROOM_DEG = 4, 70
_FILE_NAME = re.compile(r"(yaleB\d+)_P00A([+-]\d+)E([+-]\d+)\.(?:pgm|png|jpe?g)", re.IGNORECASE)
_DISTANCE_MM = 600
_VIEW = View(Pinhole(168, 192, 924), _DISTANCE_MM, Landmarks((35, 46), (132, 46), (83, 151)))
_WIDER_THAN_A_GLINT = np.ones((5, 5), np.uint8)

_INDOORS = Conditions()
_MOVING = Conditions(drift_mm=4, turn_deg=0.5)
_CONDITIONS = {
    "indoors": _INDOORS,
    "dark": Conditions(ring_share=DARK),
    "bright": Conditions(ring_share=0.1),
    "sRGB": Conditions(encoding="srgb", bits=8),
    "one segment a frame": Conditions(strobing="singles"),
    "one or two segments a frame": Conditions(strobing="mixed"),
    "drifting 4 mm and 0.5 degrees": _MOVING,
}
_HARD_CONDITIONS = {
    "drifting 8 mm and 1.5 degrees": Conditions(drift_mm=8, turn_deg=1.5),
    "drifting 13 mm and 3 degrees": Conditions(drift_mm=13, turn_deg=3),
}
_WORN = {"cut_out": outlines.cut_out, "half_mask": outlines.half_mask, "patch": outlines.patches}

Strobes = dict[tuple[int, int], Path]
Forgery = Callable[[Floats, Generator], Floats]


@dataclass(frozen=True)
class _Scene:
    people: tuple[Strobes, ...]
    conditions: tuple[Conditions, ...]
    forge: Forgery | None = None
    replayed: bool = False
    mm_per_px: float | None = None  # for a coarser camera than Yale's

    def __call__(self, number: int, rng: Generator) -> Burst:
        turn, person = divmod(number, len(self.people))
        conditions = self.conditions[turn % len(self.conditions)]
        layers = _layers(self.people[person], rng)
        if self.forge:
            layers = self.forge(layers, rng)
        view = _VIEW
        if self.mm_per_px:
            layers, view = _shrunk(layers, 1 / self.mm_per_px / _VIEW.px_per_mm)
        challenge = draw_challenge(conditions.strobing, rng)
        shown: Challenge = challenge
        if self.replayed:
            shown = replayed_patterns("late" if turn % 3 == 0 else "guessed", challenge, rng)
        light = strobe(layers, light_levels(layers, conditions.ring_share), shown, conditions, rng)
        return record(light, challenge, view, conditions, rng)


def yale_cases(
    folder: Path, bursts: int, development: bool, one_flash: bool = False
) -> Iterator[Case]:
    people = _find_people(folder, development)

    def case(name: str, role: Role, scene: _Scene, count: int = bursts) -> Case:
        source = SOURCE if role.endswith("live") else ATTACK_SOURCE
        if one_flash:
            scene = replace(scene, conditions=tuple(map(_with_one_flash, scene.conditions)))
        return Case(name, source, role, scene, count, {"people": len(people)})

    for name, conditions in _CONDITIONS.items():
        yield case(name, "live", _Scene(people, (conditions,)))
    for name, conditions in _HARD_CONDITIONS.items():
        yield case(name, "hard_live", _Scene(people, (conditions,)))
    yield case("1 mm a pixel", "hard_live", _Scene(people, (_INDOORS,), mm_per_px=1.0))
    varied = tuple(_CONDITIONS.values())
    for kind in PRINTS:
        yield case(kind, "attack", _Scene(people, varied, partial(_printed, kind)))
    for name, outline in _WORN.items():
        yield case(name, "attack", _Scene(people, varied, partial(_worn, outline)))
    if not one_flash:
        busts: dict[str, Forgery] = {
            "bust": _bust,
            "bust_of_another": partial(_bust_of_another, people),
            "varnished_bust": _varnished_bust,
            "bust_in_spectacles": _bust_in_spectacles,
        }
        for name, forge in busts.items():
            yield case(name, "attack", _Scene(people, varied, forge))
    door = (_INDOORS, _MOVING, _CONDITIONS["dark"], _CONDITIONS["bright"])
    yield case("replay", "attack", _Scene(people, door, replayed=True), 3 * bursts)
    sunlit = tuple(replace(conditions, ring_share=SUNLIGHT) for conditions in (_INDOORS, _MOVING))
    yield case("people", "sunlit_live", _Scene(people, sunlit))


def _with_one_flash(conditions: Conditions) -> Conditions:
    """The whole ring in place of its halves, or one segment as a lamp beside the camera."""
    return replace(conditions, strobing="plain" if conditions.strobing == "halves" else "beside")


def _find_people(folder: Path, development: bool) -> tuple[Strobes, ...]:
    people: dict[str, Strobes] = {}
    for path in sorted(folder.rglob("*")):
        if found := _FILE_NAME.fullmatch(path.name):
            people.setdefault(found[1], {})[int(found[2]), int(found[3])] = path
    chosen = tuple(
        strobes
        for name, strobes in people.items()
        if (name in DEVELOPMENT_PEOPLE) == development
        and all(angles in strobes for angles in _RING_STROBES)
        and len(_room_strobes(strobes)) >= _ROOM_STROBES
    )
    if not chosen:
        raise ShadegateError(
            f"{folder} holds no usable person of the cropped Yale B; expected files such as "
            "yaleB02/yaleB02_P00A+005E+10.pgm"
        )
    return chosen


def _room_strobes(strobes: Strobes) -> list[Path]:
    return [
        path
        for angles, path in strobes.items()
        if angles not in _RING_STROBES and max(map(abs, angles)) <= _MAX_ROOM_DEG
    ]


@cache
def _photograph(path: Path) -> Floats:
    pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if pixels is None or pixels.shape != _VIEW.camera.shape:
        raise ShadegateError(f"{path} is not a 168x192 image; use the cropped Yale B")
    return to_light(pixels, "linear")


def _layers(strobes: Strobes, rng: Generator) -> Floats:
    candidates = _room_strobes(strobes)
    chosen = rng.choice(len(candidates), _ROOM_STROBES, replace=False)
    room = np.mean([_photograph(candidates[index]) for index in chosen], axis=0)
    return np.array([room, *(_photograph(strobes[angles]) for angles in _RING_STROBES)])


def _shrunk(layers: Floats, scale: float) -> tuple[Floats, View]:
    layers = np.array([cv2.resize(one, None, None, scale, scale, cv2.INTER_AREA) for one in layers])
    camera = Pinhole(layers.shape[2], layers.shape[1], scale * _VIEW.camera.focal_px)
    landmarks = Landmarks.of((np.array(_VIEW.landmarks) + 0.5) * scale - 0.5)
    return layers, View(camera, _DISTANCE_MM, landmarks)


def _rig(rng: Generator) -> Rig:
    """Any room, with a ring that lies as Yale's does."""
    across_mm, down_mm = (_DISTANCE_MM * np.tan(np.radians(_RING_STROBES[0]))).tolist()
    return replace(random_rig(rng, 11, _DISTANCE_MM), ring=ring_lamps(across_mm, down_mm))


def _printed(kind: str, layers: Floats, rng: Generator) -> Floats:
    """Return the layers of a print of this person."""
    picture = layers[1:].mean(axis=0)
    sheet = make_print(kind, _VIEW, picture / picture.max(), rng)
    return illuminate(sheet, _VIEW.camera, _rig(rng), _DISTANCE_MM)


def _matte_shading(layers: Floats, rng: Generator) -> Floats:
    """Return the person's own relief under each light, true to a millimetre but without glints."""
    matte = np.array([cv2.morphologyEx(one, cv2.MORPH_OPEN, _WIDER_THAN_A_GLINT) for one in layers])
    eyes = _VIEW.oval((EYE_DISTANCE_MM / 2, 0), (22, 15), 3, paired=True)
    detail_px = rng.uniform(0.3, 1) * _VIEW.px_per_mm
    smooth = np.array([blur(one, detail_px) for one in mix(layers, matte, eyes)]) + 0.004
    return smooth / smooth[1:].mean(axis=0)


def _bust(layers: Floats, rng: Generator) -> Floats:
    """Paint the person's picture, catch-lights and all, on their own relief."""
    return layers[1:].mean(axis=0) * _matte_shading(layers, rng)


def _bust_of_another(people: tuple[Strobes, ...], layers: Floats, rng: Generator) -> Floats:
    picture = layers[1:].mean(axis=0)
    others = [_layers(people[index], rng) for index in rng.permutation(len(people))[:2]]
    other = max(others, key=lambda one: float(np.abs(one[1:].mean(axis=0) - picture).sum()))
    return picture * _matte_shading(other, rng)


def _varnished_bust(layers: Floats, rng: Generator) -> Floats:
    picture, shading = layers[1:].mean(axis=0), _matte_shading(layers, rng)
    directions = np.array(list(SEGMENT_DIRECTIONS.values())) / np.radians(_RING_STROBES[0])
    slopes = np.tensordot(directions.T / len(directions), shading[1:], 1).astype(np.float32)
    normal = unit(np.concatenate([slopes, -np.ones_like(slopes[:1])]))
    depth_mm = np.full_like(picture, _DISTANCE_MM)
    varnish = Surface(depth_mm, normal, 0 * picture, 0.04, log_uniform(rng, 25, 1500))
    # Yale's exposure shows a face about as bright as its albedo.
    return picture * shading + illuminate(varnish, _VIEW.camera, _rig(rng), _DISTANCE_MM)


def _bust_in_spectacles(layers: Floats, rng: Generator) -> Floats:
    """The same pair before a black card and a white one shows what it adds and what it passes."""
    depth_mm, rig, seed = np.full_like(layers[0], _DISTANCE_MM), _rig(rng), rng.integers(2**63)
    normal = normals_of(depth_mm, _VIEW.camera)
    cards = [Surface(depth_mm, normal, 0 * depth_mm + albedo, 0.0, 1.0) for albedo in (0, 1)]
    worn = [wear_glasses(card, _VIEW, np.random.default_rng(seed)) for card in cards]
    added, on_white, white = (
        illuminate(one, _VIEW.camera, rig, _DISTANCE_MM) for one in (*worn, cards[1])
    )
    return _bust(layers, rng) * (on_white - added) / white + added


def _worn(outline: outlines.Outline, layers: Floats, rng: Generator) -> Floats:
    """Set a print into the real face, matched to it under every light and with no shadow."""
    paper = _printed(str(rng.choice(["flat_print", "curved_print"])), layers, rng)
    match = middle(layers).mean(axis=(1, 2)) / middle(paper).mean(axis=(1, 2))
    return mix(layers, paper * match[:, None, None], outline(_VIEW, rng))
