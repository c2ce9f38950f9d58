"""Adding and changing people one at a time, and the record of it."""

import getpass
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from unittest import mock

import pytest

from shadegate.errors import ShadegateError
from shadegate_host.site.enrolment.edits import add_person
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.rows import read_cells
from support.office import CONSENT
from support.rosters import TESTER

ANN = f"1,Ann Lee,1.jpg,{CONSENT},7654321,face;card"
BOB = f"2,Bob Roy,2.jpg,{CONSENT},222,face;card"


def test_add_enrols_a_face_or_a_card_and_never_reuses_an_id(office):
    office.change("add", "1", "name=Ann", "photo=1.jpg", f"consent={CONSENT}")
    office.change("add", "2", "name=Bob", "cards=12:345")
    assert (office.sees("1b"), office.card("12:345")) == ("1", "granted")
    for words, cause in (
        (["1", "name=Cy", "cards=3"], "has this id"),
        (["3", "name=Cy", "photo=3.jpg"], "no consent"),
        (["3", "name=Cy", "photo=1b.jpg", f"consent={CONSENT}"], "looks like 'Ann'"),
        (["3", "name=Cy", "cards=12:345"], "same card"),
        (["3", "cards=3"], "needs an id and a name"),
    ):
        result = office.run("people", "add", *words)
        assert (result.status, cause in result.said) == (2, True), result.said
    assert office.site.head().people == 2


def test_a_pass_ends_by_itself_and_its_card_then_serves_the_next_visitor(office):
    office.enrol(ANN)
    assert "must end" in office.run("people", "pass", "Guest", "cards=9").said
    office.change("pass", "Guest", "cards=9", "valid_until=2999-01-01 17:00+00:00")
    late = datetime(2999, 1, 1, 17, tzinfo=UTC)
    assert (office.card(9), office.card(9, time=late)) == ("granted", "expired")
    again = "pass", "Next guest", "cards=9", "valid_until=2999-01-01"
    assert "same card" in office.run("people", *again).said
    office.change("set", "Guest", "valid_until=2026-01-01")
    office.change(*again)
    assert (office.card(9), office.site.person("Guest").cards) == ("granted", ())


def test_a_wrong_photo_is_replaced_in_one_command_and_the_table_does_not_restore_it(office):
    office.enrol(wrong := ANN.replace("1.jpg", "8.jpg"))
    assert "--replace-face" in office.run("people", "set", "1", "photo=1.jpg").said
    renamed = office.run("people", "set", "1", "photo=1.jpg", "name=Cy Fox", "--replace-face")
    assert (renamed.status, office.sees("8b")) == (2, "1")
    office.change("set", "1", "photo=1.jpg", "--replace-face")
    for row in wrong, ANN:
        assert office.outcomes(row) == ["unchanged"]
        assert (office.sees("1b"), office.sees("8b")) == ("1", None)


def test_two_photos_that_were_enrolled_the_wrong_way_round_can_be_put_right(office):
    office.enrol(ANN.replace("1.jpg", "2.jpg"), BOB.replace("2.jpg", "1.jpg"))
    assert "looks like" in office.change("set", "1", "photo=1.jpg", "--replace-face").said
    office.change("set", "2", "photo=2.jpg", "--replace-face")
    assert (office.sees("1b"), office.sees("2b")) == ("1", "2")


def test_a_card_can_be_cancelled_while_the_rules_file_is_broken(office):
    office.enrol(BOB)
    (office.folder / "site/rules.toml").write_text("[groups")
    office.change("set", "2", "cards=")
    assert office.card(222) == "unknown_card"


def test_history_says_who_changed_what_and_erasure_reaches_it(office, monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)
    office.enrol(ANN, BOB)
    office.change("set", "Ann Lee", "cards=", "valid_until=2026-02-01")
    office.change("revoke", "1")
    told = office.run("people", "history", "1")
    assert [line["source"] for line in told.lines] == [
        "enrol staff.csv",
        "people set",
        "people revoke",
    ]
    assert {line["actor"] for line in told.lines} == {getpass.getuser()}
    assert [(x["field"], x["before"], x["after"]) for x in told.lines[1]["fields"]] == [
        ("cards", ["...321"], []),
        ("valid_until", None, "2026-02-01"),
    ]
    person = office.site.person("1")
    (template,) = office.site.snapshot().templates["1"].values()
    office.change("erase", "1")
    kept = b"".join(path.read_bytes() for path in (office.folder / "site").iterdir()).lower()
    for trace in "ann lee", "7654321", person.pseudonym, person.faces[0].origin[-6:]:
        assert trace.encode() not in kept
    assert template.lower() not in kept
    history = office.run("people", "history").lines
    assert [(line["action"], line["id"]) for line in history] == [
        ("enrolled", "2"),
        ("erased", None),
    ]


def test_a_narrow_terminal_gets_whole_dates(office):
    office.enrol(f"1,{'Long name ' * 9},,,1,card,2030-07-01 12:30")
    with mock.patch.object(sys.stdout, "isatty", return_value=True):
        assert "2030-07-01 12:30" in office.run("people", "list").out
        assert "enrol staff.csv" in office.run("people", "history").out


def test_search_and_paging(office):
    office.enrol(*(f"{n},Zoë {n}%,,,{n},card,,{'lab' * (n % 2)}" for n in range(1, 10)))
    office.change("revoke", "3")
    site = office.site
    page = site.people("zoe", group="lab", standing="active", offset=1, limit=2)
    assert ([person.id for person in page.items], page.total) == (["5", "7"], 4)
    assert (site.people("_").total, site.people("4% ZOË").total) == (0, 1)


def test_rules_change_without_a_file_and_the_file_follows(office):
    office.enrol(ANN + ",,staff")
    (file := office.folder / "site/rules.toml").write_text("# ours\n" + file.read_text())
    hours = {"days": ["mon"], "start": "08:00", "end": "18:00"}
    office.site.set_rules(
        TESTER,
        groups={"staff": ["front"]},
        schedules={"office": [hours]},
        group_schedules={"staff": "office"},
        unlocked={"front": {"schedule": "office"}},
        holidays=["2030-12-25"],
    )
    monday, tuesday = (datetime(2030, 7, day, 12, tzinfo=UTC) for day in (1, 2))
    seen = [office.card(7654321, time=time) for time in (monday, tuesday)]
    assert seen == ["granted", "outside_schedule"]
    assert (office.site.apply_rules_file(TESTER), file.read_text()[:6]) == ([], "# ours")
    with pytest.raises(ShadegateError, match="has the group 'staff'"):
        office.site.set_rules(TESTER, groups={}, group_schedules={})


def test_threads_can_share_a_site(office):
    office.enrol(ANN)
    site = office.site

    def add(number):
        cells = {"id": f"p{number}", "name": "N", "cards": str(number)}
        add_person(site, read_cells(cells, Conventions()), TESTER)
        return site.people(limit=1).total

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(add, range(1, 21))) == 21


def test_a_revocation_loads_no_library_for_faces(office):
    office.enrol(ANN)
    script = (
        "import sys; from shadegate_host.cli import main; "
        "main(['people', 'revoke', '1', '--site', 'site']); "
        "print(sorted({'numpy', 'cv2', 'rich', 'paho'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
    assert office.card(7654321) == "revoked"


def test_an_emptied_photo_does_not_pass_for_a_removed_face(office):
    office.enrol(ANN)
    result = office.run("people", "set", "1", "photo=")
    assert (result.status, "consent=no" in result.said, office.sees("1b")) == (2, True, "1")


def test_a_revocation_with_one_wrong_name_says_that_the_others_keep_their_access(office):
    office.enrol(ANN, BOB)
    result = office.run("people", "revoke", "2", "Cy Fox")
    assert (result.status, "NOBODY WAS REVOKED" in result.said) == (2, True)
    assert office.card(222) == "granted"


def test_a_name_is_found_with_either_apostrophe(office):
    office.enrol(ANN.replace("Lee", "O\u2019Neil"))
    office.change("revoke", "ann o'neil")


def test_holidays_at_the_end_of_the_rules_file_do_not_pass_for_a_group(office):
    office.enrol(f"{ANN},,staff")
    with (office.folder / "site/rules.toml").open("a") as file:
        file.write("holidays = [2030-12-25]\n")
    assert "move that line" in office.enrol(ANN).said
