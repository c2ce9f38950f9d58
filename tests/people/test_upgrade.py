"""A backup and a sealed roster that release 0.1.0 made, with made-up faces and a key of their own.

It enrolled TABLE, then took the card, a group and a year from 2 and the face from 3, revoked 4 and
erased 5. After the backup it revoked 6, and sealed the roster.
"""

import os
import sqlite3
from datetime import date
from pathlib import Path
from unittest import mock

import pytest

from shadegate.access.format_1 import EMBEDDER
from shadegate.access.roster import Roster
from shadegate.identity.entry import embedder_entry
from shadegate.link.sealing import ALL_DOORS
from shadegate_host.site.backup import restore_backup
from shadegate_host.site.editor import Editor
from shadegate_host.site.inventory import add_door
from shadegate_host.site.service import Site
from shadegate_host.site.sync import sync
from support.instant_doors import InstantBroker
from support.rosters import TESTER

MADE = Path(__file__).with_name("release_0_1_0")
FRONT_KEY = "e02f0d2206fe587bdf4ae51bd2a824627ecff0377ed92b73b5bcf81e8568bfa1"
TABLE = [
    f"{n},Person {n},{n}.jpg,2026-01-05,{n}{n}{n},face;card,2999-01-01,staff;lab"
    for n in range(1, 7)
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    restore_backup(
        MADE / "site.backup", folder := tmp_path_factory.mktemp("old") / "site", "a long passphrase"
    )
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def old(office, files):
    """As that release left it."""
    (folder := office.folder / "site").mkdir()
    for name, content in files.items():
        (folder / name).touch(0o600)
        (folder / name).write_bytes(content)
    return office


def test_it_opens_whole_and_its_doors_stay_up_to_date(old, files):
    site = old.site
    before = Roster.from_json(files["roster.json"])
    assert site.roster().model_dump() == before.model_dump() | {"format": 2}
    assert site.door_key("front").secret.hex() == FRONT_KEY
    assert [person.consent for person in site.everyone()][1:3] == [date(2026, 1, 5), None]
    assert not (site.folder / "roster.json").exists()
    assert site.settings.format == 1 and Site(site.folder).settings.format == 2
    assert (site.folder / "rules.toml").read_bytes() == files["rules.toml"]


@pytest.mark.parametrize(
    "step", [(Editor, "_store_faces"), (Editor, "commit"), (Path, "unlink"), (os, "fsync")]
)
def test_a_migration_that_is_cut_off_is_done_again(old, files, step):
    with mock.patch.object(*step, side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        Site(old.folder / "site")
    assert old.site.roster().people == Roster.from_json(files["roster.json"]).people
    assert old.site.history("1").total == 1


def test_the_same_table_gives_new_templates_keeps_the_old_and_gives_nothing_back(old):
    model = embedder_entry().id
    assert [person.id for person in old.site.without_template(model)] == ["1", "2", "6"]
    for outcome in "updated", "unchanged":
        assert old.outcomes(*TABLE) == [outcome, outcome, "unchanged", outcome, "erased", outcome]
    people = old.site.roster().by_id
    assert [set(people[n].templates) for n in "123"] == [{EMBEDDER, model}] * 2 + [set()]
    assert [old.card(n * 111) for n in (1, 2, 4)] == ["granted", "unknown_card", "revoked"]
    assert (people["2"].groups, people["2"].valid_until.year) == (("staff",), 2998)
    assert (old.site.without_template(model), people["3"].entry) == ([], ("card",))


@pytest.mark.parametrize("settled_by", ["table", "hand"])
def test_what_may_have_been_given_by_hand_stands_and_enrol_fails_until_it_is_settled(
    old, settled_by
):
    old.change("set", "2", "cards=223")
    for _ in range(2):
        result = old.enrol(TABLE[1])
        assert (result.status, "NOT TAKEN AWAY: the table's cards" in result.said) == (1, True)
        assert (old.card(223), old.card(222), old.sees("2b")) == ("granted", "unknown_card", "2")
    if settled_by == "hand":
        old.change("set", "2", "cards=223")
    result = old.enrol(TABLE[1].replace("222", "224" if settled_by == "table" else "222"))
    assert result.status == 0
    assert old.site.person("2").cards == (("224",) if settled_by == "table" else ("223",))


def test_the_first_import_ends_a_leavers_access_and_later_ones_give_too(old):
    assert old.enrol(TABLE[0].replace("111", "112"), TABLE[1].replace("2999", "2020")).status == 0
    assert (old.card(112), old.site.person("2").valid_until.year) == ("granted", 2020)
    old.enrol(TABLE[1].replace("222", "223"))
    assert (old.card(223), old.card(222)) == ("granted", "unknown_card")


def test_photos_that_change_places_across_the_upgrade_are_refused(old):
    rows = TABLE[0].replace("1.jpg", "4.jpg"), TABLE[5].replace("Person 6,6.jpg", "Other,7.jpg")
    assert old.outcomes(*rows) == ["looks_like_another", "another_person"]


def test_a_wrong_face_goes_from_every_model(old):
    old.enrol(*TABLE)
    old.change("set", "1", "photo=9.jpg", "--replace-face")
    old.enrol(*TABLE)
    assert list(old.site.roster().by_id["1"].templates) == [embedder_entry().id]
    assert (old.sees("9b"), old.sees("1b")) == ("1", None)


def test_it_takes_in_a_later_roster_that_the_earlier_release_sealed(old):
    add_door(old.site.folder, "front", "pi@front")
    broker = InstantBroker(old.site, ["front"])
    broker.publish(ALL_DOORS, "roster", (MADE / "later-roster.sealed").read_bytes(), retain=True)
    old.enrol(*TABLE[:2])
    report = sync(old.site, broker.session(), TESTER, 0)
    assert (report.conflicts, report.doors[0].applied) == ([], True)
    assert [broker.doors["front"].admits(card) for card in ("111", "666")] == [True, False]
    assert old.sees("1b") == "1"


def test_a_later_format_is_left_alone(old):
    with sqlite3.connect(old.site.folder / "site.sqlite3") as database:
        database.execute("PRAGMA user_version = 99")
    assert "later release" in old.run("people", "list").said


def test_a_card_whose_dash_that_release_dropped_works_until_the_table_ends_it(old):
    rows = [TABLE[0].replace("111", "1-11"), TABLE[1].replace("222", "2-22")]
    old.change("set", "6", "cards=")
    for _ in range(2):
        old.enrol(*rows, TABLE[5].replace("666", "6-66"))
        assert [old.site.person(n).cards for n in "126"] == [("111", "1:11"), (), ()]
    old.enrol(TABLE[0].replace("111", "lost"))
    assert old.site.person("1").cards == ()
