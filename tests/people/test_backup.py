import os
import shutil
import signal
import sqlite3
from contextlib import closing
from hashlib import sha256
from unittest import mock

import pytest

from shadegate.link.sealing import SecretKey
from shadegate.liveness.model_folder import deployable_files
from shadegate_host.site import backup
from shadegate_host.site.backup import CHUNK_BYTES, MAGIC, SALT_BYTES, SEALED_CHUNK_BYTES
from shadegate_host.site.service import Site
from support.host import make_site
from support.site_models import site_model


@pytest.fixture
def quick_key(monkeypatch):
    """In place of scrypt, which is slow by design."""
    monkeypatch.setattr(backup, "_key", lambda text, _: SecretKey(sha256(text.encode()).digest()))


@pytest.fixture
def run(host, tmp_path):
    make_site(tmp_path / "site")
    (tmp_path / "site/doors").mkdir()
    (tmp_path / "site/doors/large").write_bytes(os.urandom(2 * CHUNK_BYTES))

    def run(command, site, passphrase="a long passphrase"):
        (secret := tmp_path / "secret").write_text(passphrase)
        file = tmp_path / "backup"
        return host(command, file, "--site", tmp_path / site, "--passphrase-file", secret)

    return run


def test_every_file_returns_and_an_open_archive_is_whole(run, tmp_path):
    with closing(sqlite3.connect(tmp_path / "site/audit.sqlite3")) as archive:
        archive.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 7")
        assert run("backup", "site", "\ufeffa long passphrase\r\n").status == 0
    assert b"surname" not in (tmp_path / "backup").read_bytes()
    assert run("restore", "new").status == 0
    for name in "site.key", "site.toml", "doors/large":
        old, new = tmp_path / "site" / name, tmp_path / "new" / name
        assert old.read_bytes() == new.read_bytes()
    assert not (tmp_path / "new/site.key").stat().st_mode & 0o077
    with closing(sqlite3.connect(tmp_path / "new/audit.sqlite3")) as archive:
        assert archive.execute("SELECT * FROM t").fetchall() == [(7,)]


def test_a_sites_liveness_models_can_be_deployed_after_a_restore(run, tmp_path, quick_key):
    before = deployable_files(site_model(tmp_path / "site/liveness", "relief"))
    assert run("backup", "site").status == run("restore", "new").status == 0
    after = deployable_files(tmp_path / "new/liveness")
    assert [file.read_bytes() for file in after] == [file.read_bytes() for file in before]


def test_a_linked_folder_is_saved_too(run, tmp_path, quick_key):
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys/ca.key").write_text("the only copy")
    (tmp_path / "site/tls").symlink_to("../keys")
    (tmp_path / "site/loop").symlink_to(".")
    assert (run("backup", "site").status, run("restore", "new").status) == (0, 0)
    assert (tmp_path / "new/tls/ca.key").read_text() == "the only copy"
    assert not (tmp_path / "new/loop").exists()


def test_nothing_is_overwritten_and_nothing_is_half_restored(run, tmp_path, quick_key):
    assert "12 characters" in run("backup", "site", "short").said
    run("backup", "site")
    assert "exists" in run("backup", "site").said
    assert "not empty" in run("restore", "site").said
    assert "passphrase is wrong" in run("restore", "new", "another passphrase").said
    os.truncate(tmp_path / "backup", len(MAGIC) + SALT_BYTES + SEALED_CHUNK_BYTES)
    assert run("restore", "new").status == 2
    assert {path.name for path in tmp_path.iterdir()} == {"site", "backup", "secret"}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(
    ("command", "site", "step"),
    [
        ("backup", "site", "shutil.copyfileobj"),
        ("backup", "site", "os.fsync"),
        ("restore", "new", "pathlib.Path.rename"),
    ],
)
def test_a_signal_leaves_nothing_behind(run, tmp_path, quick_key, stop, command, site, step):
    (tmp_path / "secret").touch()
    if command == "restore":
        run("backup", "site")
    before = set(tmp_path.rglob("*"))
    with mock.patch(step, lambda *_: signal.raise_signal(stop)):
        assert run(command, site).status == 130
    assert set(tmp_path.rglob("*")) == before


def test_a_backup_that_is_killed_outright_leaves_no_plain_copy(run, tmp_path, quick_key):
    before, seen = set(tmp_path.rglob("*")) | {tmp_path / "secret"}, []
    copy = shutil.copyfileobj

    def looking(*streams):
        seen.append(set(tmp_path.rglob("*")) - before)
        copy(*streams)

    with mock.patch("shutil.copyfileobj", looking):
        assert run("backup", "site").status == 0
    assert seen and not any(seen)
    assert run("restore", "new").status == 0
    assert Site(tmp_path / "new").roster() == Site(tmp_path / "site").roster()
