"""A visit in real time: the daemon on the virtual Camera Module 3, heard through Mosquitto."""

import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.broker import mosquitto
from shadegate.camera.viewfinder import FACE_BOX_M, Sighting
from shadegate.hardware.camera_raw import Levels, RawLayout
from shadegate_host.demo.broker import LOOPBACK
from shadegate_host.demo.cast import ENROLLED, Casting, public_portraits
from shadegate_host.demo.door import RELAY_PIN, Address, VirtualDoor
from shadegate_host.virtual.camera import DELIVERY_S
from shadegate_host.virtual.conditions import Placed
from shadegate_host.virtual.sensor import FOCAL_PX, MODES
from shadegate_host.weights.obtain import obtain_models

DISTANCES_MM = 350, 450, 550, 700, 900
ROUNDS = 3  # indoors, and again in the dark
MAX_DELAY_S = 0.2  # so that visitors arrive at every moment of the door's rhythm of looking
IDLE_S, SETTLING_S = 8.0, 2.5
MODE = MODES[0]
USUAL_M, NEAREST_M = 0.55, 0.35


class Visit(NamedTuple):
    after_last_frame_s: float
    to_relay_s: float  # from the face's arrival, retries included


def measure() -> dict[str, float]:
    model_folder, portrait = obtain_models(), public_portraits()[ENROLLED]
    casting = Casting(model_folder)
    with TemporaryDirectory() as folder, mosquitto(Path(folder)) as port:
        door = VirtualDoor(Path(folder))
        roster = casting.roster({ENROLLED: portrait})
        door.install(Address(LOOPBACK, port), model_folder, roster, default_limits=True)
        visitors = [door.pi.prepare(casting.stage(portrait, distance_mm=mm)) for mm in DISTANCES_MM]
        with door.running():
            first = _visit(door, visitors[2], 0)  # on whom the door times its camera
            idle_percent, indoors = _idle_cpu_percent(door), _visits(door, visitors)
            door.pi.change(room_lux=0)
            dark_percent, dark = _idle_cpu_percent(door), _visits(door, visitors)
    after_last_s, to_relay_s = np.array(indoors + dark).T
    return {
        "last_frame_to_relay_ms": 1e3 * float(np.median(after_last_s)),
        "first_visit_ms": 1e3 * first.to_relay_s,
        "face_to_relay_ms": 1e3 * statistics.median(each.to_relay_s for each in indoors),
        "face_to_relay_dark_ms": 1e3 * statistics.median(each.to_relay_s for each in dark),
        "face_to_relay_p95_ms": 1e3 * float(np.percentile(to_relay_s, 95)),
        "idle_cpu_percent": idle_percent,
        "idle_dark_cpu_percent": dark_percent,
        "raw_frame_ms": _raw_frame_ms(USUAL_M),
        "raw_frame_near_ms": _raw_frame_ms(NEAREST_M),
    }


def _visits(door: VirtualDoor, visitors: list[Placed]) -> list[Visit]:
    rng = np.random.default_rng(0)
    return [_visit(door, visitor, rng.uniform(0, MAX_DELAY_S)) for visitor in ROUNDS * visitors]


def _visit(door: VirtualDoor, visitor: Placed, delay_s: float) -> Visit:
    door.await_empty_doorstep()
    while door.pi.board.level(RELAY_PIN):
        door.listen(0.1)
    door.listen(delay_s)
    decision = door.visit(visitor)[-1]
    if not decision["granted"]:
        raise RuntimeError(f"the benchmark's visitor was refused: {decision}")
    arrived_s = door.pi.conditions.arrived_s
    door.leave()
    burst = door.last_burst()
    (released_s,) = (
        change.time_s
        for change in door.pi.board.history(RELAY_PIN)
        if change.level and change.time_s > arrived_s
    )
    delivered_s = (burst.frames[-1].time_s or 0) + MODE.height * MODE.line_s + DELIVERY_S
    return Visit(released_s - delivered_s, released_s - arrived_s)


def _idle_cpu_percent(door: VirtualDoor) -> float:
    """Of the daemon and its lock's process, the stand-in for the camera included."""
    door.listen(SETTLING_S)
    family = psutil.Process().children(recursive=True)
    processes = [each for each in family if str(door.config_file) in each.cmdline()]

    def used_s() -> float:
        return float(sum(sum(each.cpu_times()[:2]) for each in processes))

    before_s = used_s()
    door.listen(IDLE_S)
    return 100 * (used_s() - before_s) / IDLE_S


def _raw_frame_ms(distance_m: float) -> float:
    """Eight frames at a time are kept, from six buffers in turn, as in a burst."""
    layout = RawLayout.parse("SBGGR16", (MODE.width, MODE.height), rotation=0)
    middle = complex(layout.view.width, layout.view.height) / 2
    face = Sighting(middle, FACE_BOX_M * FOCAL_PX / distance_m, distance_m, np.empty(0))
    region, levels = face.crop(layout.view), Levels(4096, 2.0, 1.7)
    buffers = np.random.default_rng(0).integers(0, 256, (6, MODE.height, 2 * MODE.width), np.uint8)
    times_s = []
    for _ in range(25):
        began_s = time.thread_time()
        frames = [layout.read_rgb(buffers[number % 6], levels, region) for number in range(8)]
        times_s.append((time.thread_time() - began_s) / len(frames))
        del frames
    return 1e3 * statistics.median(times_s)
