"""A door that stands unlocked, and a site's lockdown, on a turned clock."""

import json
from datetime import datetime

import pytest

from shadegate.access.roster import Roster
from shadegate.outputs.lock import STANDING_LEASE_S
from support.bench import live, sealed
from support.people import ROSTER, command
from support.rosters import revised

HOUR_S = 3600
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri"]


def shop(first_person_in=True, start="09:00", end="17:00"):
    rules = {
        "version": 2,
        "time_zone": "Europe/London",
        "holidays": ["2027-03-03"],
        "schedules": {"open": [{"days": WEEKDAYS, "start": start, "end": end}]},
        "unlocked": {"front": {"schedule": "open", "first_person_in": first_person_in}},
    }
    return Roster.model_validate_json(json.dumps(ROSTER.model_dump(mode="json") | rules))


@pytest.fixture
def bench(bench):
    """At noon on Monday 1 March."""
    bench.restart(lock={"continuous": True})
    return bench


def release_at(bench, time):
    bench.wait((datetime.fromisoformat(f"2027-{time}Z") - bench.clock.wall).total_seconds())
    return bench.state.release


def test_a_week_of_a_shop_with_a_holiday_and_a_change_of_the_clocks(bench):
    bench.set_roster(shop(first_person_in=False))
    week = {
        "03-01T16:59:59": "schedule",
        "03-01T17:00": None,
        "03-02T08:59:59": None,
        "03-02T09:00": "schedule",
        "03-03T12:00": None,  # the holiday
        "03-06T12:00": None,  # Saturday
        "03-29T08:00": "schedule",  # summer time
        "03-29T16:00": None,
    }
    assert {time: release_at(bench, time) for time in week} == week
    assert len(bench.records(event="unlocked", release="schedule")) == 3


def test_it_waits_for_the_first_person_each_day_and_remembers_them_over_a_restart(bench):
    bench.set_roster(shop())
    assert (bench.card("stranger"), bench.order("unlock")) == ("unknown_card", None)
    assert (release_at(bench, "03-01T12:01"), bench.state.kept_locked) == (None, "nobody_in_yet")
    assert bench.face(live("ada")) == "granted"
    bench.restart()
    assert (release_at(bench, "03-01T13:00"), bench.may_flash) == ("schedule", False)
    assert release_at(bench, "03-02T08:00") is None
    bench.card("bo")
    assert release_at(bench, "03-02T10:00") is None


def test_a_night_shift_keeps_its_first_person_past_midnight(bench):
    bench.set_roster(shop(start="22:00", end="06:00"))
    release_at(bench, "03-01T23:00")
    bench.card("bo")
    assert release_at(bench, "03-02T05:59") == "schedule"
    assert release_at(bench, "03-02T22:30") is None


def test_a_lock_that_is_not_rated_never_stands_unlocked(bench):
    bench.restart(lock={"continuous": False})
    bench.set_roster(shop(first_person_in=False))
    assert bench.order("hold_open", for_s=60) == "lock_not_rated"
    assert (bench.follow_lock(), bench.state.kept_locked) == (None, "lock_not_rated")
    bench.lock.heartbeat("schedule")
    assert bench.follow_lock() is None


OBSTACLES = {
    "lockdown": lambda bench: bench.order("lockdown"),
    "clock": lambda bench: (setattr(bench.clock, "trusted", False), bench.wait(0)),
    "camera": lambda bench: bench.set_devices(camera="camera_lost"),
    "reader": lambda bench: bench.set_devices(card_reader="reader_lost"),
    "tamper": lambda bench: bench.set_switches(tampered=True),
    "disk": lambda bench: (bench.set_disk_failing(True), bench.card("stranger")),
    "roster": lambda bench: (bench.roster_file.write_text("{"), bench.refresh_roster()),
    "lock": lambda bench: bench.order("lock"),
    "hang": lambda bench: bench.clock.advance(STANDING_LEASE_S),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
@pytest.mark.parametrize("cause", ["schedule", "hold_open"])
def test_it_ends_at_once_on_a_lockdown_or_a_fault(bench, cause, obstacle):
    if cause == "schedule":
        bench.set_roster(shop(first_person_in=False))
    else:
        bench.order("hold_open", for_s=HOUR_S)
    assert bench.follow_lock() == cause
    OBSTACLES[obstacle](bench)
    assert bench.follow_lock() is None


def test_after_a_fault_the_schedule_resumes_but_after_a_lockdown_it_needs_a_person(bench):
    bench.set_roster(shop())
    bench.card("bo")
    bench.set_devices(camera="fault")
    assert (release_at(bench, "03-01T12:01"), bench.state.kept_locked) == (None, "fault")
    bench.set_devices(camera="ok")
    assert bench.state.release == "schedule"
    assert (bench.order("lockdown"), bench.order("end_lockdown")) == (None, None)
    assert release_at(bench, "03-01T12:02") is None


def test_locking_early_lasts_for_the_rest_of_the_span_even_over_a_restart(bench):
    bench.set_roster(shop(first_person_in=False))
    bench.order("lock")
    bench.restart()
    assert (bench.state.release, bench.state.kept_locked) == (None, "locked_by_command")
    assert release_at(bench, "03-02T09:00") == "schedule"


def test_a_hold_lasts_its_stated_time_raises_no_alarm_and_names_its_sender(bench):
    bench.set_switches(door_open=False)
    order = command("hold_open", bench.clock.wall, for_s=600, by="reception")
    for forged in ({"for_s": 6000}, {"by": "someone else"}, {"by": None}):
        assert bench.send(order.model_copy(update=forged).payload()) == "unauthorised"
    assert bench.send(order.payload()) is None
    bench.set_switches(door_open=True)
    bench.wait(599)
    assert (bench.state.release, bench.state.alarms) == ("hold_open", ())
    bench.wait(1)
    assert (bench.state.release, bench.state.held_open_until) == (None, None)
    assert bench.records(action="hold_open", by="reception", for_s=600, signed=True)
    bench.order("hold_open", for_s=600)
    bench.restart()
    assert bench.state.release is None


def test_a_pulse_ends_within_50_ms_of_its_time(bench):
    bench.card("bo")
    began_s = bench.clock.mono_s
    while bench.follow_lock():
        bench.clock.advance(0.005)
    assert bench.clock.mono_s - began_s == pytest.approx(3.0, abs=0.05)


def test_in_an_emergency_no_card_gives_a_pulse_and_the_revoked_get_no_grant(bench):
    people = tuple(each.model_copy(update={"revoked": each.id == "cy"}) for each in ROSTER.people)
    bench.set_roster(Roster(version=2, people=people))
    bench.set_switches(emergency=True)
    assert (bench.card("cy"), bench.card("bo")) == ("revoked", "emergency_release")
    bench.set_switches(emergency=False)
    assert (bench.state.lock, bench.lock.grants) == ("locked", [])


CALM = revised(ROSTER)
LOCKED = revised(CALM).replaced(lockdown="drill-1")
ENDED = revised(LOCKED).replaced(lockdown=None)


@pytest.fixture
def synced(bench):
    bench.sync_with_site()
    bench.offer(sealed(CALM))
    return bench


def test_a_sites_lockdown_reaches_a_door_that_missed_the_command_and_no_replay_moves_it(synced):
    synced.offer(sealed(LOCKED))
    synced.restart()
    assert (synced.offer(sealed(CALM)), synced.card("bo")) == ("older", "lockdown")
    synced.offer(sealed(ENDED))
    assert (synced.offer(sealed(LOCKED)), synced.card("bo")) == ("older", "granted")
    synced.restart()
    assert synced.card("bo") == "granted"
    assert [record["active"] for record in synced.records(event="lockdown")] == [True, False]


@pytest.mark.parametrize(("command_id", "ends"), [("drill-1", True), ("this-door-only", False)])
@pytest.mark.parametrize("command_first", [True, False])
def test_the_sites_end_ends_no_lockdown_but_its_own(synced, command_id, ends, command_first):
    order = command("lockdown", synced.clock.wall, key=None).model_copy(update={"id": command_id})
    steps = [lambda: synced.send(order.payload()), lambda: synced.offer(sealed(LOCKED))]
    for step in steps if command_first else reversed(steps):
        step()
        synced.restart()
    synced.offer(sealed(ENDED))
    assert synced.state.lockdown != ends


def test_a_sites_lockdown_that_was_ended_at_a_door_stays_ended_there_until_the_next(synced):
    synced.offer(sealed(LOCKED))
    (synced.folder / "end-lockdown").touch()
    synced.wait(1)
    synced.restart()
    synced.offer(sealed(later := revised(LOCKED)))
    assert synced.card("bo") == "granted"
    synced.offer(sealed(revised(later).replaced(lockdown="drill-2")))
    assert synced.card("bo") == "lockdown"


def test_neither_a_lost_roster_nor_a_failing_disk_ends_a_sites_lockdown(synced):
    synced.offer(sealed(LOCKED))
    synced.roster_file.unlink()
    synced.refresh_roster()
    assert synced.state.lockdown
    synced.set_disk_failing(True)
    synced.offer(sealed(ENDED))
    assert synced.state.lockdown
    synced.set_disk_failing(False)
    for _ in range(2):
        synced.wait(1)
    assert synced.card("bo") == "granted"
