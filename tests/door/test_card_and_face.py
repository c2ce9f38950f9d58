"""The whole daemon: the virtual camera, the real models and the card reader together."""

import pytest

from shadegate.access.roster import Roster
from shadegate.store.roster_file import save_roster
from shadegate_host.demo.cast import ENROLLED, STRANGER, public_portraits
from support.broker import eventually
from support.people import BO, CARDS
from support.running_door import PULSE_S, pause, start_online
from support.visitors import casting, staged


@pytest.fixture
def watching(door, building, model_folder):
    (holder,) = casting(model_folder).roster({ENROLLED: public_portraits()[ENROLLED]}).people
    holder = holder.model_copy(update={"cards": (CARDS["cy"],)})
    save_roster(door.roster_file, Roster(version=1, people=(holder, BO)))
    door.configure("door", entry=["card", "card_and_face"])
    door.configure("door", model_folder=str(model_folder))
    start_online(door, building)
    eventually(lambda: building.latest("state")["health"]["camera"] == "ok")
    return door


def test_the_ring_waits_for_a_card_and_only_its_holder_passes(watching, building, model_folder):
    pi = watching.pi
    pi.show(pi.prepare(staged(model_folder, STRANGER)))
    pause(3)
    assert all(change.level < 1 for change in pi.board.history(*pi.conditions.ring_pins))
    watching.show_card("cy")
    watching.await_record(reason="face_mismatch")
    assert not watching.relay
    pi.show(pi.prepare(staged(model_folder, ENROLLED)))
    watching.await_pulse(lambda: watching.show_card("cy"))
    building.expect("audit", granted=True, method="card_and_face")
    kept = {file.name.partition("-")[0] for file in watching.roster_file.parent.iterdir()}
    assert kept == {"roster.json", "roster.copy", "journal.sqlite3", "journal.key", "journal.head"}


def test_cards_open_and_the_door_relocks_while_the_camera_hangs(watching, building):
    watching.pi.change(camera="stalled")
    pulses_s = [watching.await_pulse(lambda: watching.show_card("bo")) for _ in range(3)]
    assert sorted(pulses_s)[1] == pytest.approx(PULSE_S, abs=0.05)
    eventually(lambda: building.latest("state")["health"]["camera"] == "camera_lost")
    assert watching.stop() == 0
