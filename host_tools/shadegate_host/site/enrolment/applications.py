"""One person's request to be enrolled or changed: their rows, read and with photos attached."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from shadegate.access.roster import Roster, Rules, pack_template
from shadegate_host.photos.photo import SUFFIXES
from shadegate_host.photos.portraits import PortraitReader, read_each, read_photo
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.days import DateOrder
from shadegate_host.site.tables.columns import Column, read_fields
from shadegate_host.site.tables.table import Row

MAX_PHOTOS = 20


class Sample(NamedTuple):
    origin: str  # a digest of the photo, or LIVE
    template: str


@dataclass
class Application:
    id: str
    rows: list[int] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    photos: list[Path] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    refusal: RefusedError | None = None
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def refusable(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as refusal:
            self.refusal = self.refusal or refusal


def read_applications(
    rows: Sequence[Row], folder: Path, rules: Rules, order: DateOrder | None
) -> list[Application]:
    """Rows with one id are one person with several photos."""
    by_id: defaultdict[str | int, list[Row]] = defaultdict(list)
    for row in rows:
        by_id[" ".join(row.cells["id"].split()) or row.number].append(row)
    applications, album = [], _Album(folder)
    for key, own in by_id.items():
        application = Application(key if isinstance(key, str) else "", [row.number for row in own])
        with application.refusable():
            cells = _joined(own)
            application.fields = read_fields(cells, rules, order)
            application.photos = album.find(cells["photo"])
        applications.append(application)
    return applications


def add_samples(applications: Sequence[Application], roster: Roster, model_id: str) -> None:
    """Photos that the roster already has from the same person are not looked at again."""

    def sample(reader: PortraitReader, job: tuple[Application, Path]) -> Sample:
        application, path = job
        content = read_photo(path)
        origin = hashlib.sha256(content).hexdigest()[:16]
        known = dict(samples_of(roster, application.id, model_id))
        return Sample(origin, known.get(origin) or pack_template(reader.embed(content)))

    jobs = [(each, path) for each in applications if not each.refusal for path in each.photos]
    for (each, path), result in zip(jobs, read_each(jobs, sample), strict=True):
        if isinstance(result, RefusedError):
            each.refusal = each.refusal or RefusedError(result.reason, f"{path} {result}")
        elif result not in each.samples:
            each.samples.append(result)


def samples_of(roster: Roster, person_id: str, model_id: str) -> list[Sample]:
    if not (person := roster.by_id.get(person_id)):
        return []
    templates = person.templates.get(model_id, ())
    origins = person.origins.get(model_id) or ["unknown"] * len(templates)
    return list(map(Sample, origins, templates))


def _joined(rows: Sequence[Row]) -> dict[Column, str]:
    if any(row.overflows for row in rows):
        raise RefusedError("bad_value", "there are more cells than titles; quote any with a comma")
    cells: dict[Column, str] = {}
    for column in rows[0].cells:
        texts = list(dict.fromkeys(row.cells[column] for row in rows if row.cells[column]))
        if len(texts) > 1 and column != "photo":
            raise RefusedError(
                "repeated_id", f"these rows share an id but differ in {column}; make them agree"
            )
        cells[column] = "\n".join(texts)
    return cells


class _Album:
    """Finds files by names that were typed on Windows or a Mac, where case does not count."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._listing = folder, cache(_listing)

    def find(self, cell: str) -> list[Path]:
        """A cell names files or folders, with ; or | or a new line between them."""
        try:
            paths = [path for line in cell.splitlines() for path in self._named(line)]
        except (OSError, ValueError) as error:
            raise RefusedError("no_photo", f"{cell[:200]!r} cannot be opened; check it") from error
        if len(paths := list(dict.fromkeys(paths))) > MAX_PHOTOS:
            raise RefusedError(
                "bad_value", f"there are {len(paths)} photos; give up to {MAX_PHOTOS}"
            )
        return paths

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
