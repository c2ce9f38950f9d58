"""The host's commands for a site.

`measure` times the two that have a budget. `python -m benchmarks.site_tools` times them all, at a
usual size and at ten times that.
"""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks.broker import mosquitto
from benchmarks.made_site import DOOR, ENVIRONMENT, SiteDoor, crowd, make_site
from shadegate.store.journal import Journal
from shadegate.store.records import Event
from shadegate_host.site.service import Site

HOST = Path(sys.executable).with_name("shadegate-host")
JOURNAL_NAME = "journal.sqlite3"
PEOPLE, DOORS, EVENTS, BACKLOG = 1000, 20, 100_000, 2000  # the usual size
LOOK_EVERY_S = 0.01
MB = 1e6


class Cost(NamedTuple):
    wall_s: float
    peak_mb: float


def measure() -> dict[str, float]:
    with _site(10 * PEOPLE) as site, _door_of(site):
        sync = _cost(site, "sync")
    audits = []
    for events in (EVENTS, 10 * EVENTS):
        with _site(PEOPLE) as site:
            _archive(site, events)
            audits.append(_cost(site, "audit", "--offline", "--format=csv"))
    return {
        "sync_10000_s": sync.wall_s,
        "audit_million_s": audits[1].wall_s,
        "audit_million_mb": audits[1].peak_mb,
        "audit_100000_mb": audits[0].peak_mb,
    }


def _with_people(scale: int) -> Iterator[tuple[str, Cost]]:
    with _site(scale * PEOPLE) as site, _door_of(site):
        yield "sync", _cost(site, "sync")
        yield "sync, unchanged", _cost(site, "sync")
        yield "people list", _cost(site, "people", "list")
        yield "people set", _cost(site, "people", "set", "p1", "entry=card")
        yield "people revoke", _cost(site, "people", "revoke", "Holder of card 2")
        yield "people erase, 1%", _cost(site, "people", "erase", *_names(100, 10 * scale))
        yield "explain", _cost(site, "explain", "p3", "--door", DOOR)
        yield "command", _cost(site, "command", "lock", "--door", DOOR)


def _with_doors(scale: int) -> Iterator[tuple[str, Cost]]:
    with _site(PEOPLE, scale * DOORS) as site:
        yield "certificates", _cost(site, "certificates", "--broker", "broker.invalid")
        yield "certificates, unchanged", _cost(site, "certificates")
        yield "door-key", _cost(site, "door-key", DOOR)


def _with_events(scale: int) -> Iterator[tuple[str, Cost]]:
    with _site(scale * PEOPLE) as site:
        yield "audit --journal", _archive(site, scale * EVENTS)
        for form in ("csv", "jsonl", "text"):
            yield f"audit as {form}", _cost(site, "audit", "--offline", "--format", form)
        (secret := site.folder.with_name("secret")).write_text("a long passphrase")
        words = site.folder.with_name("backup"), "--passphrase-file", secret
        yield "backup", _cost(site, "backup", *words)
        shutil.rmtree(site.folder)
        yield "restore", _cost(site, "restore", *words)


def _with_backlog(scale: int) -> Iterator[tuple[str, Cost]]:
    """A door that starts after an outage sends all its records."""
    with _site(PEOPLE) as site, ExitStack() as stack:
        _fill_journal(site.folder.with_name("door") / JOURNAL_NAME, site, scale * BACKLOG)
        began_s, command = time.monotonic(), (HOST, "watch", "--site", site.folder)
        watch = psutil.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE)
        stack.enter_context(watch)
        stack.callback(watch.terminate)
        stack.enter_context(SiteDoor(site.folder.with_name("door"), site).running())
        next(line for line in watch.stdout if b'"event":"started"' in line)
        yield "watch", _rounded(time.monotonic() - began_s, watch.memory_info().rss)
        watch.terminate()
        yield "audit, collecting", _cost(site, "audit", "--format=none")


def _names(first: int, count: int) -> list[str]:
    return [f"Holder of card {number}" for number in range(first, first + count)]


@contextmanager
def _site(people: int, doors: int = 1) -> Iterator[Site]:
    with TemporaryDirectory() as name, mosquitto(Path(name)) as port:
        yield make_site(Path(name, "site"), port, crowd(people), doors)


@contextmanager
def _door_of(site: Site) -> Iterator[None]:
    door = SiteDoor(site.folder.with_name("door"), site)
    with door.running():
        door.await_camera()
        yield


def _archive(site: Site, events: int) -> Cost:
    _fill_journal(file := site.folder.with_name(JOURNAL_NAME), site, events)
    cost = _cost(site, "audit", "--journal", file, "--format=none")
    file.unlink()
    return cost


def _fill_journal(file: Path, site: Site, events: int) -> None:
    """With grants, a minute apart."""
    people = site.roster().people
    first = Event(event="decision", time=datetime(2026, 1, 1, tzinfo=UTC), time_trusted=True)

    def grant(number: int) -> Event:
        when = {"id": f"{number:036}", "time": first.time + timedelta(minutes=number)}
        who = {"pseudonym": people[number % len(people)].pseudonym, "method": "face"}
        return first.model_copy(update={"granted": True, "reason": "granted", **when, **who})

    with closing(Journal(file, DOOR)) as journal:
        for start in range(0, events, BACKLOG):
            journal.commit([grant(number) for number in range(start, start + BACKLOG)], {})


def _cost(site: Site, *words: str | Path) -> Cost:
    """Of the whole process, from its start. It must succeed."""
    command, log_file = [HOST, *words, "--site", site.folder], site.folder.with_name("log")
    began_s, peak_bytes = time.monotonic(), 0
    with log_file.open("wb") as log:
        process = psutil.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=log)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(LOOK_EVERY_S)
    if process.returncode:
        raise RuntimeError(f"{words[0]} failed:\n{log_file.read_text()}")
    return _rounded(time.monotonic() - began_s, peak_bytes)


def _rounded(wall_s: float, peak_bytes: int) -> Cost:
    return Cost(round(wall_s, 2), round(peak_bytes / MB))


if __name__ == "__main__":
    for group in (_with_people, _with_doors, _with_backlog, _with_events):
        for (job, usual), (_, tenfold) in zip(list(group(1)), list(group(10)), strict=True):
            line = {"command": job, "usual": usual._asdict(), "tenfold": tenfold._asdict()}
            print(json.dumps(line), flush=True)
