import shutil

import pytest

from support.journals import (
    OTHER_KEY,
    decision,
    edit,
    rewrite,
    signed_by_another,
    unsigned,
    write,
)


@pytest.fixture
def journal(tmp_path):
    return write(tmp_path / "journal.sqlite3", map(decision, range(20)))


@pytest.fixture
def audit(host, site):
    def run(*words):
        source = () if "--journal" in words else ("--offline",)
        return host("audit", "--site", site, *source, *words)

    return run


def stands_until_acknowledged(audit, named):
    for _ in range(2):
        result = audit()
        assert result.status == 1 and named in result.said
    assert audit("--acknowledge").status == 0
    result = audit()
    assert result.status == 0
    assert any(named in line.get("fault", "") and line["by"] for line in result.lines)
    return [line for line in result.lines if line["event"] != "acknowledged"]


@pytest.mark.parametrize(
    ("sign", "named"),
    [
        (dict, "record 20 does not bear the door's signature"),
        (unsigned, "no longer signed from 8"),
        (signed_by_another, "another key from 8"),
    ],
)
def test_a_signed_chain_cannot_be_recomputed(host, journal, sign, named):
    assert host("audit", "--journal", journal).status == 0
    rewrite(journal, 8, sign, granted=False)
    result = host("audit", "--journal", journal)
    assert result.status == 1 and named in result.said


@pytest.mark.parametrize("sign", [unsigned, signed_by_another])
def test_a_whole_archived_journal_cannot_be_signed_anew_or_not_at_all(audit, site, journal, sign):
    audit("--journal", journal)
    rewrite(site / "audit.sqlite3", 1, sign, granted=False)
    stands_until_acknowledged(audit, "was edited, cut short or deleted")


def test_a_released_door_may_start_to_sign_but_not_stop_or_change_key_unnoticed(audit, tmp_path):
    journal = write(tmp_path / "journal.sqlite3", [decision(0)], key=None)
    assert audit("--journal", write(journal, [decision(1)])).status == 0
    audit("--journal", write(journal, [decision(2)], key=OTHER_KEY))
    stands_until_acknowledged(audit, "another key from 3")
    audit("--journal", write(journal, [decision(3)], key=None))
    assert len(stands_until_acknowledged(audit, "no longer signed from 4")) == 4


def test_a_replacement_is_reported_until_acknowledged(audit, journal, tmp_path):
    audit("--journal", journal)
    new = write(tmp_path / "new.sqlite3", [decision(30)], key=OTHER_KEY)
    assert audit("--journal", new, "--acknowledge").status == 1  # nobody has seen it yet
    assert len(stands_until_acknowledged(audit, "its journal was replaced")) == 21


@pytest.mark.parametrize(
    "statements",
    [
        ["UPDATE records SET record = replace(record, 'card', 'face') WHERE source = 1"],
        ["DELETE FROM records WHERE seq > 15"],
        ["DELETE FROM records WHERE source = 1", "DELETE FROM journals WHERE id = 1"],
        ["UPDATE records SET person = NULL WHERE seq = 5"],
    ],
)
def test_an_edit_of_a_replaced_journal_is_reported(audit, site, journal, tmp_path, statements):
    audit("--journal", journal)
    audit("--journal", write(tmp_path / "new.sqlite3", [decision(30)]))
    assert audit("--acknowledge").status == 0
    for statement in statements:
        edit(site / "audit.sqlite3", statement)
    stands_until_acknowledged(audit, "was edited, cut short or deleted")


def test_a_second_edit_is_a_new_fault(audit, site, journal):
    audit("--journal", journal)
    for last in (15, 10):
        edit(site / "audit.sqlite3", "DELETE FROM records WHERE seq > ?", last)
        stands_until_acknowledged(audit, "was edited")


def test_the_digests_are_missed_only_beside_the_sites_own_archive(audit, host, site, journal):
    audit("--journal", journal)
    aside = shutil.copy(site / "audit.sqlite3", site / "kept.sqlite3")
    assert host("audit", "--archive", aside, "--offline").status == 0
    (site / "audit.sqlite3.digests").unlink()
    stands_until_acknowledged(audit, ".digests file was missing")


def test_an_archive_may_start_afresh_but_what_no_door_has_is_missed(audit, site, journal, tmp_path):
    audit("--journal", journal)
    (site / "audit.sqlite3").unlink()
    assert audit("--journal", journal).status == 0
    (site / "audit.sqlite3").unlink()
    audit("--journal", write(tmp_path / "new.sqlite3", [decision(30)]))
    stands_until_acknowledged(audit, "was edited, cut short or deleted")


def test_each_history_of_a_restored_card_is_kept(audit, journal, tmp_path):
    image = shutil.copy(journal, tmp_path / "image")
    for day in (1, 2, 3):
        shutil.copy(image, journal)
        audit("--journal", write(journal, (decision(24 * day + hour) for hour in range(5))))
        if day > 1:
            lines = stands_until_acknowledged(audit, "rewritten from record 21")
            assert len(lines) == 20 + 5 * day
    assert audit("--journal", write(journal, [decision(99)])).status == 0


def test_a_gap_ends_when_its_records_come(audit, journal, tmp_path):
    edit(holed := shutil.copy(journal, tmp_path / "holed"), "DELETE FROM records WHERE seq = 9")
    assert "missing before 10" in audit("--journal", holed).said
    assert audit("--journal", journal).status == 0
