import json
from dataclasses import replace
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.access.policy import Situation, decide, method_for_card
from shadegate.access.roster import Roster
from shadegate.access.terms import EVERY_METHOD
from support.people import person

WEEKDAYS = ["mon", "tue", "wed", "thu", "fri"]
SITE = {
    "version": 1,
    "time_zone": "Europe/London",
    "holidays": ["2027-05-03"],  # a Monday
    "schedules": {
        "office": [{"days": WEEKDAYS, "start": "08:00", "end": "18:00"}],
        "nights": [{"days": ["mon", "fri", "sat"], "start": "22:00", "end": "06:00"}],
        "holidays": [{"days": ["holiday"], "start": "00:00", "end": "00:00"}],
        "small-hours": [{"days": ["sun"], "start": "01:15", "end": "01:45"}],
        "never": [],
    },
}
ROSTER = Roster.model_validate_json(json.dumps(SITE))
GROUPED = ROSTER.model_copy(update={"groups": {"staff": ("front",), "lab": ("lab",)}})


def reason(time, roster=ROSTER, door="front", **fields):
    situation = Situation(door, time and datetime.fromisoformat(time))
    return decide(person("ada", **fields), "face", roster, situation).reason


def test_the_rules_apply_in_their_order():
    who = person("ada", revoked=True, valid_until=date(2020, 1, 1), schedule="never", entry=())
    noon = datetime.fromisoformat("2027-03-01T12:00Z")
    situation = Situation("front", noon, lockdown=True, emergency_release=True)
    mends = [
        ({}, {"lockdown": False}),
        ({"revoked": False}, {}),
        ({"valid_until": None}, {}),
        ({"schedule": None}, {}),
        ({"groups": ("staff",)}, {}),
        ({"entry": ("face",)}, {}),
        ({}, {"emergency_release": False}),
        ({}, {}),
    ]
    rulings = []
    for of_person, of_situation in mends:
        rulings.append(tuple(decide(who, "face", GROUPED, situation)))
        who, situation = who.model_copy(update=of_person), replace(situation, **of_situation)
    assert rulings == [
        (False, "lockdown"),
        (False, "revoked"),
        (False, "expired"),
        (False, "outside_schedule"),
        (False, "wrong_door"),
        (False, "method_not_allowed"),
        (True, "emergency_release"),
        (True, "granted"),
    ]


def test_one_group_must_give_both_the_door_and_the_time():
    groups = {"days": ("front", "lab"), "cleaners": ("front",), "owners": ("front",)}
    schedules = {"days": "office", "cleaners": "nights"}
    site = ROSTER.model_copy(update={"groups": groups, "group_schedules": schedules})
    noon, night, both = "2027-03-01T12:00Z", "2027-03-01T23:00Z", ("days", "cleaners")
    assert [reason(time, site, groups=both) for time in (noon, night)] == ["granted"] * 2
    assert reason(noon, site, "lab", groups=both) == "granted"
    assert reason(night, site, "lab", groups=both) == "outside_schedule"
    assert reason(None, site, groups=both) == "time_untrusted"
    assert reason(None, site, groups=("days", "owners")) == "granted"
    assert reason(night, site, groups=both, schedule="office") == "outside_schedule"


def test_validity_counts_to_the_minute():
    visit = {
        "valid_from": datetime.fromisoformat("2027-07-01T09:30+01:00"),
        "valid_until": datetime.fromisoformat("2027-07-01T12:00+01:00"),
    }
    reasons = [reason(f"2027-07-01T{at}Z", **visit) for at in ("08:29", "08:30", "10:59", "11:00")]
    assert reasons == ["not_yet_valid", "granted", "granted", "expired"]
    assert reason("2027-07-01T11:00Z", valid_until=date.max) == "granted"


def test_a_facility_code_and_a_number_stay_apart():
    cards = {"ada": "012:00345", "bo": "123:45", "cy": "12345"}
    site = Roster(version=1, people=tuple(person(id, cards=(cards[id],)) for id in cards))
    assert [site.holder_of(card).id for card in ("12:345", "123:045", "012345")] == list(cards)
    assert site.holder_of("1:2345") is None


@pytest.mark.parametrize(
    ("schedule", "last_outside", "first_inside", "last_inside", "next_outside"),
    [
        ("office", "03-26T07:59:59", "03-26T08:00", "03-26T17:59:59", "03-26T18:00"),
        # The Monday after the clocks went forward.
        ("office", "03-29T06:59:59", "03-29T07:00", "03-29T16:59:59", "03-29T17:00"),
        ("nights", "03-01T21:59:59", "03-01T22:00", "03-02T05:59:59", "03-02T06:00"),
        # The nights of the two changes last seven hours and nine.
        ("nights", "03-27T21:59:59", "03-27T22:00", "03-28T04:59:59", "03-28T05:00"),
        ("nights", "10-30T20:59:59", "10-30T21:00", "10-31T05:59:59", "10-31T06:00"),
        ("holidays", "05-02T22:59:59", "05-02T23:00", "05-03T22:59:59", "05-03T23:00"),
        # An hour that comes twice counts twice.
        ("small-hours", "10-31T00:14:59", "10-31T00:15", "10-31T00:44:59", "10-31T00:45"),
        ("small-hours", "10-31T01:14:59", "10-31T01:15", "10-31T01:44:59", "10-31T01:45"),
    ],
)
def test_a_schedule_is_right_at_each_boundary_in_the_sites_zone(
    schedule, last_outside, first_inside, last_inside, next_outside
):
    times = last_outside, first_inside, last_inside, next_outside
    reasons = [reason(f"2027-{utc}Z", schedule=schedule) for utc in times]
    assert reasons == ["outside_schedule", "granted", "granted", "outside_schedule"]


@pytest.mark.parametrize(
    ("schedule", "utc"),
    [
        ("office", "05-03T11:00"),  # a holiday is no weekday
        ("nights", "05-04T02:00"),  # nor does its night begin
        ("nights", "03-01T02:00"),  # Monday's small hours belong to Sunday
        ("small-hours", "03-28T01:30"),  # an hour that is skipped never comes
    ],
)
def test_times_that_only_look_covered(schedule, utc):
    assert reason(f"2027-{utc}Z", schedule=schedule) == "outside_schedule"


def test_validity_takes_in_both_dates_whole_in_the_sites_zone():
    dates = {"valid_from": date(2027, 7, 1), "valid_until": date(2027, 7, 2)}
    times = "06-30T22:59:59", "06-30T23:00", "07-02T22:59:59", "07-02T23:00"
    reasons = [reason(f"2027-{utc}Z", **dates) for utc in times]
    assert reasons == ["not_yet_valid", "granted", "granted", "expired"]


@pytest.mark.parametrize(
    "limit", [{"valid_from": date.min}, {"valid_until": date.max}, {"schedule": "office"}]
)
def test_only_rights_that_depend_on_time_wait_for_it_to_be_trusted(limit):
    assert reason(None, **limit) == "time_untrusted"
    assert reason(None) == "granted"


@pytest.mark.parametrize(
    ("door", "groups", "expected"),
    [
        ("lab", ("staff", "lab"), "granted"),
        ("lab", ("staff",), "wrong_door"),
        ("front", (), "wrong_door"),
        ("frnot", ("staff", "lab"), "wrong_door"),
    ],
)
def test_groups_open_only_the_doors_that_they_name(door, groups, expected):
    assert reason(None, GROUPED, door, groups=groups) == expected


METHODS = st.sets(st.sampled_from(EVERY_METHOD)).map(sorted).map(tuple)


@given(METHODS, METHODS, st.sampled_from(EVERY_METHOD))
def test_a_method_works_only_if_both_the_door_and_the_person_allow_it(at_door, own, method):
    who, situation = person("ada", entry=own), Situation("front", None, at_door)
    assert decide(who, method, ROSTER, situation).granted == (method in at_door and method in own)
    card_is_of_use = bool({"card", "card_and_face"} & set(at_door) & set(own))
    assert decide(who, method_for_card(who, situation), ROSTER, situation).granted == card_is_of_use


@given(METHODS, METHODS)
def test_a_plain_ring_turns_a_face_alone_into_card_and_face_and_loosens_nothing(at_door, own):
    who, usual = person("ada", entry=own), Situation("front", None, at_door)

    def admitting(situation):
        return {each for each in EVERY_METHOD if decide(who, each, ROSTER, situation).granted}

    expected = {"card_and_face" if each == "face" else each for each in admitting(usual)}
    assert admitting(replace(usual, ring_needs_card=True)) == expected
