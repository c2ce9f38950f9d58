"""An attempt's outcome becomes a record, a message, a cue and perhaps a pulse of the lock."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from uuid import uuid4

from shadegate.access.roster import Person
from shadegate.access.terms import Method, Reason
from shadegate.access.time_trust import Moment
from shadegate.camera.listener import cue_for
from shadegate.controller.actions import Action, Announce, Commit, Grant, Note, Play
from shadegate.hardware.feedback import Cue
from shadegate.identity.gallery import Comparison
from shadegate.link.messages import Decision
from shadegate.store.records import Event, event_at

if TYPE_CHECKING:
    from shadegate.config import DoorSettings
    from shadegate.liveness.verdict import Liveness

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    method: Method
    reason: Reason
    since_mono_s: float  # when the face or the card was seen
    person: Person | None = None
    card: str | None = field(default=None, repr=False)
    liveness: Liveness | None = None
    comparison: Comparison | None = None
    near_miss_of: Person | None = None
    final: bool = True
    id: str = field(default_factory=lambda: str(uuid4()))

    @property
    def granted(self) -> bool:
        return self.reason in {"granted", "emergency_release"}


class Decisions:
    def __init__(self, settings: DoorSettings, on_entry: Callable[[Outcome, Moment], None]) -> None:
        self._door, self._max_age_s = settings.name, settings.max_grant_age_s
        self._on_entry = on_entry
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True

    def is_fresh(self, since_mono_s: float, now: Moment) -> bool:
        # Written as a pass, so that a NaN denies.
        return not self._stopped and 0 <= now.mono_s - since_mono_s <= self._max_age_s

    def grant(self, since_mono_s: float, card: str | None = None) -> Grant:
        return Grant(since_mono_s + self._max_age_s, card)

    def conclude(self, outcome: Outcome, now: Moment) -> list[Action]:
        """A grant is on disk before the lock hears of it."""
        if outcome.granted and not self.is_fresh(outcome.since_mono_s, now):
            outcome = replace(outcome, reason="stale")
        record = _record(outcome, now)
        if not outcome.granted:
            return [Note(record), *self._announce(outcome, record)]

        def admit_once_written(written: bool, now: Moment) -> list[Action]:
            if not written:
                return self.conclude(replace(outcome, reason="journal_failed"), now)
            if not self.is_fresh(outcome.since_mono_s, now):  # the disk was slow
                return self.conclude(replace(outcome, reason="stale"), now)
            self._on_entry(outcome, now)
            news = self._announce(outcome, record)
            if outcome.reason == "emergency_release":  # a pulse could outlast the emergency
                return news
            return [self.grant(outcome.since_mono_s, _card_of(outcome)), *news]

        return [Commit(record, admit_once_written)]

    def _announce(self, outcome: Outcome, record: Event) -> list[Action]:
        log.info("%s: %s", outcome.method, outcome.reason)
        liveness = outcome.liveness
        shared = {"id", "time", "granted", "reason", "method", "distance", "limit"}
        decision = Decision(
            **record.model_dump(include=shared),
            door=self._door,
            person=outcome.person.id if outcome.person else None,
            near_miss_of=outcome.near_miss_of.id if outcome.near_miss_of else None,
            final=outcome.final,
            score=_rounded(liveness.score) if liveness else None,
            detail=liveness.reason if liveness and liveness.verdict != "live" else None,
            advice=liveness.advice if liveness else None,
        )
        return [Play(_cue(outcome)), Announce(decision)]


def _record(outcome: Outcome, now: Moment) -> Event:
    comparison = outcome.comparison
    return event_at(
        now,
        "decision",
        id=outcome.id,
        granted=outcome.granted,
        reason=outcome.reason,
        method=outcome.method,
        pseudonym=outcome.person.pseudonym if outcome.person else None,
        near_miss_of=outcome.near_miss_of.pseudonym if outcome.near_miss_of else None,
        distance=_rounded(comparison.distance) if comparison else None,
        limit=_rounded(comparison.limit) if comparison else None,
    )


def _card_of(outcome: Outcome) -> str | None:
    cards = outcome.person.cards if outcome.person else ()
    return outcome.card or next(iter(cards), None)


def _cue(outcome: Outcome) -> Cue:
    if outcome.liveness and not outcome.final:
        return cue_for(outcome.liveness.advice)
    if outcome.reason == "enrolment":
        return "show_face"  # amber and a beep: neither let in nor turned away
    return "granted" if outcome.granted else "denied"


def _rounded(number: float | None) -> float | None:
    return round(float(number), 3) if number is not None and math.isfinite(number) else None
