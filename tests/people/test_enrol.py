import subprocess
from pathlib import Path

import pytest
from PIL import Image

from shadegate.identity.entry import embedder_entry
from shadegate_host.site.service import Site
from support.host import HOST
from support.portraits import admiral, astronaut, framed_astronaut

HEADER = "id,name,photo,consent,cards,entry,valid_until\n"
PILOT, SAILOR = "007,Pilot,pilot.jpg,2026-01-05", "008,Sailor,sailor.jpg,2026-01-05"


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch, model_folder):
    closer, _ = framed_astronaut((640, 480), 80, (300, 240), 10)
    for name, pixels in {"pilot": astronaut(), "sailor": admiral(), "closer": closer}.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.jpg", quality=92)
    (tmp_path / "broken.jpg").write_text("not a picture")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def enrol(host, tmp_path):
    def run(*rows, options=(), header=HEADER):
        (tmp_path / "people.csv").write_text(header + "\n".join(rows))
        return host("enrol", "people.csv", "--site", "site", *options)

    return run


@pytest.fixture
def roster(tmp_path):
    return lambda: Site(tmp_path / "site").roster()


def outcomes(result):
    return [line["reason"] or line["outcome"] for line in result.lines]


def test_good_rows_are_enrolled_and_each_other_has_its_reason(enrol, host, tmp_path):
    bad = (
        "1,A,broken.jpg,2026-01-05",
        "2,B,gone.jpg,2026-01-05",
        "3,C,sailor.jpg,",
        "4,D,,2026-01-05",
    )
    result = enrol(PILOT, *bad, "5,No face,,,77,card")
    assert result.status == 1
    assert outcomes(result) == [
        *("enrolled", "unreadable_photo", "no_photo", "no_consent", "no_photo", "enrolled")
    ]
    assert "row 3, id '1': REFUSED: broken.jpg is not a picture" in result.said
    seen = host("identify", "--site", "site", "closer.jpg", "sailor.jpg", "broken.jpg")
    assert seen.status == 0
    assert [(line["photo"], line["person"]) for line in seen.lines] == [
        *(("closer.jpg", "007"), ("sailor.jpg", None), ("broken.jpg", None))
    ]
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "site").glob("**/*"))


def test_a_dry_run_reports_the_same_and_writes_nothing(enrol, tmp_path):
    dry = enrol(PILOT, "2,B,gone.jpg,2026-01-05", options=["--dry-run"])
    assert not (tmp_path / "site").exists()
    assert dry.lines == enrol(PILOT, "2,B,gone.jpg,2026-01-05").lines
    before = (tmp_path / "site/site.sqlite3").read_bytes()
    assert outcomes(enrol(SAILOR, options=["--dry-run"])) == ["enrolled"]
    assert (tmp_path / "site/site.sqlite3").read_bytes() == before


def test_a_second_run_changes_only_what_the_table_changed(enrol, roster):
    enrol(PILOT + ",41,,2030-01-31", SAILOR)
    first = roster()
    assert outcomes(enrol(PILOT + ",41,,2030-01-31", SAILOR)) == ["unchanged"] * 2
    assert outcomes(enrol(PILOT, header="id,name,photo,consent\n")) == ["unchanged"]
    assert roster() == first
    assert outcomes(enrol("007,Pilot,pilot.jpg;closer.jpg,2026-01-05,42,,")) == ["updated"]
    pilot, sailor = roster().people
    assert (pilot.cards, pilot.valid_until, sailor) == (("42",), None, first.people[1])
    assert pilot.pseudonym == first.people[0].pseudonym
    assert len(pilot.templates[embedder_entry().id]) == 2


def test_an_old_table_brings_back_neither_the_revoked_nor_the_erased(enrol, host, roster, tmp_path):
    enrol(PILOT, SAILOR)
    template = roster().people[1].templates[embedder_entry().id][0]
    host("people", "revoke", "007", "--site", "site")
    host("people", "erase", "sailor", "--site", "site")
    assert outcomes(enrol(PILOT, SAILOR, SAILOR[2:])) == ["unchanged", "erased", "erased"]
    assert outcomes(enrol("9,Pilot again,closer.jpg,2026-01-05")) == ["looks_like_another"]
    listed = host("people", "list", "--site", "site").lines
    assert [(line["id"], line["revoked"]) for line in listed] == [("007", True)]
    kept = "".join(path.read_text("latin-1") for path in (tmp_path / "site").iterdir())
    assert not any(trace in kept for trace in ("Sailor", '"008"', template))
    host("people", "reinstate", "007", "008", "--site", "site")
    assert outcomes(enrol(PILOT, SAILOR)) == ["unchanged", "enrolled"]
    assert not roster().people[0].revoked


def test_one_face_on_two_rows_enrols_neither_unless_both_need_a_card(enrol):
    twin = "9,Twin,closer.jpg,2026-01-05"
    result = enrol(PILOT, twin, SAILOR)
    assert outcomes(result) == ["looks_like_another", "looks_like_another", "enrolled"]
    result = enrol(PILOT + ",1,card+face", twin + ",2,card+face")
    assert outcomes(result) == ["enrolled", "enrolled"]
    assert "looks like 'Pilot'" in result.lines[1]["notes"][0]
    assert outcomes(enrol(twin + ",2,face")) == ["looks_like_another"]


def test_two_peoples_photos_under_one_id(enrol):
    assert outcomes(enrol("1,A,pilot.jpg;sailor.jpg,2026-01-05")) == ["photos_differ"]


def test_withdrawn_consent_removes_the_face_and_keeps_the_card(enrol, host, roster):
    enrol(PILOT + ",1")
    host("people", "set", "007", "entry=card", "consent=no", "--site", "site")
    (pilot,) = Site(Path("site")).everyone()
    assert (pilot.faces, pilot.consent, pilot.cards) == ((), None, ("1",))


def test_two_runs_at_once_lose_nobody(tmp_path, roster):
    for number in range(4):
        rows = [f"{number}-{each},N,,,{number + 1}{each},card" for each in range(200)]
        (tmp_path / f"{number}.csv").write_text(HEADER + "\n".join(rows))
    words = [[HOST, "enrol", f"{number}.csv", "--site", "site"] for number in range(4)]
    runs = [subprocess.Popen(each, stdout=subprocess.DEVNULL) for each in words]
    assert [run.wait() for run in runs] == [0] * 4
    assert (len(roster().people), roster().version) == (800, 4)


def test_an_id_that_is_nearly_right_revokes_nobody_and_says_so(enrol, host, roster):
    enrol("A1,Ann,,,1,card", "0A1,Bob,,,2,card", "0042,Cy,,,3,card")
    host("people", "erase", "0A1", "--site", "site")
    for typed, meant in ("a1", "'Ann' (id 'A1')"), ("42", "'Cy' (id '0042')"):
        result = host("people", "revoke", typed, "--site", "site")
        assert (result.status, meant in result.said) == (2, True)
    host("people", "reinstate", "0A1", "--site", "site")
    assert outcomes(enrol("0A1,Bob,,,2,card")) == ["enrolled"]


def test_an_id_that_has_lost_its_zeros_is_not_a_new_person(enrol, host, roster):
    enrol("0042,Ann Lee,,,1,card")
    host("people", "revoke", "0042", "--site", "site")
    result = enrol("42,ANN LEE,,,2,card", "042,Someone else,,,3,card")
    assert outcomes(result) == ["repeated_id", "enrolled"]
    assert "id '0042', revoked" in result.said
    assert roster().holder_of("2") is None
