"""What a sheet shows but calamine does not tell: 42 as 0042, and cells that only look filled."""

import io
import posixpath
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from shadegate_host.site.tables.number_format import as_shown, is_padded

Lines = list[list[str]]

UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that was saved without its result

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODS_TELLING = {f"{_OFFICE}value", f"{_TABLE}formula", f"{_TABLE}number-rows-spanned"}


def is_ods(content: bytes) -> bool:
    return content.startswith(b"PK") and "content.xml" in ZipFile(io.BytesIO(content)).namelist()


def fill_down(lines: Lines, top: int, bottom: int, column: int) -> None:
    """A merged cell's text belongs to each row that it covers."""
    for line in lines[top + 1 : bottom + 1]:
        if column < len(line):
            line[column] = lines[top][column]


def show_xlsx(content: bytes, sheets: dict[str, Lines]) -> None:
    archive = ZipFile(io.BytesIO(content))
    formats = _xlsx_formats(archive)
    for name, part in _xlsx_parts(archive):
        xml = archive.read(part) if name in sheets else b""
        if not xml or not (formats or re.search(rb"[<:]f[ >/]", xml)):
            continue
        lines = sheets[name]
        for row, column, cell in _xlsx_cells(xml):
            kind, is_formula = cell.get("t", "n"), len(cell) and cell[0].tag.endswith("}f")
            if is_formula and kind != "str" and not cell.findtext("{*}v"):
                _write(lines, row, column, UNCALCULATED)
            elif kind == "n" and (number_format := formats.get(cell.get("s", ""))):
                _format(lines, row, column, number_format)


def show_xls(content: bytes, sheets: dict[str, Lines]) -> None:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO()
    )
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    if not any(map(is_padded, formats)):
        return
    for name, lines in sheets.items():
        for row, cells in enumerate(book.sheet_by_name(name).get_rows()):
            for column, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_NUMBER:
                    _format(lines, row, column, formats[cell.xf_index])


def show_ods(content: bytes, sheets: dict[str, Lines]) -> None:
    """An ODS file keeps the text that each cell shows."""
    for name, row, column, cell in _ods_cells(ZipFile(io.BytesIO(content)), sheets):
        lines, shown = sheets[name], "".join(cell[-1].itertext()) if len(cell) else ""
        kind = cell.get(f"{_OFFICE}value-type")
        if cell.get(f"{_TABLE}formula") and not _read(lines, row, column):
            if shown or not (kind or len(cell)):  # what is shown is an error, such as #N/A
                _write(lines, row, column, shown or UNCALCULATED)
        elif kind == "float" and _is_dressed(_read(lines, row, column), shown):
            lines[row][column] = shown
        if height := cell.get(f"{_TABLE}number-rows-spanned"):
            fill_down(lines, row, row + int(height) - 1, column)


def _xlsx_formats(archive: ZipFile) -> dict[str, str]:
    """By style, the formats that show more than a number's own digits."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = fromstring(archive.read("xl/styles.xml"))
    codes = {
        each.get("numFmtId"): each.get("formatCode", "")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(style): code for style, code in enumerate(used) if is_padded(code)}


def _xlsx_parts(archive: ZipFile) -> Iterator[tuple[str, str]]:
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        yield sheet.get("name", ""), posixpath.join("/xl", targets[link]).lstrip("/")


def _xlsx_cells(xml: bytes) -> Iterator[tuple[int, int, Element]]:
    row = -1
    for _, element in iterparse(io.BytesIO(xml)):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                column = _column_index(letters) if letters else column + 1
                yield row, column, cell
            element.clear()


def _column_index(letters: str) -> int:
    last = ord(letters[-1]) - ord("A")
    return last if len(letters) == 1 else 26 * (_column_index(letters[:-1]) + 1) + last


def _ods_cells(
    archive: ZipFile, sheets: dict[str, Lines]
) -> Iterator[tuple[str, int, int, Element]]:
    """Those that hold a number or a formula, or are merged."""
    name, row = "", 0
    for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
        if event == "start":
            if element.tag == f"{_TABLE}table":
                name, row = element.get(f"{_TABLE}name", ""), 0
        elif element.tag == f"{_TABLE}table-row":
            rows = range(row, row + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            column, lines = 0, sheets.get(name, [])[row : rows.stop]  # repeats may go far beyond
            for cell in element if lines else ():
                width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if _ODS_TELLING.intersection(cell.keys()):
                    for place in range(column, min(column + width, len(lines[0]))):
                        yield from ((name, each, place, cell) for each in rows[: len(lines)])
                column += width
            row = rows.stop
            element.clear()


def _is_dressed(number: str, shown: str) -> bool:
    """As an id is, with zeros, letters or dashes; not as an amount is."""
    is_like_id = re.fullmatch("[A-Za-z0-9 ()/-]+", shown)
    return bool(number.isdigit() and is_like_id and number in re.sub(r"\D", "", shown))


def _format(lines: Lines, row: int, column: int, number_format: str) -> None:
    if (number := _read(lines, row, column)).isdigit():
        lines[row][column] = as_shown(int(number), number_format)


def _read(lines: Lines, row: int, column: int) -> str:
    return lines[row][column] if row < len(lines) and column < len(lines[row]) else ""


def _write(lines: Lines, row: int, column: int, text: str) -> None:
    if row < len(lines) and column < len(lines[row]):  # further out, it has no title or no id
        lines[row][column] = text
