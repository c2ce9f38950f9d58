"""Finds the photos that a row names, and makes templates of those that are new."""

import hashlib
import os
import re
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from shadegate_host.photos.files import SUFFIXES
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.enrolment.request import EnrolmentRequest, Sample
from shadegate_host.site.person import Face

if TYPE_CHECKING:
    from shadegate_host.photos.portraits import PortraitReader

MAX_PHOTOS = 20
_FAULTS_OF_THE_FILE = "no_photo", "unreadable_photo"


class PhotoJob(NamedTuple):
    request: EnrolmentRequest
    is_wanted: Callable[[Face], bool]  # whether a template must be made for it


class _Read(NamedTuple):
    sample: Sample
    problem: RefusedError | None = None


def embedder_id() -> str:
    # The libraries for faces take longer to load than most changes take, so only photos load them.
    from shadegate.identity.entry import embedder_entry

    return embedder_entry().id


def sample_of(content: bytes, reader: "PortraitReader | None" = None) -> Sample:
    """Of an uploaded photo. Raises RefusedError if it cannot be enrolled."""
    from shadegate_host.photos.portraits import PortraitReader

    embedding = (reader or PortraitReader()).embed(content)
    return Sample(_face_of(content), embedding.astype("<f4").tobytes())


def find_files(requests: Iterable[EnrolmentRequest], folder: Path) -> None:
    album = Album(folder)
    for request in requests:
        try:
            request.files = album.find(request.row.values["photo"])
        except RefusedError as refusal:
            request.photo_error = refusal.with_traceback(None)


def add_enrolled_samples(
    requests: Iterable[EnrolmentRequest], enrolled: Mapping[tuple[str, str], str], model: str
) -> list[EnrolmentRequest]:
    """Returns those that have a file which is not known to be enrolled already."""
    others = []
    for request in requests:
        origins = {
            stamp: enrolled.get((request.row.id, stamp), "") for stamp in request.files.values()
        }
        if all(origins.values()):
            request.samples = [Sample(Face(model, x), None) for x in set(origins.values())]
        else:
            others.append(request)
    return others


def add_samples(jobs: Sequence[PhotoJob], digests: Mapping[str, str]) -> None:
    """A file is not even read if `digests` has its stamp, and no template is wanted of it."""
    model = embedder_id()
    unread: list[tuple[PhotoJob, str, str]] = []
    for job in jobs:
        request = job.request
        for path, stamp in request.files.items():
            if stamp in digests and not job.is_wanted(face := Face(model, digests[stamp])):
                _add(request, stamp, Sample(face, None))
            else:
                unread.append((job, path, stamp))
    if unread:
        _read_all(unread)


def _read_all(files: list[tuple[PhotoJob, str, str]]) -> None:
    from shadegate_host.photos.portraits import read_each

    problems: list[tuple[EnrolmentRequest, RefusedError]] = []
    usable = {id(job.request) for job, _, _ in files if job.request.samples}
    for (job, path, stamp), result in zip(files, read_each(files, _read), strict=True):
        problem = result if isinstance(result, RefusedError) else result.problem
        if not isinstance(result, RefusedError):
            _add(job.request, stamp, result.sample)
        if problem:
            problems.append((job.request, RefusedError(problem.reason, f"{path} {problem}")))
        else:
            usable.add(id(job.request))
    for request, problem in problems:
        if id(request) in usable and problem.reason not in _FAULTS_OF_THE_FILE:
            request.notes.append(f"one photo is left out: {problem}")
        else:
            request.photo_error = request.photo_error or problem


def _read(reader: "PortraitReader", file: tuple[PhotoJob, str, str]) -> _Read:
    from shadegate_host.photos.portraits import read_photo

    job, path, _ = file
    face = _face_of(content := read_photo(Path(path)))
    try:
        return _Read(sample_of(content, reader) if job.is_wanted(face) else Sample(face, None))
    except RefusedError as refusal:  # a new error, since this one's traceback holds the pixels
        return _Read(Sample(face, None), RefusedError(refusal.reason, str(refusal)))


def _add(request: EnrolmentRequest, stamp: str, sample: Sample) -> None:
    request.stamps[stamp] = sample.face.origin
    if all(other.face != sample.face for other in request.samples):
        request.samples.append(sample)


def _face_of(content: bytes) -> Face:
    return Face(embedder_id(), hashlib.sha256(content).hexdigest()[:16])


class Album:
    """Finds files by names that were typed on Windows or a Mac, where case does not count."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._listing = folder, cache(_listing)
        self._prefix = "" if folder == Path() else f"{folder}/"

    def find(self, lines: Collection[str]) -> dict[str, str]:
        """Each file's stamp, by its path. A line names files or folders, with ; or | between."""
        files: dict[str, str] = {}
        try:
            for line in lines:
                # Most lines name one file exactly, and pathlib would take most of an import's time.
                if stamp := _stamp(path := line if line.startswith("/") else self._prefix + line):
                    files[path] = stamp
                else:
                    files |= {str(path): _stamp(str(path)) for path in self._named(line)}
        except (OSError, ValueError) as error:
            raise RefusedError("no_photo", f"{line[:200]!r} cannot be opened; check it") from error
        if len(files) > MAX_PHOTOS:
            raise RefusedError(
                "bad_value", f"there are {len(files)} photos; give up to {MAX_PHOTOS}"
            )
        if missing := [path for path, stamp in files.items() if not stamp]:
            raise RefusedError("no_photo", f"{missing[0]} is not there; check its name")
        return files

    def _named(self, line: str) -> Iterator[Path]:
        names = [name.strip() for name in re.split("[;|]", line) if name.strip()]
        with suppress(OSError):  # the whole line may be too long for one name
            names = [line] if len(names) > 1 and self._resolve(line).exists() else names
        for path in map(self._resolve, names):
            yield from _pictures_in(path) if path.is_dir() else [path]

    def _resolve(self, name: str) -> Path:
        path = self._folder
        for part in Path(name.replace("\\", "/")).parts:
            exact = path / part
            alike = [] if exact.exists() else self._listing(path).get(_folded(part), [])
            path = alike[0] if len(alike) == 1 else exact
        return path


def _stamp(path: str) -> str:
    """Another whenever the content may be another, and empty if it is not a file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ""
    numbers = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return " ".join(map(str, numbers)) if stat.S_ISREG(status.st_mode) else ""


def _listing(folder: Path) -> dict[str, list[Path]]:
    names = defaultdict(list)
    for path in folder.glob("*"):
        names[_folded(path.name)].append(path)
    return names


def _pictures_in(folder: Path) -> list[Path]:
    pictures = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    if not pictures:
        raise RefusedError("no_photo", f"the folder {folder} holds no photo; put one there")
    return pictures


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
