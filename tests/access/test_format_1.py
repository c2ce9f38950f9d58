"""What a door of release 0.1.0 is told, and that later doors get the whole roster."""

import json
from datetime import UTC, date, datetime, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadegate.access import format_1
from shadegate.access.policy import Situation, decide
from shadegate.access.roster import Roster, UnlockSchedule
from shadegate.access.schedule import Span
from shadegate.errors import ShadegateError
from shadegate.link.sealing import SealedRoster, SecretKey, seal_roster
from shadegate.store.roster_file import as_format_1, parse_roster
from support.people import ROSTER, SIGNING_KEY, person

KNOWN = {"format", "time_zone", "holidays", "schedules", "groups", "max_age_hours", "version"}
KNOWN |= {"issued", "history", "people"}
WEEK = "mon", "tue", "wed", "thu", "fri", "sat", "sun"
SCHEDULES = {
    "days": (Span(days=WEEK, start=time(8), end=time(18)),),
    "nights": (Span(days=WEEK, start=time(17), end=time(9)),),
}
GROUPS = {"staff": ("front",), "lab": ("front", "lab"), "yard": ("yard",)}
START = datetime(2027, 3, 26, tzinfo=UTC)  # the clocks change two days later

moments = st.integers(0, 4 * 24).map(lambda hours: START + timedelta(hours=hours))
limits = st.none() | moments | moments.map(datetime.date)
people = st.builds(
    person,
    st.just("ada"),
    valid_from=limits,
    valid_until=limits,
    schedule=st.sampled_from([None, *SCHEDULES]),
    groups=st.lists(st.sampled_from(list(GROUPS)), unique=True).map(tuple),
    cards=st.sampled_from([(), ("7",), ("7", "12:345")]),
)
rosters = st.builds(
    Roster,
    version=st.just(3),
    history=st.just(("0123456789ab",)),
    time_zone=st.just("Europe/Berlin"),
    people=st.tuples(people),
    schedules=st.just(SCHEDULES),
    groups=st.just(GROUPS),
    group_schedules=st.dictionaries(st.sampled_from(list(GROUPS)), st.sampled_from([*SCHEDULES])),
    unlocked=st.just({"front": UnlockSchedule(schedule="days")}),
    lockdown=st.sampled_from([None, None, None, "drill"]),
)


@settings(derandomize=True, deadline=None)
@given(rosters)
def test_an_earlier_door_can_read_it_and_admits_nobody_more(roster):
    content = as_format_1(roster)
    assert set(json.loads(content)) <= KNOWN
    assert json.loads(content)["format"] == 1
    earlier = Roster.from_json(content)
    (told,), (meant,) = earlier.people, roster.people
    assert (earlier.version, earlier.revision) == (roster.version, roster.revision)
    assert {type(told.valid_from), type(told.valid_until)} <= {date, type(None)}
    assert set(told.cards) == set(meant.cards) - {"12:345"}
    assert format_1.EMBEDDER in told.templates
    for door in "front", "lab", "yard":
        for hours in range(0, 4 * 24, 3):
            when = START + timedelta(hours=hours)
            if decide(told, "face", earlier, Situation(door, when)).granted:
                whole = Situation(door, when, lockdown=bool(roster.lockdown))
                assert decide(meant, "face", roster, whole).granted


@settings(derandomize=True, deadline=None, max_examples=30)
@given(rosters)
def test_a_later_door_gets_all_of_it(roster):
    key = SecretKey(bytes(32))
    payload = seal_roster(roster, SIGNING_KEY, {"front": key})
    opened = SealedRoster.verified(payload, SIGNING_KEY.public_key()).open("front", key)
    assert opened.model_dump() == roster.model_dump()


def test_a_groups_schedule_becomes_its_members_own():
    member = person("ada", groups=("staff",))
    rules = {"groups": GROUPS, "schedules": SCHEDULES, "group_schedules": {"staff": "days"}}
    (told,) = format_1.narrowed(Roster(version=1, people=(member,), **rules)).people
    assert (told.groups, told.schedule) == (("staff",), "days")


def test_the_sites_records_in_format_1_are_passed_over_and_a_typo_is_not(tmp_path):
    tables = ROSTER.model_dump(mode="json") | {"format": 1, "erased": {}, "rules_revision": None}
    tables["people"][0] |= {"consent": "2026-01-05", "origins": {}, "revision": None}
    assert parse_roster(json.dumps(tables), tmp_path).people[1:] == ROSTER.people[1:]
    tables["people"][0]["revokd"] = True
    with pytest.raises(ShadegateError, match="revokd: unknown key"):
        parse_roster(json.dumps(tables), tmp_path)
