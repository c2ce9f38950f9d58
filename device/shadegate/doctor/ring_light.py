"""What the ring adds to the room's light, and whether that suits a plain ring."""

from typing import NamedTuple

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Burst
from shadegate.capture.challenge import PLAIN_FLASH, Challenge
from shadegate.capture.encoding import to_light
from shadegate.capture.strobe import FramesLostError, Strobe
from shadegate.capture.timing import CLIPPED, ring_lit
from shadegate.doctor.findings import Finding
from shadegate.doctor.flash import wait_for_ring
from shadegate.errors import ShadegateError
from shadegate.hardware.camera import Camera
from shadegate.hardware.ring import Ring
from shadegate.liveness.quality import CLEAR, MAX_FLASH_SHARE

FAINT_SHARE = 2 * CLEAR.min_ring_share  # what a pattern adds, over the room's light
FAINT_REMEDY = "shade the door or fit a brighter ring; see docs/hardware.md"
_ATTEMPTS, _MAX_GAP_S = 4, 0.5
_BLOCK_PX = 16


class RingLight(NamedTuple):
    added: Floats  # (patterns, rows, columns) of blocks
    subject: Array  # the blocks that the ring lights without clipping
    share: float  # what the strongest pattern adds there, over the room's light


def measure_ring_light(camera: Camera, ring: Ring, order: Challenge) -> RingLight:
    """`order` starts unlit and reads the same backwards, so that a steady drift cancels."""
    frames, scale = _complete_burst(camera, ring, order).frames, 1 / _BLOCK_PX
    greens = (to_light(frame.pixels[..., 1], "linear") for frame in frames)
    blocks = np.array(
        [
            cv2.resize(each, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            for each in greens
        ]
    )
    room, *lit = (blocks + blocks[::-1])[: (len(order) + 1) // 2] / 2
    added = np.array(lit) - room
    mean = added.mean(axis=0)
    subject = ring_lit(mean) & (blocks.max(axis=0) < 0.9 * CLIPPED) & (mean > 0)
    if subject.sum() < 20:
        raise ShadegateError("too little of the picture is lit by the ring; come nearer")
    strongest = added[:, subject].sum(axis=1).max()
    return RingLight(added, subject, float(strongest / max(room[subject].sum(), strongest / 100)))


def check_room_light(camera: Camera, ring: Ring) -> Finding:
    """A plain ring's IB is the ring's light over the room's, so it needs some of each."""
    share = measure_ring_light(camera, ring, PLAIN_FLASH).share
    measured, adds = (
        {"ring_share": round(share, 3)},
        f"the ring adds {share:.0%} to the room's light",
    )
    need = "a plain ring needs some room light, since IB divides by it; keep a lamp on at night"
    if share > MAX_FLASH_SHARE:
        return Finding(
            "room_light", "fail", "the room is too dark for this ring", need, measured=measured
        )
    if share < FAINT_SHARE:
        remedy = f"{FAINT_REMEDY}. But {need}"
        return Finding("room_light", "warn", f"{adds}, too little", remedy, measured=measured)
    return Finding("room_light", "pass", adds, need, measured=measured)


def _complete_burst(camera: Camera, ring: Ring, order: Challenge) -> Burst:
    for _ in range(_ATTEMPTS):
        wait_for_ring(ring)
        with camera.shot() as latest:
            pass
        try:
            return Strobe(camera, ring, camera.view, latest, _MAX_GAP_S).take_burst(order)
        except FramesLostError as error:
            failure = error
    raise ShadegateError(f"no burst was completed ({failure}); is ring.max_on_s too short?")
