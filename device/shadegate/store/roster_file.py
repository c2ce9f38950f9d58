"""The roster on disk."""

import os
import shutil
import tempfile
from pathlib import Path

from pydantic import ValidationError

from shadegate.access.format_1 import as_json, narrowed
from shadegate.access.roster import Roster
from shadegate.errors import ShadegateError, describe_invalid
from shadegate.strict import read_text, require_private

MAX_ROSTER_BYTES = 128 * 2**20


def load_roster(path: Path) -> Roster:
    return parse_roster(read_roster_text(path), path)


def read_roster_text(path: Path) -> str:
    require_private(path)
    return read_text(path, MAX_ROSTER_BYTES)


def parse_roster(content: str, path: Path) -> Roster:
    try:
        return Roster.from_json(content)
    except ValidationError as error:
        raise ShadegateError(
            f"{path} is not a valid roster ({describe_invalid(error)}); mend or replace it"
        ) from error


def as_format_1(roster: Roster) -> bytes:
    """For a door that runs release 0.1.0, or may be rolled back to it."""
    return as_json(narrowed(roster))


def save_roster(path: Path, roster: Roster) -> None:
    write_private(path, roster.model_dump_json(indent=1).encode())


def write_private(path: Path, content: bytes) -> None:
    """Replace a file whole or not at all, even if the power fails. Only its owner can read it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".staged-") as staging:
        staged = Path(staging, path.name)
        staged.touch(0o600)
        staged.write_bytes(content)
        _sync(staged)
        staged.replace(path)
    _sync(path.parent)


def remove_staged(folder: Path) -> None:
    """What a write that was cut off left behind may hold someone who has since been erased."""
    for staging in folder.glob(".staged-*"):
        shutil.rmtree(staging, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
