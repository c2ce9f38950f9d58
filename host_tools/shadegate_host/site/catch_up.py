"""How a copy of a site, such as a restored one, takes in what another copy has done.

One rule serves people and rules alike. A value that one copy changed stands. Where both changed
it, only what both allow stands, and that is reported as a conflict.
"""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from shadegate_host.site.person import SHOWN, UNKNOWN_CELL, PersonRecord, stricter
from shadegate_host.site.rules import rule_entries, rules_from, stricter_rule
from shadegate_host.site.snapshot import SiteState, Snapshot

_FIELDS = [key for key in PersonRecord.model_fields if key not in ("id", "created", "changed")]


class CatchUp:
    def __init__(self, ours: Snapshot, theirs: Snapshot, mark_of: Callable[[str], str]) -> None:
        """`mark_of` gives an id's erasure mark."""
        self._ours, self._theirs, self._mark_of = ours, theirs, mark_of
        self._we_know, self._they_know = {"", *ours.history}, {"", *theirs.history}
        self._revision, self._zone = secrets.token_hex(6), ZoneInfo(theirs.state.rules.time_zone)
        self.conflicts: list[str] = []

    def result(self) -> Snapshot:
        ours, theirs = self._ours, self._theirs
        if (ours.revision or "") in self._they_know:
            return theirs
        people = self._with_one_holder_each(list(self._people()))
        return Snapshot.model_construct(
            state=self._state(people),
            history=[*theirs.history, *ours.history, self._revision],
            erased=self._marks_in_force(ours, theirs) | self._marks_in_force(theirs, ours),
            people=people,
            templates={
                each.id: theirs.templates.get(each.id, {}) | ours.templates.get(each.id, {})
                for each in people
            },
        )

    def _changer(self, our_revision: str, their_revision: str) -> Literal["we", "they", "both"]:
        if our_revision in self._they_know:
            return "they"
        return "we" if their_revision in self._we_know else "both"

    def _people(self) -> Iterator[PersonRecord]:
        own = {person.id: person for person in self._ours.people}
        for other in self._theirs.people:
            if person := own.pop(other.id, None):
                yield person if person == other else self._person(person, other)
            elif not self._is_erased(other, self._we_know, self._ours, self._theirs):
                yield other
        for person in own.values():
            if not self._is_erased(person, self._they_know, self._theirs, self._ours):
                yield person

    def _is_erased(
        self, person: PersonRecord, known: set[str], lacking: Snapshot, holding: Snapshot
    ) -> bool:
        """Whether the copy that lacks this person erased them, or never had them."""
        if person.created in known:
            return True
        erasure = lacking.erased.get(self._mark_of(person.id)) if lacking.erased else None
        return erasure is not None and erasure not in holding.history

    def _marks_in_force(self, side: Snapshot, other: Snapshot) -> dict[str, str]:
        """A mark that the other copy once had and has no more, it has lifted."""
        known = set(other.history)
        return {
            m: made for m, made in side.erased.items() if m in other.erased or made not in known
        }

    def _person(self, ours: PersonRecord, theirs: PersonRecord) -> PersonRecord:
        values: dict[str, Any] = {}
        changed = dict(theirs.changed)
        for field in _FIELDS:
            own, other = getattr(ours, field), getattr(theirs, field)
            match self._changer(ours.revision_of(field), theirs.revision_of(field)):
                case "we":
                    values[field], changed[field] = own, ours.revision_of(field)
                case "both":
                    values[field] = self._allowed_by_both(field, own, other)
                    changed[field] = self._revision
                    if own != other and field in SHOWN:
                        self.conflicts.append(f"the {field} of {ours.called}")
                    if field == "schedule" and own and other and own != other:
                        values["revoked"], changed["revoked"] = True, self._revision
        return theirs.replaced(**values, changed=changed)

    def _allowed_by_both(self, field: str, own: Any, other: Any) -> Any:
        match field:
            case "pseudonym":  # the doors' journals have it
                return other
            case "cancelled_cards" | "former_cards":
                return tuple(dict.fromkeys(own + other))
            case "consent":
                return own and other
            case "consent_withdrawn":
                return max(filter(None, (own, other)), default=None)
            case "imported":
                cells = own | other
                return {
                    k: v if own.get(k) == other.get(k) else UNKNOWN_CELL for k, v in cells.items()
                }
        return stricter(field, other, own, self._zone)

    def _with_one_holder_each(self, people: list[PersonRecord]) -> list[PersonRecord]:
        """A card goes if the copies gave it to two people, or one gave it and one cancelled it."""
        holders = Counter(card for person in people for card in person.cards)
        void = {card for card, count in holders.items() if count > 1}
        void |= _cancelled(self._ours, self._theirs) | _cancelled(self._theirs, self._ours)
        for at, person in enumerate(people):
            if not void.isdisjoint(person.cards):
                self.conflicts.append(f"a card of {person.called}")
                cards = tuple(card for card in person.cards if card not in void)
                changed = person.changed | {"cards": self._revision}
                people[at] = person.replaced(cards=cards, changed=changed)
        return people

    def _state(self, people: list[PersonRecord]) -> SiteState:
        ours, theirs = self._ours.state, self._theirs.state
        own, other = (rule_entries(x.rules) | {"lockdown": x.lockdown} for x in (ours, theirs))
        entries, changed = dict(other), dict(theirs.changed)
        for entry, revision in ours.changed.items():
            value, rival = own.get(entry), other.get(entry)
            match self._changer(revision, theirs.changed.get(entry, "")):
                case "we":
                    entries[entry], changed[entry] = value, revision
                case "both":
                    changed[entry] = self._revision
                    if value != rival:
                        entries[entry] = stricter_rule(entry, rival, value)
                        self.conflicts.append(f"the rule {entry}")
        for entry in self._closed_entries(entries, people):
            entries[entry], changed[entry] = [], self._revision
            self.conflicts.append(f"the rule {entry}, which is now empty")
        return SiteState(
            lockdown=entries.pop("lockdown"),
            rules=rules_from(entries),
            changed=changed,
            version=max(ours.version, theirs.version) + 1,
            issued=datetime.now(UTC),
            owes_doors=True,
            former_keys=tuple(dict.fromkeys(ours.former_keys + theirs.former_keys)),
            erasure_seed=ours.erasure_seed or theirs.erasure_seed,
        )

    def _closed_entries(self, entries: dict[str, Any], people: list[PersonRecord]) -> list[str]:
        """Groups and schedules that must admit nobody, as one copy uses what the other removed."""
        used = {f"groups.{group}" for person in people for group in person.groups}
        used |= {f"schedules.{person.schedule}" for person in people if person.schedule}
        own, other = self._ours.state.rules, self._theirs.state.rules
        closed = []
        for entry, value in entries.items():
            key, _, name = entry.partition(".")
            if value and key == "unlocked":
                used.add(f"schedules.{value['schedule']}")
            elif value and key == "group_schedules":
                used |= {f"groups.{name}", f"schedules.{value}"}
                if self._has_two_schedules(name):
                    closed.append(f"groups.{name}")
        if own.groups and other.groups and not any(_is_group(*each) for each in entries.items()):
            used |= {f"groups.{name}" for name in own.groups}  # with none, every door would open
        return sorted({*closed, *(entry for entry in used if entries.get(entry) is None)})

    def _has_two_schedules(self, group: str) -> bool:
        sides, entry = (self._ours.state, self._theirs.state), f"group_schedules.{group}"
        schedules = {side.rules.group_schedules.get(group) for side in sides} - {None}
        changer = self._changer(*(side.changed.get(entry, "") for side in sides))
        return changer == "both" and len(schedules) > 1


def _is_group(entry: str, value: Any) -> bool:
    return entry.startswith("groups.") and value is not None


def _cancelled(side: Snapshot, other: Snapshot) -> set[str]:
    """The cards that `side` cancelled and nobody there holds, and that `other` thinks are good."""
    cards = {card for person in side.people for card in person.cancelled_cards}
    cards -= {card for person in side.people for card in person.cards}
    return cards - {card for person in other.people for card in person.cancelled_cards}
