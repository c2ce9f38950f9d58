"""How a roster changes, and how two copies of a site that have drifted apart become one again."""

import secrets
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import ValidationError

from shadegate.access.roster import Person, Roster, Rules
from shadegate.errors import ShadegateError, describe_invalid

# Counts as a change even where this folder already says so: the doors may say otherwise.
AS_CHANGED = {"revision": None}


class Merge(NamedTuple):
    roster: Roster
    contested: list[str]  # the ids of people whom both sides changed
    rules_taken: bool


def rules_of(roster: Rules) -> Rules:
    return Rules(**{key: getattr(roster, key) for key in Rules.model_fields if key != "format"})


def revised(
    before: Roster,
    people: Iterable[Person] | None = None,
    rules: Rules | None = None,
    erased: Mapping[str, str | None] | None = None,
) -> Roster:
    """The next roster, with what changed marked; or `before` itself, if nothing did."""
    revision = _new_revision()
    changes: dict[str, Any] = {}
    if people is not None:
        changes["people"] = tuple(_marked(person, before, revision) for person in people)
    if erased is not None:
        changes["erased"] = {mark: since or revision for mark, since in erased.items()}
    if rules is not None and rules != rules_of(before):
        changes |= dict(rules) | {"rules_revision": revision}
    if before.history and all(value == getattr(before, key) for key, value in changes.items()):
        return before
    return reissued(before, **changes, history=(*before.history, revision))


def reissued(before: Roster, above: int = 0, **changes: Any) -> Roster:
    """With the next version, which is also over `above`, and today's date."""
    fields = {key: getattr(before, key) for key in Roster.model_fields} | changes
    stamp = {"version": max(before.version, above) + 1, "issued": datetime.now(UTC)}
    try:
        return Roster.model_validate(fields | stamp)
    except ValidationError as error:
        raise ShadegateError(f"nothing was changed: {describe_invalid(error)}") from error


def merge(ours: Roster, theirs: Roster, marks: Mapping[str, str]) -> Merge:
    """Keep each side's changes. Where both changed one thing, theirs stands: the doors have it.

    A revocation or an erasure on either side always stands. `marks` has each id's erasure mark.
    """
    if ours.revision in theirs.history or not (ours.history or ours.people):
        return Merge(theirs, [], rules_of(theirs) != rules_of(ours))
    we_know, they_know = {None, *ours.history}, {None, *theirs.history}
    erased = {
        mark: revision
        for side, other, known in ((ours, theirs, they_know), (theirs, ours, we_know))
        for mark, revision in side.erased.items()
        if mark in other.erased or revision not in known
    }
    # Whoever the other side knew like this and no longer has, it has erased.
    people = {p.id: p for p in theirs.people if p.id in ours.by_id or p.revision not in we_know}
    contested = []
    for own in (person for person in ours.people if person.revision not in they_know):
        rival = people.get(own.id)
        if rival and rival.revision not in we_know:
            contested.append(own.id)
            people[own.id] = rival.model_copy(update={"revoked": own.revoked or rival.revoked})
            continue
        cards = tuple(card for card in own.cards if _may_hold(own, card, theirs, we_know))
        contested += [own.id] if cards != own.cards else []
        people[own.id] = own.model_copy(update={"cards": cards})
    revision = _new_revision()
    kept = [
        person.model_copy(update={"revision": revision}) if person.id in contested else person
        for person in people.values()
        if marks[person.id] not in erased or _is_spared(person.id, marks, ours, theirs)
    ]
    rules_taken = theirs.rules_revision not in we_know
    ruler, other = (theirs, ours) if rules_taken else (ours, theirs)
    rules = _with_names_in_use(ruler, other, kept)
    history = (*dict.fromkeys(theirs.history + ours.history), revision)
    roster = reissued(
        ruler, other.version, **dict(rules), people=tuple(kept), erased=erased, history=history
    )
    return Merge(roster, contested, rules != rules_of(ours))


def _is_spared(person_id: str, marks: Mapping[str, str], *sides: Roster) -> bool:
    """007 and 7 share a mark. A side that has both the mark and this id erased the other one."""
    return all(person_id in side.by_id for side in sides if marks[person_id] in side.erased)


def _may_hold(own: Person, card: str, theirs: Roster, known: set[str | None]) -> bool:
    """A card that both sides gave out stays with the holder whom the doors know."""
    holder = theirs.holder_of(card)
    return holder is None or holder.id == own.id or holder.revision in known


def _with_names_in_use(ruler: Roster, other: Roster, people: list[Person]) -> Rules:
    """A person from the other side may have a group or a schedule that only it defines."""
    groups = {group for person in people for group in person.groups} - set(ruler.groups)
    schedules = {p.schedule for p in people if p.schedule} - set(ruler.schedules)
    return rules_of(ruler).model_copy(
        update={
            "groups": ruler.groups | {name: other.groups[name] for name in groups},
            "schedules": ruler.schedules | {name: other.schedules[name] for name in schedules},
        }
    )


def _marked(person: Person, before: Roster, revision: str) -> Person:
    old = before.by_id.get(person.id)
    unchanged = person is old or person == old
    return person if unchanged else person.model_copy(update={"revision": revision})


def _new_revision() -> str:
    return secrets.token_hex(6)
