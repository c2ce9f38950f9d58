"""The attempt budget, with default settings: staff pay nothing, and an attacker gains nothing."""

import numpy as np
import pytest

from shadegate.access.roster import Person, Roster, new_pseudonym, pack_template
from shadegate.controller import events
from shadegate.identity.gallery import STRICT_FACTOR
from support.bench import live, spoof, unsure, without_eyes
from support.people import ADA, CY, FACES, MODEL_ID

RELEASED_ATTEMPTS_AN_HOUR = 69  # ten at once, and then one a minute
AXES = np.eye(128, dtype=np.float32)
STAFF, STRANGERS = AXES[:60], AXES[60:]


@pytest.fixture
def office(bench):
    people = (
        Person(
            id=f"p{number}",
            name=f"Person {number}",
            pseudonym=new_pseudonym(),
            templates={MODEL_ID: (pack_template(face),)},
            cards=(str(number + 1),),
        )
        for number, face in enumerate(STAFF)
    )
    bench.set_roster(Roster(version=2, people=tuple(people)))
    bench.skip_syncing()
    return bench


def come(bench, assessment, gap_s=2):
    bench.wait(gap_s)
    return bench.face(assessment) if bench.may_flash else None


def at_distance(face, distance):
    cosine = 1 - distance**2 / 2
    return cosine * face + np.sqrt(1 - cosine**2) * STRANGERS[-1]


def test_sixty_staff_two_seconds_apart_all_pass_even_if_each_needs_a_retry(office):
    for face in STAFF:
        assert come(office, unsure(face), 1) == "unsure"
        assert come(office, live(face), 1) == "granted"
    assert (office.state.attempts_left, office.state.alarms) == (10, ())


@pytest.mark.parametrize("strangers", [30, 300])
def test_staff_who_follow_strangers_are_not_slowed(office, strangers):
    for number in range(strangers):
        assert come(office, live(STRANGERS[number % 60])) == "unknown_person"
    assert [come(office, live(face)) for face in STAFF[:3]] == ["granted"] * 3
    assert not office.records(event="waiting")


@pytest.mark.parametrize("photo", [STAFF[0], STRANGERS[0]], ids=["colleague", "stranger"])
def test_a_photo_of_someone_else_costs_staff_nothing(office, photo):
    for _ in range(200):
        assert come(office, spoof(photo), 6) == "spoof"
        assert office.state.attempts_left >= 6
    assert come(office, live(STAFF[1])) == "granted"
    assert not any("pseudonym" in record for record in office.records(reason="spoof"))


def test_nor_do_photos_of_two_colleagues(office):
    for turn in range(200):
        assert come(office, spoof(STAFF[turn % 2]), 6) == "spoof"
    assert come(office, live(STAFF[2])) == "granted"


def test_the_person_in_the_photo_waits_two_minutes_or_uses_their_card(office):
    for _ in range(4):
        come(office, spoof(STAFF[0]), 0)
    assert come(office, live(STAFF[0]), 0) == "too_many_attempts"
    office.wait(31)
    assert (office.card("1"), come(office, live(STAFF[0]), 0)) == (None, "granted")
    assert come(office, live(STAFF[0]), 0) == "too_many_attempts"
    assert come(office, live(STAFF[0]), 89) == "granted"


@pytest.mark.parametrize(
    ("victims", "by_card", "most"), [(1, False, 33), (60, False, 69), (1, True, 33), (60, True, 69)]
)
def test_an_hour_gives_an_attacker_no_more_tries_than_before(office, victims, by_card, most):
    """A try counts if the door would have opened, had the artefact passed as live."""
    method, tries = "card_and_face" if by_card else "face", 0
    if by_card:
        office.restart(door={"entry": ["card_and_face"]})
        office.skip_syncing()
    people, budget = office.door.controller.roster.people, office.door.controller._budget
    for turn in range(720):
        victim = turn % victims
        if by_card:
            office.card(str(victim + 1))
        if office.may_flash:
            tries += budget.allows(method, people[victim].pseudonym, office.clock.mono_s)
            office.face(spoof(STAFF[victim]))
        office.wait(5)
    assert most - 2 <= tries <= most <= RELEASED_ATTEMPTS_AN_HOUR


def test_an_hour_of_live_strangers_is_worth_no_more_tries_than_before(office):
    """As fast as the ring allows: a second's rest, and half a second's burst."""
    limits = []
    for turn in range(2400):
        come(office, live(STRANGERS[turn % 60]), 1.5)
        limits.append(office.decisions[-1].limit)
    usual = limits.count(max(limits))
    assert len(set(limits)) == 2 and usual == 43
    assert usual + (len(limits) - usual) / STRICT_FACTOR <= RELEASED_ATTEMPTS_AN_HOUR
    assert office.state.alarms == ("attempts_spent",)


def test_photos_of_many_make_faces_wait_and_that_is_published_and_journalled(office):
    for face in STAFF[:10]:
        come(office, spoof(face), 0)
    assert office.door.flashing == "attempts"
    assert office.face(live(STAFF[20])) == "too_many_attempts"
    office.door.handle(events.VisitorWaiting("attempts"))
    assert (office.state.waiting, office.lock.cues[-1]) == ("attempts", "wait")
    assert {"attempts_spent", "repeated_spoofs"} == set(office.state.alarms)
    assert (office.card("21"), office.face(live(STAFF[20]))) == (None, "granted")
    assert come(office, live(STAFF[20]), 60) == "granted"
    assert [record["active"] for record in office.records(waiting="attempts")] == [True, False]


def test_a_bust_that_is_tried_slowly_raises_an_alarm_and_blinks_do_not(office):
    for face in [*STAFF[:10]] * 6:
        come(office, without_eyes(face), 1)
        assert come(office, live(face), 1) == "granted"
    for _ in range(6):
        assert not office.state.alarms
        come(office, without_eyes(STAFF[0]), 600)
    assert office.state.alarms == ("repeated_spoofs",)


def test_a_restart_gives_no_attempts_back_and_keeps_none_that_time_gave_back(office):
    for face in STAFF[[0] * 4 + [1] * 4 + [2]]:
        come(office, spoof(face), 0)
    office.clock.mono_s = 5.0
    office.restart()
    assert (office.state.attempts_left, office.state.alarms) == (1, ("repeated_spoofs",))
    assert office.face(live(STAFF[0])) == "too_many_attempts"
    office.wait(600)
    office.restart()
    assert (office.state.attempts_left, office.state.alarms) == (10, ())


def test_a_near_miss_is_explained_and_is_never_that_persons_visit(office):
    office.face(live(STAFF[0]))
    limit, person = office.decisions[-1].limit, office.door.controller.roster.by_id["p0"]
    assert office.face(live(at_distance(STAFF[0], limit + 0.03))) == "unknown_person"
    decision, record = office.decisions[-1], office.records(event="decision")[-1]
    assert (decision.person, decision.near_miss_of) == (None, "p0")
    assert decision.distance == record["distance"] > record["limit"] == decision.limit
    assert record["near_miss_of"] == person.pseudonym and "pseudonym" not in record


def test_a_card_is_tried_against_each_face_and_anothers_refusal_is_not_hers(bench):
    assert bench.card("cy") is None
    assert bench.face(spoof("cy"), others_waiting=True) == "spoof"
    assert bench.face(live("stranger"), others_waiting=True) == "face_mismatch"
    assert bench.face(live("ada"), others_waiting=True) == "granted"
    assert bench.face(live(FACES["cy"])) == "granted"
    named = [(each.get("pseudonym"), each["method"]) for each in bench.records(event="decision")]
    assert named == [
        (None, "card_and_face"),
        (None, "card_and_face"),
        (ADA.pseudonym, "face"),
        (CY.pseudonym, "card_and_face"),
    ]
    assert bench.rearmings == [True, False]
