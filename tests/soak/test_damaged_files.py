"""The daemon starts with each file of its state folder damaged in each way."""

import time

import pytest

from shadegate.access.roster import Roster
from shadegate.store.roster_file import save_roster, write_private
from support.bench import KEY, sealed
from support.broker import eventually
from support.damage import DAMAGES
from support.people import BO, CY
from support.rosters import revised
from support.running_door import EMERGENCY, EXIT, RELAY, start_online

FILES = [
    *("journal.sqlite3", "journal.sqlite3-wal", "journal.key", "journal.head"),
    *("roster.json", "roster.copy", "roster.sealed"),
]
FIRST = revised(Roster(version=0), [BO, CY.model_copy(update={"entry": ("card",)})])
SECOND = revised(FIRST, [BO, FIRST.people[1].model_copy(update={"revoked": True})])


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("file", FILES)
def test_damaged_file(door, building, record, file, damage):
    write_private(door.folder / "key", KEY.text().encode())
    door.configure("roster", key_file="key")
    save_roster(door.roster_file, FIRST)
    start_online(door, building)
    building.publish("shadegate/all/roster", sealed(SECOND))  # not retained, so it mends nothing
    building.expect("state", roster_revision=SECOND.revision)
    door.kill() if file.endswith("-wal") else door.stop()
    eventually(lambda: building.latest("availability") == "offline")
    DAMAGES[damage](door.roster_file.with_name(file))
    building.heard.clear()

    began_s = time.monotonic()
    door.start()
    eventually(lambda: any(state["alarms"] for state in building.on("state")))
    record(alarm_s=(alarm_s := round(time.monotonic() - began_s, 2)))
    assert alarm_s <= 5
    door.await_pulse(lambda: door.set_switch(EXIT, True))
    door.set_switch(EMERGENCY, True)
    eventually(lambda: door.pi.board.level(RELAY))
    door.set_switch(EMERGENCY, False)
    building.expect("alarm", alarm="emergency_release", active=False)
    door.show_card("cy")
    building.expect("audit", reason="revoked")
    door.await_pulse(lambda: door.show_card("bo"))
    assert building.expect("audit", granted=True)["pseudonym"] == BO.pseudonym
