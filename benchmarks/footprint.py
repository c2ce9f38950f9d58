"""The daemon's memory and start, and how soon both commands answer --help."""

import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.broker import mosquitto
from benchmarks.lean_pi import FRAME_NAME
from benchmarks.made_site import ENVIRONMENT, SiteDoor, crowd, make_site
from shadegate.camera.tracking import GONE_S
from shadegate.link.messages import Decision, State
from shadegate.store.roster_file import save_roster
from shadegate_host.demo.cast import ENROLLED, Casting, public_portraits
from shadegate_host.virtual.conditions import Placed
from shadegate_host.weights.obtain import obtain_models

PEOPLE = 2000
STARTS, HELPS = 3, 7
DISTANCES_MM = 800, 550, 350, 550, 350  # the nearest face makes the largest burst
MB = 1e6


def measure() -> dict[str, float]:
    casting, portrait = Casting(obtain_models()), public_portraits()[ENROLLED]
    people = [*casting.roster({ENROLLED: portrait}).people, *crowd(PEOPLE - 1)]
    with TemporaryDirectory() as name, mosquitto(folder := Path(name)) as port:
        site = make_site(folder / "site", port, people)
        door = SiteDoor(folder / "door", site)
        save_roster(door.roster_file, site.roster())
        # The first start writes the bytecode, and is left out.
        online_s, ready_s = zip(*[_start_s(door) for _ in range(1 + STARTS)][1:], strict=True)
        staged = {mm: casting.stage(portrait, distance_mm=mm) for mm in set(DISTANCES_MM)}
        memory = _memory_mb(door, [door.pi.prepare(staged[mm]) for mm in DISTANCES_MM])
    return memory | {
        "online_s": median(online_s),
        "ready_s": median(ready_s),
        "help_ms": max(_help_ms("shadegate"), _help_ms("shadegate-host")),
    }


def _start_s(door: SiteDoor) -> tuple[float, float]:
    """Until the broker has the door's state, and until that says that its camera is watching."""
    with door.running():
        began_s = time.monotonic()
        state = door.await_message("state", State, lambda _: True)
        online_s = time.monotonic() - began_s
        if state.health.camera != "ok":
            door.await_camera()
        return online_s, time.monotonic() - began_s


def _memory_mb(door: SiteDoor, visitors: list[Placed]) -> dict[str, float]:
    """The daemon's resident pages, and those that its lock's process does not share with it.

    On a door that is their PSS. Here PSS would be less, since the benchmark shares their libraries.
    The camera's buffer is left out, since a real one is the kernel's.
    """
    with door.running() as daemon:
        door.await_camera()
        for visitor in visitors:
            _visit(door, visitor)
        others = sum(child.memory_full_info().uss for child in daemon.children(recursive=True))
        status = Path(f"/proc/{daemon.pid}/status").read_text()
        peak, of_files = (
            1024 * int(re.findall(rf"{key}:\s*(\d+)", status)[0]) for key in ("VmHWM", "RssFile")
        )
        buffer = (door.pi.folder / FRAME_NAME).stat().st_size
        maps = daemon.memory_maps()
        of_files -= sum(each.rss for each in maps if Path(each.path).name == FRAME_NAME)
        total = peak + others - buffer
        return {"door_peak_pss_mb": total / MB, "door_peak_files_mb": of_files / MB}


def _visit(door: SiteDoor, visitor: Placed) -> None:
    door.pi.show(visitor)
    decision = door.await_message("decision", Decision, lambda each: each.final)
    if not decision.granted:
        raise RuntimeError(f"the benchmark's visitor was refused: {decision}")
    door.pi.show()
    time.sleep(GONE_S + 0.7)


def _help_ms(program: str) -> float:
    times_s = []
    for _ in range(HELPS):
        began_s = time.monotonic()
        subprocess.check_output(
            [Path(sys.executable).with_name(program), "--help"], env=ENVIRONMENT
        )
        times_s.append(time.monotonic() - began_s)
    return 1e3 * median(times_s)
