"""Turns faces and cards into decisions."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple
from uuid import uuid4

from shadegate.access.policy import Ruling, decide, method_for_card
from shadegate.access.roster import Person
from shadegate.access.terms import Method, Reason
from shadegate.access.time_trust import Moment
from shadegate.camera.listener import cue_for
from shadegate.hardware.feedback import Cue
from shadegate.link.messages import Decision
from shadegate.store.records import Event
from shadegate.terminal.door import Door
from shadegate.terminal.logbook import event_at

if TYPE_CHECKING:
    from shadegate.arrays import Floats
    from shadegate.camera.assessment import Assessment
    from shadegate.liveness.verdict import Advice, Liveness

log = logging.getLogger(__name__)

DARK_AFTER_CARD_S = 10.0  # whoever enters by card alone may not want to be flashed


class _Attempt(NamedTuple):
    method: Method
    since_mono_s: float
    liveness: Liveness | None = None
    final: bool = True


class _Claim(NamedTuple):
    """A card has said who is here, and the face is awaited."""

    person_id: str
    until_mono_s: float


class Entrance:
    """The listener of the camera loop and of the card reader."""

    def __init__(self, door: Door) -> None:
        self._door = door
        self.look_again: Callable[[], None] = lambda: None  # the camera loop's, where there is one
        self._claim: _Claim | None = None
        self._dark_until_s = -math.inf

    def may_attempt(self) -> bool:
        door = self._door
        with door.turn() as now:
            method = self._face_method(now)
            invited = method == "card_and_face" or door.enrolling.is_open(now)
            wanted = invited or ("face" in door.settings.entry and now.mono_s >= self._dark_until_s)
            if door.emergency_release or not wanted:
                return False
            if not (allowed := door.budgets[method].left(now.mono_s) > 0):
                door.lock.cue("wait")
            return allowed

    def hint(self, advice: Advice) -> None:
        with self._door.turn():
            self._door.lock.cue(cue_for(advice))

    def attempted(self, assessment: Assessment, captured_mono_s: float, final: bool) -> None:
        with self._door.turn() as now:
            attempt = _Attempt(self._face_method(now), captured_mono_s, assessment.liveness, final)
            try:
                ruling, person = self._judge_face(assessment, attempt, now)
            except Exception:
                log.exception("a face could not be judged, and is refused")
                ruling, person = Ruling(False, "fault"), None
            if ruling.reason == "spoof":
                self._door.spoofs.saw_spoof(now.mono_s)
            if final:
                self._claim = None
            if not self._conclude(attempt, ruling, person, now):
                self._door.budgets[attempt.method].spend(now.mono_s)

    def camera_failed(self) -> None:
        """The fault may have come after a flash, so it must not be a free attempt."""
        with self._door.turn() as now:
            self._door.budgets[self._face_method(now)].spend(now.mono_s)

    def card_shown(self, number: str) -> None:
        door = self._door
        with door.turn() as now:
            person = door.roster.holder_of(number)
            if self._claim and not (person and person.id == self._claim.person_id):
                self._give_up(self._claim, now)
            self._claim = None
            method = method_for_card(person, door.situation(now)) if person else "card"
            ruling = self._judge_card(person, method, now)
            if person and method == "card_and_face" and ruling.reason == "granted":
                self._claim = _Claim(person.id, now.mono_s + door.settings.face_after_card_s)
                door.lock.cue("show_face")
                self.look_again()
            elif self._conclude(_Attempt(method, now.mono_s), ruling, person, now):
                self._dark_until_s = now.mono_s + DARK_AFTER_CARD_S

    def expire_claim(self, now: Moment) -> None:
        """Within a turn of the door."""
        if self._claim and now.mono_s > self._claim.until_mono_s:
            self._give_up(self._claim, now)

    def _give_up(self, claim: _Claim, now: Moment) -> None:
        person, self._claim = self._door.roster.by_id.get(claim.person_id), None
        attempt = _Attempt("card_and_face", now.mono_s)
        self._conclude(attempt, Ruling(False, "face_not_shown"), person, now)

    def _face_method(self, now: Moment) -> Method:
        self.expire_claim(now)
        return "card_and_face" if self._claim else "face"

    def _judge_card(self, person: Person | None, method: Method, now: Moment) -> Ruling:
        door = self._door
        if person is None:
            return Ruling(False, "unknown_card")
        ruling = decide(person, method, door.roster, door.situation(now))
        awaits_face = method == "card_and_face" and ruling.reason == "granted"
        if awaits_face and not door.budgets[method].left(now.mono_s):
            return Ruling(False, "too_many_attempts")
        return ruling

    def _judge_face(
        self, assessment: Assessment, attempt: _Attempt, now: Moment
    ) -> tuple[Ruling, Person | None]:
        door, claim, embedding = self._door, self._claim, assessment.embedding
        method = attempt.method
        holder = door.roster.by_id.get(claim.person_id) if claim else None
        if refusal := _not_live(assessment):
            return Ruling(False, refusal), holder
        # Asked again, since a card's claim may have lapsed while the ring flashed.
        if not door.budgets[method].left(now.mono_s):
            return Ruling(False, "too_many_attempts"), holder
        assert embedding is not None
        if claim:
            match = door.gallery.verify(claim.person_id, embedding)
        else:
            match = door.gallery.identify(embedding)
        person = door.roster.by_id[match.person] if match.person else None
        if not claim and self._is_newcomer(embedding, attempt, now):
            return Ruling(False, door.enrolling.capture(embedding, now)), None
        if person is None:
            unknown: Reason = "unknown_person" if door.gallery.usable else "face_alone_unsafe"
            unknown = "look_alike" if match.outcome == "look_alike" else unknown
            return Ruling(False, "face_mismatch" if claim else unknown), holder
        return decide(person, method, door.roster, door.situation(now)), person

    def _is_newcomer(self, embedding: Floats, attempt: _Attempt, now: Moment) -> bool:
        door = self._door
        if not door.enrolling.is_open(now):  # spares every other visit a second search
            return False
        likely = door.gallery.identify(embedding).resembles
        person = door.roster.by_id[likely] if likely else None
        return door.enrolling.takes(person, attempt.since_mono_s)

    def _conclude(
        self, attempt: _Attempt, ruling: Ruling, person: Person | None, now: Moment
    ) -> bool:
        """Journal the ruling, act on it and announce it. Returns whether the door was opened."""
        door = self._door
        event = _event(attempt, ruling, person, now)
        if ruling.granted and (failure := door.release(event, attempt.since_mono_s)):
            ruling = Ruling(False, failure)
            event = event.model_copy(update=ruling._asdict())
        if not ruling.granted:
            door.logbook.note(event)
        door.lock.cue(_cue(attempt, ruling))
        decision = _decision(door.settings.name, event, attempt, person)
        door.outbox.decisions.append((now.mono_s, decision))
        log.info("%s: %s", attempt.method, ruling.reason)
        return ruling.granted


def _not_live(assessment: Assessment) -> Reason | None:
    liveness = assessment.liveness
    if liveness.verdict != "live":
        return liveness.verdict
    return None if math.isfinite(liveness.score) and assessment.embedding is not None else "fault"


def _cue(attempt: _Attempt, ruling: Ruling) -> Cue:
    if attempt.liveness and not attempt.final:
        return cue_for(attempt.liveness.advice)
    if ruling.reason == "enrolment":
        return "show_face"  # amber and a beep: neither let in nor turned away
    return "granted" if ruling.granted else "denied"


def _event(attempt: _Attempt, ruling: Ruling, person: Person | None, now: Moment) -> Event:
    pseudonym = person.pseudonym if person else None
    details = {"id": str(uuid4()), "method": attempt.method, "pseudonym": pseudonym}
    return event_at(now, "decision", **details, **ruling._asdict())


def _decision(door: str, event: Event, attempt: _Attempt, person: Person | None) -> Decision:
    liveness = attempt.liveness
    return Decision(
        **event.model_dump(include={"id", "time", "granted", "reason", "method"}),
        door=door,
        person=person.id if person else None,
        final=attempt.final,
        score=round(float(liveness.score), 3)
        if liveness and math.isfinite(liveness.score)
        else None,
        detail=liveness.reason if liveness and liveness.verdict != "live" else None,
        advice=liveness.advice if liveness else None,
    )
