import numpy as np

from shadegate.camera import recorder
from shadegate.capture.burst import Burst, Frame
from shadegate.capture.burst_folder import read_burst
from shadegate.segments import HALVES, UNLIT


def burst_of(level):
    pixels = np.full((4, 4, 3), level, np.uint16)
    return Burst((Frame(pixels, UNLIT), Frame(pixels, HALVES[0])))


def test_only_the_latest_bursts_are_kept_and_only_their_owner_reads_them(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_RECORDINGS", 3)
    (tmp_path / "burst-of-my-own").mkdir()
    for level in range(5):
        recorder.record(burst_of(level), tmp_path)
    kept = recorder.recordings(tmp_path)
    assert [read_burst(folder).frames[0].pixels.max() for folder in kept] == [2, 3, 4]
    assert not any(folder.stat().st_mode & 0o077 for folder in kept)
    assert (tmp_path / "burst-of-my-own").exists()


def test_a_folder_that_cannot_be_written_is_only_a_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    recorder.record(burst_of(0), tmp_path / "file")
    assert "cannot record" in caplog.text
