"""`shadegate record` on the virtual Pi."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from shadegate.camera import recording_session
from shadegate.capture.burst_folder import read_burst
from shadegate.cli import main
from shadegate.config import load_config
from shadegate.errors import ShadegateError
from shadegate_host.demo.cast import ENROLLED
from support.running_door import EXIT, toml
from support.visitors import staged


@pytest.fixture
def words(door, model_folder):
    if shutil.disk_usage(door.folder).free < 2 * recording_session.MIN_FREE_BYTES:
        pytest.skip("recording needs more room in the temporary folder")
    door.configure("door", entry=["face", "card"], model_folder=str(model_folder))
    door.configure("camera", max_frame_gap_ms=1000.0, record_to="elsewhere")
    door.configure("ring", max_on_s=3.0, pause_s=0.5)
    door.config_file.write_text(toml(door.tables))
    return ["record", "--config", str(door.config_file), "--out", str(door.folder / "out")]


def record(door, *words):
    done = subprocess.run(door.pi.command(*words), capture_output=True, text=True, check=False)
    assert "Traceback" not in done.stderr
    return done


def test_people_and_attacks_are_saved_privately_and_the_lock_never_moves(door, words, model_folder):
    door.set_switch(EXIT, True)
    lines = []
    for shown, label, count in ("live", "--live", 2), ("flat_print", "--attack=Print", 1):
        door.pi.show(door.pi.prepare(staged(model_folder, ENROLLED, shown)))
        done = record(door, *words, "--person", "Zoe\u0308", label, f"--bursts={count}")
        assert done.returncode == 0 and f"{count} of {count} saved" in done.stderr
        lines += map(json.loads, done.stdout.splitlines())
    out = door.folder / "out"
    bursts = [Path(line["burst"]) for line in lines]
    assert set(out.glob("*/*/*")) == set(bursts) and len(set(bursts)) == 3
    labels = [burst.parent.relative_to(out).as_posix() for burst in bursts]
    assert labels == ["live/zoë", "live/zoë", "print/zoë"]
    assert lines[-1]["verdict"] != "live"
    assert all(len(read_burst(burst).frames) == 8 for burst in bursts)
    assert not any(path.stat().st_mode & 0o077 for path in (out, *out.rglob("*")))
    assert not door.relay and not (door.folder / "elsewhere").exists()
    assert not any(map(door.pi.board.level, door.pi.conditions.ring_pins))


def test_it_refuses_while_the_daemon_runs(door, words):
    door.roster_file.unlink()
    door.start()
    done = record(door, *words, "--person", "ada", "--live")
    assert done.returncode == 2 and "systemctl stop shadegate" in done.stderr
    assert not (door.folder / "out").exists()
    assert not door.relay and door.stop() == 0


@pytest.fixture
def recording(door, words):
    """In this process, without the lock's loop."""
    with door.pi.installed():
        yield lambda folder: recording_session.RecordingSession(
            load_config(door.config_file), folder, print, print
        )


def test_it_ends_when_nobody_comes(recording, tmp_path, monkeypatch):
    monkeypatch.setattr(recording_session, "PATIENCE_S", 0.3)
    waiting = recording(tmp_path / "out")
    waiting.run(1)
    assert waiting.saved == 0


def test_a_disk_that_is_nearly_full_or_a_bad_folder_is_refused(recording, tmp_path, monkeypatch):
    with pytest.raises(ShadegateError, match=r"cannot be written .* check --out"):
        recording(tmp_path / "door.toml" / "live").run(1)
    monkeypatch.setattr(recording_session, "MIN_FREE_BYTES", 10**18)
    with pytest.raises(ShadegateError, match="room for its journal"):
        recording(tmp_path / "out").run(1)


@pytest.mark.parametrize("name", ["", "..", ".ada", "a/b", "/ada", "a\\b", "a\nb", "-a", "x" * 61])
@pytest.mark.parametrize("given", ["--live --person={}", "--person=ada --attack={}"])
def test_a_name_that_is_not_a_plain_folder_is_refused(name, given, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["record", "--config=x", "--out=x", *(each.format(name) for each in given.split())])
    assert "cannot name a folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("--attack=LIVE", "give --live"),
        ("--attack=live-2", "for live people"),
        ("--attack=Client", "for live people"),
        ("--live --bursts=0", "give 1 to"),
    ],
)
def test_a_doubtful_request_is_refused(given, cause, capsys):
    assert main(["record", "--config=x", "--out=x", "--person=ada", *given.split()]) == 2
    assert cause in capsys.readouterr().err
