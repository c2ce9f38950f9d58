"""Tells the site's staff of a dead door, an alarm, a late roster or a failed audit."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from shadegate.errors import ShadegateError
from shadegate_host.site.audit import search
from shadegate_host.site.audit.archive import ARCHIVE_NAME, open_archive
from shadegate_host.site.service import Site
from shadegate_host.site.wording import plain
from shadegate_host.web.server.delivery import Delivery
from shadegate_host.web.server.destinations import Destination, Destinations, send
from shadegate_host.web.server.incidents import Incidents, Trouble
from shadegate_host.web.server.monitor import DoorView, Monitor
from shadegate_host.web.server.wording import sentence, tell_alarm, tell_own_event

log = logging.getLogger(__name__)

OFFLINE_GRACE_S, LATE_GRACE_S = 30.0, 120.0
PAUSE_S = 10.0  # between messages to one destination; what comes meanwhile goes in the next
RETRY_S = 60.0
MAX_LINES, MAX_UNSENT = 20, 1000
RECENT = timedelta(days=1)  # an alarm that reaches the archive later than this is history


@dataclass
class Outbox:
    lines: list[str] = field(default_factory=list)
    next_s: float = 0.0
    trouble: str | None = None  # why the last message was not sent


class Alerts:
    def __init__(
        self, site: Site, monitor: Monitor, delivery: Delivery, destinations: Destinations
    ) -> None:
        self._site, self._monitor, self._delivery = site, monitor, delivery
        self._destinations, self._incidents = destinations, Incidents()
        self.outboxes: defaultdict[str, Outbox] = defaultdict(Outbox)  # by destination
        with open_archive(site.folder / ARCHIVE_NAME) as archive:
            self._last_id = search.newest_id(archive)

    def step(self) -> None:
        destinations, now_s = self._destinations.listed(), time.monotonic()
        troubles = dict(self._archived()) | dict(self._present())
        if not destinations:  # so that the first one hears of the troubles that stand
            self._incidents = Incidents()
            return
        lines = [plain(line) for line in self._incidents.step(troubles, now_s)]
        clock = f"{datetime.now(ZoneInfo(self._site.rules().time_zone)):%a %H:%M}" if lines else ""
        for destination in destinations:
            outbox = self.outboxes[destination.id]
            outbox.lines = [*outbox.lines, *(f"{clock}  {line}" for line in lines)][-MAX_UNSENT:]
        for destination in destinations:
            self._flush(destination, self.outboxes[destination.id])

    def _flush(self, destination: Destination, outbox: Outbox) -> None:
        if not (lines := outbox.lines) or time.monotonic() < outbox.next_s:
            return
        title = lines[0].partition("  ")[2] if len(lines) == 1 else f"{len(lines)} alerts"
        rest = [f"And {len(lines) - MAX_LINES} more."] * (len(lines) > MAX_LINES)
        try:
            send(destination, f"Shadegate: {title:.100}", "\n".join([*lines[:MAX_LINES], *rest]))
            outbox.lines, outbox.trouble = [], None
        except ShadegateError as error:
            log.warning("an alert to %r failed, and will be tried again", destination.name)
            outbox.trouble = str(error)
        outbox.next_s = time.monotonic() + (RETRY_S if outbox.trouble else PAUSE_S)

    def _present(self) -> Iterator[tuple[str, Trouble]]:
        view = self._monitor.view()
        if view.doors and not view.is_linked:
            text = f"The server cannot reach its doors. {sentence(view.trouble or 'it is trying')}"
            yield "broker", Trouble(text, "The server reaches its doors again.", OFFLINE_GRACE_S)
        if cause := self._delivery.trouble:
            text = f"Changes are not reaching the doors. {sentence(cause)}"
            yield "delivery", Trouble(text, "Changes reach the doors again.", LATE_GRACE_S)
        for name, door in view.doors.items():
            yield from _troubles_of(name, door)
        for fault in self._monitor.faults:
            text = f"The audit failed for {fault.door or 'the archive'}: {fault.text}."
            yield f"audit {fault[:4]}", Trouble(text, None)

    def _archived(self) -> Iterator[tuple[str, Trouble]]:
        """What came and went between two looks, or while the door was offline."""
        wanted = search.Filter(kinds=("alarm", "caught_up"), since=datetime.now(UTC) - RECENT)
        try:
            with open_archive(self._site.folder / ARCHIVE_NAME) as archive:
                events = search.page(archive, wanted, limit=200).events
        except ShadegateError:  # which the monitor reports
            return
        new = [event for event in events if event.id > self._last_id]
        self._last_id = max([self._last_id, *(event.id for event in new)])
        for record in (event.record for event in new):
            if record.get("conflicts"):
                yield "conflicts", Trouble(sentence(tell_own_event(record) or ""), None)
            elif record.get("active"):
                yield _alarm(record["door"], str(record.get("alarm")))


def _troubles_of(name: str, door: DoorView) -> Iterator[tuple[str, Trouble]]:
    if door.link == "offline" and door.is_listed:
        text = f"The door {name} is offline. No change reaches it until it is back."
        yield f"{name} offline", Trouble(text, f"The door {name} is back online.", OFFLINE_GRACE_S)
    if door.roster == "behind" and door.is_listed and door.link != "unknown":
        text = f"The door {name} lacks the latest roster, so it may admit someone who was revoked."
        yield f"{name} behind", Trouble(text, f"The door {name} is up to date.", LATE_GRACE_S)
    if door.journal_trouble and door.link == "online":
        text = f"The audit failed for {name}: {door.journal_trouble}."
        yield f"{name} journal", Trouble(text, f"The journal of {name} is collected.", LATE_GRACE_S)
    if state := door.status.state:
        yield from (_alarm(name, alarm) for alarm in state.alarms)


def _alarm(door: str, alarm: str) -> tuple[str, Trouble]:
    told = tell_alarm(alarm)
    return f"{door} alarm {alarm}", Trouble(
        f"Alarm at {door}: {told}.", f"The alarm at {door} is over ({told})."
    )
