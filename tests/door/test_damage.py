"""A damaged state folder admits nobody wrongly, alarms, and is mended by the door itself."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from shadegate.access.roster import Roster, pack_template
from shadegate.store.records import chain_faults, hash_of, signer_of
from support.bench import Bench, live, sealed, spoof
from support.damage import DAMAGES, as_after_a_power_cut, flip
from support.people import ADA, BO, CARDS, CY, FACES, ROSTER, command, person
from support.rosters import revised

FIRST = revised(ROSTER)
SECOND = revised(FIRST, [ADA.model_copy(update={"revoked": True}), BO, CY])
JOURNAL_FILES = "journal.sqlite3", "journal.sqlite3-wal", "journal.key", "journal.head"
FILES = *JOURNAL_FILES, "roster.json", "roster.copy", "roster.sealed"
RELEASED_STATE = Path(__file__).with_name("released_state")


def after_a_day(bench, synced, file):
    """Ada has been revoked, and the door is off. Only a power cut leaves the log behind."""
    if synced:
        bench.sync_with_site()
    for roster in FIRST, SECOND:
        bench.offer(sealed(roster)) if synced else bench.set_roster(roster)
        assert bench.card("bo") == "granted"
    if file.endswith("-wal"):
        with as_after_a_power_cut(bench.folder):
            bench.power_off()
    bench.power_off()
    return bench.folder / file


def require_right_decisions(bench):
    assert bench.face(live("ada")) == "revoked"
    assert bench.card("stranger") == "unknown_card"
    assert bench.card("bo") == "granted"
    assert bench.lock.grants[-1]["pseudonym"] == BO.pseudonym


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    ("synced", "file"),
    [*((True, file) for file in FILES), (False, "roster.json"), (False, "roster.copy")],
)
def test_each_file_in_turn(bench, synced, file, damage):
    DAMAGES[damage](after_a_day(bench, synced, file))
    bench.restart()
    assert ("journal_damaged" if file in JOURNAL_FILES else "roster_damaged") in bench.state.alarms
    require_right_decisions(bench)
    assert not list(chain_faults(bench.records()))
    bench.restart()
    require_right_decisions(bench)


@pytest.mark.parametrize("file", ["journal.sqlite3", "roster.json"])
def test_a_bit_that_flips_anywhere_admits_nobody_wrongly_and_keeps_nobody_out(bench, file):
    path, chance = after_a_day(bench, True, file), random.Random(file)
    used = [place for place, byte in enumerate(path.read_bytes()) if byte]
    for place in [*range(16, 24), *chance.sample(used, 40)]:
        with as_after_a_power_cut(bench.folder):
            flip(path, place, 1 << chance.randrange(8))
            bench.restart()
            for _ in range(2):  # some damage shows only at a write
                bench.wait(1)
            assert bench.face(live("ada")) == "revoked", place
            if bench.card("bo") == "journal_failed":
                bench.wait(1)
            assert bench.card("bo") == "granted", place
            bench.power_off()


def test_a_damaged_journal_is_kept_and_neither_a_lockdown_nor_a_spent_command_is_lost(bench):
    unlock = command("unlock", bench.clock.wall).payload()
    assert (bench.send(unlock), bench.order("lockdown")) == (None, None)
    bench.power_off()
    bench.journal_file.write_bytes(ruin := b"no database" * 100)
    bench.restart()
    (kept,) = bench.folder.glob("damaged-journal-*/journal.sqlite3")
    assert kept.read_bytes() == ruin
    assert bench.records()[0]["event"] == "journal_replaced"
    assert (bench.card("bo"), bench.send(unlock)) == ("lockdown", "busy")
    bench.wait(3600)
    assert (bench.order("end_lockdown"), bench.state.alarms) == (None, ())


def test_a_journal_that_is_deleted_under_a_running_door_loses_no_grant(bench):
    for file in bench.folder.glob("journal.sqlite3*"):
        file.unlink()
    assert bench.card("bo") == "granted"
    assert bench.records(granted=True) and "journal_damaged" in bench.state.alarms


def test_a_journal_that_opens_late_brings_back_what_it_remembered(bench):
    for _ in range(5):
        bench.face(spoof("ada"))
    bench.power_off()
    with closing(sqlite3.connect(bench.journal_file)) as other:
        other.execute("PRAGMA locking_mode = EXCLUSIVE")
        other.execute("BEGIN EXCLUSIVE")
        bench.restart()
        assert (bench.card("bo"), bench.state.alarms) == ("journal_failed", ("journal_failed",))
    bench.wait(1)
    assert (bench.face(live("ada")), bench.card("bo")) == ("too_many_attempts", "granted")
    assert len({record["journal"] for record in bench.records()}) == 1


def test_a_power_cut_between_the_rosters_files_keeps_the_revocation(bench):
    bench.sync_with_site()
    bench.offer(sealed(FIRST))
    earlier = {name: (bench.folder / name).read_bytes() for name in ("roster.json", "roster.copy")}
    bench.offer(sealed(SECOND))
    for unwritten in (["roster.json"], earlier):
        for name in unwritten:
            (bench.folder / name).write_bytes(earlier[name])
        bench.restart()
        require_right_decisions(bench)
        assert bench.state.roster_revision == SECOND.revision


@pytest.mark.parametrize(
    "templates",
    [
        {"newer-embedder": (pack_template(FACES["ada"]),)},
        {name: (*own, pack_template(FACES["ada"][:64])) for name, own in ADA.templates.items()},
    ],
)
def test_a_roster_whose_faces_are_unusable_still_revokes(bench, templates):
    people = person("ada", templates=templates), BO.model_copy(update={"revoked": True})
    bench.set_roster(Roster(version=2, people=people))
    assert (bench.card("bo"), bench.face(live("ada"))) == ("revoked", "unknown_person")
    assert (bench.state.alarms, bench.state.faces) == (("faces_unusable",), 0)


def test_only_the_door_can_sign_its_records_and_its_key_can_be_replaced(bench):
    bench.card("bo")
    key, record = bench.state.journal_key, bench.records()[-1]
    assert {signer_of(each) for each in bench.records()} == {key}
    edited = record | {"pseudonym": ADA.pseudonym}
    assert signer_of(edited | {"hash": hash_of(edited)}) is None
    (bench.folder / "journal.key").unlink()
    bench.restart()
    assert signer_of(bench.records()[-1]) == bench.state.journal_key != key
    assert not list(chain_faults(bench.records())) and not bench.state.alarms


@pytest.fixture
def upgraded(tmp_path):
    """On a state folder that release 0.1.0 wrote, in lockdown and with three attempts spent."""
    (folder := tmp_path / "state").mkdir()
    shutil.copy(RELEASED_STATE / "roster.json", folder)
    (folder / "roster.json").chmod(0o600)
    with closing(sqlite3.connect(folder / "journal.sqlite3")) as journal:
        journal.executescript((RELEASED_STATE / "journal.sql").read_text())
        before = [json.loads(text) for (text,) in journal.execute("SELECT record FROM records")]
    bench = Bench(tmp_path)
    yield bench, before
    bench.power_off()


def test_a_released_roster_and_journal_open_whole(upgraded):
    bench, before = upgraded
    assert bench.records()[: len(before)] == before and len(before) > 10
    assert (bench.state.people, bench.state.attempts_left, bench.state.lockdown) == (3, 7, True)
    assert bench.state.alarms == ("repeated_spoofs",)
    assert bench.order("end_lockdown") is None
    assert (bench.face(live("ada")), bench.card(CARDS["bo"])) == ("granted", "granted")
    assert not list(chain_faults(bench.records()))


def test_what_a_rollback_reads_keeps_its_released_form(upgraded):
    bench, _ = upgraded
    bench.sync_with_site()
    bench.set_devices(camera="camera_lost")
    held = bench.door.controller.roster
    bench.offer(sealed(revised(held).replaced(lockdown="drill")))
    memory, roster = bench.memory(), json.loads(bench.roster_file.read_text())
    assert (memory["alarms"], memory["lockdown"]) == (["repeated_spoofs"], True)
    assert memory["attempts_spent"]["face"] == 3
    assert memory["commands"].keys() == {"seen", "forgotten_until_s"}
    assert roster.get("format", 1) == 1 and "lockdown" not in roster
    assert bench.state.roster_refusal is None
