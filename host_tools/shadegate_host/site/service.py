"""A site: the one writer of its records, for the commands and the server alike."""

import fcntl
import logging
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic_core import to_jsonable_python

from shadegate.access.roster import Roster, Rules
from shadegate.errors import ShadegateError
from shadegate.link.commands import public_key_text
from shadegate.link.sealing import SecretKey
from shadegate.link.settings import MqttSettings
from shadegate.store.roster_file import read_roster_text, remove_staged, write_private
from shadegate.strict import Strict, load_toml
from shadegate_host.site.catch_up import CatchUp
from shadegate_host.site.database import DATABASE_NAME, FORMAT, transaction
from shadegate_host.site.editor import Editor, Update
from shadegate_host.site.history import Actor, Change, Entry
from shadegate_host.site.inventory import INVENTORY_NAME, load_inventory, remove_door, set_in_file
from shadegate_host.site.keys import KEY_NAME, SiteKey, erasure_mark
from shadegate_host.site.lookup import NotFoundError
from shadegate_host.site.person import PersonRecord
from shadegate_host.site.records import Head, Page, Records, Standing
from shadegate_host.site.rules import (
    RULES_NAME,
    checked_rules,
    read_rules_file,
    without_door,
    write_rules_file,
)
from shadegate_host.site.snapshot import Snapshot, StoredSnapshot

log = logging.getLogger(__name__)

SETTINGS_NAME = "site.toml"
BROKER_PLAN = "tls/broker.toml"  # there if `certificates` has set the broker up
FIRST_ROSTER_NAME = "roster.json"
NO_LIMIT = -1  # as SQLite has it

_NEW_SETTINGS = f"""\
format = {FORMAT}

# How this computer reaches the site's broker. The keys are those of a door's [mqtt] table.
# [mqtt]
# host = "broker.example"
#
# [mqtt.tls]
# ca_file = "ca.pem"
# cert_file = "operator.pem"
# key_file = "operator.key"
"""


class SiteSettings(Strict):
    format: Literal[1, 2] = 1
    mqtt: MqttSettings | None = None


class TakenIn(NamedTuple):
    changes: list[Change]
    conflicts: list[str]  # what both copies had changed


class Site:
    """It keeps no record in memory, so threads can share one and processes can each have one."""

    def __init__(self, folder: Path) -> None:
        """Open a site that exists, so that a mistyped name is not taken for an empty one."""
        self.folder = folder
        self.settings_file, self.key_file = folder / SETTINGS_NAME, folder / KEY_NAME
        if not self.settings_file.is_file():
            raise ShadegateError(
                f"{folder} is not a site, since it has no {SETTINGS_NAME}; check --site, "
                "or start a site with `shadegate-host enrol`"
            )
        self.settings = load_toml(self.settings_file, SiteSettings, "docs/people.md")
        if (folder / FIRST_ROSTER_NAME).exists():
            self._migrate()

    @classmethod
    def open_or_create(cls, folder: Path) -> Self:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _locked(folder):
                if not (folder / SETTINGS_NAME).exists():
                    write_private(folder / SETTINGS_NAME, _NEW_SETTINGS.encode())
            site = cls(folder)
            with site.exclusively():
                # A site that has made a roster and has no key has lost it.
                if not (site.key_file.exists() or site.head().revision):
                    site._make_key()
        except OSError as error:
            raise ShadegateError(
                f"a site cannot be made in {folder} ({error.strerror}); choose another folder"
            ) from error
        return site

    def exclusively(self) -> AbstractContextManager[None]:
        """For work on the folder's other files, or the broker's roster. It holds up no change."""
        return _locked(self.folder)

    @contextmanager
    def reading(self) -> Iterator[Records]:
        with transaction(self.folder / DATABASE_NAME, writing=False) as connection:
            yield Records(connection)

    @contextmanager
    def editing(self, actor: Actor, dry_run: bool = False) -> Iterator[Editor]:
        """All of it is saved or none. No other change starts meanwhile, so keep it short."""
        with transaction(self.folder / DATABASE_NAME, writing=True) as connection:
            editor = Editor(connection, actor)
            before = editor.rules
            yield editor
            if dry_run:
                return
            # The file goes first: left behind by a crash, it would undo the change as an edit.
            is_missing = editor.changes and not (self.folder / RULES_NAME).exists()
            if is_missing or (editor.rules != before and editor.rules != self._rules_on_file()):
                write_rules_file(self.folder, editor.rules)
            editor.commit()

    # Reading

    def head(self) -> Head:
        with self.reading() as records:
            return records.head()

    def rules(self) -> Rules:
        with self.reading() as records:
            return records.rules

    def lockdown(self) -> str | None:
        with self.reading() as records:
            return records.state.lockdown

    def owes_doors(self) -> bool:
        """Whether some door may lack a change that takes access away."""
        with self.reading() as records:
            return records.state.owes_doors

    def snapshot(self) -> Snapshot:
        return self.stored().parsed()

    def stored(self) -> StoredSnapshot:
        with self.reading() as records:
            return records.stored()

    def roster(self) -> Roster:
        return self.stored().roster()

    def person(self, text: str) -> PersonRecord:
        with self.reading() as records:
            return records.find(text)

    def everyone(self) -> list[PersonRecord]:
        with self.reading() as records:
            return records.everyone()

    def people(
        self,
        search: str = "",
        group: str | None = None,
        standing: Standing | None = None,
        offset: int = 0,
        limit: int = NO_LIMIT,
    ) -> Page[PersonRecord]:
        with self.reading() as records:
            return records.search(search, group, standing, offset, limit)

    def names(self, pseudonyms: Collection[str] | None = None) -> dict[str, tuple[str, str]]:
        """Each pseudonym's id and name."""
        with self.reading() as records:
            return records.names(pseudonyms)

    def history(
        self, person: str | None = None, offset: int = 0, limit: int = NO_LIMIT
    ) -> Page[Entry]:
        with self.reading() as records:
            return records.history(person and records.find(person).id, offset, limit)

    def without_template(self, model_id: str) -> list[PersonRecord]:
        """Those who may enter with a face, and whom a door with this embedder would not know."""
        with self.reading() as records:
            people, now = records.with_faces_but_none_for(model_id), records.now
        return [x for x in people if x.entry != ("card",) and not (x.revoked or x.has_ended(now))]

    # Changing people. Enrolment is in the package of that name, since it needs the models.

    def revoke(self, people: Sequence[str], actor: Actor) -> list[Change]:
        """It does not read rules.toml, so that no mistake there can hold it up."""
        with self.editing(actor) as editor:
            found = self._unless_erased(editor, people)
            editor.save([Update(x, x.replaced(revoked=True), ["revoked"]) for x in found])
        return editor.changes

    def erase(self, people: Sequence[str], actor: Actor) -> list[Change]:
        with self.editing(actor) as editor:
            for person in self._unless_erased(editor, people):
                editor.erase(person, erasure_mark(self.erasure_seed(editor), person.id))
            remove_staged(self.folder)
        return editor.changes

    def reinstate(self, people: Sequence[str], actor: Actor) -> list[Change]:
        with self.editing(actor) as editor:
            for text in dict.fromkeys(people):
                if mark := self._mark_if_erased(editor, text):
                    editor.unmark_erased(mark)
                else:
                    person = editor.find(text)
                    editor.save([Update(person, person.replaced(revoked=False), ["revoked"])])
        return editor.changes

    def _unless_erased(self, editor: Editor, people: Sequence[str]) -> list[PersonRecord]:
        found = {}
        for text in people:
            if mark := self._mark_if_erased(editor, text):
                editor.refuse_near_ids(text)  # or a slip would pass for a revocation
                editor.mark_erased(mark)  # again, since another copy may have lifted it
            else:
                person = editor.find(text)
                found[person.id] = person
        return list(found.values())

    def _mark_if_erased(self, records: Records, text: str) -> str | None:
        text = text.encode(errors="replace").decode()
        if records.get(text) or not (erased := records.erased()):
            return None
        mark = erasure_mark(self.erasure_seed(records), text)
        return mark if mark in erased else None

    # Rules

    def set_rules(self, actor: Actor, **values: Any) -> list[Change]:
        """Replaces those fields of `Rules`. Edits that rules.toml has are taken up too."""
        with self.editing(actor) as editor:
            rules = read_rules_file(self.folder) or editor.rules
            tables = rules.model_dump(mode="json") | to_jsonable_python(values)
            editor.set_rules(checked_rules(tables))
            if editor.rules != rules:  # even if that is only to undo the file's edits
                write_rules_file(self.folder, editor.rules)
        return editor.changes

    def apply_rules_file(self, actor: Actor) -> list[Change]:
        return self.set_rules(actor._replace(source=RULES_NAME))

    def set_lockdown(self, lockdown: str | None, actor: Actor) -> list[Change]:
        with self.editing(actor) as editor:
            editor.set_lockdown(lockdown)
        return editor.changes

    def _rules_on_file(self) -> Rules | None:
        with suppress(ShadegateError):
            return read_rules_file(self.folder)
        return None

    # Doors and keys

    def doors(self) -> list[str]:
        return list(load_inventory(self.folder).doors)

    def note_delivery(self, revision: str | None, actor: Actor) -> None:
        """Every door has this revision."""
        with self.editing(actor) as editor:
            if editor.state.owes_doors and editor.head().revision == revision:
                editor.set_owes_doors(False)

    def retired_doors(self) -> set[str]:
        retired = set(self._spent_generations())
        return retired and retired.difference(self.doors())

    def retire_door(self, name: str, actor: Actor) -> None:
        """It gets no further roster. It need not be listed, since it may be removed by hand."""
        with self.editing(actor) as editor:
            door = load_inventory(self.folder).doors.get(name)
            editor.retire_door(name, door.key_generation if door else 1)
            if rules := self._rules_on_file():
                editor.set_rules(without_door(rules, name))
            remove_door(self.folder, name)

    def _spent_generations(self) -> dict[str, int]:
        """So that a door which takes a retired one's name does not get its key."""
        with self.reading() as records:
            return records.retired_doors()

    def key(self) -> SiteKey:
        return SiteKey.read(self.key_file)

    def signing_key(self) -> Ed25519PrivateKey:
        return self.key().signing_key

    def door_key(self, door: str, generation: int = 1) -> SecretKey:
        return self.key().door_key(door, generation + self._spent_generations().get(door, 0))

    def door_keys(self, wanted: Collection[str] = ()) -> dict[str, SecretKey]:
        """Of every door in the inventory, which must list some, and all those `wanted`."""
        doors = load_inventory(self.folder).doors
        if unlisted := [door for door in wanted if door not in doors] or (
            [] if doors else ["door"]
        ):
            raise NotFoundError(
                f"{self.folder / INVENTORY_NAME} lists no {unlisted[0]}; add it there, or deploy it"
            )
        key, spent = self.key(), self._spent_generations()
        return {
            name: key.door_key(name, door.key_generation + spent.get(name, 0))
            for name, door in doors.items()
        }

    def erasure_seed(self, records: Records) -> bytes:
        kept = records.state.erasure_seed
        return bytes.fromhex(kept) if kept else self.key().seed

    def former_keys(self) -> tuple[str, ...]:
        with self.reading() as records:
            return records.state.former_keys

    def replace_key(self, actor: Actor) -> None:
        """Every door is behind until it has the new key and a roster signed with it."""
        with self.editing(actor) as editor:
            if self.key_file.exists():
                editor.retire_key(public_key_text(self.signing_key()), self.erasure_seed(editor))
            editor.revise()
        self._make_key()

    def _make_key(self) -> None:
        log.info(
            'made the site\'s key, %s; its doors need site_key = "%s" under [commands]',
            self.key_file,
            public_key_text(SiteKey.make(self.key_file).signing_key),
        )

    # Other copies

    def take_in(self, theirs: Snapshot, actor: Actor) -> TakenIn:
        """Catch up with another copy of this site."""
        with self.editing(actor) as editor:
            if theirs.revision in editor.revisions():
                return TakenIn([], [])
            ours = editor.snapshot()
            seed = self.erasure_seed(editor) if ours.history else b""
            catch_up = CatchUp(ours, theirs, lambda person_id: erasure_mark(seed, person_id))
            editor.replace_all(ours, catch_up.result())
            catch_up.conflicts += _faces_enrolled_twice(ours, theirs, editor)
            if editor.rules != ours.state.rules:
                catch_up.conflicts += self._set_rules_file_aside(ours.state.rules, editor)
        return TakenIn(editor.changes, catch_up.conflicts)

    def _set_rules_file_aside(self, earlier: Rules, editor: Editor) -> list[str]:
        path = self.folder / RULES_NAME
        if not path.exists() or self._rules_on_file() in (earlier, editor.rules):
            return []
        write_private(
            aside := path.with_stem(f"rules-before-{editor.state.version}"), path.read_bytes()
        )
        return [f"{RULES_NAME}, whose unsynced edits are now in {aside.name} and not in force"]

    def _migrate(self) -> None:
        """The old file goes last, so that a migration which is cut off is simply done again."""
        from shadegate_host.site.migration import migrated  # here, since it is needed only once

        path = self.folder / FIRST_ROSTER_NAME
        with self.exclusively():
            if not path.exists():
                return
            snapshot = migrated(read_roster_text(path).encode(), str(path))
            # The earlier release refuses this format, and so cannot start a second roster here.
            set_in_file(self.settings_file, (), {"format": FORMAT})
            actor = Actor("upgrade", FIRST_ROSTER_NAME)
            if self.head().revision:
                self.take_in(snapshot, actor)
            else:  # rules.toml is left alone, since it may have edits that are yet to be synced
                with transaction(self.folder / DATABASE_NAME, writing=True) as connection:
                    editor = Editor(connection, actor)
                    editor.replace_all(editor.snapshot(), snapshot)
                    editor.commit()
            path.unlink()
            remove_staged(self.folder)


def _faces_enrolled_twice(ours: Snapshot, theirs: Snapshot, records: Records) -> list[str]:
    """Neither copy could compare its new faces with the other's."""
    own, other = ours.with_faces_unknown_to(theirs), theirs.with_faces_unknown_to(ours)
    if not (own and other):
        return []
    from shadegate_host.site.enrolment.likeness import look_alikes_between

    return [
        f"who has this face: {first.called} here, and {second.called} there"
        for first, second in look_alikes_between(own, other, records)
    ]


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The kernel lets go when the process ends, so a crash leaves no lock behind."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
