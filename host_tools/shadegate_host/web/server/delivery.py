"""Takes each change to the doors, whoever made it, and renews a roster that has a greatest age."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate.link.settings import MqttSettings
from shadegate_host.site.audit.archive import ARCHIVE_NAME, open_archive
from shadegate_host.site.broker import connected
from shadegate_host.site.history import Actor
from shadegate_host.site.service import Site
from shadegate_host.site.sync import SyncReport, sync
from shadegate_host.web.server.child import in_child
from shadegate_host.web.server.monitor import SITE, Monitor

log = logging.getLogger(__name__)

SERVER = Actor("server", "serve")
WAIT_S = 3.0  # short, since the next change waits behind it, and the monitor sees late answers
FIRST_RETRY_S, LONGEST_RETRY_S = 5.0, 600.0
RENEW_AT_SHARE = 0.25  # of the greatest age, which leaves the rest for an outage
LARGE_SITE = 1000  # people; from here on, sealing takes longer than starting a process


class Delivery:
    def __init__(
        self, site: Site, monitor: Monitor, link_settings: Callable[[], MqttSettings]
    ) -> None:
        self._site, self._monitor, self._link_settings = site, monitor, link_settings
        self.trouble: str | None = None  # why the last roster did not reach the broker
        self._edition: tuple[object, ...] = ()
        self._late: set[str] = set()
        self._retry_at_s, self._pause_s = 0.0, FIRST_RETRY_S

    def step(self) -> None:
        view, now_s = self._monitor.view(), time.monotonic()
        listed = {name: door for name, door in view.doors.items() if door.is_listed}
        if not (view.is_linked and listed):
            return
        late = {
            x for x, door in listed.items() if door.link == "online" and door.roster == "behind"
        }
        is_news = view.edition != self._edition or not late <= self._late
        self._edition, self._late = view.edition, late
        if not (late or self.trouble or is_news or self._is_ageing()):
            self._pause_s = FIRST_RETRY_S
        elif is_news or now_s >= self._retry_at_s:
            self._pause_s = FIRST_RETRY_S if is_news else min(2 * self._pause_s, LONGEST_RETRY_S)
            self._deliver()
            self._retry_at_s = time.monotonic() + self._pause_s

    def _is_ageing(self) -> bool:
        with self._site.reading() as records:
            issued, hours = records.state.issued, records.rules.max_age_hours
        if not (issued and hours):
            return False
        return abs(datetime.now(UTC) - issued) > RENEW_AT_SHARE * timedelta(hours=hours)

    def _deliver(self) -> None:
        try:
            work = partial(_sync, self._site.folder, self._link_settings())
            report = in_child(work) if self._site.head().people >= LARGE_SITE else work()
        except ShadegateError as error:
            log.warning("the roster was not sent: %s", error)
            self.trouble = str(error)
            return
        unpublished = (door.detail for door in report.doors if door.reason == "not_published")
        self.trouble = next(unpublished, None)
        for conflict in report.conflicts:
            log.error("another copy of this site also changed %r; check it", conflict)
        if report.taken_in or report.conflicts:
            with open_archive(self._site.folder / ARCHIVE_NAME) as archive:
                counts = {"count": len(report.taken_in), "conflicts": len(report.conflicts)}
                archive.note(SITE, "caught_up", None, **counts)


def _sync(folder: Path, settings: MqttSettings) -> SyncReport:
    with connected(settings) as broker:
        return sync(Site(folder), broker, SERVER, WAIT_S)
