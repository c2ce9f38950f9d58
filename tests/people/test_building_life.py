"""Imports, edits, two copies of a site, restores, offline doors and broker crashes, at random.

The model is a list of who asked for what. Access that was taken away is owed to a door until
someone who knew of that asks for it back. SHADEGATE_TEST_LIVES sets how many lives are tried.
"""

import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from shadegate.errors import ShadegateError
from shadegate_host.site.enrolment.edits import edit_person
from shadegate_host.site.enrolment.imports import apply_import, conventions_of, prepare_import
from shadegate_host.site.inventory import add_door
from shadegate_host.site.service import Site
from shadegate_host.site.status import survey
from shadegate_host.site.sync import sync
from shadegate_host.site.tables.rows import parse_table, read_cells
from support.instant_doors import InstantBroker
from support.rosters import TESTER

LIVES, STEPS = int(os.environ.get("SHADEGATE_TEST_LIVES", "8")), 80
PEOPLE, DOORS = ["1", "2", "3"], ["front", "back"]
# Each person's card has their id. Of each pair of cells, the first takes access away.
CELLS = {"cards": ("", "{}"), "valid_until": ("2020-01-01", ""), "groups": ("none", "staff")}
EVERYONE = "everyone"


class Request(NamedTuple):
    person: str
    matter: str
    gives: bool
    revision: str
    knowing: frozenset  # the revisions that the copy had when this was asked


class Life:
    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        first = Site.open_or_create(folder / "a")
        for door in DOORS:
            add_door(first.folder, door, f"pi@{door}")
        first.set_rules(TESTER, groups={"staff": DOORS, "none": []})
        self.broker, self.requests, self.tally = InstantBroker(first, DOORS), [], Counter()
        self.delivered = {door: set() for door in DOORS}
        # Whether each of HR's cells gives access, and the revisions that have imported it so.
        self.table = {(person, column): (True, set()) for person in PEOPLE for column in CELLS}
        self.enrol(first)
        self.copies = [first, Site(shutil.copytree(first.folder, folder / "b"))]
        self.backups = [(first.folder / "site.sqlite3").read_bytes()]
        self.backed_up_rules = [(first.folder / "rules.toml").read_bytes()]

    def step(self):
        steps = [self.edit] * 4 + [self.enrol, self.change_table, self.sync, self.sync] * 2
        steps += [self.revoke, self.revoke, self.change_rules, self.lock_down, self.erase]
        steps += [self.status, self.back_up, self.restore, self.unplug, self.unplug, self.crash]
        with suppress(ShadegateError):  # a command may fail, as for someone who was erased
            self.random.choice(steps)(self.random.choice(self.copies))
        for name, door in self.broker.doors.items():
            self.delivered[name].update(door.roster.history)

    def asked(self, site, person, matter, gives):
        knowing = frozenset(site.snapshot().history)
        self.requests.append(Request(person, matter, gives, site.head().revision, knowing))

    def edit(self, site):
        person, column = self.random.choice(PEOPLE), self.random.choice(list(CELLS))
        gives = self.random.random() < 0.6
        row = read_cells({column: CELLS[column][gives].format(person)}, conventions_of(site))
        edit_person(site, person, row, TESTER)
        self.asked(site, person, column, gives)

    def revoke(self, site):
        person, gives = self.random.choice(PEOPLE), self.random.random() < 0.6
        changes = (site.reinstate if gives else site.revoke)([person], TESTER)
        self.asked(site, person, "revoked", gives)
        if any(change.action == "erasure_ended" for change in changes):
            for matter in ("erased", *CELLS):  # whoever is enrolled next is a new person
                self.asked(site, person, matter, True)

    def erase(self, site):
        if self.random.random() < 0.3:
            site.erase([person := self.random.choice(PEOPLE)], TESTER)
            self.asked(site, person, "erased", False)

    def change_rules(self, site):
        gives = self.random.random() < 0.7
        if site.set_rules(TESTER, groups={"staff": DOORS if gives else [], "none": []}):
            self.asked(site, EVERYONE, "rules", gives)

    def lock_down(self, site):
        gives = self.random.random() < 0.7
        site.set_lockdown(None if gives else str(self.random.random()), TESTER)
        self.asked(site, EVERYONE, "lockdown", gives)

    def change_table(self, _):
        cell = self.random.choice(list(self.table))
        self.table[cell] = not self.table[cell][0], set()

    def enrol(self, site):
        lines = [f"id,name,photo,consent,entry,{','.join(CELLS)}"]
        for x in PEOPLE:
            cells = (CELLS[column][self.table[x, column][0]].format(x) for column in CELLS)
            lines.append(f"{x},Person {x},,,card,{','.join(cells)}")
        table = parse_table("\n".join(lines).encode(), "staff.csv", conventions_of(site))
        known = set(site.snapshot().history)
        report = apply_import(site, prepare_import(site, table, Path()), TESTER)
        for result in report.results:
            changed = {field.field for field in (result.change.fields if result.change else ())}
            for column in CELLS:
                gives, imports = self.table[result.id, column]
                # HR asks once for each edit of a cell, however often the table is imported.
                if known.isdisjoint(imports) and (gives or column in changed):
                    self.asked(site, result.id, column, gives)
                imports.update({site.head().revision} - known)

    def back_up(self, site):
        self.backups.append((site.folder / "site.sqlite3").read_bytes())
        self.backed_up_rules.append((site.folder / "rules.toml").read_bytes())

    def restore(self, site):
        at = self.random.randrange(len(self.backups))
        (site.folder / "site.sqlite3").write_bytes(self.backups[at])
        (site.folder / "rules.toml").write_bytes(self.backed_up_rules[at])

    def unplug(self, _):
        self.broker.set_online(self.random.choice(DOORS), self.random.random() < 0.6)

    def crash(self, _):
        self.broker.crash(loses_its_disk=self.random.random() < 0.5)

    def sync(self, site):
        before = set(site.snapshot().history)
        try:
            report = sync(site, self.broker.session(), TESTER, 0)
        except ShadegateError as error:
            pytest.fail(str(error))
        self.tally.update(conflicts=len(report.conflicts), taken_in=len(report.taken_in))
        self.check(before, [result.door for result in report.doors if result.applied])
        if self.random.random() < 0.5:
            self.broker.provoke_save()

    def status(self, site):
        doors = survey(site, self.broker.session(), 0)
        self.check(set(site.snapshot().history), [each.door for each in doors if each.up_to_date])

    def check(self, made_here, up_to_date):
        for name in up_to_date:
            owed = made_here | self.delivered[name] | set(self.broker.history())
            if len(up_to_date) == len(DOORS):
                owed = owed.union(*self.delivered.values())
            for person in PEOPLE:
                admitted, refusals = (
                    self.broker.doors[name].admits(person),
                    self.refusals(person, owed),
                )
                assert not (admitted and refusals), (name, refusals[0][:4])
                self.tally.update(admitted=admitted, refused=bool(refusals))

    def refusals(self, person, owed):
        requests = [each for each in self.requests if each.person in (person, EVERYONE)]
        return [
            loss
            for at, loss in enumerate(requests)
            if not loss.gives and loss.revision in owed
            if not any(
                gain.gives and gain.matter == loss.matter and loss.revision in gain.knowing
                for gain in requests[at + 1 :]
            )
        ]


def test_no_door_that_is_called_up_to_date_admits_anyone_whom_the_model_refuses(tmp_path):
    tally = Counter()
    for seed in range(LIVES):
        print("seed", seed)
        life = Life(tmp_path / str(seed), seed)
        for _ in range(STEPS):
            life.step()
        # With every door back, syncing is all that it takes for both copies to agree.
        for door in DOORS:
            life.broker.set_online(door, True)
        for site in life.copies * 2:
            life.sync(site)
        for site in life.copies:
            assert all(each.up_to_date for each in survey(site, life.broker.session(), 0))
        tally += life.tally
        shutil.rmtree(life.folder)
    print(dict(tally))
    assert min(tally[key] for key in ("admitted", "refused", "conflicts", "taken_in")) >= LIVES
