"""The demo's two people, staged once for all tests, and a virtual door for them."""

import time
from contextlib import contextmanager
from functools import cache

import numpy as np

from shadegate.capture.burst import Burst, Frame
from shadegate.capture.challenge import CHALLENGES
from shadegate.segments import SEGMENTS
from shadegate_host.demo.broker import LOOPBACK, embedded_broker, free_port
from shadegate_host.demo.cast import ENROLLED, Casting, public_portraits
from shadegate_host.demo.door import Address, VirtualDoor
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.sensor import add_noise

CAMERA = Pinhole(400, 400, 850)


@cache
def casting(model_folder):
    return Casting(model_folder)


@cache
def staged(model_folder, who, shown="live", distance_mm=550):
    return casting(model_folder).stage(public_portraits()[who], shown, distance_mm)


@contextmanager
def installed(folder, model_folder, portraits=None):
    roster = casting(model_folder).roster(portraits or {ENROLLED: public_portraits()[ENROLLED]})
    door = VirtualDoor(folder)
    with embedded_broker(port := free_port()):
        door.install(Address(LOOPBACK, port), model_folder, roster, default_limits=True)
        yield door


def burst_of(visitor, glow=0.0):
    rng, frames = np.random.default_rng(0), []
    for lit in CHALLENGES[321]:
        ring = sum(visitor.layers[1 + SEGMENTS.index(segment)] for segment in lit)
        light = 0.1 * visitor.layers[0] + 0.1 * ring + glow
        pixels = add_noise(40_000 * light, 5, rng)
        frames.append(Frame(np.clip(pixels, 0, 65_535).astype(np.uint16), lit))
    return Burst(tuple(frames))


def await_flash(pi):
    """Return as soon as a segment is fully lit."""
    while 1 not in map(pi.board.level, pi.conditions.ring_pins):
        time.sleep(0.005)
