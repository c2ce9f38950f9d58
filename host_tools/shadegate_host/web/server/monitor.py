"""Listens to every door, always: it keeps how they stand, their journals and their outages."""

import json
import logging
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from shadegate.errors import ShadegateError
from shadegate.link.settings import MqttSettings
from shadegate_host.site.audit import faults, search
from shadegate_host.site.audit.archive import ARCHIVE_NAME, Archive, open_archive
from shadegate_host.site.audit.collector import Collector
from shadegate_host.site.broker import Broker, Message, connected
from shadegate_host.site.doors import Presence
from shadegate_host.site.inventory import INVENTORY_NAME, MAX_DOORS
from shadegate_host.site.service import Site
from shadegate_host.site.status import DoorStatus, Standard, door_status

log = logging.getLogger(__name__)

SITE = "site"  # in a door's place, for events of the whole site
STEP_S, LOOK_EVERY_S, RECONNECT_S = 0.05, 0.5, 1.0
# After the broker returns, doors have this long to be heard before they count as offline.
ROLL_CALL_S = 15.0
ARRIVAL_S = 15.0  # a roster that takes longer than this is late

Link = Literal["online", "offline", "unknown"]
Currency = Literal["current", "arriving", "behind"]


class DoorView(NamedTuple):
    status: DoorStatus
    link: Link
    since: datetime | None  # when it was last seen to go online or offline
    roster: Currency
    is_listed: bool
    journal_trouble: str | None


class SiteView(NamedTuple):
    doors: dict[str, DoorView]
    is_linked: bool
    trouble: str | None  # why there is no link, or why the list of doors cannot be read
    # Another whenever the broker may lack the roster that the doors should have.
    edition: tuple[object, ...]


@dataclass
class _Watched:
    presence: Presence = field(default_factory=Presence)
    link: Link = "unknown"
    recorded: str | None = None  # the last of `online` and `offline` in the archive
    since: datetime | None = None
    behind_since_s: float | None = None


class Monitor:
    """`run` is one thread's. Any thread may ask for the view."""

    def __init__(self, site: Site, link_settings: Callable[[], MqttSettings]) -> None:
        self._site, self._link_settings = site, link_settings
        self.mark = 0  # rises whenever there may be something new to show
        self.faults: list[faults.Fault] = []
        self._doors: dict[str, _Watched] = {}
        self._collector: Collector | None = None
        self._connections = 0
        self._link_trouble: str | None = None
        self._newest_id = 0
        self._mutex = threading.Lock()
        self._stamp: tuple[object, ...] = ()
        self._standard = Standard(None, (), ())
        self._retired: set[str] = set()
        self._site_trouble: str | None = None

    def view(self) -> SiteView:
        """Measured against the site as it is now, so that a change never looks delivered."""
        with self._mutex:
            self._read_site()
            heard, now_s = dict(self._doors), time.monotonic()
            gone = {x for x in self._retired & heard.keys() if not heard[x].presence.may_admit}
            listed = self._standard.listed
            names = [*listed, *sorted(heard.keys() - {*listed, *gone})]
            doors = {name: self._door_view(name, now_s) for name in names}
            trouble, edition = self._link_trouble or self._site_trouble, self._stamp
        return SiteView(doors, bool(self._collector), trouble, (*edition, self._connections))

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with (
                    open_archive(self._site.folder / ARCHIVE_NAME) as archive,
                    connected(self._link_settings()) as broker,
                ):
                    self._listen(archive, broker, stop)
            except ShadegateError as error:
                self._lose_link(str(error))
            except Exception:
                log.exception("listening to the doors failed")
                self._lose_link("listening to the doors failed; see the server's log")
            stop.wait(RECONNECT_S)

    def _listen(self, archive: Archive, broker: Broker, stop: threading.Event) -> None:
        collector = Collector(archive, broker)
        broker.subscribe("availability", "state")
        if self._link_trouble:
            log.info("the link to the broker is back")
            archive.note(SITE, "broker_back")
        self._collector, self._link_trouble = collector, None
        self._connections += 1
        roll_called_s, looked_s = time.monotonic() + ROLL_CALL_S, 0.0
        while not stop.is_set():
            for message in broker.messages(STEP_S):
                if self._hear(message, archive, broker):
                    collector.follow(message)
            collector.step()
            if (now_s := time.monotonic()) - looked_s > LOOK_EVERY_S:
                looked_s = now_s
                self._look_round(archive, is_roll_called=now_s > roll_called_s)
            if (newest_id := search.newest_id(archive)) != self._newest_id:
                self._newest_id = newest_id
                self.mark += 1

    def _hear(self, message: Message, archive: Archive, broker: Broker) -> bool:
        """False if it is passed over."""
        name, is_full = message.door, len(self._doors) >= 2 * MAX_DOORS
        if not message.payload or (is_full and name not in self._doors):
            return False
        door = self._doors.setdefault(name, _Watched())
        door.presence.hear(message)
        if message.leaf == "availability" and not door.presence.online:
            self._set_link(name, "offline", archive)
        elif message.leaf == "availability" and message.retained:
            # A broker that crashed remembers wrongly. A door answers even an unknown order.
            ping = {"id": secrets.token_hex(12), "action": "ping"}
            broker.publish(name, "command", json.dumps(ping))
        elif not message.retained and door.presence.online:
            self._set_link(name, "online", archive)
        self.mark += message.leaf == "state"
        return name not in self._retired

    def _look_round(self, archive: Archive, is_roll_called: bool) -> None:
        for name, door in self.view().doors.items():
            if door.link == "unknown" and is_roll_called:
                self._set_link(name, "offline", archive)
        self.read_faults(archive)

    def read_faults(self, archive: Archive) -> None:
        if (found := faults.open_faults(archive)) != self.faults:
            self.faults = found
            self.mark += 1

    def _set_link(self, name: str, link: Link, archive: Archive) -> None:
        if (door := self._doors[name]).link == link:
            return
        if door.recorded is None:
            wanted = search.Filter(doors=[name], kinds=["online", "offline"])
            for last in search.page(archive, wanted, limit=1).events:
                door.recorded, door.since = last.kind, last.time
        if door.recorded != link and name not in self._retired:
            archive.note(name, link)
            door.recorded, door.since = link, datetime.now(UTC)
        door.link = link
        self.mark += 1

    def _lose_link(self, cause: str) -> None:
        is_news = not self._link_trouble
        self._collector, self._link_trouble = None, cause
        for door in list(self._doors.values()):
            door.link, door.presence.online = "unknown", False
        if is_news:
            log.warning("%s", cause)
            self.mark += 1
        try:
            with open_archive(self._site.folder / ARCHIVE_NAME) as archive:
                self.read_faults(archive)
                if is_news and self._connections:
                    archive.note(SITE, "broker_lost")
        except ShadegateError as error:
            self._link_trouble = str(error)

    def _read_site(self) -> None:
        try:
            inventory = self._site.folder / INVENTORY_NAME
            edited_ns = inventory.stat().st_mtime_ns if inventory.exists() else None
            if (stamp := (self._site.head().revision, edited_ns)) != self._stamp:
                self._stamp, self._site_trouble = stamp, None
                self.mark += 1
                # Until the rest is read, no door counts as having this revision.
                self._standard = self._standard._replace(revision=stamp[0])
                self._standard, self._retired = Standard.of(self._site), self._site.retired_doors()
        except (ShadegateError, OSError) as error:
            self._site_trouble = str(error)

    def _door_view(self, name: str, now_s: float) -> DoorView:
        door = self._doors.setdefault(name, _Watched())
        presence = Presence(door.link != "offline", door.presence.state)
        status = door_status(name, presence, self._standard)
        door.behind_since_s = None if status.up_to_date else door.behind_since_s or now_s
        is_arriving = door.link == "online" and now_s - (door.behind_since_s or 0) < ARRIVAL_S
        roster: Currency = (
            "current" if status.up_to_date else "arriving" if is_arriving else "behind"
        )
        trouble = collector.troubles.get(name) if (collector := self._collector) else None
        return DoorView(
            status, door.link, door.since, roster, name in self._standard.listed, trouble
        )
