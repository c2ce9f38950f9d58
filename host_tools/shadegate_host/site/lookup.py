"""Finds the person whom a command line means."""

import unicodedata
from collections.abc import Callable
from difflib import get_close_matches
from functools import cached_property

from shadegate.access.roster import Person, Roster
from shadegate.errors import ShadegateError


class Directory:
    """For finding several people, without going through the roster for each."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster

    def find(self, text: str) -> Person:
        """By id, or else by id, name or pseudonym in any letter case, with or without accents."""
        if text in self._roster.by_id:
            return self._roster.by_id[text]
        found = self._by_folded.get(wanted := _folded(text), [])
        if len(found) > 1:
            raise ShadegateError(f"{text!r} could be {_listed(found)}; give the id")
        if not found:
            self.refuse_near_ids(text)
            hint = _hint(self._roster, wanted)
            raise ShadegateError(f"the roster has nobody called {text!r}; {hint}")
        return found[0]

    def refuse_near_ids(self, text: str) -> None:
        if near := self._by_loose_id.get(loose_id(text)):
            raise ShadegateError(f"nobody has the id {text!r}; is it {_listed(near)}?")

    @cached_property
    def _by_folded(self) -> dict[str, list[Person]]:
        return self._index(lambda one: {_folded(one.id), _folded(one.name), one.pseudonym})

    @cached_property
    def _by_loose_id(self) -> dict[str, list[Person]]:
        return self._index(lambda one: {loose_id(one.id)})

    def _index(self, keys_of: Callable[[Person], set[str]]) -> dict[str, list[Person]]:
        index: dict[str, list[Person]] = {}
        for person in self._roster.people:
            for key in keys_of(person):
                index.setdefault(key, []).append(person)
        return index


def find_person(roster: Roster, text: str) -> Person:
    return Directory(roster).find(text)


def loose_id(person_id: str) -> str:
    """The same however a spreadsheet has since changed the id's letter case or leading zeros."""
    return person_id.casefold().lstrip("0")


def _hint(roster: Roster, wanted: str) -> str:
    named = {_folded(person.name): person for person in roster.people}
    near = [name for name in named if wanted in name] or get_close_matches(wanted, named)
    return f"is it {_listed([named[name] for name in near])}?" if near else "give an id or a name"


def _listed(people: list[Person]) -> str:
    return " or ".join(f"{person.name!r} (id {person.id!r})" for person in people[:5])


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return " ".join("".join(x for x in letters if not unicodedata.combining(x)).split())
