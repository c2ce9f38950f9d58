from contextlib import suppress
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.access.roster import Rules
from shadegate.errors import ShadegateError
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.enrolment.applications import read_applications
from shadegate_host.site.tables.dates import read_date
from shadegate_host.site.tables.table import read_table

PLAIN = 'id,name,photo,consent\n007,"Müller, Zoë",z.jpg,2026-03-31\n'
CELLS = {"id": "007", "name": "Müller, Zoë", "photo": "z.jpg", "consent": "2026-03-31"}
RULES = Rules(groups={"Staff": ("front",), "lab": ("lab",)})


@pytest.fixture
def table(tmp_path):
    def saved(content):
        path = tmp_path / "people.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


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
def test_a_table_reads_the_same_however_it_was_saved(table, content):
    assert [row.cells for row in read_table(table(content))] == [CELLS]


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
def test_no_part_of_a_name_is_dropped_or_doubled(table, titles, cells):
    (row,) = read_table(table(f"id,photo,consent,{titles}\n1,,,{cells}"))
    assert row.cells["name"] == "Leela Lee"


def test_another_code_page_is_named(table):
    (row,) = read_table(table(PLAIN.replace("Müller", "Łęcka").encode("cp1250")), "cp1250")
    assert row.cells["name"] == "Łęcka, Zoë"


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name in sheets:
        sheet = book.create_sheet(name)
        for row in (
            ["Staff"],
            [],
            list(CELLS),
            [7, CELLS["name"], "z.jpg", datetime.fromisoformat("2026-03-31")],
        ):
            sheet.append(row)
        sheet["A4"].number_format = "000"
    book.save(path)
    return path


def test_a_workbook_keeps_the_zeros_that_it_shows(tmp_path):
    (row,) = read_table(workbook(tmp_path / "a.xlsx", "Staff"))
    assert (row.number, row.cells) == (4, CELLS)


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [
        *((each, "01234") for each in ("00000;@", "[$-409]00000", "00000_ ", "##00000")),
        *((each, "1234") for each in ("General", "@", "0", "00", "#,##0", "0.00")),
        ('"E"00000', "E01234"),
        (r"\E000", "E1234"),
        (r"000\-000", "001-234"),
        ("0-0", "123-4"),
    ],
)
def test_a_number_is_read_as_its_format_shows_it(tmp_path, number_format, shown):
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", "Staff"))
    book["Staff"]["A4"], book["Staff"]["A4"].number_format = 1234, number_format
    book.save(path)
    assert read_table(path)[0].cells["id"] == shown


def test_a_cell_that_only_looks_filled_is_not_taken_for_an_empty_one(tmp_path, caplog):
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", "Staff"))
    book["Staff"].merge_cells("A1:D1")
    book["Staff"].merge_cells("D4:D5")
    book.save(path)
    read_table(path)
    assert "merged cells, as at D4," in caplog.text
    book["Staff"]["D4"] = "=TODAY()"
    book.save(path)
    with pytest.raises(ShadegateError, match="formulas without results"):
        read_table(path)


def test_of_two_sheets_with_people_one_must_be_chosen(tmp_path):
    path = workbook(tmp_path / "a.xlsx", "Staff", "Leavers")
    with pytest.raises(ShadegateError, match="--sheet"):
        read_table(path)
    assert len(read_table(path, sheet="Staff")) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column called id"),
        ("id,name,photo\n1,A,a.jpg", "no column called consent"),
        ("id,name,photo,consent\n", "no rows"),
        ("id,name,photo,consent,End date,Expiry\n1", "could each be valid_until"),
        ('id,photo,consent,name\n1,a.jpg,2026-01-01,"A\n2,b.jpg,2026-01-01,B\n', "quote"),
        (b"PK\x03\x04 cut short", "not a whole XLSX"),
        (b"\xd0\xcf\x11\xe0", "old or a locked workbook"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(table, content, message):
    with pytest.raises(ShadegateError, match=message):
        read_table(table(content))


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-31", "2026/3/31", "20260331", "2026-03-31 00:00:00", "2026-03-31T09:00:00Z"),
        *("31/03/2026", "3/31/2026", "31.03.26", "3/31/2026 12:00:00 AM", "31-Mar-26"),
        *("31 March 2026", "March 31st, 2026", "Tuesday, 31 March 2026"),
    ],
)
def test_usual_spellings_of_a_date(text):
    assert read_date("consent", text, None) == date(2026, 3, 31)


def test_an_ambiguous_date_is_refused_by_name_until_the_order_is_given():
    with pytest.raises(RefusedError, match=r"'01/02/2026' could be 02 January 2026 or 01 February"):
        read_date("valid_until", "01/02/2026", None)
    assert read_date("valid_until", "01/02/2026", "day-first") == date(2026, 2, 1)
    assert read_date("valid_until", "01/02/2026", "month-first") == date(2026, 1, 2)
    assert read_date("valid_until", "02/02/2026", None) == date(2026, 2, 2)


def test_a_short_year_that_may_come_first_is_not_guessed():
    with pytest.raises(RefusedError, match="30 June 2027 or 27 June 2030"):
        read_date("valid_until", "27-06-30", None)
    assert read_date("valid_until", "27-06-30", "day-first") == date(2030, 6, 27)


@pytest.mark.parametrize("text", ["31/12/99", "12/31/99", "31-Dec-99", "31.12.99 00:00", "1/2/99"])
@pytest.mark.parametrize("column", ["valid_from", "valid_until", "consent"])
def test_a_short_year_that_may_be_in_either_century_is_refused_by_name(column, text):
    with pytest.raises(RefusedError, match=f"{column} '{text}' could be in 1999 or in 2099"):
        read_date(column, text, None)


@pytest.mark.parametrize("year", [1999, 2099, 9999])
def test_a_whole_year_is_taken_as_written(year):
    for text in (f"31/12/{year}", f"{year}-12-31"):
        assert read_date("valid_until", text, None) == date(year, 12, 31)


@pytest.mark.parametrize("text", ["March 2026", "2026", "46112", "31/02/2026", "soon", "31/03"])
def test_what_is_not_one_day_is_no_date(text):
    with pytest.raises(RefusedError):
        read_date("valid_until", text, None)


def application(table, rows):
    path = table("id,name,photo,consent,cards,entry,groups\n" + rows)
    return read_applications(read_table(path), path.parent, RULES, None)[0]


def test_rights_are_read_in_any_letter_case(table):
    fields = application(table, "1,A,,2026-01-01,04:a2:1f; 0077,Card + Face,staff;LAB").fields
    assert fields["cards"] == ("4A21F", "77")
    assert (fields["entry"], fields["groups"]) == (("card_and_face",), ("Staff", "lab"))


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("1,A,a.jpg,", "no_consent"),
        ("1,A,a.jpg,yes", "no_consent"),
        ("1,A,a.jpg,2999-01-01", "no_consent"),
        ("1,A,a.jpg,no,5,card", "no_consent"),
        (",A,a.jpg,2026-01-01", "bad_value"),
        ("1.23457E+11,A,a.jpg,2026-01-01", "bad_value"),
        ('1,"A,a.jpg,2026-01-01\n2,B",b.jpg,2026-01-01', "bad_value"),
        ("1,#N/A,a.jpg,2026-01-01", "bad_value"),
        ("1,A\x1b[2J,a.jpg,2026-01-01", "bad_value"),
        ('1,A,a.jpg,2026-01-01,"1,234,567"', "bad_value"),
        ("1,A,a.jpg,2026-01-01,,,staf", "bad_value"),
        ("1,A,a.jpg,2026-01-01,,,,extra", "bad_value"),
        ("1,A,a.jpg,2026-01-01\n1,B,b.jpg,2026-01-01", "repeated_id"),
    ],
)
def test_a_bad_row_has_its_reason(table, rows, reason):
    assert application(table, rows).refusal.reason == reason


def test_photos_are_found_as_windows_would_find_them(table, tmp_path):
    names = ["Photos/A.JPG", "Photos/b.jpg", "more/c.heic", "more/._c.heic", "more/Thumbs.db"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = application(table, "1,A,photos\\a.jpg; Photos/b.jpg,2026-01-01\n1,,more,").photos
    assert found == [tmp_path / name for name in names[:3]]


@given(st.binary(max_size=60) | st.text(',;"\n\0 1a/.', max_size=60).map(str.encode))
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, tail):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(b"id,name,photo,consent\n" + tail)
    with suppress(ShadegateError):
        applications = read_applications(read_table(path), path.parent, RULES, None)
        assert all(each.refusal or each.fields["consent"] for each in applications)
