"""`python -m benchmarks [NAME...]`: measure, print the table, and write build/bench.json."""

import argparse
import json
import logging
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from unittest import mock

from benchmarks.budgets import table
from shadegate.errors import ShadegateError

log = logging.getLogger("benchmarks")
log.addHandler(logging.StreamHandler())
log.setLevel(logging.INFO)
log.propagate = False

# Each is a module with `measure() -> dict[str, float]`.
ON_ONE_THREAD = "decision", "workload", "ib_map", "search", "enrolment", "batches"
AS_DEPLOYED = "visit", "panel", "footprint", "site_tools", "people", "archive", "console", "server"
NAMES = ON_ONE_THREAD + AS_DEPLOYED
THREAD_LIMITS = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"
OUTPUT = Path("build/bench.json")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(NAMES)}")
    results = [_measure_apart(name) for name in names]
    figures = {key: round(value, 4) for each in results if each for key, value in each.items()}
    OUTPUT.parent.mkdir(exist_ok=True)
    OUTPUT.write_text(json.dumps(figures, indent=2) + "\n")
    print(table(figures))
    return 1 if None in results else 0


def _measure_apart(name: str) -> dict[str, float] | None:
    """In a new process, so that none inherits another's memory or threads, or ends the rest."""
    log.info("measuring: %s", name)
    limits = dict.fromkeys(THREAD_LIMITS if name in ON_ONE_THREAD else (), "1")
    spawn = multiprocessing.get_context("spawn")
    try:
        with mock.patch.dict(os.environ, limits), ProcessPoolExecutor(1, spawn) as pool:
            return pool.submit(measure, name).result()
    except ShadegateError as error:
        log.error("%s failed: %s", name, error)
    except Exception:
        log.exception("%s failed", name)
    return None


def measure(name: str) -> dict[str, float]:
    return import_module(f"benchmarks.{name}").measure()
