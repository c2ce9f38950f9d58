"""The server with 200 doors, 20,000 people and 5,000,000 events, while the staff arrive.

Times are by the clock, over HTTP on loopback. The doors are those of `fleet`, the templates are
made up, and the archive is that of `archive`, which needs about 5 GB of temporary disk.
"""

import json
import logging
import multiprocessing
import shutil
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
import numpy as np
import psutil
import tomlkit
from playwright.sync_api import Page, sync_playwright

from benchmarks import archive
from benchmarks.broker import mosquitto
from benchmarks.fleet import run_fleet
from benchmarks.made_site import ENVIRONMENT, crowd, make_site
from benchmarks.site_tools import HOST
from shadegate_host.demo.cast import ENROLLED, public_portraits
from shadegate_host.site.audit.archive import ARCHIVE_NAME, open_archive
from shadegate_host.site.editor import Update
from shadegate_host.site.history import Actor
from shadegate_host.site.service import Site
from shadegate_host.web.console.pictures import jpeg
from shadegate_host.web.server.store import Store
from shadegate_host.weights.obtain import obtain_models

log = logging.getLogger("benchmarks")

ROUNDS, WATCH_S, PATIENCE_S = 20, 20, 300
DOORS = [f"door{number}" for number in range(archive.DOORS)]
PAGES = (
    *("doors", "doors/door7", "people", f"people/{1234:016x}", "visitors", "access", "settings"),
    *(f"reports/{name}" for name in ("came-in", "events", "new-photos", "changes", "audit")),
)
# Each gives its milliseconds, or for each pseudonym the moment that it was first shown.
_OPEN = """(name) => new Promise((done) => {
  const began = performance.now(), main = document.querySelector("main");
  const watcher = new MutationObserver(() => {
    if ([...main.querySelectorAll(".empty")].some((x) => x.textContent === "Loading…")) return;
    watcher.disconnect();
    main.offsetHeight;
    done(performance.now() - began);
  });
  watcher.observe(main, { subtree: true, childList: true, characterData: true });
  location.hash = name;
})"""
_WATCH = """(ms) => new Promise((done) => {
  const seen = {}, main = document.querySelector("main");
  new MutationObserver(() => {
    for (const link of main.querySelectorAll(".feed a")) seen[link.hash.slice(8)] ??= Date.now();
  }).observe(main, { subtree: true, childList: true, characterData: true });
  setTimeout(done, ms, seen);
})"""

_Times = dict[str, list[float]]


def measure() -> dict[str, float]:
    obtain_models()
    with TemporaryDirectory() as name, mosquitto(Path(name)) as port:
        return timings(large_site(Path(name, "site"), port))


def timings(site: Site) -> dict[str, float]:
    with _fleet(site), _server(site) as (api, process), _tree_memory(process) as tree_mb:
        _await_doors(api)
        pages, delays_ms = _in_a_browser(api)
        calls, work = _calls(api, process)
        _await_doors(api)
        status = Path(f"/proc/{process.pid}/status").read_text()
    worst = {what: _percentile(times) for what, times in (calls | pages).items()}
    for what, worst_ms in worst.items():
        log.info("%6.0f ms, %4.0f of work: %s", worst_ms, _percentile(work.get(what, [0])), what)
    orders = {what for what in calls if what.endswith(("unlock", "lockdown"))}
    return {
        "server_call_ms": max(worst[what] for what in calls.keys() - orders),
        "server_order_ms": max(worst[what] for what in orders),
        "server_call_cpu_ms": max(map(_percentile, work.values())),
        "server_page_ms": max(worst[what] for what in pages),
        "server_event_ms": _percentile(delays_ms),
        "server_mb": int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6,
        "server_tree_mb": max(tree_mb),
    }


def _percentile(values: list[float]) -> float:
    return float(np.percentile(values, 95))


def large_site(folder: Path, port: int) -> Site:
    people = crowd(archive.PEOPLE)
    people = [x.model_copy(update={"pseudonym": f"{n:016x}"}) for n, x in enumerate(people)]
    site, actor = make_site(folder, port, people), Actor("benchmark", "benchmark")
    hosts = {name: {"host": f"{name}.invalid"} for name in DOORS}
    (folder / "doors.toml").write_text(tomlkit.dumps({"doors": hosts}))
    # It is 21:00 there, whenever this runs, so that today's reports have a whole day in them.
    zone = f"Etc/GMT{((now := datetime.now(UTC)).hour - 9) % 24 - 12:+}"
    site.set_rules(actor, time_zone=zone, groups={f"group{n}": DOORS[n::20] for n in range(20)})
    with site.editing(actor) as editor:
        everyone = enumerate(editor.everyone())
        editor.save([Update(x, x.replaced(groups=(f"group{n % 20}",))) for n, x in everyone])

    with open_archive(folder / ARCHIVE_NAME) as held:
        archive.fill(held, now)
        held.update_digests()
    Store(folder).set("verified_s", time.time())  # the made-up records would not pass
    return site


@contextmanager
def _fleet(site: Site) -> Iterator[None]:
    words = site.settings.mqtt, DOORS, archive.PEOPLE
    fleet = multiprocessing.get_context("spawn").Process(target=run_fleet, args=words)
    fleet.start()
    try:
        yield
    finally:
        fleet.kill()


@contextmanager
def _server(site: Site) -> Iterator[tuple[httpx2.Client, psutil.Process]]:
    command = [str(HOST), "serve", "--site", str(site.folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as server:
        try:
            assert server.stdout
            printed = json.loads(server.stdout.readline())
            api = httpx2.Client(base_url=f"{printed['url']}api/", timeout=120, trust_env=False)
            first = {"token": printed["setup_token"], "name": "ada", "password": "only a benchmark"}
            api.headers["x-csrf-token"] = api.post("setup", json=first).json()["csrf_token"]
            yield api, psutil.Process(server.pid)
        finally:
            server.terminate()


@contextmanager
def _tree_memory(server: psutil.Process) -> Iterator[list[float]]:
    """Pages that its processes share count once."""
    samples_mb, stop = list[float](), threading.Event()

    def sample() -> None:
        while not stop.wait(0.1):
            with suppress(psutil.Error):
                tree = server, *server.children()
                samples_mb.append(sum(each.memory_full_info().pss for each in tree) / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples_mb
    finally:
        stop.set()


def _await_doors(api: httpx2.Client) -> None:
    end_s = time.monotonic() + PATIENCE_S
    while (status := api.get("status").json())["arriving"] or status["needing_attention"]:
        if time.monotonic() > end_s:
            raise RuntimeError(f"the doors did not become current: {status!s:.500}")
        time.sleep(0.5)


def _calls(api: httpx2.Client, server: psutil.Process) -> tuple[_Times, _Times]:
    """By the clock, and as the server's processor time, which other programs' load spares.

    Reading comes first, and then changing, when a roster is being sealed nearly all the time.
    """
    times: _Times = defaultdict(list)
    work: _Times = defaultdict(list)
    its_clock = ~server.pid << 3 | 2  # as clock_getcpuclockid(3) gives on Linux

    def call(method: str, path: str, person: object = "", **options: Any) -> Any:
        began_s, worked_s = time.perf_counter(), time.clock_gettime(its_clock)
        answer = api.request(method, path.format(person), **options)
        times[f"{method} {path}"].append(1e3 * (time.perf_counter() - began_s))
        work[f"{method} {path}"].append(1e3 * (time.clock_gettime(its_clock) - worked_s))
        return answer.raise_for_status().json() if "csv" not in path else None

    for number in range(ROUNDS):
        for path in _reads():
            call("GET", path, 997 * number)
    photo = jpeg(public_portraits()[ENROLLED])
    api.post("captures/photo", content=photo)  # which loads the models
    for number in range(ROUNDS):
        _change(call, number, photo)
    return times, work


def _reads() -> list[str]:
    long_ago = datetime.now(UTC).date() - timedelta(days=300)
    return [
        *("session", "status", "doors", "doors/door7", "rules", "audit", "accounts", "alerts"),
        *("people", "people?search=card+{}", "people?group=group3&standing=active&offset=900"),
        *("visitors", "people/p{}", "people/p{}/explanation?door=door7", "people/p{}/export"),
        *("history", "history?person=p{}", "events", "events?person=p{}", "events.csv?person=p{}"),
        f"events?door=door7&kind=refused&until={long_ago}",
        *("reports/came-in", "reports/came-in.csv", "reports/new-photos"),
    ]


def _change(call: Callable[..., Any], number: int, photo: bytes) -> None:
    person, later = {"id": f"n{number}", "name": "New"}, {"valid_until": "2999-01-01"}
    face = {"captures": [call("POST", "captures/photo", content=photo)["capture"]]}
    call("POST", "people", json=person | face | {"consent": "2026-01-05", "groups": ["group1"]})
    call("PATCH", "people/n{}", number, json=later)
    call("POST", "people/n{}/cards", number, json={"card": f"7:{number}"})
    call("DELETE", "people/n{}", number)
    call("POST", "visitors", json={"name": "Guest", "cards": [f"8:{number}"]} | later)
    call("POST", "people/p{}/revoke", number + 10_000)
    call("PUT", "groups/group1", json={"doors": DOORS[: number + 1]})
    call("POST", "doors/door{}/unlock", number)
    call("POST" if number % 2 == 0 else "DELETE", "lockdown")
    call("GET", "reports/new-photos?limit=199")  # after a change


def _in_a_browser(api: httpx2.Client) -> tuple[_Times, list[float]]:
    url = str(api.base_url).removesuffix("api/")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        page = browser.new_page()
        page.context.add_cookies(
            [{"name": x, "value": y, "url": url} for x, y in api.cookies.items()]
        )
        page.goto(f"{url}#account")
        page.wait_for_selector("h1")
        times: _Times = defaultdict(list)
        for name in PAGES * ROUNDS:
            times[f"page {name}"].append(page.evaluate(_OPEN, name))
        return times, _event_delays(page, api)


def _event_delays(page: Page, api: httpx2.Client) -> list[float]:
    page.evaluate(_OPEN, "doors")
    since = datetime.now(UTC) + timedelta(seconds=1)
    seen_ms = page.evaluate(_WATCH, 1000 * WATCH_S)
    until = since + timedelta(seconds=WATCH_S - 4)
    wanted = {"kind": "admitted", "since": f"{since:%FT%TZ}", "until": f"{until:%FT%TZ}"}
    return [
        seen_ms.get(event["pseudonym"], 1e99)
        - 1e3 * datetime.fromisoformat(event["time"]).timestamp()
        for event in api.get("events", params=wanted | {"limit": "1000"}).json()["events"]
        if not event["time_in_doubt"]  # which is one of the made-up archive's
    ]
