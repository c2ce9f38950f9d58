"""Faults from the field, through the real daemon in its own process on the virtual Pi."""

import pytest
from matplotlib.image import imread

from shadegate_host.demo.cast import ENROLLED, STRANGER
from shadegate_host.demo.door import RELAY_PIN
from shadegate_host.virtual.conditions import Conditions
from support.visitors import await_flash, casting, installed, staged


@pytest.fixture
def stopped_door(tmp_path, model_folder):
    with installed(tmp_path, model_folder) as door:
        yield door


@pytest.fixture(scope="module")
def shared_door(tmp_path_factory, model_folder):
    with installed(tmp_path_factory.mktemp("door"), model_folder) as door, door.running():
        yield door


@pytest.fixture
def door(shared_door):
    yield shared_door
    shared_door.pi.change(**dict(Conditions()))
    shared_door.leave()


@pytest.fixture
def place(model_folder):
    return lambda door, *who: door.pi.prepare(staged(model_folder, *who))


def outcome(decisions):
    assert all(decision["reason"] == "unsure" for decision in decisions[:-1])
    return decisions[-1]["reason"], decisions[-1]["person"]


def unlocks(door):
    return sum(change.level for change in door.pi.board.history(RELAY_PIN))


def decisions_within(door, duration_s):
    return [message for message in door.listen(duration_s) if message.leaf == "decision"]


GRANTED = "granted", ENROLLED


def test_a_lingerer_gets_one_decision_and_a_second_approach_another(door, place):
    visitor, before = place(door, ENROLLED), unlocks(door)
    assert outcome(door.visit(visitor)) == GRANTED
    door.pi.show(visitor.moved(150))
    assert not decisions_within(door, 3)
    door.leave()
    assert outcome(door.visit(visitor)) == GRANTED
    door.listen(0.3)
    assert unlocks(door) == before + 2


def test_someone_who_takes_a_lingerers_place_is_judged_too(door, place):
    visitor = place(door, ENROLLED)
    assert outcome(door.visit(place(door, STRANGER))) == ("unknown_person", None)
    door.pi.show(visitor)
    assert outcome(door.await_decisions()) == GRANTED


@pytest.mark.parametrize("light", [{"backlight_lux": 10_000}, {"dropped_share": 0.15}])
def test_a_window_behind_or_dropped_frames_refuse_nobody(door, place, light):
    door.pi.change(**light)
    assert outcome(door.visit(place(door, ENROLLED))) == GRANTED


def test_someone_who_stands_beside_a_nearer_print_gets_their_turn(door, place):
    photo = place(door, STRANGER, "flat_print", 450).moved(-180)
    assert door.visit(photo)[-1]["reason"] in {"spoof", "unsure"}
    door.pi.show(photo, place(door, ENROLLED, "live", 600).moved(180))
    assert outcome(door.await_decisions()) == GRANTED
    assert not decisions_within(door, 2)


def test_a_camera_that_stalls_in_mid_burst_refuses_goes_dark_and_recovers(door, place):
    visitor = place(door, ENROLLED)
    door.await_empty_doorstep()
    door.pi.show(visitor)
    await_flash(door.pi)
    door.pi.change(camera="missing")
    assert door.await_message("decision")["detail"] == "frames_lost"
    assert not any(map(door.pi.board.level, door.pi.conditions.ring_pins))
    assert not decisions_within(door, 1.5)
    door.pi.change(camera="working")
    assert outcome(door.await_decisions()) == GRANTED


# From here on, photos of the enrolled person use up her attempts at the shared door.
def finals(door, count):
    return {outcome(door.await_decisions()[-1:]) for _ in range(count)}


@pytest.mark.parametrize(("stranger_mm", "photo_mm"), [(650, 800), (800, 650)])
def test_a_live_stranger_beside_a_photo_of_an_enrolled_person_is_denied(
    door, place, stranger_mm, photo_mm
):
    stranger = place(door, STRANGER, "live", stranger_mm).moved(-125)
    photo = place(door, ENROLLED, "flat_print", photo_mm).moved(125)
    door.await_empty_doorstep()
    door.pi.show(stranger, photo)
    assert finals(door, 2) - {("spoof", None), ("unsure", None)} == {("unknown_person", None)}


@pytest.mark.parametrize("photo_first", [False, True])
def test_a_photo_swapped_for_a_live_stranger_in_mid_burst_is_denied(door, place, photo_first):
    pair = [place(door, STRANGER), place(door, ENROLLED, "flat_print")]
    first, second = reversed(pair) if photo_first else pair
    door.await_empty_doorstep()
    door.pi.show(first)
    await_flash(door.pi)
    door.listen(0.1)
    door.pi.show(second)
    assert not any(decision["granted"] or decision["person"] for decision in door.await_decisions())


def test_in_the_dark_the_glow_finds_a_visitor_who_is_granted_once(stopped_door, place):
    door = stopped_door
    door.pi.change(room_lux=0, pi_model=4)
    with door.running():
        assert outcome(door.visit(place(door, ENROLLED))) == GRANTED
        assert not decisions_within(door, 3)
        door.leave()
        assert outcome(door.visit(place(door, ENROLLED, "curved_print"))) == ("spoof", None)
    assert not any(map(door.pi.board.level, door.pi.conditions.ring_pins))


@pytest.mark.parametrize("mains_hz", [50, 60])
def test_under_flickering_lamps_the_exposure_locks_to_the_mains(stopped_door, place, mains_hz):
    door = stopped_door
    door.pi.change(mains_hz=mains_hz + 0.1, flicker=0.5, room_lux=300)
    with door.running():
        assert outcome(door.visit(place(door, ENROLLED))) == GRANTED
        cycles = door.last_burst().frames[0].exposure_us * 2 * mains_hz / 1e6
    assert cycles == pytest.approx(round(cycles), abs=0.01)
    assert f"{mains_hz} Hz mains" in door.log_file.read_text()


def test_a_door_with_no_camera_starts_alarms_and_admits_once_it_is_plugged_in(stopped_door, place):
    door = stopped_door
    door.pi.change(camera="missing")
    with door.running(camera="camera_lost"):
        door.await_message("audit", lambda record: record.get("alarm") == "camera_failed")
        assert "camera 0 was not found" in door.log_file.read_text()
        assert not door.pi.board.history(RELAY_PIN, *door.pi.conditions.ring_pins)
        door.pi.change(camera="working")
        assert outcome(door.visit(place(door, ENROLLED))) == GRANTED


def test_london_portraits_are_granted_as_themselves(tmp_path, model_folder, test_data):
    """All enrol with a neutral photo and visit with a smiling one. `make recognition` tries all."""
    photos = sorted((test_data / "london" / "neutral").glob("*.jpg"))
    enrolled = {photo.stem: imread(photo) for photo in photos}
    outcomes = {}
    with installed(tmp_path, model_folder, enrolled) as door, door.running():
        for photo in photos[::17]:
            smiling = imread(test_data / "london" / "smiling" / photo.name)
            decisions = door.visit(door.pi.prepare(casting(model_folder).stage(smiling)))
            outcomes[photo.stem] = outcome(decisions)
            door.leave()
    assert outcomes == {name: ("granted", name) for name in outcomes}
