import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from shadegate.errors import ShadegateError
from shadegate.store.journal import Journal
from shadegate.store.records import Event, Record, chain_faults, hash_of

EVENT = Event(event="exit_button", time=datetime(2027, 3, 1, tzinfo=UTC), time_trusted=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "journal.sqlite3"


@pytest.fixture
def journal(path):
    with closing(Journal(path, "front", capacity=10)) as opened:
        yield opened


def records(journal):
    return [json.loads(text) for _, text in journal.read(1, 100)]


def test_the_chain_and_the_memory_run_on_after_a_restart(journal, path):
    journal.commit([EVENT] * 2, {"lockdown": True})
    with closing(Journal(path, "front")) as reopened:
        assert reopened.commit([EVENT], {})[1] == 3
        assert reopened.recall() == {"lockdown": True}
    assert not list(chain_faults(records(journal)))
    assert len({Record.model_validate_json(text).journal for _, text in journal.read(1, 9)}) == 1


def test_a_full_journal_drops_its_oldest_and_still_verifies(journal):
    journal.commit([EVENT] * 25, {})
    assert [record["seq"] for record in records(journal)] == list(range(16, 26))
    assert not list(chain_faults(records(journal)))


def test_a_commit_that_runs_out_of_room_leaves_no_trace_and_no_gap(journal):
    journal.commit([EVENT], {})
    journal._database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(ShadegateError, match="disk is full"):
        journal.commit([EVENT] * 100, {"lockdown": False})
    journal._database.execute("PRAGMA max_page_count = 1000")
    assert journal.commit([EVENT], {})[1] == 2
    assert journal.recall() == {}


def test_every_kind_of_change_breaks_the_chain(journal):
    journal.commit([EVENT] * 3, {})
    first, second, third = records(journal)
    edited = second | {"event": "locked"}
    assert list(chain_faults([first, edited, third])) == [(2, "altered")]
    rehashed = edited | {"hash": hash_of(edited)}
    assert list(chain_faults([first, rehashed, third])) == [(3, "broken_link")]
    assert list(chain_faults([first, third])) == [(3, "gap")]
    posing = second | {"seq": 1}
    assert list(chain_faults([posing | {"hash": hash_of(posing)}])) == [(1, "broken_link")]


def test_only_the_owner_can_read_it(journal, path):
    journal.commit([EVENT], {})
    files = [path.parent, *path.parent.iterdir()]
    assert len(files) == 4
    assert not any(file.stat().st_mode & 0o077 for file in files)


def test_a_damaged_file_is_named_and_left_as_it_is(path):
    path.parent.mkdir()
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(ShadegateError, match=r"journal\.sqlite3.*not a database"):
        Journal(path, "front")
    assert path.read_bytes() == b"not a database" * 100


def test_a_later_format_is_refused(journal, path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(ShadegateError, match="has format 2"):
        Journal(path, "front")
