"""Where training writes: a private folder for a site's faces, and the model's own folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate.liveness.model_folder import manifest_path, network_path, read_manifest
from shadegate_host.lab.training.weights import weights_path

_PRIVATE = "private-"


@contextmanager
def private_folder(work: Path) -> Iterator[Path]:
    """It is deleted at the end, or by the next run if this one is killed or loses power."""
    work.mkdir(parents=True, exist_ok=True)
    for folder in work.glob(f"{_PRIVATE}*"):
        # An empty one may be another run's, made and not yet locked.
        with suppress(OSError):
            if any(folder.iterdir()):
                with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(folder)
    with (
        tempfile.TemporaryDirectory(prefix=_PRIVATE, dir=work) as name,
        _locked(Path(name), fcntl.LOCK_SH),
    ):
        yield Path(name)


@contextmanager
def _locked(folder: Path, manner: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, manner)
        yield
    finally:
        os.close(descriptor)


def model_files(folder: Path, model: str) -> list[Path]:
    networks = [network_path(folder, model, "int8"), network_path(folder, model, "float")]
    return [*networks, weights_path(folder, model), manifest_path(folder, model)]


def install(model: str, draft: Path, out: Path) -> None:
    """The model that this one replaces is kept, unless it was refused and an earlier one was not.

    Everything is copied before anything is replaced, so that a full disk harms no model.
    """
    previous = out / "previous"
    with tempfile.TemporaryDirectory(prefix=".new-", dir=out) as name:
        moves = _staged(model_files(draft, model), Path(name) / "new", out)
        olds = [path for path in model_files(out, model) if path.exists()]
        if olds and (_may_go_on_a_door(out, model) or not _may_go_on_a_door(previous, model)):
            previous.mkdir(exist_ok=True)
            moves = _staged(olds, Path(name) / "old", previous) + moves
        for staged, final in moves:
            staged.replace(final)


def _staged(paths: list[Path], stage: Path, home: Path) -> list[tuple[Path, Path]]:
    stage.mkdir()
    return [(Path(shutil.copy(path, stage)), home / path.name) for path in paths]


def _may_go_on_a_door(folder: Path, model: str) -> bool:
    try:
        return not read_manifest(manifest_path(folder, model)).refusals
    except ShadegateError:
        return False
