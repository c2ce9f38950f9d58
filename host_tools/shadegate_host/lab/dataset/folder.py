"""List the bursts, photos and videos of a labelled folder, passing over anything else."""

import logging
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shadegate.capture.burst_folder import INDEX_NAME
from shadegate.capture.labels import LIVE as LIVE
from shadegate.capture.labels import means_live
from shadegate.capture.video import VIDEO_SUFFIXES
from shadegate.errors import ShadegateError
from shadegate.liveness.features import Role
from shadegate_host.photos.files import SUFFIXES as PHOTO_SUFFIXES

log = logging.getLogger(__name__)

MAX_RECORDINGS, MAX_DEPTH = 2_000_000, 12

Medium = Literal["burst", "photo", "video"]
_MEDIA: dict[Role, tuple[Medium, ...]] = {
    "relief": ("burst",),
    "pair": ("burst", "video"),
    "texture": ("burst", "photo", "video"),
}


@dataclass(frozen=True, slots=True)
class Recording:
    label: str
    person: str | None  # none for a file that lies in no person's folder
    medium: Medium
    path: str  # lighter than a Path, and there may be millions


def list_recordings(folder: Path, role: Role) -> list[Recording]:
    """Return those that a model of this role can read: some live, and some attacks."""
    if not folder.is_dir():
        raise ShadegateError(f"{folder} is not a folder")
    recordings = []
    for recording in walk(folder):
        if recording.medium in _MEDIA[role]:
            recordings.append(recording)
        if len(recordings) > MAX_RECORDINGS:
            raise ShadegateError(f"{folder} holds over {MAX_RECORDINGS:,} recordings; use a part")
    labels = sorted({recording.label for recording in recordings})
    if LIVE not in labels or len(labels) < 2:
        raise ShadegateError(
            f"{folder} needs {' or '.join(f'{medium}s' for medium in _MEDIA[role])} under "
            "live/<person>/ and under at least one <attack name>/<person>/; "
            f"found them under {', '.join(labels[:9]) or 'none'}"
        )
    return recordings


def walk(top: Path) -> Iterator[Recording]:
    visited, grouping = set(), _folders_of_kinds(top)
    for folder, children, names in os.walk(top, onerror=_warn, followlinks=True):
        parts, real = Path(folder).relative_to(top).parts, os.path.realpath(folder)
        if len(parts) > MAX_DEPTH:
            raise ShadegateError(f"{folder} lies over {MAX_DEPTH} folders deep; move it up")
        is_new = real not in visited
        visited.add(real)
        is_burst = bool(parts) and INDEX_NAME in names
        children[:] = sorted(filter(_is_visible, children)) if is_new and not is_burst else []
        if not (parts and is_new):
            continue
        if parts[0] in grouping and len(parts) > 1:
            parts = (f"{parts[0]}/{parts[1]}", *parts[2:])
        label, person = _label(parts[0]), _folded(parts[1]) if len(parts) > 1 else None
        if is_burst:
            yield Recording(label, person if len(parts) > 2 else None, "burst", folder)
            continue
        for name in sorted(filter(_is_visible, names)):
            if medium := _medium(name):
                yield Recording(label, person, medium, f"{folder}{os.sep}{name}")


def _warn(error: OSError) -> None:
    log.warning("passed over %s: %s", error.filename, error.strerror)


def _folders_of_kinds(top: Path) -> set[str]:
    """Name those that hold `<kind>/<person>/`. Split by kind, a face would be in two parts."""
    lives = [folder for folder in _folders_in(top) if means_live(folder.name)]
    people = {_folded(person.name) for live in lives for person in _folders_in(live)}
    found = set()
    for attack in set(_folders_in(top)).difference(lives):
        kinds = _folders_in(attack)
        if not any(_folded(kind.name) in people or kind.name.isdigit() for kind in kinds) and any(
            _folded(one.name) in people for kind in kinds for one in _folders_in(kind)
        ):
            found.add(attack.name)
    return found


def _folders_in(folder: Path) -> list[Path]:
    """Return those that are not bursts."""
    children = filter(_is_visible, next(os.walk(folder), ("", list[str](), []))[1])
    return [
        folder / name for name in children if not os.access(folder / name / INDEX_NAME, os.F_OK)
    ]


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX", "@eaDir"))


def _medium(name: str) -> Medium | None:
    suffix = Path(name).suffix.lower()
    return "photo" if suffix in PHOTO_SUFFIXES else "video" if suffix in VIDEO_SUFFIXES else None


def _folded(name: str) -> str:
    name = os.fsencode(name).decode(errors="backslashreplace")  # old archives are not UTF-8
    return unicodedata.normalize("NFC", name).strip().casefold()


def _label(name: str) -> str:
    return LIVE if means_live(name) else _folded(name)
