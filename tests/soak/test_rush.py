"""A morning's rush through the camera, with default settings. The people are the London set's."""

import time
from collections import Counter

import pytest
from matplotlib.image import imread

from shadegate.store.roster_file import save_roster
from support.broker import eventually
from support.running_door import start_online
from support.visitors import casting

GAP_S, STEP_ASIDE_S = 2.0, 0.2


@pytest.mark.parametrize(("strangers", "staff"), [(0, 60), (30, 3)])
def test_rush(face_door, building, model_folder, test_data, record, strangers, staff):
    """Each has two seconds, and the next takes their place as they leave."""
    door, cast = face_door, casting(model_folder)
    photos = sorted((test_data / "london" / "neutral").glob("*.jpg"))[: strangers + staff]
    enrolled = {photo.stem: imread(photo) for photo in photos[strangers:]}
    save_roster(door.roster_file, cast.roster(enrolled))
    smiling = (imread(test_data / "london" / "smiling" / photo.name) for photo in photos)
    visitors = [door.pi.prepare(cast.stage(portrait)) for portrait in smiling]
    start_online(door, building)
    eventually(lambda: building.latest("state")["health"]["camera"] == "ok")
    time.sleep(GAP_S)
    began_s, waits_s = time.monotonic(), []
    for number, visitor in enumerate(visitors):
        before, came_s = len(building.on("decision")), time.monotonic()
        door.pi.show(visitor)
        while time.monotonic() < began_s + (number + 1) * GAP_S - STEP_ASIDE_S:
            if len(waits_s) <= number and len(building.on("decision")) > before:
                waits_s.append(time.monotonic() - came_s)
            time.sleep(0.02)
        door.pi.show()
        time.sleep(STEP_ASIDE_S)
    decisions, waits_s = building.on("decision"), sorted(waits_s)
    admitted = [decision["person"] for decision in decisions if decision["granted"]]
    record(
        reasons=Counter(decision["detail"] or decision["reason"] for decision in decisions),
        median_s=round(waits_s[len(waits_s) // 2], 2),
        longest_s=round(waits_s[-1], 2),
    )
    assert admitted == list(enrolled)
    assert not door.records(event="waiting")
