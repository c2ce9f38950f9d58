"""However training ends, it leaves no face behind, loses no model and does not hang."""

import errno
import json
import os
import shutil
import signal
import time
from functools import partial

import pytest

from shadegate.errors import ShadegateError
from shadegate.liveness.model_folder import deployable_files
from shadegate_host.cli import main
from shadegate_host.parallel import run_parallel
from support.site_models import site_model


def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(ShadegateError, match="a worker died"):
        run_parallel("Dying", [partial(os._exit, 1)])


def test_an_error_does_not_wait_for_the_other_jobs():
    with pytest.raises(ValueError, match="invalid literal"):
        run_parallel("Failing", [partial(int, "x"), *[partial(time.sleep, 3600)] * 5])


def test_sigterm_deletes_the_samples(tensorflow, tmp_path, monkeypatch):
    from shadegate_host.lab.training import train

    def terminated(_recipe, _split, _work, private):
        (private / "0.rows").touch()
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(train, "make_plan", terminated)
    before = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    status = main(["train", "lbp-gray", "--out", str(tmp_path), "--work", str(tmp_path / "work")])
    signal.signal(signal.SIGTERM, before)
    assert status == 130
    assert list((tmp_path / "work").iterdir()) == []


def test_a_killed_runs_samples_go_and_a_running_ones_stay(tensorflow, tmp_path):
    from shadegate_host.lab.training.storage import private_folder

    with private_folder(tmp_path) as running:
        (running / "0.rows").touch()
        killed = shutil.copytree(running, tmp_path / f"{running.name}-killed")
        with private_folder(tmp_path):
            assert (running.exists(), killed.exists()) == (True, False)
    assert list(tmp_path.iterdir()) == []


def draft(folder, *refusals):
    site_model(folder, "relief", refusals)
    for name in ("relief-float.tflite", "relief-weights.npz"):
        (folder / name).write_text(folder.name)
    return folder


def test_refused_models_never_push_out_the_last_good_one(tensorflow, tmp_path):
    from shadegate_host.lab.training.storage import install

    out = draft(tmp_path / "out")
    for name in ("first", "second"):
        install("relief", draft(tmp_path / name, name), out)
    assert json.loads((out / "relief.json").read_text())["vetting"]["refusals"] == ["second"]
    assert deployable_files(out / "previous")


def test_a_full_disk_leaves_the_old_model_whole(tensorflow, tmp_path, monkeypatch):
    from shadegate_host.lab.training.storage import install

    out, new, copy = draft(tmp_path / "out"), draft(tmp_path / "new"), shutil.copy
    before = {path: path.read_bytes() for path in out.iterdir()}

    def filling(path, folder):
        if path.suffix == ".npz":
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(path, folder)

    monkeypatch.setattr(shutil, "copy", filling)
    with pytest.raises(OSError, match="No space"):
        install("relief", new, out)
    assert {path: path.read_bytes() for path in out.iterdir()} == before
