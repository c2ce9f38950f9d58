"""Faces and cards at the door, on a turned clock."""

import gc
import json
import math
import sys
from dataclasses import replace

import numpy as np
import pytest

from shadegate.access.roster import Roster, pack_template
from shadegate.controller import events
from shadegate.store import journal_writer
from shadegate.store.journal import Journal, JournalError
from shadegate.store.records import chain_faults
from support.bench import SPOOF, UNSURE, live
from support.people import ADA, BO, CY, FACES, MODEL_ID, ROSTER, person


def test_a_plain_ring_asks_for_a_card_too_even_where_only_faces_are_listed(bench):
    bench.restart(door={"entry": ["face"]})
    bench.set_devices(ring_needs_card=True)
    assert bench.face(live("ada")) == "ring_needs_card"
    assert bench.state.ring_needs_card and not bench.lock.grants
    assert bench.card("ada") is None and bench.may_flash
    assert bench.face(live("ada")) == "granted"
    assert [record["method"] for record in bench.lock.grants] == ["card_and_face"]


def test_a_grant_is_on_disk_before_the_lock_hears_of_it(bench):
    assert bench.face(live("ada")) == "granted"
    (record,), (decision,) = bench.lock.grants, bench.decisions
    assert (record["id"], record["granted"], record["pseudonym"]) == (
        decision.id,
        True,
        ADA.pseudonym,
    )
    assert (decision.person, decision.granted, bench.lock.cues) == ("ada", True, ["granted"])
    assert bench.state.attempts_left == 10


@pytest.mark.parametrize(
    ("assessment", "age_s", "reason"),
    [
        (SPOOF, 0, "spoof"),
        (replace(SPOOF, embedding=FACES["ada"]), 0, "spoof"),
        (UNSURE, 0, "unsure"),
        (live("stranger"), 0, "unknown_person"),
        (live("cy"), 0, "card_required"),
        (live("ada", score=math.nan), 0, "fault"),
        (replace(live("ada"), embedding=None), 0, "fault"),
        (replace(live("ada"), embedding=np.eye(5)[0]), 0, "fault"),
        (replace(live("ada"), embedding=np.full(128, np.nan)), 0, "unknown_person"),
        (live("ada"), 2.1, "stale"),
        (live("ada"), -1, "stale"),
        (live("ada"), math.nan, "stale"),
    ],
)
def test_every_refusal_leaves_it_locked_and_is_journalled(bench, assessment, age_s, reason):
    assert bench.face(assessment, age_s) == reason
    assert not bench.lock.grants
    assert [record["granted"] for record in bench.records(event="decision")] == [False]


def test_a_retry_tells_the_visitor_what_to_do(bench):
    bench.face(UNSURE, final=False)
    bench.door.handle(events.VisitorAdvised("hold_still"))
    assert bench.lock.cues == ["come_closer", "hold_still"]
    assert bench.state.alarms == ()
    assert (bench.decisions[0].detail, bench.decisions[0].final) == ("too_far", False)


def test_a_grant_that_a_slow_disk_made_stale_is_withdrawn(bench, monkeypatch):
    commit = Journal.commit
    monkeypatch.setattr(Journal, "commit", lambda *a: bench.clock.advance(3) or commit(*a))
    assert bench.face(live("ada")) == "stale"
    assert not bench.lock.grants
    assert [r["reason"] for r in bench.records(id=bench.decisions[0].id)] == ["granted", "stale"]


def test_a_failed_write_denies_and_alarms_until_the_disk_is_back(bench):
    bench.set_disk_failing(True)
    assert (bench.face(live("ada")), bench.card("bo")) == ("journal_failed",) * 2
    assert (bench.lock.grants, bench.state.health.journal) == ([], "failing")
    bench.set_disk_failing(False)
    assert bench.card("bo") == "granted"
    assert bench.alarms == [("journal_failed", True), ("journal_failed", False)]
    assert [r["granted"] for r in bench.records(event="decision")] == [False, False, True]


def test_the_journal_says_how_much_a_long_failure_lost(bench, monkeypatch):
    monkeypatch.setattr(journal_writer, "MAX_PENDING", 4)
    bench.set_disk_failing(True)
    for _ in range(9):
        bench.card("stranger")
    bench.set_disk_failing(False)
    bench.wait(1)
    kept = len(bench.records(event="decision")) + len(bench.records(event="alarm"))
    assert kept + bench.records(event="events_lost")[0]["count"] == 11  # with the alarm and its end
    assert not list(chain_faults(bench.records()))


def test_nothing_is_granted_once_the_door_has_stopped(bench):
    bench.door.handle(events.Stopping())
    assert bench.card("bo") == "stale"
    assert not bench.lock.grants


def test_a_card_alone_opens_for_those_who_chose_it_and_spares_them_the_flash(bench):
    assert (bench.card("stranger"), bench.card("bo")) == ("unknown_card", "granted")
    assert bench.door.flashing == "unwanted"
    bench.wait(9)
    assert bench.door.flashing == "after_card"
    bench.wait(1)
    assert bench.may_flash
    assert bench.state.attempts_left == 10


def test_a_door_that_wants_both_flashes_only_after_a_card_and_checks_that_one_person(bench):
    bench.restart(door={"entry": ["card_and_face"]})
    assert not bench.may_flash
    assert bench.card("bo") == "method_not_allowed"
    assert bench.card("cy") is None
    assert bench.rearmings == [True]
    assert bench.face(live("ada")) == "face_mismatch"
    assert not bench.may_flash
    assert not bench.lock.grants
    bench.card("cy")
    assert bench.face(UNSURE, final=False) == "unsure"
    assert bench.face(live("cy")) == "granted"
    assert bench.face(live("cy")) == "card_required"


def test_a_card_waits_only_so_long_for_its_face(bench):
    bench.card("cy")
    bench.wait(16)
    assert (bench.decisions[-1].reason, bench.decisions[-1].person) == ("face_not_shown", "cy")
    assert bench.face(live("cy")) == "card_required"


def test_a_card_that_gives_way_to_another_is_still_journalled(bench):
    assert (bench.card("cy"), bench.card("cy"), bench.card("bo")) == (None, None, "granted")
    seen = [(r["pseudonym"], r["reason"]) for r in bench.records(event="decision")]
    assert seen == [(CY.pseudonym, "face_not_shown"), (BO.pseudonym, "granted")]


def test_a_door_that_starts_on_a_full_disk_still_offers_its_records(bench, monkeypatch):
    def full(*_):
        raise JournalError("the disk is full")

    bench.card("bo")
    monkeypatch.setattr(Journal, "commit", full)
    bench.restart()
    assert (bench.state.health.journal, bench.state.seq) == ("failing", len(bench.records()))


@pytest.mark.parametrize(
    ("people", "reason"),
    [((CY.model_copy(update={"revoked": True}),), "revoked"), ((), "face_mismatch")],
)
def test_a_change_of_roster_between_card_and_face_counts(bench, people, reason):
    bench.card("cy")
    bench.set_roster(Roster(version=2, people=people))
    assert bench.face(live("cy")) == reason


def test_the_revoked_cannot_pass_as_someone_who_looks_like_them(bench):
    alike = person("bo", templates={MODEL_ID: (pack_template(FACES["ada"] * 0.8),)})
    bench.set_roster(Roster(version=2, people=(person("ada", revoked=True), alike)))
    bench.face(live("ada"))
    assert bench.decisions[0].person != "bo"
    assert (bench.card("ada"), bench.lock.grants) == ("revoked", [])


def test_in_an_emergency_nobody_is_flashed_and_lockdown_gives_way(bench):
    bench.order("lockdown")
    bench.set_switches(emergency=True)
    assert not bench.may_flash
    assert (bench.state.mode, bench.card("bo")) == ("emergency_release", "lockdown")
    bench.set_switches(emergency=False)
    assert (bench.state.mode, bench.card("bo")) == ("lockdown",) * 2


def test_erasing_a_person_leaves_the_chain_whole_and_nothing_that_names_them(bench):
    bench.face(live("ada"))
    bench.set_roster(Roster(version=2, people=(BO,)))
    assert bench.face(live("ada")) == "unknown_person"
    assert not list(chain_faults(bench.records()))
    assert '"ada' not in json.dumps(bench.records())


def test_half_a_roster_leaves_the_old_one_in_use_and_alarms(bench):
    bench.roster_file.write_bytes(bench.roster_file.read_bytes()[:500])
    bench.refresh_roster()
    assert (bench.face(live("ada")), bench.state.alarms) == ("granted", ("roster_rejected",))
    bench.set_roster(ROSTER.model_copy(update={"version": 2}))
    assert (bench.state.roster_version, bench.state.alarms) == (2, ())


def test_without_a_roster_nobody_is_admitted(bench):
    bench.roster_file.unlink()
    bench.refresh_roster()
    assert (bench.face(live("ada")), bench.card("bo")) == ("unknown_person", "unknown_card")


def test_a_thousand_visits_with_no_broker_leave_memory_flat(bench, caplog):
    caplog.set_level("ERROR", "shadegate")  # pytest keeps every line that is logged
    bench.lock.grant = bench.lock.cue = lambda *_: None
    bench.skip_syncing()

    def visit(times):
        for _ in range(times // 2):
            assert (bench.face(live("ada")), bench.face(SPOOF)) == ("granted", "spoof")
            bench.wait(60)
        gc.collect()
        return sys.getallocatedblocks()

    before = visit(800)  # until the interpreter's and the libraries' caches are full
    assert visit(1000) - before < 600  # sqlite3 keeps up to 200 dead cursors
