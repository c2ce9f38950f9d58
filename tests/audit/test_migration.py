import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.journals import decision, edit, write

FORMAT_1 = """
CREATE TABLE journals (id INTEGER PRIMARY KEY, door TEXT, journal TEXT, UNIQUE (door, journal));
CREATE TABLE records (source INTEGER, seq INTEGER, record BLOB, UNIQUE (source, seq));
CREATE TABLE rivals (source INTEGER, seq INTEGER, record BLOB, UNIQUE (source, seq));
PRAGMA application_id = 1397245761;
PRAGMA user_version = 1;
"""
KILLED_AT_A_STEP = """
import os, sqlite3, sys
from pathlib import Path
from shadegate_host.site.audit.archive import open_archive

def connect(*arguments, real=sqlite3.connect, **options):
    database = real(*arguments, **options)
    database.execute("PRAGMA cache_size = 1")  # so that changed pages reach the file
    database.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), 9))
    return database

sqlite3.connect = connect
open_archive(Path(sys.argv[1])).__enter__()
"""


def keep(archive, table, source, journal, from_seq=1):
    for seq, text in edit(journal, "SELECT * FROM records WHERE seq >= ?", from_seq):
        edit(archive, f"INSERT INTO {table} VALUES (?, ?, ?)", source, seq, text.encode())
    query = "SELECT record ->> 'door', record ->> 'journal' FROM records"
    edit(archive, "REPLACE INTO journals VALUES (?, ?, ?)", source, *edit(journal, query)[0])


@pytest.fixture
def old(site, tmp_path):
    with closing(sqlite3.connect(path := site / "audit.sqlite3")) as database:
        database.executescript(FORMAT_1)
    for source, door in enumerate(("front", "back"), 1):
        keep(path, "records", source, write(tmp_path / door, map(decision, range(9)), None, door))
    return path


def test_a_released_archive_opens_whole_and_goes_on(host, site, old, tmp_path):
    before = sorted(edit(old, "SELECT source, seq, record FROM records"))
    result = host("audit", "--site", site, "--offline", "--person", "bo")
    assert (result.status, len(result.lines)) == (0, 18)
    assert sorted(edit(old, "SELECT source, seq, record FROM records")) == before
    result = host("audit", "--site", site, "--journal", write(tmp_path / "front", [decision(9)]))
    assert (result.status, len(result.lines)) == (0, 10)


def test_its_rivals_and_its_damage_are_kept(host, site, old, tmp_path):
    image = shutil.copy(tmp_path / "front", tmp_path / "image")
    edit(image, "DELETE FROM records WHERE seq > 7")
    keep(old, "rivals", 1, write(image, [decision(30), decision(31)], None), from_seq=8)
    edit(old, "UPDATE records SET record = 'noise' WHERE (source, seq) = (2, 9)")
    result = host("audit", "--site", site, "--offline")
    assert "from record 8: 2 differ" in result.said and "back: record 9 cannot be" in result.said
    assert len(result.lines) == 19 and len(edit(old, "SELECT * FROM rivals")) == 2


@pytest.mark.parametrize("step", ["INSERT INTO records", "CREATE INDEX by_kind", "COMMIT"])
def test_a_migration_that_is_killed_loses_nothing(host, site, old, step):
    assert subprocess.run([sys.executable, "-c", KILLED_AT_A_STEP, old, step]).returncode == -9
    assert edit(old, "PRAGMA user_version") == [(1,)]
    result = host("audit", "--site", site, "--offline")
    assert (result.status, len(result.lines)) == (0, 18)


def test_an_archive_that_may_only_be_read_is_left_as_it_is(host, old, monkeypatch):
    before = old.read_bytes()
    monkeypatch.setattr(os, "access", lambda path, _mode: path != old)
    assert len(host("audit", "--archive", old, "--offline").lines) == 18
    assert old.read_bytes() == before
