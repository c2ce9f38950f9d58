"""Importing HR's table week after week, beside changes by hand."""

import os
from datetime import UTC, date, datetime, timedelta

import pytest

from support.office import CONSENT, HEADER, MadeUpReader

ANN = f"1,Ann Lee,1.jpg,{CONSENT},111,face;card,,staff;lab"
BOB = f"2,Bob Roy,2.jpg,{CONSENT},222,face;card,,staff"
RULES = 'time_zone = "UTC"\n[groups]\nstaff = ["front"]\nlab = ["lab"]\nyard = ["yard"]\n'
TODAY = datetime.now(UTC).date()


@pytest.fixture
def staffed(office):
    (office.folder / "site").mkdir()
    (office.folder / "site/rules.toml").write_text(RULES)
    assert office.outcomes(ANN, BOB) == ["enrolled"] * 2
    return office


@pytest.mark.parametrize(
    ("cell", "door", "reason"),
    [
        ("cards=", "front", "unknown_card"),
        ("valid_until=2026-02-01", "front", "expired"),
        ("valid_from=2999-01-01", "front", "not_yet_valid"),
        ("groups=staff", "lab", "wrong_door"),
        ("entry=face", "front", "method_not_allowed"),
    ],
)
def test_the_unchanged_table_gives_nothing_back(staffed, cell, door, reason):
    staffed.change("set", "1", cell)
    head = staffed.site.head()
    result = staffed.enrol(ANN, BOB)
    assert (result.status, [line["outcome"] for line in result.lines]) == (0, ["unchanged"] * 2)
    assert (staffed.card(111, door), staffed.site.head()) == (reason, head)
    assert "is left out" in result.said or cell.startswith("valid_from")


def test_a_changed_list_adds_its_new_items_and_not_those_taken_by_hand(staffed):
    staffed.change("set", "1", "cards=", "groups=staff")
    staffed.enrol(ANN.replace("111", "111;112").replace("lab", "lab;yard"))
    person = staffed.site.person("1")
    assert (person.cards, person.groups) == (("112",), ("staff", "yard"))


def test_a_cancelled_card_goes_to_nobody_until_it_is_given_by_hand(staffed):
    staffed.change("set", "1", "cards=")
    staffed.enrol(ANN.replace("111", ""))
    assert staffed.outcomes(ANN) == ["card_cancelled"]
    assert staffed.outcomes(BOB.replace("222", "222;111")) == ["card_cancelled"]
    assert staffed.card(111) == "unknown_card"
    staffed.change("set", "1", "cards=111")
    assert (staffed.outcomes(ANN), staffed.card(111)) == (["unchanged"], "granted")


def test_last_months_table_does_not_revive_a_replaced_card_but_it_can_be_reissued(staffed):
    staffed.enrol(ANN.replace("111", "113"))
    assert (staffed.outcomes(ANN), staffed.card(111)) == (["card_cancelled"], "unknown_card")
    assert staffed.outcomes(BOB.replace("222", "111")) == ["updated"]


def test_two_people_can_swap_cards_and_swap_back(staffed):
    for rows in (ANN.replace("111", "222"), BOB.replace("222", "111")), (ANN, BOB):
        assert staffed.outcomes(*rows) == ["updated"] * 2
    assert staffed.outcomes(ANN, BOB.replace("222", "222;0111")) == ["unchanged", "card_taken"]


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_withdrawn_face_needs_a_newer_consent(staffed, by_hand):
    if by_hand:
        staffed.change("set", "1", "consent=no")
    else:
        assert staffed.outcomes(ANN.replace(CONSENT, "withdrawn")) == ["updated"]
    for row in ANN, ANN.replace("1.jpg", "1b.jpg"), ANN.replace(CONSENT, "2026-03-01"):
        assert "without a new consent" in staffed.enrol(row).said
        assert (staffed.sees("1c"), staffed.card(111)) == (None, "granted")
    assert staffed.outcomes(ANN.replace(CONSENT, str(TODAY))) == ["updated"]
    assert staffed.sees("1c") == "1"


def test_an_emptied_consent_cell_is_refused_and_destroys_no_face(staffed):
    assert (staffed.outcomes(ANN.replace(CONSENT, "")), staffed.sees("1b")) == (["no_consent"], "1")


@pytest.mark.parametrize("photo", ["7.jpg", "", "wall.jpg"])
@pytest.mark.parametrize("name", ["Cy Fox", "Ann Fox"])
def test_a_mistyped_id_changes_nothing_of_its_holder(staffed, name, photo):
    before = staffed.site.person("1")
    result = staffed.enrol(f"1,{name},{photo},{CONSENT},333,face;card,2999-01-31,staff")
    assert (result.status, result.lines[0]["outcome"]) == (1, "refused")
    assert staffed.site.person("1") == before


def test_a_leaver_whose_surname_has_changed_still_leaves(staffed):
    row = f"1,Ann Kay,,{CONSENT},111,face;card,2026-02-01,staff"
    assert (staffed.outcomes(row), staffed.card(111)) == (["another_person"], "expired")


@pytest.mark.parametrize("end", ["2026-02-01", ""])
def test_a_leavers_id_and_photo_do_not_go_to_a_newcomer(staffed, end):
    staffed.change("set", "1", f"valid_until={end}")
    newcomer = f"1,Cy Fox,1.jpg,{CONSENT},333,face;card,2999-01-01,staff"
    assert (staffed.outcomes(newcomer), staffed.card(333)) == (["another_person"], "unknown_card")


def test_a_new_name_needs_the_same_face_or_a_hand(staffed):
    assert staffed.outcomes(ANN.replace("Lee", "Kay").replace("1.jpg", "1b.jpg")) == ["updated"]
    assert staffed.outcomes(BOB.replace("Bob Roy,2.jpg", '"ROY, Bob",')) == ["updated"]
    renamed = BOB.replace("Roy,2.jpg", "Kay,")
    assert staffed.outcomes(renamed) == ["another_person"]
    staffed.change("set", "2", "name=Bob Kay")
    assert staffed.outcomes(renamed) == ["unchanged"]


def test_photos_that_change_places_are_refused(staffed):
    staffed.change("revoke", "2")
    rows = ANN.replace("1.jpg", "2.jpg"), BOB.replace("2.jpg", "1.jpg")
    assert staffed.outcomes(*rows) == ["face_differs"] * 2
    assert (staffed.sees("1b"), staffed.sees("2b")) == ("1", "2")


def test_what_a_refused_row_takes_away_applies_and_what_it_gives_waits(staffed):
    leaver = f"1,Ann Lee,gone.jpg,{CONSENT},114,face;card,2999-02-01,staff;yard"
    result = staffed.enrol(leaver)
    assert (result.status, result.lines[0]["reason"]) == (1, "no_photo")
    person = staffed.site.person("1")
    assert (person.cards, person.groups, person.valid_until) == ((), ("staff",), date(2999, 2, 1))
    assert staffed.outcomes(leaver.replace("gone", "1")) == ["updated"]
    assert (staffed.card(114, "yard"), staffed.card(111)) == ("granted", "unknown_card")


def test_a_bad_cell_hides_no_end_date(staffed):
    result = staffed.enrol("1,Ann Lee,1.jpg,soon,111,by air,2026-02-01,stuff")
    assert result.status == 1, result.said
    assert staffed.card(111) == "expired"


def test_mending_a_refused_row_does_not_undo_a_later_change_by_hand(staffed):
    staffed.enrol(ANN.replace("card,,", "card,2998-01-01,"))
    extended = ANN.replace("card,,", "card,2999-01-01,")
    assert staffed.outcomes(extended.replace("1.jpg", "gone.jpg")) == ["no_photo"]
    staffed.change("set", "1", "valid_until=2026-02-01")
    assert (staffed.outcomes(extended), staffed.card(111)) == (["unchanged"], "expired")


def test_absent_cells_change_nothing(staffed):
    staffed.enrol(ANN.replace("card,,", "card,2026-02-01,"))
    assert staffed.outcomes(f"1,Ann Lee,1.jpg,{CONSENT}") == ["unchanged"]
    assert staffed.card(111) == "expired"


def test_a_status_revokes_and_never_reinstates(staffed):
    header = f"{HEADER},Status"
    gone = "9,Never here,,,999,,,,Terminated"
    assert staffed.outcomes(f"{ANN},Terminated", gone, header=header) == ["updated", "enrolled"]
    staffed.enrol(f"{ANN},Active", "9,Never here,,,999,card,,staff,Active", header=header)
    assert (staffed.card(111), staffed.card(999)) == ("revoked", "revoked")


def test_gains_come_first_and_a_dry_run_shows_the_same(staffed):
    rows = ANN.replace(";lab", ""), "3,Cy Fox,,,333,card,,staff", BOB + ";lab"
    before = (staffed.folder / "site/site.sqlite3").read_bytes()
    dry = staffed.enrol(*rows, options=["--dry-run"])
    assert (staffed.folder / "site/site.sqlite3").read_bytes() == before
    real = staffed.enrol(*rows)
    assert dry.lines == real.lines
    for said in dry.said, real.said:
        places = [said.index(words) for words in ("GIVE", "Bob Roy", "Cy Fox", "no access", "Ann")]
        assert places == sorted(places)
        assert "Bob Roy (2): groups staff -> staff, lab" in said
        assert "333" not in said


def test_the_whole_staff_revokes_the_missing_but_no_visitor_and_refuses_a_part(office):
    rows = [f"{n},Person {n},,,{n},card" for n in range(1, 101)]
    office.enrol(*rows)
    office.change("pass", "Guest", "cards=500", "valid_until=2999-01-01")
    assert office.outcomes(*rows[2:], options=["--whole-staff"])[-3:] == [
        "unchanged",
        "revoked",
        "revoked",
    ]
    assert [office.card(n) for n in (1, 3, 500)] == ["revoked", "granted", "granted"]
    result = office.enrol(*rows[:70], options=["--whole-staff"])
    assert (result.status, office.card(100)) == (2, "granted")
    assert "--most-leavers 30" in result.said
    assert office.enrol(*rows[:70], options=["--whole-staff", "--most-leavers=30"]).status == 0
    assert [office.card(n) for n in (1, 70, 100)] == ["revoked", "granted", "revoked"]


def test_only_the_first_import_makes_groups(office):
    result = office.enrol(ANN, BOB.replace("staff", "STAFF"))
    assert (result.status, office.card(111)) == (0, "wrong_door")
    assert "made the groups staff, lab, with no doors yet" in result.said
    assert "staff = []" in (office.folder / "site/rules.toml").read_text()
    assert office.outcomes(ANN + ";stuff") == ["bad_value"]


def test_a_photo_is_looked_at_once_until_its_content_changes(staffed):
    MadeUpReader.looked_at.clear()
    os.utime(staffed.folder / "2.jpg", (1, 1))
    assert (staffed.outcomes(ANN, BOB), MadeUpReader.looked_at) == (["unchanged"] * 2, [])
    (staffed.folder / "1.jpg").write_text("1d")
    assert (staffed.outcomes(ANN, BOB), MadeUpReader.looked_at) == (
        ["updated", "unchanged"],
        ["1d"],
    )


def test_one_poor_photo_among_good_ones_is_left_out_but_two_people_are_refused(office):
    result = office.enrol(f"1,Ann,1.jpg;wall.jpg,{CONSENT}", f"2,Bob,2.jpg;3.jpg,{CONSENT}")
    assert [line["reason"] for line in result.lines] == [None, "photos_differ"]
    assert "wall.jpg shows no face" in result.lines[0]["notes"][0]


def test_photos_are_found_as_windows_and_macs_name_them(office):
    (album := office.folder / "Photos/Zoe\u0308").mkdir(parents=True)
    for name in "1.JPG", "1b.png", ".hidden.jpg", "notes.txt":
        (album / name).write_text(name.partition(".")[0] or "wall")
    (office.folder / "a;b.jpg").write_text("2")
    rows = (
        f"1,Zoe,photos\\Zo\u00eb,{CONSENT}",
        f"2,Bob,a;b.jpg,{CONSENT}",
        f"3,Cy,3.JPG | 3b.jpg,{CONSENT}",
    )
    assert office.outcomes(*rows, f"4,Di,{'x' * 5000},{CONSENT}") == [*["enrolled"] * 3, "no_photo"]
    assert [len(person.faces) for person in office.site.everyone()] == [2, 1, 2]


def test_one_card_on_thousands_of_rows_enrols_none_of_them(office):
    assert set(office.outcomes(*(f"{n},P {n},,,7,card" for n in range(3000)))) == {"card_taken"}


def test_validity_counts_to_the_minute(staffed):
    staffed.enrol(BOB.replace("card,,", "card,2030-07-01 12:00,"))
    noon = datetime(2030, 7, 1, 12, tzinfo=UTC)
    seen = [staffed.card(222, time=noon - timedelta(minutes=early)) for early in (1, 0)]
    assert seen == ["granted", "expired"]


def test_a_leaver_who_was_never_enrolled_stays_without_a_face_or_a_card(office):
    rows = f"1,Ann Lee,1.jpg,{CONSENT},111,Left", f"2,Bob Roy,gone.jpg,{CONSENT},222,Left"
    header = "id,name,photo,consent,cards,status"
    for outcome in "enrolled", "unchanged":
        assert office.outcomes(*rows, header=header) == [outcome] * 2
    assert (office.card(111), MadeUpReader.looked_at) == ("unknown_card", [])
    office.change("reinstate", "1")
    office.enrol(rows[0].replace("Left", "Active"), header=header)
    assert office.sees("1b") == "1"
