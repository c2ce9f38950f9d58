from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.errors import ShadegateError
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.rows import parse_table

PLAIN = 'id,name,photo,consent\n007,"Müller, Zoë",z.jpg,2026-03-31\n'
VALUES = {"id": "007", "name": "Müller, Zoë", "photo": ("z.jpg",), "consent": date(2026, 3, 31)}


def table(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return parse_table(content, "people.csv", Conventions(), **options)


def rows(titles, *lines):
    return table("\n".join([f"id,name,photo,consent,{titles}", *lines])).rows


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode("cp1252"),
        PLAIN.replace("\n", "\r"),
        "ID\tName\tPhoto\tConsent\r\n007\tMüller, Zoë\tz.jpg\t2026-03-31\r\n".encode("utf-16"),
        "sep=;\nid;name;photo;consent\n007;Müller, Zoë;z.jpg;2026-03-31\n;;;\n",
        f"Staff, as of March\n\n{PLAIN}\n,,,\nid,name,photo,consent\n",
        'Consent date,Desk, Full Name ,Employee No.,PHOTO\n2026-03-31,2,"Müller, Zoë",="007",z.jpg',
        'id,First name,Surname,photo,consent\n007,"Müller,",Zoë,z.jpg,2026-03-31',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    assert [(row.values, row.errors) for row in table(content).rows] == [(VALUES, {})]


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("Name,Surname", "Leela,Lee"),
        ("First name,Name", "Leela,Lee"),
        ("Name,Surname", "Leela Lee,LEE"),
        ("Name,First name,Surname", "Leela Lee,L.,Lee"),
        ("Name,First name,Surname", ",Leela,Lee"),
    ],
)
def test_no_part_of_a_name_is_dropped_or_doubled(titles, cells):
    (row,) = table(f"id,photo,consent,{titles}\n1,,,{cells}").rows
    assert row.values["name"] == "Leela Lee"


def test_another_code_page_is_named():
    content = PLAIN.replace("Müller", "Łęcka").encode("cp1250")
    assert table(content, encoding="cp1250").rows[0].values["name"] == "Łęcka, Zoë"
    assert "--encoding" in table(content).notes[0]


def test_absent_empty_and_bad_cells_are_told_apart():
    absent, empty, bad = rows("End date", "1,A,,", "2,B,,,", "3,C,,,soon")
    assert "valid_until" not in {*absent.values, *absent.errors}
    assert empty.values["valid_until"] is None
    assert "valid_until" in bad.errors.keys() - bad.values.keys()


def test_a_bad_cell_does_not_hide_a_leavers_end():
    (row,) = rows("cards,Status,End date,Expiry", "1,,,maybe,12 34,Left,2026-05-01,soon")
    assert set(row.errors) == {"name", "consent", "cards", "valid_until"}
    assert (row.values["active"], row.values["valid_until"]) == (False, date(2026, 5, 1))


def test_an_empty_cell_beside_a_bad_one_lifts_no_limit():
    (row,) = rows("End date,Expiry,Status,Active", "1,A,,,,soon,Gardening,yes")
    assert not {"valid_until", "active"} & set(row.values)


def test_columns_as_hr_systems_call_them():
    found = table(
        "Employee ID,Name,Photo,Consent,Badge number,Fob,Employment Status,Hire Date,"
        "Contract End,Termination Date,Marital status\n"
        "1,A,,,0042,9:1,Terminated,2020-01-31,2030-01-31,2026-05-01,Single"
    )
    values = found.rows[0].values
    assert (values["cards"], values["active"]) == (("42", "9:1"), False)
    assert (values["valid_from"], values["valid_until"]) == (date(2020, 1, 31), date(2026, 5, 1))
    assert found.notes[0].endswith("['Marital status']")


def test_rows_with_one_id_are_one_person():
    (row,) = rows("cards,End date", "1,A,a.jpg,,5,2026-05-01", "1,,b.jpg,,6,")
    assert (row.numbers, row.values["photo"]) == ([2, 3], ("a.jpg", "b.jpg"))
    assert row.values["valid_until"] == date(2026, 5, 1)
    assert {name: error.reason for name, error in row.errors.items()} == {"cards": "repeated_id"}


def test_a_row_with_too_many_cells_gives_only_its_id():
    (row,) = rows("End date", "1,Lee, Leela,,,2026-05-01")
    assert row.values == {"id": "1"}
    assert "more cells than titles" in str(row.errors["valid_until"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column called id"),
        ("id,name,photo\n1,A,a.jpg", "no column called consent"),
        ("id,name,photo,consent\n", "no rows"),
        ("Staff no,Employee ID,name,photo,consent\n1", "could each be id"),
        ('id,photo,consent,name\n1,a.jpg,2026-01-01,"A\n2,b.jpg,2026-01-01,B\n', "quote"),
        ("id,name,photo,consent\n" + "1\n" * 200_001, "over 200,000 rows"),
    ],
    ids=lambda each: each[:30],
)
def test_an_unusable_table_is_refused_with_its_cause(content, message):
    with pytest.raises(ShadegateError, match=message):
        table(content)


@given(st.binary(max_size=60) | st.text(',;"\n\0 1a/.', max_size=60).map(str.encode))
def test_any_bytes_give_rows_or_a_message(tail):
    with suppress(ShadegateError):
        for row in table(b"name,id,photo,consent\n" + tail).rows:
            assert row.id or "id" in row.errors
            assert not row.values.keys() & row.errors.keys()
