"""The first paper's Algorithm 1 against our own networks, as a file and then on a screen."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Burst, photo_as_burst
from shadegate.errors import ShadegateError
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.canvas import CANVAS_LANDMARKS, affine_between, sample, zoom
from shadegate.liveness.features import FEATURES, INPUT_LIMIT, Crops, Role, relief_input
from shadegate.liveness.models import LivenessModels
from shadegate.liveness.network import WEAKEST_CELLS, Network
from shadegate.liveness.verdict import judge
from shadegate.segments import SEGMENT_DIRECTIONS
from shadegate_host.lab.evaluation.summary import Figures
from shadegate_host.lab.training.weights import load_network
from shadegate_host.synth.conditions import Conditions, draw_challenge
from shadegate_host.synth.fields import blur
from shadegate_host.synth.film import light_levels, record, strobe
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import Person, random_person
from shadegate_host.synth.presentations import ATTACKS, screen
from shadegate_host.synth.recapture import shown_on_a_screen
from shadegate_host.synth.simulate import simulate

STEP, STEPS, MAX_CHANGE = 5e-3, 40, 0.15  # the paper's, for values from 0 to 1
_SLOPE_SCALE = 0.05  # of a face under a usual ring

Gradient = Callable[[Floats], Floats]


def perturbed(start: Floats, towards_live: Gradient) -> Floats:
    """Line 11 of the paper clips the image from before the step; this clips the one after it.

    Each value's gradient is divided by its own size. Divided by the whole image's Euclidean norm,
    forty steps could not come near the largest change that the paper allows.
    """
    image = start
    for _ in range(STEPS):
        image = image + np.float32(STEP) * np.sign(towards_live(image))
        image = np.clip(np.clip(image, start - MAX_CHANGE, start + MAX_CHANGE), 0, 1)
    return image


def against_texture(folder: Path, attacks: list[Burst], kit: int | None = None) -> Figures:
    network = LivenessModels(folder).texture
    crops = FEATURES[network.manifest.model].views
    if not isinstance(crops, Crops) or "lbp" in network.manifest.model:
        raise ShadegateError(f"{network.manifest.model} has no gradient for an attacker to follow")
    gradient, counts = _gradient_of(folder, "texture"), np.zeros(4, int)
    for number, burst in enumerate(attacks):
        before = burst.frames[0].pixels / np.float32(255)
        after = perturbed(before, partial(_on_the_picture, gradient, crops, burst))
        files = [photo_as_burst(_bytes(image), burst.landmarks) for image in (before, after)]
        shown = [shown_on_a_screen(one, np.random.default_rng(number), kit) for one in files]
        counts += [_is_live(one, network) for one in (*files, *shown)]
    return _figures(network.manifest.model, len(attacks), counts)


def against_relief(folder: Path, attacks: int, seed: int) -> Iterator[Figures]:
    """Relief reads no picture, so the attack is made on its input, a print's slopes."""
    network, gradient = LivenessModels(folder).relief, _gradient_of(folder, "relief")
    still, video = np.zeros(4, int), np.zeros(4, int)
    for number in range(attacks):
        rng = np.random.default_rng([seed, number])
        person = random_person(makehuman_heads(), rng)
        printed = simulate(person, ATTACKS["curved_print"](person, rng), Conditions(), rng)
        before = relief_input(_features_of(printed).evidence.shading) / (2 * INPUT_LIMIT) + 0.5
        after = perturbed(before, lambda image: gradient(_signed(image)[None])[0] * (1, 1, 0))
        inputs = [_signed(image) for image in (before, after)]
        flips = [
            network.score_views(one[None]) >= network.manifest.min_live_score for one in inputs
        ]
        slopes = [_slopes_on_a_screen(one, person) for one in inputs]
        still += [*flips, *(_is_live(_still(person, one, rng), network) for one in slopes)]
        video += [*flips, *(_is_live(_video(person, one, rng), network) for one in slopes)]
    yield _figures("relief, a still picture", attacks, still)
    yield _figures("relief, a timed video in a guessed order", attacks, video)


def _figures(target: str, attacks: int, counts: Array) -> Figures:
    names = ("as_file_before", "as_file_after", "on_screen_before", "on_screen_after")
    return {"target": target, "attacks": attacks, **dict(zip(names, counts.tolist(), strict=True))}


def _gradient_of(folder: Path, role: Role) -> Gradient:
    manifest = LivenessModels(folder).own[role]
    network = load_network(folder, manifest.model, manifest.training["architecture"])

    @tf.function  # type: ignore[untyped-decorator]
    def gradient(views: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(views)
            logits = tf.reshape(network(views), (len(views), -1))
            weakest = tf.sort(logits)[:, :WEAKEST_CELLS]
        return tape.gradient(weakest, views)

    return lambda views: gradient(views.astype(np.float32)).numpy()


def _on_the_picture(gradient: Gradient, crops: Crops, burst: Burst, image: Floats) -> Floats:
    """Take each view's gradient back from its colour space and its crop."""
    features = _features_of(photo_as_burst(_bytes(image), burst.landmarks))
    probes = crops.recolour((100 + 50 * np.eye(4, 3, dtype=np.uint8))[None])[0].astype(np.float32)
    to_rgb = np.linalg.inv(probes[:3] - probes[3])
    total = np.zeros_like(image)
    places = crops.places(features.portrait, crops.size_px)
    for view, to_picture in zip(gradient(crops(features)), places, strict=True):
        smooth = blur(view @ to_rgb, 0.4 / to_picture[0, 0])
        total += cv2.warpAffine(smooth, to_picture[:2], image.shape[1::-1])
    return total


def _slopes_on_a_screen(features: Floats, person: Person) -> Floats:
    to_input = np.linalg.inv(affine_between(CANVAS_LANDMARKS, person.bare.view.landmarks) @ zoom(2))
    return sample(np.sinh(features[..., :2]) * _SLOPE_SCALE, to_input, person.camera.shape[::-1])


def _still(person: Person, slopes: Floats, rng: Generator) -> Burst:
    shown = replace(screen(person, rng), glow=person.portrait * (1 + slopes.sum(axis=2)))
    return simulate(person, shown, Conditions(), rng)


def _video(person: Person, slopes: Floats, rng: Generator) -> Burst:
    """The best of screens: in time with the ring, and reflecting none of its light."""
    shades = [1 + slopes @ np.array(direction, "f4") for direction in SEGMENT_DIRECTIONS.values()]
    layers = person.portrait * np.array([np.ones_like(person.portrait), *shades])
    guess, challenge = (draw_challenge("halves", rng) for _ in range(2))
    light = strobe(layers, light_levels(layers, 0.4), guess, Conditions(), rng)
    return record(light, challenge, person.bare.view, Conditions(), rng)


def _signed(image: Floats) -> Floats:
    return ((image - 0.5) * 2 * INPUT_LIMIT).astype(np.float32)


def _bytes(image: Floats) -> Array:
    return np.rint(255 * image).astype(np.uint8)


def _features_of(burst: Burst) -> BurstFeatures:
    assert burst.landmarks
    return BurstFeatures(burst, burst.landmarks)


def _is_live(burst: Burst, network: Network) -> bool:
    return judge(_features_of(burst), network).verdict == "live"
