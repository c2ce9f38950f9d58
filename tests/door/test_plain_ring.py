"""The whole daemon at a door with a plain one-channel ring, on the virtual Pi."""

import pytest

from shadegate.access.roster import Roster
from shadegate.store.roster_file import save_roster
from shadegate_host.demo.cast import ENROLLED, public_portraits
from support.broker import eventually
from support.people import CARDS
from support.running_door import start_online
from support.site_models import site_model
from support.visitors import casting, staged

RING_PIN = 22


@pytest.fixture
def plain(door, model_folder):
    """Both the door and the person are listed for a face alone."""
    (holder,) = casting(model_folder).roster({ENROLLED: public_portraits()[ENROLLED]}).people
    holder = holder.model_copy(update={"cards": (CARDS["cy"],), "entry": ("face",)})
    save_roster(door.roster_file, Roster(version=1, people=(holder,)))
    door.configure("door", entry=["face"], face_after_card_s=60, model_folder=str(model_folder))
    door.configure("ring", plain_pin=RING_PIN)
    door.pi.change(ring_pins=(RING_PIN,) * 4)
    return door


def step_up(door, building, model_folder):
    start_online(door, building)
    eventually(lambda: building.latest("state")["health"]["camera"] == "ok")
    door.pi.show(door.pi.prepare(staged(model_folder, ENROLLED)))

    def judged():
        return [each for each in door.records(event="decision") if each["reason"] != "unsure"]

    return eventually(judged)[0]


def test_a_face_opens_it_only_with_a_card(plain, building, model_folder):
    assert step_up(plain, building, model_folder)["reason"] == "ring_needs_card"
    assert building.latest("state")["ring_needs_card"] and not plain.relay
    assert "a face alone will not open this door" in plain.log
    plain.await_pulse(lambda: plain.show_card("cy"))
    assert plain.await_record(granted=True)["method"] == "card_and_face"


def test_models_that_were_validated_on_site_let_a_face_alone_in(plain, building, model_folder):
    site_model(plain.folder / "own", "ib-dnn", stops_forged_ib=True)
    plain.configure("door", liveness_folder="own")
    assert step_up(plain, building, model_folder)["reason"] == "granted"
    assert not building.latest("state")["ring_needs_card"]


def test_without_a_card_reader_it_alarms_and_names_the_remedy(plain, building):
    del plain.tables["cards"]
    plain.launch()
    building.expect("alarm", alarm="camera_failed", active=True)
    assert "name one in [cards]" in plain.log and not plain.relay
