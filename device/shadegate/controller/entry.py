"""Turns faces and cards into outcomes, and charges refusals to the attempt budget."""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from shadegate.access.budget import AttemptBudget, SpoofWatch
from shadegate.access.policy import Situation, decide, method_for_card
from shadegate.access.roster import Person, Roster, card_key
from shadegate.access.terms import Method, Reason
from shadegate.access.time_trust import Moment
from shadegate.controller.actions import Action, Continuation, JudgeAgain, Play
from shadegate.controller.decisions import Decisions, Outcome
from shadegate.controller.enrolment import LiveEnrolment
from shadegate.controller.events import CardShown, FaceJudged
from shadegate.identity.gallery import Comparison, Gallery

if TYPE_CHECKING:
    from shadegate.arrays import Floats
    from shadegate.camera.assessment import Assessment

log = logging.getLogger(__name__)

_NOTHING_JUDGED = "no_face", "frames_lost"


class Context(NamedTuple):
    """All that a person is judged by, at one moment."""

    now: Moment
    roster: Roster
    gallery: Gallery
    situation: Situation

    def person(self, person_id: str | None) -> Person | None:
        return self.roster.by_id.get(person_id) if person_id else None

    def reason_for(self, person: Person, method: Method) -> Reason:
        return decide(person, method, self.roster, self.situation).reason


class _Claim(NamedTuple):
    """A card has said who is here, and is tried against each face in view."""

    holder: Person
    card: str
    until_mono_s: float


class EntryHandler:
    def __init__(
        self,
        face_after_card_s: float,
        budget: AttemptBudget,
        spoofs: SpoofWatch,
        enrolment: LiveEnrolment,
        decisions: Decisions,
    ) -> None:
        self._face_after_card_s, self._budget, self._spoofs = face_after_card_s, budget, spoofs
        self._enrolment, self._decisions = enrolment, decisions
        self._claim: _Claim | None = None

    @property
    def awaits_face(self) -> bool:
        return self._claim is not None

    def expire_claim(self, context: Context) -> list[Action]:
        is_late = self._claim and context.now.mono_s > self._claim.until_mono_s
        return self._give_up_claim(context) if is_late else []

    def card_shown(self, shown: CardShown, context: Context) -> list[Action]:
        now, card = context.now, card_key(shown.card)
        holder = context.roster.holder_of(card)
        is_shown_again = self._claim and holder and holder.id == self._claim.holder.id
        actions = [] if is_shown_again else self._give_up_claim(context)
        self._claim = None
        outcome = Outcome("card", "unknown_card", shown.mono_s, holder, card)
        if holder:
            method = method_for_card(holder, context.situation)
            outcome = replace(outcome, method=method, reason=self._rule(holder, method, context))
            if method == "card_and_face" and outcome.reason == "granted":
                self._claim = _Claim(holder, card, now.mono_s + self._face_after_card_s)
                return [*actions, Play("show_face"), JudgeAgain(True)]
        elif self._enrolment.takes_card(card, now):
            return actions + self._enrolment.take_card(card, self._enrolled(outcome), now)
        return actions + self._decisions.conclude(outcome, now)

    def face_judged(self, face: FaceJudged, context: Context) -> list[Action]:
        method: Method = "card_and_face" if self._claim else "face"
        liveness = face.assessment.liveness
        refused = Outcome(
            method, "fault", face.captured_mono_s, liveness=liveness, final=face.final
        )
        try:
            embedding = _live_embedding(face.assessment)
            if embedding is None:
                outcome = self._refuse_not_live(refused, face.assessment, context)
            elif self._claim:
                return self._try_claim(self._claim, refused, embedding, face, context)
            elif enrolling := self._try_enrolment(refused, embedding, context):
                return enrolling
            else:
                outcome = self._search(refused, embedding, context)
        except Exception:
            log.exception("a face could not be judged, and is refused")
            self._budget.charge(method, None, context.now.mono_s)
            outcome = refused
        return self._decisions.conclude(outcome, context.now)

    def _refuse_not_live(
        self, refused: Outcome, assessment: Assessment, context: Context
    ) -> Outcome:
        """It is charged to whomever it might have passed as, and journalled as nobody's."""
        liveness, now_s = assessment.liveness, context.now.mono_s
        if liveness.verdict == "spoof":
            self._spoofs.saw_spoof(now_s)
        if liveness.reason not in _NOTHING_JUDGED:
            if self._claim:
                self._budget.charge("card_and_face", self._claim.holder.pseudonym, now_s)
            if assessment.likeness is None:
                self._budget.charge("face", None, now_s)
            else:
                comparison = context.gallery.identify(assessment.likeness)
                if target := _target(comparison, context):
                    self._budget.charge("face", target, now_s)
                imitated = context.person(comparison.resembles)
                if imitated and liveness.reason == "no_eye_reflection":
                    self._spoofs.saw_no_eyes(imitated.pseudonym, now_s)
        return refused if liveness.verdict == "live" else replace(refused, reason=liveness.verdict)

    def _try_claim(
        self,
        claim: _Claim,
        refused: Outcome,
        embedding: Floats,
        face: FaceJudged,
        context: Context,
    ) -> list[Action]:
        now, holder = context.now, context.person(claim.holder.id)
        comparison = context.gallery.verify(claim.holder.id, embedding)
        outcome = replace(refused, person=holder, card=claim.card, comparison=comparison)
        if holder and comparison.person:
            outcome = replace(outcome, reason=self._rule(holder, "card_and_face", context))
            return self._end_claim() + self._decisions.conclude(outcome, now)
        if "face" in context.situation.entry:  # a colleague may have stepped up first
            colleague = self._search(refused, embedding, context)
            if colleague.granted:
                return self._decisions.conclude(colleague, now)
        self._budget.charge("card_and_face", claim.holder.pseudonym, now.mono_s)
        near = context.person(comparison.resembles)
        outcome = replace(outcome, reason="face_mismatch", near_miss_of=near)
        if face.others_waiting:  # one of them may be the holder, and this face is not hers
            return self._decisions.conclude(replace(outcome, person=None, final=False), now)
        return self._end_claim() + self._decisions.conclude(outcome, now)

    def _try_enrolment(self, refused: Outcome, embedding: Floats, context: Context) -> list[Action]:
        now, enrolment = context.now, self._enrolment
        if enrolment.awaits(now) != "face":
            return []
        comparison = context.gallery.identify(embedding)
        if enrolment.is_wrong_face(context.person(comparison.person), now):
            return self._decisions.conclude(replace(refused, reason="face_mismatch"), now)
        if enrolment.takes_face(context.person(comparison.resembles), refused.since_mono_s, now):
            return enrolment.take_face(embedding, self._enrolled(refused), now)
        return []

    def _search(self, refused: Outcome, embedding: Floats, context: Context) -> Outcome:
        """A live face alone, against the whole roster."""
        now_s = context.now.mono_s
        strict = self._budget.wants_strict_match(now_s)
        comparison = context.gallery.identify(embedding, strict=strict)
        outcome = replace(refused, method="face", comparison=comparison)
        if person := context.person(comparison.person):
            return replace(outcome, person=person, reason=self._rule(person, "face", context))
        self._budget.charge_stranger(_target(comparison, context), now_s)
        reason: Reason = "look_alike" if comparison.outcome == "look_alike" else "unknown_person"
        return replace(
            outcome,
            reason=reason if context.gallery.usable else "face_alone_unsafe",
            near_miss_of=context.person(comparison.resembles),
        )

    def _rule(self, person: Person, method: Method, context: Context) -> Reason:
        reason = context.reason_for(person, method)
        is_spent = not self._budget.allows(method, person.pseudonym, context.now.mono_s)
        return "too_many_attempts" if reason == "granted" and is_spent else reason

    def _enrolled(self, outcome: Outcome) -> Continuation:
        def conclude(written: bool, now: Moment) -> list[Action]:
            reason: Reason = "enrolment" if written else "journal_failed"
            return self._decisions.conclude(replace(outcome, reason=reason), now)

        return conclude

    def _give_up_claim(self, context: Context) -> list[Action]:
        if not self._claim:
            return []
        holder = context.person(self._claim.holder.id)
        outcome = Outcome("card_and_face", "face_not_shown", context.now.mono_s, holder)
        return self._end_claim() + self._decisions.conclude(outcome, context.now)

    def _end_claim(self) -> list[Action]:
        self._claim = None
        return [JudgeAgain(False)]


def _live_embedding(assessment: Assessment) -> Floats | None:
    liveness = assessment.liveness
    is_live = liveness.verdict == "live" and math.isfinite(liveness.score)
    return assessment.embedding if is_live else None


def _target(comparison: Comparison, context: Context) -> str | None:
    """The pseudonym of the person whom a face resembles, if their face would open the door."""
    person = context.person(comparison.resembles)
    return person.pseudonym if person and context.reason_for(person, "face") == "granted" else None
