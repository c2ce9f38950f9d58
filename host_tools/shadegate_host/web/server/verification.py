"""Rereads the whole archive once a day, which is what notices an edited record."""

import os
import time
from functools import partial
from pathlib import Path

from shadegate_host.site.audit import faults, search
from shadegate_host.site.audit.archive import ARCHIVE_NAME, open_archive
from shadegate_host.web.server.child import in_child
from shadegate_host.web.server.store import Store

EVERY_S = 24 * 3600
RETRY_S = 3600
LARGE_ARCHIVE = 20_000  # records; from here on, it takes longer than starting a process


class Verification:
    def __init__(self, site_folder: Path, store: Store) -> None:
        self._path, self._store = site_folder / ARCHIVE_NAME, store
        self.finished_s: float | None = store.setting("verified_s")
        self.is_running = False
        self._due_s = min(self.finished_s or 0, time.time()) + EVERY_S

    def ask(self) -> None:
        self.is_running, self._due_s = True, 0

    def step(self) -> None:
        if time.time() < self._due_s:
            return
        self.is_running, self._due_s = True, time.time() + RETRY_S
        try:
            with open_archive(self._path) as archive:
                if search.newest_id(archive) < LARGE_ARCHIVE:
                    faults.verify(archive)
                else:
                    in_child(partial(_verify_at_leisure, self._path))
            self.finished_s, self._due_s = time.time(), time.time() + EVERY_S
            self._store.set("verified_s", self.finished_s)
        finally:
            self.is_running = False


def _verify_at_leisure(path: Path) -> None:
    os.nice(10)  # this computer may be a door too
    with open_archive(path) as archive:
        faults.verify(archive)
