"""Bursts on disk, for tuning a site. They show visitors' faces."""

import logging
import shutil
from pathlib import Path

from shadegate.capture.burst import Burst
from shadegate.capture.burst_folder import write_burst

log = logging.getLogger(__name__)

MAX_RECORDINGS = 200


def recordings(folder: Path) -> list[Path]:
    """Oldest first. They are numbered, not dated, because a Pi's clock jumps."""
    return sorted(folder.glob("burst-" + "[0-9]" * 8))


def number_of(recording: Path) -> int:
    return int(recording.name.removeprefix("burst-"))


def save_whole(burst: Burst, folder: Path) -> None:
    """It appears whole or not at all, for its owner alone, and never in another's place."""
    draft = folder.with_name(".draft")  # one at a time, since only one process has the camera
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700, parents=True)
    write_burst(burst, draft)
    draft.rename(folder)


def record(burst: Burst, folder: Path) -> None:
    """A full or failing disk costs the recording, never the door."""
    try:
        kept = recordings(folder)
        number = number_of(kept[-1]) + 1 if kept else 1
        save_whole(burst, folder / f"burst-{number:08}")
        for old in kept[: 1 - MAX_RECORDINGS]:
            shutil.rmtree(old)
    except OSError as error:
        log.warning("cannot record the burst in %s: %s", folder, error.strerror)
