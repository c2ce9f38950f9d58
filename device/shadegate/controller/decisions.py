"""An attempt's outcome becomes a record, a message, a cue, and a pulse or a card for a panel."""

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
from shadegate.controller.actions import Action, Announce, Commit, Grant, Note, Play, SendCard
from shadegate.hardware.feedback import Cue
from shadegate.identity.gallery import Comparison
from shadegate.link.messages import Decision
from shadegate.store.records import Event, EventKind, event_at

if TYPE_CHECKING:
    from shadegate.config import Config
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
    def __init__(self, config: Config, on_entry: Callable[[Outcome, Moment], None]) -> None:
        self._door, self._max_age_s = config.door.name, config.door.max_grant_age_s
        self._card_format = config.panel.card_format if config.panel else None
        self.has_relay = config.relay is not None
        self._on_entry = on_entry
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True

    def is_fresh(self, since_mono_s: float, now: Moment) -> bool:
        # Written as a pass, so that a NaN denies.
        return not self._stopped and 0 <= now.mono_s - since_mono_s <= self._max_age_s

    def grant(self, since_mono_s: float) -> Grant:
        return Grant(since_mono_s + self._max_age_s)

    def conclude(self, outcome: Outcome, now: Moment) -> list[Action]:
        """A grant is on disk before the lock or the panel hears of it."""
        if outcome.granted and not self.is_fresh(outcome.since_mono_s, now):
            outcome = replace(outcome, reason="stale")
        # Not in an emergency, when a card is granted without the face that it needs.
        bits = self._bits_for_panel(outcome) if outcome.reason == "granted" else None
        if outcome.granted and not self.has_relay:
            outcome = replace(outcome, reason="left_to_panel" if bits else "no_card")
        record = _record(outcome, now)
        if not (outcome.granted or bits):
            return [Note(record), *self._announce(outcome, record)]

        def admit_once_written(written: bool, now: Moment) -> list[Action]:
            if not written:
                return self.conclude(replace(outcome, reason="journal_failed"), now)
            if not self.is_fresh(outcome.since_mono_s, now):  # the disk was slow
                return self.conclude(replace(outcome, reason="stale"), now)
            self._on_entry(outcome, now)
            news = self._send(bits, outcome, record) if bits else self._announce(outcome, record)
            # Not in an emergency, which a pulse could outlast.
            pulse = [self.grant(outcome.since_mono_s)] if outcome.reason == "granted" else []
            return [*pulse, *news]

        return [Commit(record, admit_once_written)]

    def _bits_for_panel(self, outcome: Outcome) -> str | None:
        """Of the card that was shown, or else of the person's first that fits the format."""
        if not (self._card_format and outcome.person):
            return None
        cards = filter(None, (outcome.card, *outcome.person.cards))
        return next(filter(None, map(self._card_format.encode, cards)), None)

    def _send(self, bits: str, outcome: Outcome, record: Event) -> list[Action]:
        """Only afterwards is it said that the card was sent."""

        def report(sent: bool, now: Moment) -> list[Action]:
            kind: EventKind = "card_sent" if sent else "card_not_sent"
            result = event_at(now, kind, id=record.id, pseudonym=record.pseudonym)
            return [*self._announce(outcome, record, sent), Note(result)]

        return [SendCard(bits, outcome.since_mono_s + self._max_age_s, report)]

    def _announce(
        self, outcome: Outcome, record: Event, card_sent: bool | None = None
    ) -> list[Action]:
        of_card = {None: "", True: "; the card was sent", False: "; the card was not sent"}
        log.info("%s: %s%s", outcome.method, outcome.reason, of_card[card_sent])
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
            card_sent=card_sent,
        )
        return [Play(_cue(outcome, card_sent)), Announce(decision)]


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


def _cue(outcome: Outcome, card_sent: bool | None) -> Cue:
    if card_sent and not outcome.granted:
        return "card_sent"  # never green: that is the panel's to show
    if outcome.liveness and not outcome.final:
        return cue_for(outcome.liveness.advice)
    if outcome.reason == "enrolment":
        return "show_face"  # amber and a beep: neither let in nor turned away
    return "granted" if outcome.granted else "denied"


def _rounded(number: float | None) -> float | None:
    return round(float(number), 3) if number is not None and math.isfinite(number) else None
