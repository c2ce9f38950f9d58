"""Why a person would be let in or not. Every result comes from the door's own `decide`."""

from dataclasses import replace
from datetime import date, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from shadegate.access.policy import Ruling, Situation, decide, in_schedule
from shadegate.access.roster import Person, Roster
from shadegate.access.terms import EVERY_METHOD, Method, Reason
from shadegate.link.messages import State


class RuleResult(NamedTuple):
    rule: str
    passed: bool
    reason: Reason | None
    basis: str


class Explanation(NamedTuple):
    method: Method
    ruling: Ruling
    rules: list[RuleResult]
    stands_unlocked: str | None  # on what terms, if the door's schedule has it unlocked then


def explain(
    person: Person, method: Method | None, roster: Roster, situation: Situation
) -> Explanation:
    """Without a method, the first that admits the person, or else the first that they have."""
    if method is None:
        tried = dict.fromkeys((*person.entry, *EVERY_METHOD))
        each = [explain(person, one, roster, situation) for one in tried]
        return max(each, key=lambda explanation: explanation.ruling.granted)
    rules = [_credentials(person, method), *_policy_rules(person, method, roster, situation)]
    unknown = rules[0].reason
    ruling = Ruling(False, unknown) if unknown else decide(person, method, roster, situation)
    return Explanation(method, ruling, rules, _stands_unlocked(roster, situation))


def situation_at(state: State, time: datetime) -> Situation:
    """If the door stood then as it does now."""
    trusted, released = state.health.clock == "trusted", state.mode == "emergency_release"
    modes = state.lockdown, released, state.face_alone_safe, state.ring_needs_card
    return Situation(state.door, time if trusted else None, state.entry, *modes)


def _stands_unlocked(roster: Roster, situation: Situation) -> str | None:
    plan, time = roster.unlocked.get(situation.door), situation.time
    if not (plan and time and in_schedule(plan.schedule, roster, time)) or situation.lockdown:
        return None
    terms = ", once it has let someone in" if plan.first_person_in else ""
    return f"{_tell_schedule(plan.schedule, roster)}{terms}, if its lock is rated for that"


def _credentials(person: Person, method: Method) -> RuleResult:
    """The door asks its policy only about someone whom it has recognised."""
    has_face = any(person.templates.values())
    reason: Reason | None = None
    if method != "face" and not person.cards:
        reason = "unknown_card"
    elif method != "card" and not has_face:
        reason = "unknown_person" if method == "face" else "face_mismatch"
    basis = f"{'a' if has_face else 'no'} face, {'a' if person.cards else 'no'} card"
    return RuleResult("enrolment", not reason, reason, basis)


def _policy_rules(
    person: Person, method: Method, roster: Roster, situation: Situation
) -> list[RuleResult]:
    """The door stops at the first refusal, so each rule is tried with all the others lifted."""
    anyone = Person(id=person.id, name=person.name, pseudonym=person.pseudonym, entry=EVERY_METHOD)
    anywhere = roster.model_copy(update={"groups": {}, "max_age_hours": None})
    ageless = roster.model_copy(update={"max_age_hours": None})
    calm = Situation(situation.door, situation.time)

    def alone(
        rule: str, basis: str, *keys: str, rights: Roster = anywhere, **at: Any
    ) -> RuleResult:
        subject = anyone.model_copy(update={key: getattr(person, key) for key in keys})
        granted, reason = decide(subject, method, rights, replace(calm, **at))
        return RuleResult(rule, granted, None if granted else reason, basis)

    zone = ZoneInfo(roster.time_zone)
    dates = f"from {_tell_day(person.valid_from, zone)} until {_tell_day(person.valid_until, zone)}"
    methods = f"the person has {_listed(person.entry)}; the door takes {_listed(situation.entry)}"
    adds_card = situation.ring_needs_card and method != "face"  # a face is the last rule's matter
    rules = [
        alone("lockdown", "on" if situation.lockdown else "off", lockdown=situation.lockdown),
        alone("revocation", "revoked" if person.revoked else "not revoked", "revoked"),
        alone("validity", dates, "valid_from", "valid_until"),
        alone("schedule", _tell_schedule(person.schedule, roster), "schedule"),
        alone(
            "door groups", _tell_groups(person, roster, situation.door), "groups", rights=ageless
        ),
        alone("method", methods, "entry", entry=situation.entry, ring_needs_card=adds_card),
    ]
    if roster.max_age_hours:
        aging = roster.model_copy(update={"groups": {}})
        basis = f"issued {roster.issued}, for {roster.max_age_hours} hours"
        rules.append(alone("roster's age", basis, rights=aging))
    if not situation.face_alone_safe:
        basis = "the roster is too large or too alike"
        rules.append(alone("face alone", basis, face_alone_safe=False))
    if situation.ring_needs_card:
        basis = "its models are not validated on site, so a face needs a card too"
        rules.append(alone("plain ring", basis, ring_needs_card=True))
    return rules


def _tell_day(when: date | None, zone: ZoneInfo) -> str:
    if isinstance(when, datetime):
        return f"{when.astimezone(zone):%Y-%m-%d %H:%M}"
    return str(when or "any day")


def _tell_schedule(name: str | None, roster: Roster) -> str:
    if not name:
        return "any time"
    spans = roster.schedules[name]
    told = (f"{' '.join(span.days)} {span.start:%H:%M}-{span.end:%H:%M}" for span in spans)
    return f"{name}: {'; '.join(told) or 'never'}"


def _tell_groups(person: Person, roster: Roster, door: str) -> str:
    if not roster.groups:
        return "the site has no groups"
    with_door = tuple(group for group, doors in roster.groups.items() if door in doors)
    hours = (
        f"; {group} has the hours {_tell_schedule(roster.group_schedules[group], roster)}"
        for group in with_door
        if group in person.groups and group in roster.group_schedules
    )
    told = f"the person is in {_listed(person.groups)}; {door} is in {_listed(with_door)}"
    return told + "".join(hours)


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names) or "none"
