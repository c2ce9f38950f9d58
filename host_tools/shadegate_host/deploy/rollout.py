"""The order in which a site's doors are changed: one first, and no more after a failure."""

import json
import logging
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from shadegate.errors import ShadegateError
from shadegate_host.deploy.connection import Connection, connected
from shadegate_host.deploy.on_door import Report
from shadegate_host.site.inventory import SshTarget

log = logging.getLogger(__name__)

# A door that is out of reach says nothing about the release, so the others go on.
FAILURES = {"failed", "reverted"}
SUCCESSES = {"deployed", "unchanged", "rolled_back"}


class Job(NamedTuple):
    door: str
    target: SshTarget
    work: Callable[[Connection], Report]


def one_first(jobs: Sequence[Job], at_once: int) -> Iterator[Report]:
    """Doors go singly until one has proved the change, and then in groups."""
    waiting, size = list(jobs), 1
    while waiting:
        group, waiting = waiting[:size], waiting[size:]
        reports = list(in_groups(group, size))
        yield from reports
        results = {report["result"] for report in reports}
        if results & FAILURES:
            break
        size = at_once if "deployed" in results else size
    for job in waiting:
        yield _report(job, "skipped", "left alone, since another door failed")


def in_groups(jobs: Sequence[Job], at_once: int) -> Iterator[Report]:
    if (workers := min(len(jobs), at_once)) <= 1:
        yield from map(_attempt, jobs)
        return
    # Processes, since pyinfra keeps its state in globals.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(_attempt, jobs)


def announce(report: Report) -> bool:
    """Print a door's line and what it means. True if all is well with the door."""
    print(json.dumps(report), flush=True)
    door = report["door"]
    if report["detail"]:
        log.error("%s: %s: %s", door, report["result"], report["detail"])
    if report["faults"]:
        faults = ", ".join(report["faults"])
        log.warning("%s runs, with faults in: %s; run `shadegate doctor` on it", door, faults)
    if report["reboot"]:
        log.info("%s: its new pin defaults apply from its next boot", door)
    return report["result"] in SUCCESSES and not (report["faults"] or report["detail"])


def _attempt(job: Job) -> Report:
    logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # it logs a traceback and raises too
    result = "unreachable"
    try:
        with connected(job.door, job.target) as pi:
            result = "failed"
            report = job.work(pi)
    except ShadegateError as error:
        return _report(job, result, str(error))
    return _report(job, result, None) | {"changes": pi.changes} | report


def _report(job: Job, result: str, detail: str | None) -> Report:
    usual: Report = {"release": None, "changes": [], "faults": [], "reboot": False}
    return {"door": job.door, "result": result, **usual, "detail": detail}
