"""Two laptops with one site. What each change comes to, and whether the command says so."""

import shutil
from contextlib import nullcontext

import pytest

from shadegate.link.sealing import ALL_DOORS
from shadegate_host.site import broker as broker_module
from shadegate_host.site.inventory import add_door
from shadegate_host.site.service import Site
from shadegate_host.site.status import survey
from support.instant_doors import InstantBroker, InstantDoor
from support.office import CONSENT
from support.rosters import TESTER


@pytest.fixture
def copies(office, host, monkeypatch):
    """Runs a command in the folder `site` or in `second`, and has the door as `.door`."""
    office.enrol(*(f"{n},P {n},{n}.jpg,{CONSENT},{n};{n}0,face;card,,staff" for n in (1, 2)))
    site = office.site
    site.set_rules(TESTER, groups={"staff": ["front"], "lab": ["lab"]})
    add_door(site.folder, "front", "pi@front")
    site.settings_file.write_text('[mqtt]\nhost = "localhost"\n')
    broker = InstantBroker(site, ["front"])
    monkeypatch.setattr(broker_module, "connected", lambda _: nullcontext(broker.session()))
    assert office.run("sync").status == 0
    shutil.copytree(site.folder, "second")

    def run(folder, words):
        return host(*words.split(), "--site", folder)

    run.broker, run.door = broker, broker.doors["front"]
    return run


def test_edits_of_different_fields_both_stand(copies):
    assert copies("site", "people set 1 valid_until=2999-01-01 groups=staff;lab").status == 0
    assert copies("second", "people set 1 cards=10").status == 0
    person = copies.door.roster.by_id["1"]
    assert (person.cards, person.groups, person.valid_until.year) == (
        ("10",),
        ("staff", "lab"),
        2999,
    )


def test_edits_of_one_field_leave_what_both_allow_and_fail(copies):
    assert copies("site", "people set 1 cards=1;11").status == 0
    result = copies("second", "people set 1 cards=10;11")
    assert (result.status, "also changed the cards of 'P 1'" in result.said) == (1, True)
    assert copies.door.roster.by_id["1"].cards == ("11",)
    assert copies("site", "sync").status == copies("second", "sync").status == 0


def test_a_revocation_counts_even_where_this_copy_had_it_already(copies):
    copies("site", "people revoke 1")
    copies("second", "sync")
    copies("site", "people reinstate 1")
    copies("second", "people revoke 1")
    assert not copies.door.admits("1")


def test_a_card_that_each_copy_gave_to_another_person_goes_to_neither(copies):
    copies("site", "people set 1 cards=1;10;7")
    assert copies("second", "people set 2 cards=2;20;7").status == 1
    assert [copies.door.admits(card) for card in "127"] == [True, True, False]


def test_a_withdrawn_consent_beats_a_new_photo(copies):
    copies("site", "people set 1 consent=no")
    assert copies("second", "people set 1 photo=1b.jpg").status == 1
    assert copies.door.roster.by_id["1"].templates == {}


def add(copies, folder, person, photo):
    return copies(folder, f"people add {person} name=N photo={photo} consent={CONSENT}")


def test_two_faces_that_two_copies_enrolled_are_no_conflict(copies):
    assert add(copies, "site", 8, "5.jpg").status == add(copies, "second", 9, "6.jpg").status == 0


def test_one_face_that_both_copies_enrolled_is_named_and_costs_nobody_else(copies, office):
    add(copies, "site", 8, "5.jpg")
    result = add(copies, "second", 9, "5b.jpg")
    assert (result.status, "(id '9') here, and 'N' (id '8') there" in result.said) == (1, True)
    assert copies("site", "sync").status == 0
    assert [office.sees(photo) for photo in ("5b", "1b", "2b")] == [None, "1", "2"]


def test_both_copies_edits_of_the_rules_stand_and_the_file_follows(copies, office):
    office.site.set_rules(TESTER, groups={"staff": [], "lab": ["lab"]})
    copies("site", "sync")
    file = office.folder / "second/rules.toml"
    file.write_text("holidays = [2030-12-25]\n" + file.read_text())
    for _ in range(2):
        assert copies("second", "sync").status == 0
        assert (copies.door.admits("1"), len(copies.door.roster.holidays)) == (False, 1)


def test_unsynced_edits_of_the_rules_file_are_set_aside_and_never_undo_the_doors_rules(
    copies, office
):
    office.site.set_rules(TESTER, groups={"staff": [], "lab": ["lab"]})
    copies("site", "sync")
    (file := office.folder / "second/rules.toml").write_text(
        edited := "max_age_hours = 9\n" + file.read_text()
    )
    assert copies("second", "people revoke 2").status == 1
    assert [path.read_text() for path in file.parent.glob("rules-before-*")] == [edited]
    assert (copies("second", "sync").status, copies.door.admits("1")) == (0, False)


def test_a_group_that_one_copy_removed_and_the_other_gave_out_opens_nothing(copies, office):
    office.site.set_rules(TESTER, groups={"staff": ["front"]})
    copies("site", "sync")
    assert copies("second", "people set 1 groups=lab").status == 1
    assert Site(office.folder / "second").rules().groups["lab"] == ()


def test_a_mistake_in_the_rules_file_holds_up_no_other_change(copies, office):
    office.enrol(f"1,P 1,1.jpg,{CONSENT},1;10,face;card,2020-01-01,staff")
    (office.folder / "site/rules.toml").write_text("[groups")
    assert (copies("site", "sync").status, copies.door.admits("1")) == (2, False)


def test_a_copy_that_is_behind_calls_no_door_up_to_date(copies, office):
    copies.broker.set_online("front", False)
    assert copies("site", "people revoke 1").status == 1
    (front,) = survey(Site(office.folder / "second"), copies.broker.session(), 0)
    assert (front.up_to_date, "lacks later changes" in front.problems[-1]) == (False, True)


def test_a_door_that_is_away_and_that_this_copy_does_not_list_is_pending(copies, office):
    copies.broker.set_online("front", False)
    del copies.broker.kept[ALL_DOORS, "roster"]
    copies.broker.doors["back"] = InstantDoor("back", office.site)
    copies.broker.set_online("back", True)
    (office.folder / "second/doors.toml").write_text('[doors.back]\nhost = "back.invalid"\n')
    for _ in range(2):
        result = copies("second", "people revoke 1")
        assert (result.status, [line["reason"] for line in result.lines]) == (1, [None, "unlisted"])


def test_an_import_fails_every_night_until_the_doors_have_what_it_took_away(copies, office):
    leaver = f"1,P 1,1.jpg,{CONSENT},1;10,face;card,2020-01-01,staff"
    copies.broker.set_online("front", False)
    assert [office.enrol(leaver).status for _ in range(2)] == [1, 1]
    copies.broker.crash(loses_its_disk=True)
    copies.broker.set_online("front", True)
    assert (office.enrol(leaver).status, copies.door.admits("1")) == (0, False)
    copies.broker.set_online("front", False)
    assert office.enrol(leaver, f"3,P 3,3.jpg,{CONSENT},3,,,staff").status == 0


def test_an_import_that_takes_access_away_fails_if_no_broker_leads_to_the_doors(copies, office):
    office.site.settings_file.write_text("")
    assert office.enrol(f"3,P 3,3.jpg,{CONSENT},3,,,staff").status == 0
    for _ in range(2):
        result = office.enrol(f"3,P 3,3.jpg,{CONSENT},3,,2020-01-01,staff")
        assert (result.status, "STILL DECIDE AS BEFORE" in result.said) == (1, True)


def test_so_does_one_in_a_copy_that_has_a_broker_and_lists_no_door(copies, office):
    (office.folder / "site/doors.toml").unlink()
    result = office.enrol(f"1,P 1,1.jpg,{CONSENT},1;10,face;card,2020-01-01,staff")
    assert (result.status, "NO DOOR IS KNOWN TO HAVE IT" in result.said) == (1, True)


@pytest.mark.parametrize(
    ("row", "option"), [("9,Nine,,,9,card,2020-01-01,staff", ""), ("", "--whole-staff")]
)
def test_an_import_ends_the_access_of_someone_whom_only_the_other_copy_enrolled(
    copies, office, row, option
):
    copies("second", "people add 9 name=Nine cards=9 groups=staff")
    assert copies.door.admits("9")
    staff = (office.folder / "staff.csv").read_text().splitlines()[1:]
    result = office.enrol(*staff, row, options=option.split())
    assert (result.status, copies.door.admits("9")) == (0, False)
