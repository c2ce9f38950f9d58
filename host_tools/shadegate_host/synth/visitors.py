"""Visitors for the virtual door: a real portrait, draped over a head or made into an attack."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import cv2
import numpy as np
from numpy.random import Generator

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Landmarks
from shadegate.capture.encoding import to_light
from shadegate.vision.alignment import fit_similarity
from shadegate.vision.faces import Face
from shadegate_host.synth import eyes, sheets
from shadegate_host.synth.busts import WITHOUT_CORNEAS
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.fields import blur, dot, inside, mix, unit
from shadegate_host.synth.heads import EYE_DISTANCE_MM, Head
from shadegate_host.synth.lights import Lamp, Rig, illuminate, ring_lamps
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import Person
from shadegate_host.synth.presentations import ATTACKS
from shadegate_host.synth.subject import BareHead, View, see_head
from shadegate_host.synth.surface import Surface

PlainSheet = Literal["flat_print", "curved_print", "glossy_print", "screen"]
# The simulator's own attacks, less those that change during a burst: a staged subject cannot.
WorkedSheet = Literal["crumpled_print", "folded_nose", "embossed_print", "patterned_light"]
OnHead = Literal["wrap", "taut_wrap", "cut_out", "half_mask", "patch"]
Bust = Literal["bust", "varnished_bust", "catch_lights"]
Shown = Literal["live", PlainSheet, WorkedSheet, OnHead, Bust]

RING_RADIUS_MM = 80.0
REFERENCE_MM = 500.0
_RIG = Rig(ring_lamps(*[RING_RADIUS_MM / math.sqrt(2)] * 2), room=(Lamp(-120, -260, 0.9),))
_LENS_BLUR_MM = 0.4
_NOSE_TIP_VERTEX = 4  # in the landmark model's mesh
_SHEET_HALF_SIZE_MM = (100, 135)
_FINE_BUST_SEED = 2  # draws one that is true to half a millimetre, so that only its eyes betray it


@dataclass(frozen=True)
class Staged:
    """`layers` is (5, rows, columns, 3): the subject under one lux of room light, then under each
    segment when it gives one lux at half a metre."""

    layers: Floats
    glow: Floats  # a screen's own light; 1 is its white
    coverage: Floats  # 1 on the subject, 0 on the backdrop


def stage(
    portrait: Array,
    face: Face,
    presentation: Shown,
    camera: Pinhole,
    distance_mm: float = 550,
    seed: int = 0,
    rig: Rig = _RIG,
) -> Staged:
    rng = np.random.default_rng(seed)
    picture, view, nose_tip_px = _life_size(portrait, face, camera, distance_mm)
    if presentation in get_args(PlainSheet):
        surface = _sheet(presentation, picture, view, rng)
    else:
        head, bare, skin = _draped(picture, view, nose_tip_px, rng)
        if presentation == "live":
            surface = skin
        elif presentation == "patterned_light":
            surface = _sheet("flat_print", picture, view, rng)
        else:
            surface = _attack(presentation, head, bare, skin, picture, seed)
    coverage = _outline(presentation, view)
    layers = illuminate(surface, camera, rig, REFERENCE_MM)
    if presentation == "patterned_light":  # the room lights the print so as to give the face's IB
        real = illuminate(skin, camera, rig, REFERENCE_MM)
        layers[0] = layers[1:].mean(axis=0) * (real[0] + 1e-4) / (real[1:].mean(axis=0) + 1e-4)
    layers *= coverage
    glow = picture * coverage * (presentation == "screen")
    return Staged(np.moveaxis(layers, 1, -1).copy(), np.moveaxis(glow, 0, -1).copy(), coverage)


def _outline(presentation: Shown, view: View) -> Floats:
    if presentation in ("live", *get_args(OnHead), *get_args(Bust)):
        shoulders = view.oval((0, 190), (130, 125), 4)
        return np.maximum(view.oval((0, 15), (96, 140), 4), shoulders)
    half_width_mm, half_height_mm = _SHEET_HALF_SIZE_MM
    margin_mm = np.minimum(half_width_mm - abs(view.x_mm), half_height_mm - abs(view.y_mm - 15))
    return inside(margin_mm, 1)


def _life_size(
    portrait: Array, face: Face, camera: Pinhole, distance_mm: float
) -> tuple[Floats, View, Floats]:
    """Return the portrait's light, upright in the middle of the frame, and where its face is."""
    px_per_mm = camera.focal_px / distance_mm
    eyes_px = camera.centre_px + px_per_mm * np.array([(-0.5, -0.3), (0.5, -0.3)]) * EYE_DISTANCE_MM
    transform = fit_similarity(np.array(face.landmarks[:2]), eyes_px)
    light = blur(to_light(portrait, "srgb"), 0.4 / float(np.hypot(*transform[0, :2])))
    picture = cv2.warpAffine(light, transform, camera.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    points = np.vstack([face.landmarks, face.mesh[_NOSE_TIP_VERTEX, :2]])
    *landmarks, nose_tip_px = points @ transform[:, :2].T + transform[:, 2]
    view = View(camera, distance_mm, Landmarks(*(tuple(point.tolist()) for point in landmarks)))
    return np.moveaxis(picture, -1, 0), view, nose_tip_px


def _draped(
    picture: Floats, view: View, nose_tip_px: Floats, rng: Generator
) -> tuple[Head, BareHead, Surface]:
    model = makehuman_heads()
    head = model.head(np.mean([model.draw_shape(rng) for _ in range(3)], axis=0), {})
    head = _fitted(head.placed(np.zeros(3), view.distance_mm), view, nose_tip_px)
    bare = see_head(head, view.camera, view.distance_mm)
    # The head's outline is not the portrait's, so it melts away outside the face.
    face = view.oval((0, 20), (68, 95), 16)
    sigma_px = 5 * view.px_per_mm
    depth_mm = mix(blur(bare.depth_mm, sigma_px), bare.depth_mm, face)
    normal = unit(mix(np.array([blur(axis, sigma_px) for axis in bare.normal]), bare.normal, face))
    # The portrait is shaded already, so most of the head's own shading is taken back out.
    facing = np.maximum(-dot(normal, unit(view.camera.rays)), 0.3)
    albedo = 0.8 * picture / facing**0.9
    # Skin has a sheen, which must not veil the dark eyes and hair in the picture.
    skin = Surface(depth_mm, normal, albedo, 0.03 * albedo.mean(axis=0), shininess=20.0)
    bare = replace(bare, view=view, depth_mm=depth_mm, eyeballs_px=_pupils_px(picture, view))
    return head, bare, _with_corneas(skin, bare)


def _pupils_px(picture: Floats, view: View) -> Floats:
    """Return the darkest place near the middle of each eye."""
    shade = blur(picture.mean(axis=0), 2.5 * view.px_per_mm)
    places = []
    for side in (-1, 1):
        near = view.oval((side * EYE_DISTANCE_MM / 2, -1), (4, 2)) > 0.5
        places.append(view.camera.pixels[:, near][:, shade[near].argmin()])
    return np.array(places)


def _with_corneas(skin: Surface, bare: BareHead) -> Surface:
    """The eyes mirror the door's lamps, in place of the photographer's."""
    view, irises = bare.view, eyes.discs(bare.view, bare.eyeballs_px, 4)
    square = np.ones((2 * round(1.5 * view.px_per_mm) + 1,) * 2, np.uint8)
    unlit = np.array([cv2.morphologyEx(colour, cv2.MORPH_OPEN, square) for colour in skin.albedo])
    skin = replace(skin, albedo=mix(skin.albedo, unlit, irises))
    # A soft rim would blend the cornea's normals into the lid's, and sparkle as varnish does.
    corneas = (irises > 0.5).astype(np.float32)
    # No lens blurs a staged subject, so its glints are drawn as wide as a lens would show them.
    spot_px = math.hypot(eyes.SPOT_PX, _LENS_BLUR_MM * view.px_per_mm)
    return eyes.with_domes(skin, view, bare.eyeballs_px, corneas, spot_px=spot_px)


def _attack(
    kind: Shown, head: Head, bare: BareHead, skin: Surface, picture: Floats, seed: int
) -> Surface:
    """The simulator works in grey, so it makes the same attack once for each colour."""
    surfaces, seed = [], _FINE_BUST_SEED if kind in get_args(Bust) else seed
    for albedo, portrait in zip(skin.albedo, picture, strict=True):
        person = Person(head, bare.view.camera, bare.view.distance_mm, "", False, seed)
        # Filling these in keeps the person from painting a face of their own.
        vars(person).update(bare=bare, surface=replace(skin, albedo=albedo), portrait=portrait)
        surfaces.append(
            (ATTACKS | WITHOUT_CORNEAS)[kind](person, np.random.default_rng(seed)).surface
        )
    return replace(surfaces[1], albedo=np.array([surface.albedo for surface in surfaces]))


def _fitted(head: Head, view: View, nose_tip_px: Floats) -> Head:
    """Stretch the head until its eyes, nose and mouth lie under the portrait's."""
    camera = view.camera
    have, want = camera.project(head.anchors_mm), np.vstack([view.landmarks, nose_tip_px])
    widening = (want[1, 0] - want[0, 0]) / (have[1, 0] - have[0, 0])
    have_line, want_line = (np.array([p[:2].mean(axis=0), p[3], p[2]]) for p in (have, want))
    x, y = camera.project(head.vertices_mm).T
    offsets = (want_line - have_line).T
    right, down = (np.interp(y, have_line[:, 1], offset) for offset in offsets)
    pixels = np.stack(
        [(x - have_line[0, 0]) * widening + have_line[0, 0] + right, y + down], axis=1
    )
    depth_mm = head.vertices_mm[:, 2:]
    vertices_mm = np.hstack([(pixels - camera.centre_px) * depth_mm / camera.focal_px, depth_mm])
    return replace(head, vertices_mm=vertices_mm.astype(np.float32))


def _sheet(presentation: Shown, picture: Floats, view: View, rng: Generator) -> Surface:
    if presentation == "screen":
        glass = sheets.screen(view, rng)
        return replace(glass, albedo=np.broadcast_to(glass.albedo, picture.shape))
    depth_mm = sheets.flat(view, rng, 0.03)
    if presentation != "flat_print":
        depth_mm += np.minimum(np.square(view.x_mm), 150**2) / (2 * 110)
    sheet = sheets.printed(view, picture, depth_mm, rng, glossy=False)
    return replace(sheet, gloss=0.035, shininess=70.0) if presentation == "glossy_print" else sheet
