"""A table's file as lines of text: CSV in Excel's encodings and separators, or a workbook."""

import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from itertools import islice

import charset_normalizer

from shadegate.access.roster import MAX_PEOPLE
from shadegate.errors import ShadegateError
from shadegate_host.site.tables import workbook
from shadegate_host.site.tables.appearance import Lines
from shadegate_host.site.tables.titles import find_header

MAX_TABLE_BYTES, MAX_UNPACKED_BYTES = 64 * 2**20, 256 * 2**20
# Real workbooks unpack to at most about 60 times their size.
MAX_UNPACKING, ALWAYS_UNPACKED_BYTES = 150, 4 * 2**20
MAX_ROWS = 2 * MAX_PEOPLE
WORKBOOK_TIMEOUT_S = 60
SEPARATORS = ",;\t|"
EXCEL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_lines(
    content: bytes, name: str, encoding: str | None, sheet: str | None
) -> tuple[Lines, list[str]]:
    """Also returns what to warn of."""
    if len(content) > MAX_TABLE_BYTES:
        raise ShadegateError(f"{name} is over the limit of {MAX_TABLE_BYTES:,} bytes; split it")
    if content.startswith((workbook.ZIP_MAGIC, workbook.XLS_MAGIC)):
        return _limited(name, iter(_chosen(name, _sheets(name, content), sheet))), []
    choices = [encoding] if encoding else EXCEL_ENCODINGS
    text = charset_normalizer.from_bytes(content, cp_isolation=choices, threshold=10).best()
    if text is None:
        raise ShadegateError(
            f"{name} is not text in {' or '.join(choices)}; save it as XLSX or as CSV UTF-8, "
            "or give its --encoding"
        )
    guessed = not encoding and text.encoding == "cp1252" and not content.isascii()
    note = f"{name} is read as Western European text; if it is not, give --encoding"
    return _csv(name, str(text)), [note] if guessed else []


def _csv(name: str, text: str) -> Lines:
    def reader(separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)

    try:
        separator = min(SEPARATORS, key=lambda each: len(find_header(reader(each)).missing))
        lines = _limited(name, reader(separator))
    except csv.Error as error:
        raise ShadegateError(f"{name} is not CSV ({error}); save it as CSV or XLSX") from error
    # An open quote makes one cell of all the rows after it.
    if text.count('"') % 2 and any(re.search("[\r\n].", cell) for cell in lines[-1]):
        raise ShadegateError(f"{name}: a quote in row {len(lines)} is not closed; close it")
    return lines


def _sheets(name: str, content: bytes) -> dict[str, Lines]:
    limit = min(MAX_UNPACKED_BYTES, ALWAYS_UNPACKED_BYTES + MAX_UNPACKING * len(content))
    if _unpacked_bytes(content) > limit:
        raise ShadegateError(f"{name} unpacks to over {limit:,} bytes; save it as CSV")
    # In a process of its own, since calamine aborts when a sheet asks for too much memory.
    command = [sys.executable, "-P", "-m", workbook.__name__]
    try:
        child = subprocess.run(
            command, input=content, capture_output=True, timeout=WORKBOOK_TIMEOUT_S, check=True
        )
    except subprocess.SubprocessError as error:
        raise ShadegateError(
            f"{name} is too large to read; delete any cells far from the table, or save it as CSV"
        ) from error
    if isinstance(sheets := json.loads(child.stdout), str):
        raise ShadegateError(f"{name} {sheets}")
    return sheets


def _unpacked_bytes(content: bytes) -> int:
    try:
        return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):  # XLS, or damaged
        return len(content)


def _chosen(name: str, sheets: dict[str, Lines], wanted: str | None) -> Lines:
    if wanted is not None:
        if wanted not in sheets:
            raise ShadegateError(f"{name} has no sheet {wanted!r}; it has {list(sheets)}")
        return sheets[wanted]
    missing = {title: len(find_header(lines).missing) for title, lines in sheets.items()}
    if len(tables := [title for title in sheets if not missing[title]]) > 1:
        raise ShadegateError(f"{name} has people on the sheets {tables}; choose one with --sheet")
    return sheets[min(sheets, key=missing.__getitem__)] if sheets else []


def _limited(name: str, lines: Iterator[list[str]]) -> Lines:
    # A sheet can hold a million formatted, empty rows after its last person.
    kept = list(islice(lines, MAX_ROWS))
    if any(map(any, lines)):
        raise ShadegateError(f"{name} has over {MAX_ROWS:,} rows; split it")
    return kept
