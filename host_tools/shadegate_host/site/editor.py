"""One change to the site's records. It becomes one revision, and is entered in the history."""

import json
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from shadegate.access.roster import MAX_PEOPLE, Rules
from shadegate.errors import ShadegateError
from shadegate.store.roster_file import MAX_ROSTER_BYTES
from shadegate_host.site.history import Actor, Change, FieldChange, change_between
from shadegate_host.site.lookup import folded, loose_id
from shadegate_host.site.person import Face, PersonRecord
from shadegate_host.site.records import Records
from shadegate_host.site.rules import rule_changes, rule_entries
from shadegate_host.site.snapshot import Snapshot

# Base64 makes a template this much larger in the roster.
_PACKED = 4 / 3


class Update(NamedTuple):
    before: PersonRecord | None
    after: PersonRecord
    # These count as set even if they had that value already: another copy may say otherwise.
    asked: Collection[str] = ()
    templates: Mapping[Face, bytes] = {}  # of its new faces


class Editor(Records):
    def __init__(self, connection: sqlite3.Connection, actor: Actor) -> None:
        super().__init__(connection)
        self._actor, self._revision = actor, secrets.token_hex(6)
        self._is_revised = False
        self.changes: list[Change] = []

    def save(self, updates: Sequence[Update]) -> None:
        stamped = [update._replace(after=self._stamped(update)) for update in updates]
        self._store(stamped)
        self._is_revised |= bool(updates)

    def erase(self, person: PersonRecord, mark: str) -> None:
        self._delete(person)
        self.mark_erased(mark)

    def mark_erased(self, mark: str) -> None:
        self._connection.execute("REPLACE INTO erased VALUES (?, ?)", (mark, self._revision))
        self._is_revised = True

    def unmark_erased(self, mark: str) -> None:
        self._connection.execute("DELETE FROM erased WHERE mark = ?", [mark])
        self.note(Change("erasure_ended"))
        self._is_revised = True

    def set_rules(self, rules: Rules) -> None:
        if not (fields := rule_changes(rule_entries(self.rules), rule_entries(rules))):
            return
        self._require_unused("group", "groups", self.rules.groups.keys() - rules.groups)
        self._require_unused("schedule", "schedule", self.rules.schedules.keys() - rules.schedules)
        self._set_entries(fields, rules=rules)

    def _require_unused(
        self, what: str, field: Literal["groups", "schedule"], removed: set[str]
    ) -> None:
        used = self.in_use(field) if removed else {}
        if lost := [name for name in used if name in removed]:
            raise ShadegateError(
                f"nothing was changed: the id {used[lost[0]]!r} has the {what} {lost[0]!r}, "
                "which the new rules lack; keep it, or first take it from everyone"
            )

    def set_lockdown(self, lockdown: str | None) -> None:
        change = FieldChange("lockdown", self.state.lockdown, lockdown, lockdown is None)
        self._set_entries((change,), lockdown=lockdown)

    def set_owes_doors(self, owes: bool) -> None:
        self._set_state(owes_doors=owes)

    def retire_key(self, public_key: str, erasure_seed: bytes) -> None:
        former_keys = (*self.state.former_keys, public_key)
        self._set_state(former_keys=former_keys, erasure_seed=erasure_seed.hex())

    def retire_door(self, door: str, generations: int) -> None:
        spent = self.retired_doors().get(door, 0) + generations
        self._connection.execute("REPLACE INTO retired_doors VALUES (?, ?)", (door, spent))
        self.note(Change("door_retired", fields=(FieldChange("door", door, None, False),)))

    def remember_photo_files(self, stamps: Mapping[str, Mapping[str, str]]) -> None:
        """By person, and in place of those that they had."""
        self._run("DELETE FROM photo_files WHERE person = ?", ([person] for person in stamps))
        rows = ((person, *each) for person, own in stamps.items() for each in own.items())
        self._run("INSERT INTO photo_files VALUES (?, ?, ?)", rows)

    def revise(self) -> None:
        """Makes a new revision, even if nothing else changes."""
        self._is_revised = True

    def reissue(self, above: int = 0, given_up: Collection[str] = ()) -> None:
        """The same revision with a later version. It may claim to follow further revisions."""
        if given_up:
            self._set_history([*given_up, *self.revisions()])
        self._set_state(version=max(self.state.version, above) + 1, issued=datetime.now(UTC))

    def replace_all(self, ours: Snapshot, new: Snapshot) -> None:
        before, kept = {person.id: person for person in ours.people}, {x.id for x in new.people}
        for person in (person for person in ours.people if person.id not in kept):
            self._delete(person)
        self._store(
            [
                Update(before.get(person.id), person, templates=new.templates.get(person.id, {}))
                for person in new.people
                if person != before.get(person.id)
            ]
        )
        old, now = (
            rule_entries(state.rules) | {"lockdown": state.lockdown}
            for state in (ours.state, new.state)
        )
        if fields := rule_changes(old, now):
            self.note(Change("rules", fields=fields))
        self._connection.execute("DELETE FROM erased")
        self._run("INSERT INTO erased VALUES (?, ?)", new.erased.items())
        self._set_history(new.history)
        self._set_state(**dict(new.state))

    def note(self, *changes: Change) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        actor = [text.encode(errors="replace").decode() for text in self._actor]
        rows = ((time, *actor, x.action, x.id, json.dumps(x.fields)) for x in changes)
        self._run("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
        self.changes += changes

    def commit(self) -> None:
        if self._is_revised:
            if any(change.loses for change in self.changes) and self.head().revision:
                self.set_owes_doors(True)
            self._connection.execute("INSERT INTO revisions VALUES (NULL, ?)", [self._revision])
            self.reissue()
        self._connection.commit()

    def _stamped(self, update: Update) -> PersonRecord:
        before, after = update.before, update.after
        if not before:
            return after.replaced(created=self._revision)
        old = vars(before)
        differing = [field for field, value in vars(after).items() if value != old[field]]
        stamps = dict.fromkeys((*differing, *update.asked), self._revision)
        return after.replaced(changed=before.changed | stamps)

    def _store(self, updates: Sequence[Update]) -> None:
        # Most changes touch neither a name nor a card, and so no index.
        self._run(
            "UPDATE people SET record = ? WHERE id = ?",
            ((_as_json(x.after), x.after.id) for x in updates if _keeps(x, "name", "pseudonym")),
        )
        self._run(
            "INSERT INTO people VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) "
            "DO UPDATE SET pseudonym = ?2, name = ?3, folded_name = ?6, record = ?7",
            (_row(each.after) for each in updates if not _keeps(each, "name", "pseudonym")),
        )
        # All go before any comes, so that two people can swap cards.
        holders = [each for each in updates if not _keeps(each, "cards")]
        held = ([card] for each in holders if each.before for card in each.before.cards)
        self._run("DELETE FROM cards WHERE card = ?", held)
        cards = ((card, each.after.id) for each in holders for card in each.after.cards)
        self._run("INSERT INTO cards VALUES (?, ?)", cards)
        for update in updates:
            self._store_faces(update)
        zone = self.zone
        changes = (change_between(each.before, each.after, zone) for each in updates)
        self.note(*(change for change in changes if change.fields))
        if any(each.templates or not each.before for each in updates):
            self._require_room()

    def _store_faces(self, update: Update) -> None:
        person, old = update.after, update.before.faces if update.before else ()
        if person.faces == old:
            return
        gone = [(person.id, *face) for face in old if face not in person.faces]
        self._run("DELETE FROM templates WHERE (person, model, origin) = (?, ?, ?)", gone)
        new = [
            (person.id, *face, update.templates[face]) for face in person.faces if face not in old
        ]
        self._run("INSERT INTO templates VALUES (?, ?, ?, ?)", new)
        if not person.faces:
            self.remember_photo_files({person.id: {}})

    def _require_room(self) -> None:
        (templates,) = self._column("SELECT total(length(template)) FROM templates")
        (records,) = self._column("SELECT total(length(record)) FROM people")
        if self._count("people") > MAX_PEOPLE or templates * _PACKED + records > MAX_ROSTER_BYTES:
            raise ShadegateError(
                f"the roster would be over its limit of {MAX_PEOPLE:,} people or "
                f"{MAX_ROSTER_BYTES:,} bytes, so nothing was changed; enrol fewer photos for each "
                "person, or split the site"
            )

    def _delete(self, person: PersonRecord) -> None:
        self._connection.execute("DELETE FROM people WHERE id = ?", [person.id])
        self._run("DELETE FROM cards WHERE card = ?", ([card] for card in person.cards))
        for table in ("templates", "photo_files", "history"):
            self._connection.execute(f"DELETE FROM {table} WHERE person = ?", [person.id])
        self.note(Change("erased"))
        # Only the caller learns who it was.
        self.changes[-1] = Change("erased", person.id, person.name)

    def _set_entries(self, fields: tuple[FieldChange, ...], **values: Any) -> None:
        stamps = {field.field: self._revision for field in fields}
        self._set_state(changed=self.state.changed | stamps, **values)
        self.note(Change("rules", fields=fields))
        self._is_revised = True

    def _set_state(self, **values: Any) -> None:
        self.state = self.state.model_copy(update=values)
        self._connection.execute("REPLACE INTO state VALUES (1, ?)", [self.state.model_dump_json()])

    def _set_history(self, revisions: Iterable[str]) -> None:
        rows = [[revision] for revision in dict.fromkeys(revisions)]
        self._connection.execute("DELETE FROM revisions")
        self._run("INSERT INTO revisions VALUES (NULL, ?)", rows)

    def _run(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(statement, rows)


def _keeps(update: Update, *fields: str) -> bool:
    before, after = update.before, update.after
    return bool(before) and all(getattr(before, key) == getattr(after, key) for key in fields)


def _as_json(person: PersonRecord) -> str:
    return person.model_dump_json(exclude_defaults=True)


def _row(person: PersonRecord) -> tuple[str, ...]:
    names = person.name, loose_id(person.id), folded(person.id), folded(person.name)
    return person.id, person.pseudonym, *names, _as_json(person)
