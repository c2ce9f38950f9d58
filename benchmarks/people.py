"""Imports, a revocation and the service's calls, at a site of 20,000 people and at a tenth of it.

Commands are timed whole, from their start, as processor time. The templates are made up.
"""

import io
import resource
import subprocess
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest import mock

from benchmarks.made_site import ENVIRONMENT
from benchmarks.search import made_up_faces
from benchmarks.site_tools import HOST
from shadegate_host.cli import main
from shadegate_host.photos.portraits import PortraitReader
from shadegate_host.site.enrolment.edits import add_person, edit_person
from shadegate_host.site.enrolment.photos import embedder_id
from shadegate_host.site.enrolment.request import Sample
from shadegate_host.site.history import Actor
from shadegate_host.site.person import Face
from shadegate_host.site.service import Site
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.rows import read_cells
from shadegate_host.weights.obtain import obtain_models

PEOPLE, RUNS = 20_000, 3
NO_DOOR_HAS_IT = 1  # the status of a change at a site without doors, which ends before any sync
ACTOR = Actor("benchmark", "benchmark")


def measure() -> dict[str, float]:
    obtain_models()
    figures: dict[str, float] = {}
    for people, suffix in (PEOPLE // 10, "_tenth_s"), (PEOPLE, "_s"):
        with TemporaryDirectory() as name:
            figures |= {key + suffix: x for key, x in _commands(Path(name), people).items()}
            if people == PEOPLE:
                figures |= _calls(Site(Path(name, "site")))
    return figures


def _commands(folder: Path, people: int) -> dict[str, float]:
    site = folder / "site"
    _enrol_with_photos(folder, people)
    unchanged = [_cpu_s("enrol", _table(folder, people, 2990), "--site", site) for _ in range(RUNS)]
    changed = [
        _cpu_s("enrol", _table(folder, people, 2991 + run), "--site", site) for run in range(RUNS)
    ]
    cards = _table(folder, people, 2990, has_photos=False)
    first = [_cpu_s("enrol", cards, "--site", folder / f"new-{run}") for run in range(RUNS)]
    revoke = [
        _cpu_s("people", "revoke", f"Person {run}", "--site", site, status=NO_DOOR_HAS_IT)
        for run in range(RUNS)
    ]
    return {
        "import_unchanged": median(unchanged),
        "import_changed": median(changed),
        "import_first": median(first),
        "revoke": median(revoke),
    }


def _calls(site: Site) -> dict[str, float]:
    """Of the kinds that a server makes."""
    faces = iter(made_up_faces(PEOPLE + RUNS)[PEOPLE:])

    def add(run: int) -> None:
        row = read_cells({"id": f"n{run}", "name": "New", "consent": "2025-01-31"}, Conventions())
        sample = Sample(Face(embedder_id(), f"new-{run}"), next(faces).astype("<f4").tobytes())
        add_person(site, row, ACTOR, [sample])

    def cancel_card(run: int) -> None:
        edit_person(site, f"p{100 + run}", read_cells({"cards": ""}, Conventions()), ACTOR)

    calls: list[Callable[[int], object]] = [
        lambda run: site.people(f"son {run}", "staff", "active", limit=50),
        lambda run: site.people(standing="active", offset=PEOPLE - 100, limit=50),
        lambda run: site.history(limit=50),
        lambda run: site.set_rules(ACTOR, groups={"staff": [f"door-{run}"]}),
        cancel_card,
    ]
    return {"site_call_ms": max(map(_call_ms, calls)), "site_add_face_ms": _call_ms(add)}


def _call_ms(call: Callable[[int], object]) -> float:
    times_s = []
    for run in range(RUNS):
        began_s = time.process_time()
        call(run)
        times_s.append(time.process_time() - began_s)
    return median(times_s) * 1e3


def _table(folder: Path, people: int, last_year: int, has_photos: bool = True) -> Path:
    lines = ["id,name,cards,groups,valid_until,photo,consent,entry"]
    for n in range(people):
        face = f"{n}.jpg,2025-01-31," if has_photos else ",,card"
        lines.append(f"p{n},Person {n},{10**7 + n},staff,{last_year}-{n % 12 + 1:02}-28,{face}")
    (table := folder / "staff.csv").write_text("\n".join(lines))
    return table


def _enrol_with_photos(folder: Path, people: int) -> None:
    for number in range(people):
        (folder / f"{number}.jpg").write_text(str(number))
    faces = made_up_faces(people)
    with (
        mock.patch.object(PortraitReader, "embed", lambda _, content: faces[int(content)]),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        mock.patch("logging.Logger.handle"),
    ):
        if main(["enrol", str(_table(folder, people, 2990)), "--site", str(folder / "site")]):
            raise RuntimeError("enrol refused some of the table")


def _cpu_s(*words: str | Path, status: int = 0) -> float:
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([HOST, *words], env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(f"{words[0]} failed:\n{done.stderr[-2000:]}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s
