"""Read a table of people as HR saves it: CSV in Excel's encodings and separators, or XLSX."""

import csv
import fnmatch
import io
import logging
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from shadegate.access.roster import MAX_PEOPLE
from shadegate.errors import ShadegateError
from shadegate.strict import read_limited
from shadegate_host.site.tables.columns import REQUIRED, Column, column_named
from shadegate_host.site.tables.number_format import as_shown

log = logging.getLogger(__name__)

MAX_TABLE_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_ROWS, MAX_COLUMNS = 2 * MAX_PEOPLE, 256
HEADER_WITHIN_ROWS = 50
SEPARATORS = ",;\t|"
EXCEL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
EXCEL_DIGITS = 15  # it turns any further digits of a number into zeros

_LISTS: tuple[Column, ...] = "photo", "cards", "groups"  # these may span several columns
_UNCALCULATED = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')
_MERGED_DOWN = re.compile(rb'<mergeCell ref="([A-Z]+(\d+)):[A-Z]+(?!\2")\d+"')
_Lines = Iterable[list[str]]


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: dict[Column, str]
    overflows: bool = False  # it has more cells than the header


class _Header(NamedTuple):
    place: int
    titles: list[str]
    columns: list[Column | None]

    @property
    def missing(self) -> list[str]:
        named = set(self.columns)
        named |= {"name"} if {"first_name", "last_name"} <= named else set()
        return [column for column in REQUIRED if column not in named]


def read_table(path: Path, encoding: str | None = None, sheet: str | None = None) -> list[Row]:
    content = read_limited(path, MAX_TABLE_BYTES)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ShadegateError(f"{path} is an old or a locked workbook; save it as XLSX or CSV")
    is_workbook = content.startswith(b"PK\x03\x04")
    lines = _workbook(path, content, sheet) if is_workbook else _csv(path, content, encoding)
    header = _header_of(lines)
    if header.missing:
        found = ", ".join(repr(title[:30]) for title in header.titles[:12] if title) or "none"
        raise ShadegateError(
            f"{path} has no column called {' or '.join(header.missing)} (found: {found}); it "
            f"needs a row with the titles {', '.join(REQUIRED)}"
        )
    if not (rows := list(_rows(lines, header, _columns_in_use(path, header)))):
        raise ShadegateError(f"{path} has titles but no rows; add one for each person")
    return rows


def _header_of(lines: _Lines) -> _Header:
    """Of the first rows, the one that names the most required columns."""
    headers = (
        _Header(index, line, [column_named(title) for title in line[:MAX_COLUMNS]])
        for index, line in enumerate(islice(lines, HEADER_WITHIN_ROWS))
    )
    return min(headers, key=lambda header: len(header.missing), default=_Header(0, [], []))


def _columns_in_use(path: Path, header: _Header) -> dict[int, Column]:
    used = {index: column for index, column in enumerate(header.columns) if column}
    for column in set(used.values()) - set(_LISTS):
        rivals = [index for index in used if used[index] == column]
        exact = [index for index in rivals if header.titles[index].strip().lower() == column]
        if len(exact or rivals) > 1:
            titles = " and ".join(repr(header.titles[index]) for index in exact or rivals)
            raise ShadegateError(f"{path}: {titles} could each be {column}; rename or remove one")
        used = {i: name for i, name in used.items() if name != column or i in (exact or rivals)}
    if ignored := [title for i, title in enumerate(header.titles) if title and i not in used]:
        log.warning("these columns limit nobody's access, as they are not read: %.500r", ignored)
    return used


def _rows(lines: list[list[str]], header: _Header, used: dict[int, Column]) -> Iterator[Row]:
    for index, line in enumerate(lines[header.place + 1 :], header.place + 1):
        if line == header.titles or not any(map(_tidied, line)):
            continue
        cells: dict[Column, str] = {}
        for place, column in used.items():
            text = _tidied(line[place]) if place < len(line) else ""
            cells[column] = "\n".join(filter(None, [cells.get(column), text]))
        first, last = cells.pop("first_name", ""), cells.pop("last_name", "")
        cells["name"] = _whole_name(first, cells.get("name", ""), last)
        yield Row(index + 1, cells, any(map(_tidied, line[len(header.titles) :])))


def _whole_name(first: str, name: str, last: str) -> str:
    """Beside only a surname or only a first name, the column Name may hold just the other."""
    if name and ((first and last) or f" {first or last} ".casefold() in _spaced(name)):
        return name
    return " ".join(filter(None, [first, name, last]))


def _spaced(name: str) -> str:
    return f" {name.replace(',', ' ')} ".casefold()


def _tidied(cell: str) -> str:
    text = unicodedata.normalize("NFC", re.sub("[\u200b\u200e\u200f\ufeff]", "", cell)).strip()
    # Exports write ="007" to keep Excel from dropping the zeros.
    return match[1] if (match := re.fullmatch(r'="([^"]*)"', text)) else text


def _csv(path: Path, content: bytes, encoding: str | None) -> list[list[str]]:
    text = _decoded(path, content, encoding)

    def reader(separator: str) -> Any:
        source = io.StringIO(text, newline="")
        return csv.reader(source, delimiter=separator, skipinitialspace=True)

    try:
        separator = min(SEPARATORS, key=lambda each: len(_header_of(reader(each)).missing))
        lines = _limited(path, reader(separator))
    except csv.Error as error:
        raise ShadegateError(f"{path} is not CSV ({error}); save it as CSV or XLSX") from error
    # An open quote makes one cell of all the rows after it.
    if text.count('"') % 2 and any(re.search("[\r\n].", cell) for cell in lines[-1]):
        raise ShadegateError(f"{path}: a quote in row {len(lines)} is not closed; close it")
    return lines


def _decoded(path: Path, content: bytes, encoding: str | None) -> str:
    choices = [encoding] if encoding else EXCEL_ENCODINGS
    found = charset_normalizer.from_bytes(content, cp_isolation=choices, threshold=10).best()
    if found is None:
        raise ShadegateError(
            f"{path} is not text in {' or '.join(choices)}; save it as XLSX or as CSV UTF-8, "
            "or give its --encoding"
        )
    if not encoding and found.encoding == "cp1252" and not content.isascii():
        log.warning("%s is read as Western European text; if it is not, give --encoding", path)
    return str(found)


def _workbook(path: Path, content: bytes, wanted: str | None) -> list[list[str]]:
    try:
        sheets = dict(_sheets(path, content))
    except ShadegateError:
        raise
    except Exception as error:  # openpyxl lets out whatever a damaged file leads to
        raise ShadegateError(f"{path} is not a whole XLSX workbook; save it again") from error
    if wanted is not None:
        if wanted not in sheets:
            raise ShadegateError(f"{path} has no sheet {wanted!r}; it has {list(sheets)}")
        return sheets[wanted]
    missing = {name: len(_header_of(lines).missing) for name, lines in sheets.items()}
    if len(tables := [name for name in sheets if not missing[name]]) > 1:
        raise ShadegateError(f"{path} has people on the sheets {tables}; choose one with --sheet")
    return sheets[min(sheets, key=missing.__getitem__)] if sheets else []


def _sheets(path: Path, content: bytes) -> Iterator[tuple[str, list[list[str]]]]:
    import openpyxl  # slow to import, and most tables are CSV

    _vet_workbook(path, zipfile.ZipFile(io.BytesIO(content)))
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        workbook: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some exports state them wrongly
                lines = ([_shown(cell) for cell in row[:MAX_COLUMNS]] for row in sheet.rows)
                yield sheet.title, _limited(path, lines)


def _vet_workbook(path: Path, archive: zipfile.ZipFile) -> None:
    """For cells that look filled but would be read as empty, and so as having no limit."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ShadegateError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes; save as CSV")
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        sheet = archive.read(name)
        if _UNCALCULATED.search(sheet):
            raise ShadegateError(f"{path} has formulas without results; open it and save it again")
        if tall := _MERGED_DOWN.search(sheet):
            log.warning("merged cells, as at %s, count only for their first row", tall[1].decode())


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it, as far as that matters here."""
    value = cell.value
    if isinstance(value, datetime):
        return value.date().isoformat()
    if type(value) not in (int, float) or value != int(value):
        return "" if value is None else str(value)
    if abs(value) >= 10**EXCEL_DIGITS:
        return f"{value:E}"
    return as_shown(int(value), cell.number_format)


def _limited(path: Path, lines: _Lines) -> list[list[str]]:
    # A sheet can hold a million formatted, empty rows after its last person.
    kept = list(islice(lines := iter(lines), MAX_ROWS))
    if any(map(any, islice(lines, 2**20))):
        raise ShadegateError(f"{path} has over {MAX_ROWS:,} rows; split it")
    return kept
