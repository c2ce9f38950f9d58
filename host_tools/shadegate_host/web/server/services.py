"""The server's parts, and the threads that keep them working."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from shadegate.errors import ShadegateError
from shadegate.link.settings import MqttSettings
from shadegate_host.site.audit.archive import ARCHIVE_NAME, Archive, open_archive
from shadegate_host.site.broker import broker_settings
from shadegate_host.site.enrolment.request import EnrolmentRequest, Sample
from shadegate_host.site.service import Site
from shadegate_host.web.server.accounts import Accounts
from shadegate_host.web.server.alerts import Alerts
from shadegate_host.web.server.delivery import Delivery
from shadegate_host.web.server.destinations import Destinations
from shadegate_host.web.server.held import Held
from shadegate_host.web.server.monitor import SITE, Monitor
from shadegate_host.web.server.store import Store
from shadegate_host.web.server.throttle import Throttle
from shadegate_host.web.server.verification import Verification

log = logging.getLogger(__name__)

AFTER_FAILURE_S = 5.0
LAST_STEP_S = 1.0


class Capture(NamedTuple):
    """A face or a card, until it is given to someone."""

    sample: Sample | None = None
    card: str | None = None
    pseudonym: str | None = None  # under which a door journalled the taking


class Upload(NamedTuple):
    """A table, between its preview and its import."""

    name: str
    requests: list[EnrolmentRequest]
    whole_staff: bool
    most_leavers: int | None
    revision: str | None


class Services:
    def __init__(self, site: Site, broker: tuple[str, int] | None = None) -> None:
        self.site, self._broker = site, broker
        self.store = Store(site.folder)
        self.accounts, self.throttle = Accounts(self.store), Throttle()
        self.destinations = Destinations(self.store)
        self.monitor = Monitor(site, self.link_settings)
        self.delivery = Delivery(site, self.monitor, self.link_settings)
        self.alerts = Alerts(site, self.monitor, self.delivery, self.destinations)
        self.verification = Verification(site.folder, self.store)
        self.captures = Held[Capture]("that face or card", capacity=1000)
        self.uploads = Held[Upload]("that table", capacity=2)
        # One thread each, so that a crowd of any fills no memory and holds up nothing else.
        self.passwords = ThreadPoolExecutor(1, "passwords")
        self.photos = ThreadPoolExecutor(1, "photos")
        self.imports = ThreadPoolExecutor(1, "imports")
        self.rules_mutex = threading.Lock()  # each edit of one rule rewrites its whole table
        self.stopping = threading.Event()

    def link_settings(self) -> MqttSettings:
        """Read afresh, since a deploy may give the site a broker or another certificate."""
        return broker_settings(Site(self.site.folder), self._broker)

    def archive(self) -> AbstractContextManager[Archive]:
        return open_archive(self.site.folder / ARCHIVE_NAME)

    def note(self, event: str, door: str = SITE, **details: Any) -> None:
        """An archive that fails must not stop anyone signing in to lock the site down."""
        try:
            with self.archive() as archive:
                archive.note(door, event, **details)
        except ShadegateError as error:
            log.error("%s is not recorded: %s", details or event, error)

    @contextmanager
    def running(self) -> Iterator[None]:
        self.note("server_started")
        steps = {
            self.delivery.step: 0.2,
            self.alerts.step: 1.0,
            self.verification.step: 0.5,
            self.captures.drop_expired: 10.0,
            self.uploads.drop_expired: 10.0,
        }
        # Each may be cut short at any point, so none keeps the process from ending.
        threads = [threading.Thread(target=self.monitor.run, args=[self.stopping], daemon=True)]
        threads += [
            threading.Thread(target=self._repeat, args=x, daemon=True) for x in steps.items()
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.stopping.set()
            for thread in threads:
                thread.join(LAST_STEP_S)

    def _repeat(self, step: Callable[[], None], every_s: float) -> None:
        while not self.stopping.wait(every_s):
            try:
                step()
            except Exception as error:
                is_expected = isinstance(error, ShadegateError)
                log.error("%s failed: %s", step.__qualname__, error, exc_info=not is_expected)
                self.stopping.wait(AFTER_FAILURE_S)
