from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.access.roster import card_key
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.rows import read_cells

PARIS, DENVER = ZoneInfo("Europe/Paris"), ZoneInfo("America/Denver")


def value(column, text, **how):
    row = read_cells({column: text}, Conventions(**how))
    assert not row.errors
    return next(iter(row.values.values()))


def error(column, text, **how):
    row = read_cells({column: text}, Conventions(**how))
    assert not row.values
    return next(iter(row.errors.values()))


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-31", "2026/3/31", "20260331", "2026-03-31 00:00:00", "2026-03-31T09:00:00Z"),
        *("31/03/2026", "3/31/2026", "31.03.26", "3/31/2026 12:00:00 AM", "31-Mar-26"),
        *("31 March 2026", "March 31st, 2026", "Tuesday, 31 March 2026", "31MAR2026"),
        *("31. März 2026", "31 de marzo de 2026", "31 mars 2026", "31 maart 2026", "2026-Mar-31"),
        *("31/03/2026 00:00:00 GMT", "31/03/2026 12:00:00 a.m.", "2026/03/31 5:00:00 PM GMT+1"),
        "Tue Mar 31 2026 09:30:00 GMT+0100 (British Summer Time)",
    ],
)
def test_usual_spellings_of_a_date(text):
    assert value("consent", text) == date(2026, 3, 31)


def test_an_ambiguous_date_is_refused_by_name_until_the_order_is_given():
    message = str(error("valid_until", "01/02/2026"))
    assert "'01/02/2026' could be 02 January 2026 or 01 February" in message
    assert value("valid_until", "01/02/2026", dates="day-first") == date(2026, 2, 1)
    assert value("valid_until", "01/02/2026", dates="month-first") == date(2026, 1, 2)
    assert value("valid_until", "2026/01/02", dates="day-first") == date(2026, 1, 2)
    assert value("valid_until", "02/02/2026") == date(2026, 2, 2)
    assert "not a day-first date" in str(error("valid_until", "12/31/2026", dates="day-first"))


def test_a_short_year_that_may_come_first_is_not_guessed():
    assert "30 June 2027 or 27 June 2030" in str(error("valid_until", "27-06-30"))
    assert value("valid_until", "27-06-30", dates="day-first") == date(2030, 6, 27)


@pytest.mark.parametrize("text", ["31/12/99", "12/31/99", "31-Dec-99", "31.12.99 00:00", "1/2/99"])
@pytest.mark.parametrize("column", ["valid_from", "valid_until", "consent"])
def test_a_short_year_that_may_be_in_either_century_is_refused_by_name(column, text):
    assert f"{column} '{text}' could be in 1999 or in 2099" in str(error(column, text))


@pytest.mark.parametrize("year", [1999, 2099, 9999])
def test_a_whole_year_is_taken_as_written(year):
    for text in (f"31/12/{year}", f"{year}-12-31", f"{year}-12-31T23:59:59-07:00"):
        assert value("valid_until", text, zone=DENVER) == date(year, 12, 31)


@pytest.mark.parametrize(
    "text",
    [
        *("March 2026", "2026", "46112", "31/02/2026", "soon", "31/03", "32/01/27", "17:00"),
        *("2026-31-03", "2026-03-31 25:00", "2026-03-31 17:00 XST", "31 Smarch 2026"),
    ],
)
def test_what_is_not_one_day_is_no_date(text):
    assert "is not a date" in str(error("valid_until", text))


@given(
    st.dates(date(2000, 1, 1), date(2068, 12, 31)),
    st.sampled_from(["%d/%m/%Y", "%d.%m.%y", "%d %b %y", "%B %d, %Y", "%Y.%m.%d", "%a %d-%b-%Y"]),
)
def test_any_day_comes_back_as_it_was_written(day, form):
    assert value("valid_from", day.strftime(form), dates="day-first") == day


@pytest.mark.parametrize(
    "text",
    ["2027-05-04 13:30", "4 May 2027 1:30:20 pm", "2027-05-04T11:30Z", "4 May 2027 12:30 GMT+1"],
)
def test_a_time_of_day_counts(text):
    assert value("valid_until", text, zone=PARIS) == datetime(2027, 5, 4, 13, 30, tzinfo=PARIS)


@pytest.mark.parametrize(
    ("zone", "start", "end"),
    [
        (PARIS, "2027-01-31T23:00:00Z", "2027-02-28T22:59:59.999Z"),
        (DENVER, "2027-02-01T07:00:00Z", "2027-03-01T06:59:59Z"),
        (DENVER, "2027-02-01T00:00:00Z", "2027-02-28T00:00:00Z"),
    ],
)
def test_utc_stamps_give_the_days_that_were_meant(zone, start, end):
    assert value("valid_from", start, zone=zone) == date(2027, 2, 1)
    assert value("valid_until", end, zone=zone) == date(2027, 2, 28)


@pytest.mark.parametrize(
    ("text", "cards"),
    [
        ("0x00c0ffee", ["C0FFEE"]),
        ("04:a2:1f; 0077 | 77", ["4A21F", "77"]),
        ("04 12 34 56", ["4123456"]),
        ("007:00450", ["7:450"]),
        ("21-456\n214-56", ["21:456", "214:56"]),
        ("4711.0; lost", ["4711"]),
        ("AB-1234", ["AB1234"]),
        ("1234E5", ["1234E5"]),
    ],
)
def test_forms_of_a_card(text, cards):
    assert list(value("cards", text)) == cards
    assert list(map(card_key, cards)) == cards


@pytest.mark.parametrize(
    "text",
    [
        *("7654321 1234567", "7654321,1234567", "7,654,321", "7654-3210", "12:34:00", "76/54"),
        *("7654 (lost)", "ask Sam", "gone", "7.65432E+11", ";".join(map(str, range(1, 18)))),
    ],
)
def test_a_doubtful_card_is_refused_and_not_repeated(text):
    refusal = error("cards", text)
    assert refusal.reason == "bad_value"
    assert "7654" not in str(refusal)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        *(("cards", text) for text in ("NULL", "Lost", "n/a", "-", "0000", "TBC", r"\N")),
        *(("valid_until", text) for text in ("null", "Never", "0000-00-00 00:00:00", "N/A")),
        *(("consent", text) for text in ("", "Pending", "(null)")),
        ("groups", "None"),
        ("photo", "NULL"),
    ],
)
def test_a_placeholder_is_an_empty_cell(column, text):
    assert value(column, text) is None


@pytest.mark.parametrize("text", ["No", "withdrawn", "FALSE"])
def test_consent_that_was_refused_is_not_merely_missing(text):
    assert value("consent", text) is False


def test_a_word_that_is_someones_or_somethings_name_is_no_placeholder():
    assert value("name", "Null") == "Null"
    assert value("schedule", "NONE", schedules=["none"]) == "none"
    assert error("valid_from", "never")


def test_rights_are_read_in_any_letter_case():
    groups = ["Staff", "Sales, North"]
    assert value("entry", "Card + Face") == ("card_and_face",)
    assert value("groups", "staff;New", groups=groups) == ("Staff", "New")
    assert value("groups", "sales, north", groups=groups) == ("Sales, North",)


def test_a_status_is_understood_or_refused():
    assert all(value("active", text) for text in ("Active", "YES", "On leave", "Full-time"))
    for text in ("Terminated", "terminated - voluntary", "FALSE", "Not active"):
        assert value("active", text) is False
    assert (value("inactive", "yes"), value("inactive", "no")) == (False, True)
    assert "'Gardening'" in str(error("active", "Gardening"))


@pytest.mark.parametrize(
    ("column", "text", "reason"),
    [
        ("consent", "yes", "no_consent"),
        ("consent", "2999-01-01", "no_consent"),
        ("id", "", "bad_value"),
        ("id", "1.23457E+11", "bad_value"),
        ("name", "A,a.jpg,2026-01-01\n2,B", "bad_value"),
        ("name", "A\x1b[2J", "bad_value"),
        ("valid_until", "#N/A", "bad_value"),
        ("entry", "thumb", "bad_value"),
    ],
)
def test_a_bad_cell_has_its_reason(column, text, reason):
    assert error(column, text).reason == reason


@given(
    st.sampled_from(["valid_from", "valid_until", "consent", "cards"]),
    st.lists(st.sampled_from([*"019-:./ t+zx٣²", "pm", "2027", "9998", "jan", "mai", "23:59"])),
)
def test_any_text_is_a_value_or_an_error(column, parts):
    row = read_cells({column: "".join(parts)}, Conventions(PARIS))
    assert [*row.values, *row.errors] == [column]
