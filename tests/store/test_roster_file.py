import json
import os

import numpy as np
import pytest

from shadegate.access.roster import pack_template
from shadegate.errors import ShadegateError
from shadegate.store.roster_file import load_roster, save_roster, write_private
from support.people import ADA, CARDS, FACES, MODEL_ID, ROSTER


@pytest.fixture
def path(tmp_path):
    save_roster(file := tmp_path / "state" / "roster.json", ROSTER)
    return file


def test_it_comes_back_the_same_and_only_its_owner_can_read_it(path):
    roster = load_roster(path)
    assert roster.model_dump() == ROSTER.model_dump()
    assert np.array_equal(roster.templates_for(MODEL_ID)["ada"], [FACES["ada"]])
    assert [file.stat().st_mode & 0o777 for file in (path.parent, path)] == [0o700, 0o600]


def test_one_that_others_can_read_is_refused(path):
    path.chmod(0o644)
    with pytest.raises(ShadegateError, match="chmod 600"):
        load_roster(path)


def test_an_update_that_is_cut_off_leaves_the_old_roster_whole(path, monkeypatch):
    def fail(_descriptor):
        raise OSError("the power went")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="power"):
        save_roster(path, ROSTER.model_copy(update={"version": 2}))
    assert load_roster(path).version == 1
    assert list(path.parent.iterdir()) == [path]


def test_it_may_be_saved_as_on_windows(path):
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_roster(path).model_dump() == ROSTER.model_dump()


def test_a_card_is_the_same_with_or_without_its_zeros_and_is_never_shown():
    number = CARDS["ada"].lstrip("0")
    assert ROSTER.holder_of(number) is ROSTER.holder_of("0000" + number) is ADA
    assert number not in repr(ROSTER)


@pytest.mark.parametrize(
    ("site", "person", "message"),
    [
        ({"format": 3}, {}, "format"),
        ({"time_zone": "Europe/Londn"}, {}, "'Europe/Londn' is unknown"),
        ({"time_zone": "Europe"}, {}, "'Europe' is unknown"),
        (
            {"schedules": {"a": [{"days": ["mon"], "start": "08:00Z", "end": "09:00"}]}},
            {},
            "offset",
        ),
        ({}, {"id": "bo"}, "share an id"),
        ({}, {"cards": [CARDS["bo"]]}, "'ada' and 'bo' share a card"),
        ({}, {"cards": [CARDS["bo"] + " "]}, "people.0.cards.0"),
        ({}, {"schedule": "ofice"}, "undefined schedule 'ofice'"),
        ({}, {"groups": ["lab"]}, "undefined group 'lab'"),
        ({}, {"revokd": True}, "people.0.revokd: unknown key"),
        ({}, {"valid_until": "01/02/2027"}, "people.0.valid_until"),
        ({}, {"valid_until": "20270102"}, "people.0.valid_until"),
        ({}, {"templates": {MODEL_ID: [pack_template(np.full(128, np.nan))]}}, "damaged"),
        ({}, {"templates": {MODEL_ID: ["not base64!"]}}, "people.0.templates"),
    ],
)
def test_a_mistake_is_named_without_a_card_number(path, site, person, message):
    tables = ROSTER.model_dump(mode="json") | site
    tables["people"][0] |= person
    write_private(path, json.dumps(tables).encode())
    with pytest.raises(ShadegateError, match=message) as raised:
        load_roster(path)
    assert CARDS["bo"].lstrip("0") not in str(raised.value)
