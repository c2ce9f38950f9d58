import csv
import io
import json
import shutil
import subprocess

import pytest

from shadegate.access.roster import Roster
from shadegate_host.site import broker as broker_module
from shadegate_host.site.audit import faults
from shadegate_host.site.service import Site
from support.host import HOST, make_site
from support.journals import edit, rewrite
from support.people import ADA, BO
from support.rosters import TESTER
from support.small_door import fill_journal


@pytest.fixture
def journal(tmp_path):
    fill_journal(path := tmp_path / "front" / "journal.sqlite3", "front", 250)
    return path


def seqs(result):
    return [line["seq"] for line in result.lines]


def test_it_collects_every_door_and_then_only_what_is_new(host, site, journal, open_door, building):
    open_door("back").show_card("stranger")
    front = open_door("front")
    first = host("audit", "--site", site)
    assert first.status == 0
    assert [x["seq"] for x in first.lines if x["door"] == "front"][:251] == list(range(1, 252))
    assert any(x["door"] == "back" and x.get("reason") == "unknown_card" for x in first.lines)

    front.show_card("bo")
    building.expect("decision", door="front")
    building.heard.clear()
    second = host("audit", "--site", site, "--door", "front", "--person", "BO Surname")
    assert second.status == 0
    assert [line["name"] for line in second.lines] == [BO.name] * 251
    assert min(record["seq"] for record in building.on("audit")) > 250
    assert (site / "audit.sqlite3").stat().st_mode & 0o077 == 0


def test_records_lost_on_the_way_are_asked_for_again(host, site, journal, open_door, monkeypatch):
    open_door()
    keep, to_lose = broker_module.Broker._keep, {1, 7, 8, 200, 251}

    def lossy(self, client, data, message):
        seq = message.topic.endswith("audit") and json.loads(message.payload)["seq"]
        to_lose.remove(seq) if seq in to_lose else keep(self, client, data, message)

    monkeypatch.setattr(broker_module.Broker, "_keep", lossy)
    result = host("audit", "--site", site, "--wait", 2)
    assert (result.status, to_lose) == (0, set())
    assert seqs(result)[:251] == list(range(1, 252))


def test_a_door_that_dropped_old_records_for_room_is_whole(host, site, open_door, monkeypatch):
    fill_journal(site.parent / "front" / "journal.sqlite3", "front", 50, capacity=20)
    open_door()
    assert "records are missing before 31" in host("audit", "--site", site).said
    monkeypatch.setattr(faults, "MIN_CAPACITY", 20)
    result = host("audit", "--site", site)
    assert (result.status, seqs(result)[0]) == (0, 31)


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda path: rewrite(path, 240, granted=False), "history was rewritten"),
        (
            lambda path: edit(path, "DELETE FROM records WHERE seq > 240"),
            "rewritten from record 241",
        ),
        (lambda path: edit(path, "DELETE FROM records"), "its journal was replaced"),
    ],
)
def test_a_changed_history_is_noticed(host, site, journal, open_door, harm, named):
    door = open_door()
    assert host("audit", "--site", site).status == 0
    door.__exit__()
    harm(journal)
    edit(journal, "DELETE FROM memory")
    journal.with_suffix(".head").unlink()  # or the door itself would notice
    open_door()
    result = host("audit", "--site", site)
    assert result.status == 1 and named in result.said
    assert sum(line.get("granted", False) for line in result.lines) == 250  # as first collected


def test_doors_that_do_not_answer_fail_the_audit(host, site, open_door, building):
    open_door("back").__exit__()
    open_door("front")
    state = json.dumps(building.expect("state", door="front") | {"door": "mute"})
    building.publish("shadegate/mute/state", state, retain=True)
    building.publish("shadegate/mute/availability", "online", retain=True)
    (site / "doors.toml").write_text('[doors.attic]\nhost = "pi@attic"\n')
    result = host("audit", "--site", site, "--wait", 2)
    assert result.status == 1
    assert {line["door"] for line in result.lines} == {"front"}
    for fault in ("back: it is offline", "mute: it did not answer", "attic: the broker has not"):
        assert fault in result.said


def test_a_retired_door_is_not_missed_and_its_history_stays(host, site, open_door):
    open_door("front")
    back = open_door("back")
    assert host("audit", "--site", site).status == 0
    back.__exit__()
    Site(site).retire_door("back", TESTER)
    result = host("audit", "--site", site)
    assert (result.status, {line["door"] for line in result.lines}) == (0, {"front", "back"})
    assert host("audit", "--site", site, "--door", "back").status == 0
    assert [x["door"] for x in host("command", "lock", "--all", "--site", site).lines] == ["front"]


def test_a_broker_without_doors_is_not_a_clean_audit(host, site):
    result = host("audit", "--site", site)
    assert result.status == 1 and "no door was found" in result.said


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE records SET record = replace(record, 'card', 'face') WHERE seq = 100", "100 was"),
        ("DELETE FROM records WHERE seq = 101", "missing before 102"),
        ("DELETE FROM records WHERE seq < 9", "missing before 9"),
        ("UPDATE records SET record = '[' WHERE seq = 250", "cannot be read"),
    ],
)
def test_a_damaged_copy_is_reported_once(host, tmp_path, journal, statement, named, archived):
    edit(journal, statement)
    result = host("audit", "--journal", journal, *["--archive", tmp_path / "archive"] * archived)
    assert result.status == 1 and result.said.count(named) == 1


def test_a_copy_is_only_read_and_is_checked_against_the_archive(host, tmp_path, journal):
    site, before = make_site(tmp_path / "site"), journal.read_bytes()
    assert host("audit", "--site", site, "--journal", journal, "--format", "none")[:2] == (0, "")
    assert list(journal.parent.iterdir()) == [journal] and journal.read_bytes() == before
    rewrite(journal, 248, granted=False)
    assert host("audit", "--journal", journal).status == 0  # it agrees with itself
    assert "from record 248: 3 differ" in host("audit", "--site", site, "--journal", journal).said
    assert host("audit", "--site", site, "--offline").status == 1


def test_a_record_that_was_only_spelled_anew_verifies(host, journal):
    edit(journal, "UPDATE records SET record = replace(record, ',', ', ') WHERE seq = 7")
    assert host("audit", "--journal", journal).status == 0


def test_a_copy_brings_its_write_ahead_log(host, tmp_path, open_door):
    (front := open_door()).show_card("bo")
    copy = shutil.copytree(tmp_path / "front", tmp_path / "copy ?#%") / "journal.sqlite3"
    assert seqs(host("audit", "--journal", copy)) == list(range(1, front.seq + 1))


def test_times_are_the_sites(host, tmp_path, journal):
    roster = Roster(version=1, time_zone="Asia/Tokyo", people=(ADA, BO))
    words = "audit", "--site", make_site(tmp_path / "site", roster=roster), "--journal", journal
    day = host(*words, "--since", "2 March 2026", "--until", "2026-03-02")
    assert seqs(day) == list(range(16, 40))
    assert host(*words, "--person", "ada").lines == []
    text = host(*words, "--until", "2026-03-01 10am", "--format", "text").out
    assert text == "2026-03-01 09:00:00  front         admitted bo surname by card\n"
    assert len(json.loads(host(*words, "--format", "json").out)) == 250
    assert json.loads(host(*words, "--format", "json", "--person", "ada").out) == []


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ('Zoë "Z", Jr; 李', 'Zoë "Z", Jr; 李'),
        ('a","b', 'a","b'),
        ("=HYPERLINK(1)", "'=HYPERLINK(1)"),
        (" @SUM(1)", "' @SUM(1)"),
        ("\u00a0-2+3", "'\u00a0-2+3"),
        ("\t=1\r\n\x1b[2J", "\\t=1\\r\\n\\x1b[2J"),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(host, tmp_path, journal, name, cell):
    roster = Roster(version=1, people=(BO.model_copy(update={"name": name}),))
    site = make_site(tmp_path / "site", roster=roster)
    out = host("audit", "--site", site, "--journal", journal, "--format", "CSV").out
    rows = list(csv.DictReader(io.StringIO(out.removeprefix("\ufeff"))))
    assert out[0] == "\ufeff" and len(rows) == 250
    assert (rows[0]["name"], rows[0]["time"]) == (cell, "2026-03-01 00:00:00+00:00")


def test_an_erased_person_and_a_later_releases_event_still_verify(host, tmp_path, journal):
    rewrite(journal, 250, event="teleported", whither=["far"], name="forged")
    site = make_site(tmp_path / "site", roster=Roster(version=2))
    result = host("audit", "--site", site, "--journal", journal)
    assert result.status == 0 and result.lines[-1]["whither"] == ["far"]
    assert {line["name"] for line in result.lines} == {None}


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ([], "no broker is named"),
        (["--site", "elsewhere"], "is not a site"),
        (["--site", "site", "--offline"], "an earlier audit"),
        (["--journal", "absent"], "check its path"),
        (["--journal", "site/site.toml"], "not a database"),
        (["--archive", "front/journal.sqlite3", "--offline"], "goes after --journal"),
        (["--journal", "front/journal.sqlite3", "--door", "back"], "is of the door front"),
        (["--person", "bo"], "needs --site"),
        (["--site", "site", "--person", "bo surnme"], "is it 'bo surname' (id 'bo')"),
        (["--since", "today", "--until", "yesterday"], "no event could match"),
        (["--door", "#"], "not a door's name"),
    ],
)
def test_mistakes_are_named(host, tmp_path, journal, monkeypatch, words, named):
    monkeypatch.chdir(make_site(tmp_path / "site").parent)
    result = host("audit", *words)
    assert result.status == 2 and named in result.said


def test_a_reader_that_leaves_causes_no_traceback(journal):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([HOST, "audit", "--journal", journal], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
