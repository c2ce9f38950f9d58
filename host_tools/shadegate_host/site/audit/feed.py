"""Turns the doors' messages into what `watch` shows."""

import logging
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import BaseModel

from shadegate.link.messages import WELL, AlarmChange, Decision, State
from shadegate_host.site.audit.chain import read_entry
from shadegate_host.site.audit.export import Names, named
from shadegate_host.site.broker import Message
from shadegate_host.site.doors import parse
from shadegate_host.site.service import Site
from shadegate_host.site.wording import tell_event

log = logging.getLogger(__name__)

NAMES_AGE_S = 0.02  # in a flood of events, the site is not asked about each


class News(NamedTuple):
    time: datetime
    payload: Any
    story: str | None  # None if a person would only be reading the same thing twice


class Feed:
    def __init__(self, site: Site | None) -> None:
        self._site = site
        self._revision: str | None = None
        self._names_due_s = 0.0
        self._names: Names = {}
        self._by_id: dict[str, str] = {}
        self._newest: dict[str, tuple[str, int]] = {}  # each door's journal and `seq`
        self._conditions: dict[str, str] = {}

    def read(self, message: Message) -> News | None:
        """None for a repeat, and for what no door would send."""
        if not message.payload:  # a retained message is being cleared
            return None
        try:
            if message.leaf == "availability":
                return _availability(message)
            if message.leaf == "state":
                return self._state(message)
            if message.retained:
                raise ValueError("it is retained")
            return self._record(message) if message.leaf == "audit" else self._event(message)
        except ValueError as error:
            log.warning("%s: a message on %s is ignored, as %s", *message[:2], error)
            return None

    def _state(self, message: Message) -> News:
        state = _parsed(State, message)
        condition = _tell_state(state)
        changed = self._conditions.get(message.door) != condition
        self._conditions[message.door] = condition
        return News(datetime.now(UTC), state, condition if changed else None)

    def _event(self, message: Message) -> News:
        event = _parsed(Decision if message.leaf == "decision" else AlarmChange, message)
        if "person" in event:
            self._refresh_names()
            event["name"] = self._by_id.get(event["person"])
            event["near_miss_name"] = self._by_id.get(event["near_miss_of"])
        return News(datetime.now(UTC), event, tell_event(message.leaf, event))

    def _record(self, message: Message) -> News | None:
        entry = _own(read_entry(message.payload), message)
        journal, seq = self._newest.get(message.door, (None, 0))
        if journal == entry["journal"]:
            if entry["seq"] <= seq:
                return None
            if missed := entry["seq"] - seq - 1:
                log.warning(
                    "%s: %d events were missed; `audit` collects them", message.door, missed
                )
        self._newest[message.door] = entry["journal"], entry["seq"]
        told_live = entry["event"] in ("decision", "alarm")
        story = None if told_live else tell_event(entry["event"], entry)
        self._refresh_names()
        return News(datetime.fromisoformat(entry["time"]), named(entry, self._names), story)

    def _refresh_names(self) -> None:
        if self._site and time.monotonic() >= self._names_due_s:
            if (revision := self._site.head().revision) != self._revision:
                self._revision, self._names = revision, self._site.names()
                self._by_id = dict(self._names.values())
            self._names_due_s = time.monotonic() + NAMES_AGE_S


def _availability(message: Message) -> News:
    if message.payload not in (b"online", b"offline"):
        raise ValueError("it is malformed")
    return News(datetime.now(UTC), message.payload.decode(), message.payload.decode())


def _parsed(model: type[BaseModel], message: Message) -> dict[str, Any]:
    parsed = parse(model, message.payload)
    return _own(parsed.model_dump(mode="json") if parsed else None, message)


def _own(payload: dict[str, Any] | None, message: Message) -> dict[str, Any]:
    if not payload:
        raise ValueError("it is malformed")
    if payload["door"] != message.door:
        raise ValueError("it speaks for another door")
    return payload


def _tell_state(state: dict[str, Any]) -> str:
    troubles = [f"{part} {how}" for part, how in state["health"].items() if how not in WELL]
    alarms = [f"alarm {alarm}" for alarm in state["alarms"]]
    return ", ".join([f"mode {state['mode']}", *(troubles or ["healthy"]), *alarms])
