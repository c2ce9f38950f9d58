import io
import re
import zipfile
from datetime import UTC, date, datetime, time

import openpyxl
import pytest
import xlwt

from shadegate.errors import ShadegateError
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.number_format import as_shown
from shadegate_host.site.tables.rows import parse_table

TITLES = ["id", "name", "photo", "consent", "End date"]
NOON = datetime.fromisoformat("2027-05-04 12:00")


def rows(content, **options):
    return parse_table(content, "staff", Conventions(), **options).rows


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def xlsx(*sheets):
    """Each builder gives a title row, two ids that show zeros, and one end date over both."""
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name in sheets or ["Staff"]:
        sheet = book.create_sheet(name)
        for row in (["Staff"], [], TITLES, [7, "Zoë", None, date(2026, 3, 31), NOON], [8, "Bo"]):
            sheet.append(row)
        sheet["A4"].number_format = sheet["A5"].number_format = '"E-"000'
        sheet.merge_cells("A1:E1")
        sheet.merge_cells("E4:E5")
    return book


def xls():
    sheet = (book := xlwt.Workbook()).add_sheet("Staff")
    sheet.write_merge(0, 0, 0, 4, "Staff")
    for column, title in enumerate(TITLES):
        sheet.write(2, column, title)
    for row, number, name in ((3, 7, "Zoë"), (4, 8, "Bo")):
        sheet.write(row, 0, number, xlwt.easyxf(num_format_str='"E-"000'))
        sheet.write(row, 1, name)
    sheet.write(3, 3, date(2026, 3, 31), xlwt.easyxf(num_format_str="DD/MM/YYYY"))
    sheet.write_merge(3, 4, 4, 4, NOON, xlwt.easyxf(num_format_str="DD/MM/YYYY HH:MM"))
    return book


def ods(consent='office:value-type="date" office:date-value="2026-03-31">'):
    def cell(kind, shown, more=""):
        opening = f'<table:table-cell office:value-type="{kind}" {more}>'
        return f"{opening}<text:p>{shown}</text:p></table:table-cell>"

    def row(*cells, repeated=1):
        opening = f'<table:table-row table:number-rows-repeated="{repeated}">'
        return f"{opening}{''.join(cells)}</table:table-row>"

    empty = '<table:table-cell table:number-columns-repeated="{}"/>'.format
    end = 'office:date-value="2027-05-04T12:00:00" table:number-rows-spanned="2"'
    lines = [
        row(empty(1024), repeated=2),
        row(*(cell("string", title) for title in TITLES)),
        row(
            *(cell("float", "E-007", 'office:value="7"'), cell("string", "Zoë"), empty(1)),
            *(f"<table:table-cell {consent}</table:table-cell>", cell("date", "4 May", end)),
        ),
        row(cell("float", "E-008", 'office:value="8"'), cell("string", "Bo"), empty(1022)),
        row(empty(1024), repeated=1_048_000),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    return packed(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Staff">{"".join(lines)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        }
    )


def packed(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "content", [saved(xlsx()), saved(xls()), ods()], ids=["xlsx", "xls", "ods"]
)
def test_each_kind_of_workbook_is_read_as_it_is_shown(content):
    zoe, bo = rows(content)
    assert (zoe.numbers, zoe.id, bo.id, zoe.errors, bo.errors) == ([4], "E-007", "E-008", {}, {})
    assert (zoe.values["name"], zoe.values["consent"]) == ("Zoë", date(2026, 3, 31))
    assert zoe.values["valid_until"] == bo.values["valid_until"] == NOON.replace(tzinfo=UTC)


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
def test_a_number_is_read_as_its_format_shows_it(number_format, shown):
    assert as_shown(1234, number_format) == shown


def test_a_cell_that_a_spreadsheet_has_spoilt_is_bad_and_not_empty():
    sheet = (book := xlsx())["Staff"]
    sheet["D4"], sheet["E4"] = "=TODAY()", "#REF!"
    sheet["F3"], sheet["F4"], sheet["F5"] = "Card", time(12, 34), 12345678901234567
    zoe, bo = rows(saved(book))
    assert "formulas without results" in str(zoe.errors["consent"])
    assert (set(zoe.errors), set(bo.errors)) == (
        {"consent", "valid_until", "cards"},
        {"valid_until", "cards"},
    )


@pytest.mark.parametrize(
    ("cell", "is_bad"),
    [
        ('<c r="D4" t="str"><f>""</f><v></v></c>', False),
        ('<c r="D4" t="str"><f t="shared" si="0"/><v/></c>', False),
        ('<c r="D4"><f>TODAY()</f></c>', True),
    ],
)
def test_an_xlsx_formula_that_gave_nothing_is_empty_and_one_without_a_result_is_bad(cell, is_bad):
    archive = zipfile.ZipFile(io.BytesIO(saved(xlsx())))
    parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet2.xml"
    parts[sheet] = re.sub('<c r="D4".*?</c>', cell, parts[sheet]).replace(
        "<v>7</v>", "<f>3+4</f><v>7</v>"
    )
    zoe = rows(packed(parts))[0]
    assert (zoe.id, zoe.values.get("consent"), "consent" in zoe.errors) == ("E-007", None, is_bad)


def test_an_ods_formula_that_failed_is_bad_and_one_that_gave_nothing_is_empty():
    formula = 'table:formula="of:=A1"'
    failed = f'{formula} office:value-type="string" office:string-value=""><text:p>#N/A</text:p>'
    assert "#N/A" in str(rows(ods(failed))[0].errors["consent"])
    assert "without results" in str(rows(ods(f"{formula}>"))[0].errors["consent"])
    assert rows(ods(f"{formula}><text:p/>"))[0].values["consent"] is None


def test_of_two_visible_sheets_with_people_one_must_be_chosen():
    book = xlsx("Staff", "Leavers")
    with pytest.raises(ShadegateError, match="--sheet"):
        rows(saved(book))
    assert len(rows(saved(book), sheet="Staff")) == 2
    book["Leavers"].sheet_state = "hidden"
    assert len(rows(saved(book))) == 2


@pytest.mark.parametrize("content", [saved(xlsx())[:900], b"\xd0\xcf\x11\xe0"], ids=["xlsx", "xls"])
def test_a_workbook_that_was_cut_short_is_refused(content):
    with pytest.raises(ShadegateError, match="not a whole XLSX"):
        rows(content)


def test_a_small_file_that_unpacks_hugely_is_refused_unread():
    with pytest.raises(ShadegateError, match="unpacks to over"):
        rows(packed({"xl/worksheets/sheet1.xml": "<row/>" * 2_000_000}))


def test_a_cell_in_the_far_corner_does_not_take_all_memory():
    (book := xlsx())["Staff"]["XFD1048576"] = "stray"
    with pytest.raises(ShadegateError, match="far from the table"):
        rows(saved(book))
