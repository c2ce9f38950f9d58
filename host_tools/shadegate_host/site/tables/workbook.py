"""Turns an XLSX, XLS or ODS workbook on standard input into JSON: the text of its visible sheets.

If it cannot, the JSON is a string that says why. If the workbook is too large, the process fails.
"""

import io
import json
import resource
import sys
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any

from python_calamine import PasswordError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from shadegate_host.site.tables import appearance
from shadegate_host.site.tables.appearance import Lines

ZIP_MAGIC, XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MAX_MEMORY_BYTES = 1536 * 2**20
EXCEL_DIGITS = 15  # it turns any further digits of a number into zeros


def main() -> None:
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    result: dict[str, Lines] | str
    try:
        result = _visible_sheets(sys.stdin.buffer.read())
    except PasswordError:
        result = "is locked with a password; save a copy without one"
    except BaseException as error:  # a damaged file can lead anywhere, even to a panic in calamine
        if isinstance(error, MemoryError) or "limit exceeded" in str(error):
            raise
        result = "is not a whole XLSX, XLS or ODS workbook; save it again"
    sys.stdout.write(json.dumps(result))


def _visible_sheets(content: bytes) -> dict[str, Lines]:
    book = load_workbook(io.BytesIO(content))
    is_ods = appearance.is_ods(content)
    sheets, merged = {}, {}
    for about in book.sheets_metadata:
        if (about.typ, about.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            sheets[about.name] = [
                [cell if type(cell) is str else _text(cell) for cell in row] for row in rows
            ]
            merged[about.name] = [] if is_ods else sheet.merged_cell_ranges
    if is_ods:
        appearance.show_ods(content, sheets)
    elif content.startswith(XLS_MAGIC):
        appearance.show_xls(content, sheets)
    else:
        appearance.show_xlsx(content, sheets)
    for name, ranges in merged.items():
        for (top, column), (bottom, _) in ranges:
            appearance.fill_down(sheets[name], top, bottom, column)
    return sheets


def _text(cell: Any) -> str:
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, time | timedelta):  # what a spreadsheet makes of the card 12:34
        return f"time {cell}"
    if type(cell) in (int, float) and cell % 1 == 0:
        return str(int(cell)) if abs(cell) < 10**EXCEL_DIGITS else f"{cell:E}"
    return str(getattr(cell, "value", cell))  # an error's value is like #N/A


if __name__ == "__main__":
    main()
