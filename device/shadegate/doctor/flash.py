"""Record one steady flash of the whole ring, trusting the camera's timestamps only roughly."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from shadegate.capture.timing import Edge, Picture
from shadegate.errors import ShadegateError
from shadegate.hardware.camera import STALL_S, Camera, Exposure, Shot
from shadegate.hardware.ring import LightChange, Ring, RingLimitError
from shadegate.segments import WHOLE_RING

# A row's exposure is taken to end within this span of its frame's timestamp.
EARLIEST_S, LATEST_S = -0.06, 0.08
STEP = 3  # pixels of the view for each one that is kept
_LEAD_S = 0.25
_OPENING_S = 0.05  # for a burst's timer to start, which would make the switch late
_HOLD_S = 0.4  # with that, under the least `max_on_s`
_ATTEMPTS = 4


@dataclass(frozen=True)
class Flash:
    exposure: Exposure
    rise: Edge
    fall: Edge


def wait_for_ring(ring: Ring) -> None:
    while not ring.ready():
        time.sleep(0.05)


def record_flash(camera: Camera, ring: Ring, rise_s: float = 0, fall_s: float = 0) -> Flash:
    """Switch on and off so long after a frame's timestamp. The camera must be unturned."""
    for _ in range(_ATTEMPTS):
        wait_for_ring(ring)
        if flash := _try_flash(camera, ring, rise_s, fall_s):
            return flash
    raise ShadegateError(
        "too many frames were dropped to record a flash; check the camera's cable, "
        "and what else the Pi is running"
    )


def _try_flash(camera: Camera, ring: Ring, rise_s: float, fall_s: float) -> Flash | None:
    with camera.shot() as latest:
        on_s = _aligned_to_frames(latest, rise_s, time.monotonic() + _LEAD_S)
        off_s = _aligned_to_frames(latest, fall_s, on_s + _HOLD_S)
    pictures = []
    # The ring is switched from a thread, so that waiting for a frame cannot move the moment.
    with ThreadPoolExecutor(1) as thread:
        switching = thread.submit(_switch, ring, on_s, off_s)
        while time.monotonic() < off_s + STALL_S:
            with camera.shot() as shot:
                pictures.append(Picture(shot.time_s, shot.read_rgb(camera.view, STEP)))
            if shot.time_s > off_s + 0.6 * _LEAD_S:
                break
    try:
        on, off = switching.result()
    except RingLimitError:
        return None
    dark, rising, later = _split(pictures, on, latest.exposure)
    lit, falling, dark_again = _split(later, off, latest.exposure)
    if not (dark and lit and dark_again):
        return None
    rise, fall = Edge(on, dark[-2:], rising, lit[:2]), Edge(off, lit[-2:], falling, dark_again[:2])
    return Flash(latest.exposure, rise, fall)


def _aligned_to_frames(shot: Shot, delay_s: float, about_s: float) -> float:
    period_s, start_s = shot.exposure.period_s, shot.time_s + delay_s
    return start_s + period_s * math.floor((about_s - start_s) / period_s + 0.5)


def _switch(ring: Ring, on_s: float, off_s: float) -> tuple[LightChange, LightChange]:
    def await_middle(moment_s: float) -> None:
        time.sleep(max(moment_s - ring.switching_s / 2 - time.monotonic(), 0))

    await_middle(on_s - _OPENING_S)
    with ring.burst():
        await_middle(on_s)
        ring.show(WHOLE_RING)
        on = ring.last_change
        await_middle(off_s)
    return on, ring.last_change


def _split(
    pictures: list[Picture], switch: LightChange, exposure: Exposure
) -> tuple[list[Picture], list[Picture], list[Picture]]:
    """Those surely before the switch, those in doubt, and those surely after it."""
    first_s, last_s = switch.before_s - LATEST_S, switch.after_s - EARLIEST_S + exposure.time_s
    return (
        [picture for picture in pictures if picture.stamp_s < first_s],
        [picture for picture in pictures if first_s <= picture.stamp_s <= last_s],
        [picture for picture in pictures if picture.stamp_s > last_s],
    )
