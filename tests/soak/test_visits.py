"""Memory and open files, over many visits."""

import os
import time
from collections import Counter
from statistics import mean

import psutil
import pytest

from shadegate.camera.recorder import recordings
from shadegate.camera.tracking import GONE_S
from shadegate_host.demo.cast import ENROLLED, STRANGER
from support import replay_launcher
from support.broker import eventually
from support.running_door import start_online
from support.visitors import staged

REPLAYED_VISITS, CAMERA_VISITS = 10_000, 60
GROUP = 10
MIB = 2**20


@pytest.fixture
def visitors(face_door, model_folder):
    cast = {
        "granted": (ENROLLED,),
        "spoof": (ENROLLED, "flat_print"),
        "unknown_person": (STRANGER,),
    }
    return {why: face_door.pi.prepare(staged(model_folder, *who)) for why, who in cast.items()}


def footprint(door):
    """MiB resident and open files, of the daemon and its lock's loop together."""
    daemon = psutil.Process(door.process.pid)
    both = [daemon, *daemon.children()]
    resident_mib = sum(process.memory_info().rss for process in both) / MIB
    # The fewest, since the virtual Pi opens its own files for a moment.
    files = min(time.sleep(0.01) or sum(process.num_fds() for process in both) for _ in range(10))
    return round(resident_mib, 1), files


def walk_up(door, building, visitor):
    def finals():
        return [decision for decision in building.on("decision") if decision["final"]]

    before = len(finals())
    door.pi.show(visitor)
    decision = eventually(lambda: finals()[before:])[0]
    door.pi.show()
    time.sleep(GONE_S + 0.5)
    return decision["reason"]


def test_visits_through_the_camera(face_door, building, visitors, record):
    start_online(face_door, building)
    reasons, footprints = Counter(), {}
    for number, visitor in enumerate([*visitors.values()] * (CAMERA_VISITS // 3), 1):
        reasons[walk_up(face_door, building, visitor)] += 1
        if number % 15 == 0:
            footprints[number] = footprint(face_door)
    record(reasons=reasons, mib_and_files=footprints)
    (first_mib, first_files), *_, (last_mib, last_files) = footprints.values()
    assert reasons.keys() >= visitors.keys()
    assert last_files == first_files
    assert last_mib - first_mib < 20  # one burst kept from each visit would be 200


def test_replayed_visits(face_door, building, visitors, record, monkeypatch):
    door, bursts = face_door, {}
    door.configure("camera", record_to="bursts")
    door.configure("lock", pulse_s=0.1)
    start_online(door, building)
    for reason, visitor in visitors.items():
        eventually(lambda why=reason, who=visitor: walk_up(door, building, who) == why)
        bursts[reason] = recordings(door.folder / "bursts")[-1]
    door.stop()

    os.mkfifo(door.folder / "visitors")
    # Otherwise glibc keeps freed arrays, which come and go by 4 MB and are no leak.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", str(2**17))
    monkeypatch.setattr(door, "launcher", [replay_launcher.__file__])
    start_online(door, building)
    earlier = len(door.records(event="decision"))
    script = (["granted"] * 23 + ["spoof", "unknown_person"]) * (REPLAYED_VISITS // 25)
    heard, footprints = [], {}
    for done in range(GROUP, REPLAYED_VISITS + 1, GROUP):
        building.heard.clear()
        lines = "".join(f"{bursts[reason]}\n" for reason in script[done - GROUP : done])
        (door.folder / "visitors").write_text(lines)
        eventually(lambda: len(building.on("decision")) == GROUP)
        heard += [decision["reason"] for decision in building.on("decision")]
        if done % 1000 == 0:
            footprints[done] = footprint(door)
    record(reasons=Counter(heard), mib_and_files=footprints)
    assert heard == script
    assert len(door.records(event="decision")) - earlier == REPLAYED_VISITS
    assert len({files for _, files in footprints.values()}) == 1
    # Averaged, since one reading differs from the next by a burst or two that is not yet freed.
    resident_mib = [mib for mib, _ in footprints.values()]
    assert mean(resident_mib[-4:]) - mean(resident_mib[:4]) < 3
