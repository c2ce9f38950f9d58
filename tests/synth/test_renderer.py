"""The renderer against physics that can be worked out by hand."""

import numpy as np
import pytest

from shadegate_host.synth import eyes, outlines
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.lights import Lamp, Rig, illuminate
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import random_person
from shadegate_host.synth.raster import rasterise
from shadegate_host.synth.sensor import add_noise
from shadegate_host.synth.subject import View
from shadegate_host.synth.surface import Surface, normals_of
from support.bursts import simulated

CAMERA = Pinhole(101, 101, 500)


def lit_from(lamp, depth_mm):
    depth_mm = depth_mm.astype(np.float32)
    card = Surface(depth_mm, normals_of(depth_mm, CAMERA), np.full_like(depth_mm, 0.5), 0.0, 1.0)
    return illuminate(card, CAMERA, Rig((lamp,), (lamp,), bounce=0), reference_mm=500)[1]


@pytest.mark.parametrize(("distance_mm", "aside_mm"), [(500, 0.01), (1000, 0.01), (500, 500)])
def test_light_follows_the_inverse_square_and_the_cosine(distance_mm, aside_mm):
    light = lit_from(Lamp(aside_mm, 0), np.full(CAMERA.shape, distance_mm))
    expected = 0.5 * 500**2 * distance_mm / np.hypot(distance_mm, aside_mm) ** 3
    assert light[50, 50] == pytest.approx(expected, rel=1e-3)


def test_a_step_casts_its_shadow_away_from_the_lamp():
    depth_mm = np.full(CAMERA.shape, 500.0)
    depth_mm[:, 40:60] = 460  # 8.7 px of shadow from a lamp 100 mm to the right
    row = lit_from(Lamp(100, 0), depth_mm)[50]
    assert row[35:38].max() < 0.05
    assert min(row[20:28].min(), row[63:70].min()) > 0.4


def test_a_corneas_glint_has_a_convex_mirrors_light_and_place():
    camera, depth_mm = Pinhole(101, 41, 1500), np.full((41, 101), 500, np.float32)
    view, centres_px = View(camera, 500, None), np.array([(50.0, 20.0), (400.0, 20.0)])
    black = Surface(depth_mm, normals_of(depth_mm, camera), 0 * depth_mm, 0.0, 1.0)
    eye = eyes.with_domes(black, view, centres_px, np.rint(eyes.discs(view, centres_px, 5)))
    lamp = Lamp(500 * np.tan(0.2), 0)
    light = illuminate(eye, camera, Rig((lamp,), (lamp,), bounce=0), reference_mm=500)[1]
    shift_mm = (np.average(camera.pixels[0], weights=light) - 50) / view.px_per_mm
    assert shift_mm == pytest.approx(7.8 * np.sin(0.1), rel=0.05)
    assert light.sum() / view.px_per_mm**2 == pytest.approx(np.pi * 0.025 * 7.8**2 / 4, rel=0.15)


def test_the_nearer_triangle_hides_the_farther():
    corners = np.float32([(-0.05, -0.05, 1), (0.05, -0.05, 1), (0, 0.05, 1)])
    vertices = np.vstack([corners * 400, corners * 600])
    owners, maps = rasterise(CAMERA, vertices, np.array([(3, 4, 5), (0, 1, 2)]), vertices[:, 2:])
    assert (owners[50, 50], owners[0, 0]) == (1, -1)
    assert maps[0, 50, 50] == pytest.approx(400)


def test_noise_grows_with_the_root_of_the_light():
    electrons = add_noise(np.full(50_000, 900, np.float32), 40, np.random.default_rng(0))
    assert electrons.std() == pytest.approx(50, rel=0.02)


def test_a_seed_gives_the_same_burst():
    first, second = (simulated("patch", 3, drift_mm=2) for _ in range(2))
    assert np.array_equal([f.pixels for f in first.frames], [f.pixels for f in second.frames])


def test_patches_cover_at_least_a_tenth_of_the_inner_face():
    rng = np.random.default_rng(0)
    view = random_person(makehuman_heads(), rng).bare.view
    masks = [outlines.patches(view, rng) for _ in range(40)]
    assert min(outlines.on_canvas(mask, view.landmarks).mean() for mask in masks) >= 0.1
