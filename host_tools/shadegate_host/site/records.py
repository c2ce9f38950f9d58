"""The site's records, as one transaction reads them."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from shadegate.access.roster import Rules
from shadegate.errors import ShadegateError
from shadegate_host.site.history import Change, Entry, FieldChange
from shadegate_host.site.lookup import NotFoundError, folded, loose_id
from shadegate_host.site.person import Face, PersonRecord
from shadegate_host.site.snapshot import SiteState, Snapshot, StoredSnapshot, Templates

Standing = Literal["active", "revoked", "visitor"]
# A record leaves out its defaults. Looking for the key first spares most of them being parsed.
_IS_SET = "(instr(record, '\"{0}\":true') AND json_extract(record, '$.{0}') IS 1)"
_STANDINGS: dict[Standing, str] = {
    "active": f"NOT {_IS_SET.format('revoked')}",
    "revoked": _IS_SET.format("revoked"),
    "visitor": _IS_SET.format("visitor"),
}
_AMONG = "IN (SELECT value FROM json_each(?))"
_Item = TypeVar("_Item")


class Page(NamedTuple, Generic[_Item]):
    items: list[_Item]
    total: int


class Head(NamedTuple):
    version: int
    revision: str | None
    people: int


class Records:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        row = connection.execute("SELECT record FROM state").fetchone()
        self.state = SiteState.model_validate_json(row[0]) if row else _first_state()

    @property
    def rules(self) -> Rules:
        return self.state.rules

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.rules.time_zone)

    @cached_property
    def now(self) -> datetime:
        return datetime.now(self.zone)

    def head(self) -> Head:
        last = self._column("SELECT revision FROM revisions ORDER BY seq DESC LIMIT 1")
        return Head(self.state.version, last[0] if last else None, self._count("people"))

    def revisions(self) -> list[str]:
        return self._column("SELECT revision FROM revisions ORDER BY seq")

    def erased(self) -> dict[str, str]:
        return dict(self._connection.execute("SELECT mark, revision FROM erased"))

    def retired_doors(self) -> dict[str, int]:
        """How many generations of its key each name has used up."""
        return dict(self._connection.execute("SELECT name, generations FROM retired_doors"))

    def everyone(self) -> list[PersonRecord]:
        """In the order of their enrolment."""
        return self._people("ORDER BY rowid")

    def get(self, person_id: str) -> PersonRecord | None:
        return next(iter(self._people("WHERE id = ?", person_id)), None)

    def with_ids(self, ids: Iterable[str]) -> dict[str, PersonRecord]:
        return {each.id: each for each in self._people(f"WHERE id {_AMONG}", json.dumps([*ids]))}

    def with_ids_like(self, ids: Iterable[str]) -> list[PersonRecord]:
        return self._people(f"WHERE loose_id {_AMONG}", json.dumps([*map(loose_id, ids)]))

    def with_faces_but_none_for(self, model_id: str) -> list[PersonRecord]:
        lacking = "SELECT person FROM templates GROUP BY person HAVING NOT max(model = ?)"
        return self._people(f"WHERE id IN ({lacking}) ORDER BY rowid", model_id)

    def holders_of(self, cards: Iterable[str]) -> dict[str, str]:
        query = f"SELECT card, person FROM cards WHERE card {_AMONG}"
        return dict(self._connection.execute(query, [json.dumps([*cards])]))

    def find(self, text: str) -> PersonRecord:
        """By id, or else by id, name or pseudonym in any letter case, with or without accents."""
        text = text.encode(errors="replace").decode()  # an argument need not be Unicode
        if person := self.get(text):
            return person
        found = self._people("WHERE ?1 IN (folded_id, folded_name, pseudonym)", folded(text))
        if len(found) > 1:
            raise ShadegateError(f"{text!r} could be {_listed(found)}; give the id")
        if not found:
            self.refuse_near_ids(text)
            raise NotFoundError(f"the roster has nobody called {text!r}; {self._hint(text)}")
        return found[0]

    def refuse_near_ids(self, text: str) -> None:
        if near := self.with_ids_like([text]):
            raise NotFoundError(f"nobody has the id {text!r}; is it {_listed(near)}?")

    def _hint(self, text: str) -> str:
        near = self.search(text, None, None, 0, 5).items
        if not near:
            names = get_close_matches(folded(text), self._column("SELECT folded_name FROM people"))
            near = self._people(f"WHERE folded_name {_AMONG}", json.dumps(names))
            near.sort(key=lambda person: names.index(folded(person.name)))
        return f"is it {_listed(near)}?" if near else "give an id or a name"

    def search(
        self, text: str, group: str | None, standing: Standing | None, offset: int, limit: int
    ) -> Page[PersonRecord]:
        words = folded(text[:200]).split()[:10]
        tests = ["instr(folded_name || ' ' || folded_id, ?)"] * len(words)
        if group is not None:
            tests.append("? IN (SELECT value FROM json_each(record, '$.groups'))")
            words.append(group)
        if standing:
            tests.append(_STANDINGS[standing])
        where = f"WHERE {' AND '.join(tests) or 1}"
        # One pass in the table's own order is quicker than two in the names' order.
        order = "+folded_name, rowid" if tests else "folded_name"
        rows = self._column(f"SELECT rowid FROM people {where} ORDER BY {order}", *words)
        shown = json.dumps(rows[offset:] if limit < 0 else rows[offset : offset + limit])
        items = self._people(f"WHERE rowid {_AMONG} ORDER BY folded_name, rowid", shown)
        return Page(items, len(rows))

    def names(self, pseudonyms: Collection[str] | None) -> dict[str, tuple[str, str]]:
        query, values = "SELECT pseudonym, id, name FROM people", []
        if pseudonyms is not None:
            query, values = f"{query} WHERE pseudonym {_AMONG}", [json.dumps([*pseudonyms])]
        return {row[0]: row[1:] for row in self._connection.execute(query, values)}

    def in_use(self, field: Literal["groups", "schedule"]) -> dict[str, str]:
        """Each name that someone has in that field, with one such person's id."""
        query = (
            f"SELECT value, people.id FROM people, json_each(record, '$.{field}') GROUP BY value"
        )
        return dict(self._connection.execute(query))

    def templates_of(self, person_id: str) -> dict[Face, bytes]:
        query = "SELECT model, origin, template FROM templates WHERE person = ?"
        rows = self._connection.execute(query, [person_id])
        return {Face(model, origin): template for model, origin, template in rows}

    def templates_for(self, model_id: str) -> list[tuple[str, bytes]]:
        """Each with its person's id."""
        query = "SELECT person, template FROM templates WHERE model = ?"
        return self._connection.execute(query, [model_id]).fetchall()

    def people_with_photos(self, origins: Iterable[str]) -> list[tuple[str, str]]:
        query = f"SELECT DISTINCT origin, person FROM templates WHERE origin {_AMONG}"
        return self._connection.execute(query, [json.dumps([*origins])]).fetchall()

    def photo_files(self) -> dict[str, str]:
        """The digests of the files that imports have read, by their stamps."""
        return dict(self._connection.execute("SELECT stamp, origin FROM photo_files"))

    def enrolled_files(self, model_id: str) -> dict[tuple[str, str], str]:
        """By person and stamp, the digests of those that this model has a template of."""
        query = (
            "SELECT person, stamp, origin FROM photo_files NATURAL JOIN templates WHERE model = ?"
        )
        return {row[:2]: row[2] for row in self._connection.execute(query, [model_id])}

    def history(self, person_id: str | None, offset: int, limit: int) -> Page[Entry]:
        where, values = ("", []) if person_id is None else ("WHERE person = ?", [person_id])
        rows = self._connection.execute(
            "SELECT time, actor, source, action, person, name, fields FROM history "
            f"LEFT JOIN people ON id = person {where} ORDER BY seq DESC LIMIT ? OFFSET ?",
            [*values, limit, offset],
        )
        entries = []
        for time, actor, source, action, person, name, fields in rows:
            changes = tuple(FieldChange(*field) for field in json.loads(fields))
            when = datetime.fromisoformat(time).astimezone(self.zone)
            entries.append(Entry(when, actor, source, Change(action, person, name, changes)))
        return Page(entries, self._count(f"history {where}", *values))

    def snapshot(self) -> Snapshot:
        return self.stored().parsed()

    def stored(self) -> StoredSnapshot:
        templates: Templates = defaultdict(dict)
        for person, model, origin, template in self._connection.execute("SELECT * FROM templates"):
            templates[person][Face(model, origin)] = template
        rest = Snapshot.model_construct(
            state=self.state,
            history=self.revisions(),
            erased=self.erased(),
            people=[],
            templates=templates,
        )
        return StoredSnapshot(rest, self._column("SELECT record FROM people ORDER BY rowid"))

    def _people(self, clauses: str, *values: Any) -> list[PersonRecord]:
        records = self._column(f"SELECT record FROM people {clauses}", *values)
        return [PersonRecord.model_validate_json(record) for record in records]

    def _count(self, rows: str, *values: Any) -> int:
        return self._column(f"SELECT count(*) FROM {rows}", *values)[0]

    def _column(self, query: str, *values: Any) -> list[Any]:
        return [value for (value,) in self._connection.execute(query, values)]


def _first_state() -> SiteState:
    """A new site starts in this computer's time zone."""
    from tzlocal import get_localzone_name

    return SiteState(rules=Rules(time_zone=get_localzone_name() or "UTC"))


def _listed(people: list[PersonRecord]) -> str:
    return " or ".join(f"{person.name!r} (id {person.id!r})" for person in people[:5])
