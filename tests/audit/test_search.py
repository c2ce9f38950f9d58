import json
import random
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from shadegate.errors import ShadegateError
from shadegate_host.site.audit import faults, search
from shadegate_host.site.audit.copies import open_journal_copy
from support.journals import MONDAY, decision, write
from support.people import ADA, BO

NEAR_ADA = {"granted": False, "reason": "unknown_person", "method": "face", "pseudonym": None}
NEAR_ADA |= {"near_miss_of": ADA.pseudonym}


@pytest.fixture
def audit(host, site, tmp_path):
    def run(events, *words):
        journal = write(tmp_path / "journal.sqlite3", events)
        return host("audit", "--site", site, "--journal", journal, *words)

    return run


def test_who_came_in_leaves_out_refusals_near_misses_and_withdrawn_grants(audit):
    events = [
        decision(8),
        decision(9, **NEAR_ADA),
        decision(10, pseudonym=ADA.pseudonym),
        decision(10, pseudonym=ADA.pseudonym, granted=False, reason="stale"),
        decision(11, pseudonym=ADA.pseudonym, granted=False, reason="revoked"),
        decision(17),
    ]
    assert [line["seq"] for line in audit(events, "--admitted").lines] == [1, 6]
    (line,) = audit([], "--attendance", "--since", "2026-03-02").lines
    assert (line["name"], line["times"], line["doors"]) == (BO.name, 2, ["front"])
    assert datetime.fromisoformat(line["last"]) == MONDAY + timedelta(hours=17)


def test_attendance_is_todays_unless_a_time_is_given(audit):
    now = decision(0, datetime.now(UTC), pseudonym=ADA.pseudonym)
    text = audit([decision(8), now], "--attendance", "--format", "text").out
    assert text.startswith(f"{ADA.name} ({ADA.id})") and BO.name not in text
    assert audit([], "--attendance", "--format", "csv").out.count("\n") == 2


def test_near_misses_are_counted_by_person_and_are_never_visits(audit):
    lately = datetime.now(UTC) - timedelta(days=2)
    events = [
        decision(0, **NEAR_ADA),
        decision(0, lately, **NEAR_ADA | {"near_miss_of": BO.pseudonym}),
    ]
    events += [decision(hour, lately, **NEAR_ADA) for hour in (1, 2)]
    lines = audit(events, "--near-misses").lines
    assert [(line["person"], line["times"]) for line in lines] == [(ADA.id, 2), (BO.id, 1)]
    assert [line["person"] for line in audit([], "--person", "ada").lines] == [None] * 3
    story = f"refused someone by face: unknown person, a near miss of {ADA.name}"
    assert story in audit([], "--format", "text").out


def test_an_entry_by_a_clock_that_had_lost_the_time_is_shown_and_marked(audit):
    events = [decision(1), decision(2, time_trusted=False), decision(80), decision(200)]
    thursday = "--since", "2026-03-05", "--until", "2026-03-05"
    assert [line["seq"] for line in audit(events, *thursday).lines] == [2, 3]
    assert [line["seq"] for line in audit([], "--until", "2026-03-02").lines] == [1, 2]
    assert [line["seq"] for line in audit([], "--since", "2026-03-06").lines] == [4]
    mark = "[clock not trusted] [true time at the latest 2026-03-05 08:00]"
    assert mark in audit([], *thursday, "--format", "text").out


def test_the_sender_of_a_command_is_shown(audit):
    order = {"event": "command", "granted": None, "pseudonym": None, "by": "ada"}
    events = [
        decision(1, **order, action="hold_open", for_s=5400, signed=True),
        decision(2, **order, action="lockdown", signed=False),
    ]
    text = audit(events, "--format", "text").out
    assert "command (hold open) for 90 minutes by ada\n" in text
    assert "command (lockdown) by ada (not signed)\n" in text


def test_every_filter_pages_as_a_plain_scan_would(archive, tmp_path):
    chance = random.Random(1)
    sorts = [{}, {"pseudonym": ADA.pseudonym}, NEAR_ADA, {"time_trusted": False}]
    for door in "abc":
        hours = sorted(chance.choices(range(40), k=40))
        events = [decision(hour, **chance.choice(sorts)) for hour in hours]
        with open_journal_copy(write(tmp_path / door, events, door=door)) as copy:
            copy.add_to(archive)
    archive.note("a", "offline", MONDAY + timedelta(hours=12))
    faults.verify(archive)
    assert not faults.open_faults(archive)
    everything = list(search.events(archive, search.Filter()))
    assert len(everything) == 121
    periods = (None, None), (MONDAY + timedelta(hours=10), MONDAY + timedelta(hours=25))
    kinds_tried = (), search.ADMITTED, ("near_miss", "offline")
    for person, doors, kinds, (since, until) in product(
        (None, ADA.pseudonym), ((), ("a",), ("a", "c")), kinds_tried, periods
    ):
        expected = [
            each
            for each in reversed(everything)
            if not person or person in json.dumps(each.record)
            if each.record["door"] in (doors or "abc") and (not kinds or each.kind in kinds)
            if not since or since <= each.time
            if not until or datetime.fromisoformat(each.record["time"]) < until
        ]
        wanted = search.Filter(person, doors, kinds, since, until)
        pages = [search.page(archive, wanted, 7)]
        while pages[-1].older:
            pages.append(search.page(archive, wanted, 7, pages[-1].older))
        assert [each for page in pages for each in page.events] == expected != []


def test_new_events_can_be_followed_and_a_made_up_page_is_refused(archive):
    archive.note("front", "offline")
    seen = search.newest_id(archive)
    archive.note("front", "online", for_s=30)
    assert search.newest_id(archive) > seen
    assert archive.doors == set()
    for older in ("x", "1_2", f"1_1_{10**30}"):
        with pytest.raises(ShadegateError, match="no page"):
            search.page(archive, search.Filter(), older=older)
