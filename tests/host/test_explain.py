import sys
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.access.policy import Situation, decide
from shadegate.access.roster import Roster, UnlockSchedule
from shadegate.access.schedule import Span
from shadegate.access.terms import EVERY_METHOD
from shadegate.errors import ShadegateError
from shadegate_host.site.explanation import explain
from shadegate_host.site.service import Site
from shadegate_host.site.times import read_time
from support.host import make_site
from support.people import ADA, BO, CY
from support.rosters import TESTER
from support.site_models import site_model

STAFF = {"schedule": "days", "groups": ("staff",), "valid_until": date(2027, 6, 30)}
ROSTER = Roster(
    version=2,
    time_zone="Europe/London",
    holidays=frozenset({date(2027, 5, 3)}),
    schedules={"days": (Span(days=("mon", "tue"), start=time(8), end=time(18)),)},
    groups={"staff": ("front",)},
    people=(
        ADA.model_copy(update=STAFF | {"name": "Zoë Ada"}),
        BO.model_copy(update={"name": "Sam", "groups": ("staff",)}),
        CY.model_copy(update={"name": "sam", "cards": ()}),
    ),
)
NOW = datetime(2027, 6, 2, 12, tzinfo=ZoneInfo("Europe/London"))  # a Wednesday


@pytest.fixture
def ask(host, tmp_path):
    site = make_site(tmp_path / "site", roster=ROSTER)
    return lambda *words: host("explain", "--site", site, *words)


@pytest.mark.parametrize(
    ("who", "door", "at", "reasons"),
    [
        ("ada", "front", "2027-06-07 08:00", []),
        ("zoe  ADA", "front", "2027-06-07 07:59", ["outside_schedule"]),
        ("ada", "front", "2027-06-07T07:00Z", []),
        ("ada", "front", "3 May 2027 9am", ["outside_schedule"]),
        ("ada", "back", "2027-07-04 09:00", ["expired", "outside_schedule", "wrong_door"]),
        ("bo", "front", "now", []),
        ("cy", "front", "now", ["unknown_card", "wrong_door"]),
    ],
)
def test_every_rule_that_refuses_is_named(ask, who, door, at, reasons):
    (answer,) = ask(who, "--door", door, "--at", at).lines
    assert [rule["reason"] for rule in answer["rules"] if not rule["passed"]] == reasons
    assert (answer["granted"], answer["reason"]) == (not reasons, [*reasons, "granted"][0])


def test_a_terminal_gets_a_table(ask, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = ask("ada", "--door", "front", "--at", "3 May 2027 9am").out.splitlines()
    assert lines[0] == "Zoë Ada (ada) at front, by face, on Monday 2027-05-03 09:00 BST, a holiday"
    assert "  schedule     outside_schedule    days: mon tue 08:00-18:00" in lines
    assert lines[-1] == "Not let in: outside_schedule"


def test_group_hours_unlocked_hours_and_the_sites_lockdown_count(ask, tmp_path):
    site, words = Site(tmp_path / "site"), ("bo", "--door", "front", "--at")
    site.set_rules(TESTER, group_schedules={"staff": "days"})
    site.set_rules(TESTER, unlocked={"front": UnlockSchedule(schedule="days")})
    (early,), (open_,) = (ask(*words, f"2027-06-07 {at}").lines for at in ("7am", "9am"))
    (refusing,) = [rule for rule in early["rules"] if not rule["passed"]]
    assert (early["reason"], early["stands_unlocked"]) == ("outside_schedule", None)
    assert "staff has the hours days: mon tue 08:00-18:00" in refusing["basis"]
    assert open_["granted"] and "once it has let someone in" in open_["stands_unlocked"]
    site.set_lockdown("drill", TESTER)
    (shut,) = ask(*words, "2027-06-07 9am").lines
    assert (shut["reason"], shut["stands_unlocked"]) == ("lockdown", None)


def test_a_shared_name_is_not_guessed(ask):
    result = ask("Sam", "--door", "front")
    assert result.status == 2 and "(id 'bo') or 'sam' (id 'cy')" in result.said


def test_live_asks_the_door(ask, host, broker, open_door, building):
    address = "--broker", f"127.0.0.1:{broker.port}"
    open_door()
    host("command", "lockdown", "--all", *address)
    building.expect("state", lockdown=True)
    result = ask("bo", "--door", "front", "--live", *address)
    assert result.lines[0]["reason"] == "lockdown" and "the door has roster 1" in result.said
    assert ask("bo", "--door", "back", "--live", *address).status == 2


METHODS = st.lists(st.sampled_from(EVERY_METHOD), unique=True).map(tuple)


@given(
    st.fixed_dictionaries(
        {"revoked": st.booleans(), "entry": METHODS},
        optional={key: st.just(value) for key, value in STAFF.items()},
    ),
    st.sampled_from(EVERY_METHOD),
    st.builds(
        Situation,
        st.sampled_from(["front", "back"]),
        st.none()
        | st.integers(1_800_000_000, 1_830_000_000).map(lambda s: datetime.fromtimestamp(s, UTC)),
        METHODS,
        st.booleans(),
        ring_needs_card=st.booleans(),
    ),
)
def test_the_first_rule_that_refuses_is_the_doors_reason(fields, method, situation):
    person = ADA.model_copy(update=fields)
    rules = explain(person, method, ROSTER, situation).rules
    first = next((rule.reason for rule in rules if not rule.passed), "granted")
    assert first == decide(person, method, ROSTER, situation).reason


@pytest.mark.parametrize(
    ("text", "edge", "local"),
    [
        ("8:30", None, "06-02 08:30"),
        ("8.30 PM", None, "06-02 20:30"),
        ("tomorrow at 12am", None, "06-03 00:00"),
        ("Mon 9am", None, "06-07 09:00"),
        ("monday", "start", "05-31 00:00"),
        ("yesterday", "end", "06-02 00:00"),
        ("Jan 31st, 2027, 17:45", None, "01-31 17:45"),
        ("31.01.2027 17:45:10", None, "01-31 17:45"),
        ("1/31/2027", "start", "01-31 00:00"),
        ("2027/3/4", "start", "03-04 00:00"),
        ("2027.03.04", "start", "03-04 00:00"),
        ("2027-06-01T10:00:00.5+02:00", None, "06-01 09:00"),
        ("2027-10-31 01:30 +0000", None, "10-31 01:30"),
        ("2027-06-01 10:00 UTC", None, "06-01 11:00"),
    ],
)
def test_times_as_people_type_them(text, edge, local):
    assert f"{read_time(text, NOW, edge).astimezone(NOW.tzinfo):%m-%d %H:%M}" == local


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("03/04/2027 9:00", "could be 2027-03-04 or 2027-04-03"),
        ("2027-03-28 01:30", "skip that time"),
        ("2027-10-31 01:30", "happens twice"),
        ("monday", "no time of day"),
        ("3/4/27 9:00", "four-digit year"),
        ("13pm", "no 13pm"),
        ("25:00", "hour"),
        ("9:00 EST", "cannot be read"),
        ("", "cannot be read"),
    ],
)
def test_doubtful_times_are_refused(text, named):
    with pytest.raises(ShadegateError, match=named):
        read_time(text, NOW)


@given(st.lists(st.sampled_from([*"019-:./ t+z٣", "am", "2027", "9999", "jan", "mon", "23:59"])))
def test_any_text_is_a_time_or_a_clear_error(parts):
    try:
        assert read_time("".join(parts), NOW, "end").tzinfo is UTC
    except ShadegateError as error:
        assert "write like" in str(error)


def test_a_mistyped_door_and_rules_that_are_not_synced_are_pointed_out(ask, tmp_path):
    (tmp_path / "site/doors.toml").write_text('[doors.front]\nhost = "front.invalid"\n')
    assert not ask("bo", "--door", "front").said
    assert "no door Front; it has front" in ask("bo", "--door", "Front").said
    (tmp_path / "site/rules.toml").write_text('time_zone = "Europe/Paris"')
    assert "rules.toml has edits" in ask("bo", "--door", "front").said


def test_a_plain_ring_asks_for_a_card_until_its_models_are_validated(ask, tmp_path):
    door = '[doors.front]\nhost = "front.invalid"\nring.plain_pin = 22\ncards.device = "reader"'
    (tmp_path / "site/doors.toml").write_text(door)
    asked = "ada", "--door", "front", "--at", "2027-06-07 09:00"
    (by_face,), (by_any,) = ask(*asked, "--method", "face").lines, ask(*asked).lines
    assert by_face["reason"] == by_face["rules"][-1]["reason"] == "ring_needs_card"
    assert (by_any["granted"], by_any["method"]) == (True, "card_and_face")
    site_model(tmp_path / "site/liveness", "ib-dnn", stops_forged_ib=True)
    assert ask(*asked, "--method", "face").lines[0]["granted"]
