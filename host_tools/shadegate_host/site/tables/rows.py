"""A table of people as typed rows, in which a cell is absent, empty, bad or a value."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from shadegate.errors import ShadegateError
from shadegate.strict import read_limited
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.person import stricter
from shadegate_host.site.tables.cards import read_cards
from shadegate_host.site.tables.cells import Conventions, read_cell
from shadegate_host.site.tables.sheets import MAX_TABLE_BYTES, read_lines
from shadegate_host.site.tables.titles import REQUIRED, Column, Field, Header, find_header

# Several columns may give these: lists add up, and of limits the strictest holds.
_LISTS = "photo", "cards", "groups"
_LIMITS = "valid_from", "valid_until", "active"
_FIELD_OF: dict[Column, Any] = {"first_name": "name", "last_name": "name", "inactive": "active"}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))

_CellReader = Callable[[Column, str], Any]


@dataclass(slots=True)
class Row:
    """One person. A field whose cell is absent is in neither mapping; an empty one is None."""

    numbers: list[int]  # as a spreadsheet shows them
    values: dict[Field, Any] = field(default_factory=dict)
    errors: dict[Field, RefusedError] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.values.get("id", "")


class Table(NamedTuple):
    rows: list[Row]
    fields: frozenset[Field]
    notes: list[str]  # what to warn of


def read_table(
    path: Path, how: Conventions, encoding: str | None = None, sheet: str | None = None
) -> Table:
    return parse_table(read_limited(path, MAX_TABLE_BYTES), str(path), how, encoding, sheet)


def parse_table(
    content: bytes,
    name: str,
    how: Conventions,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """`name` is only for messages."""
    lines, notes = read_lines(content, name, encoding, sheet)
    header = find_header(lines)
    columns = _columns_in_use(name, header)
    if ignored := [title for at, title in enumerate(header.titles) if title and at not in columns]:
        notes.append(f"these columns limit nobody's access, as they are not read: {ignored!r:.500}")
    read = _cell_reader(how)
    by_id: defaultdict[str | int, list[Row]] = defaultdict(list)
    for number, line in enumerate(lines[header.line_index + 1 :], header.line_index + 2):
        if line != header.titles and _tidied("".join(line)):
            cells = [(column, line[at]) for at, column in columns.items() if at < len(line)]
            row = _row([number], cells, read, how.zone)
            if "id" not in row.values:
                row.errors.setdefault("id", RefusedError("bad_value", "the row has no id"))
            if _tidied("".join(line[len(header.titles) :])):
                row = _misaligned(row)
            by_id[row.id or number].append(row)
    if not by_id:
        raise ShadegateError(f"{name} has titles but no rows; add one for each person")
    fields = frozenset(_FIELD_OF.get(column, column) for column in columns.values())
    return Table([_joined(rows) for rows in by_id.values()], fields, notes)


def read_cells(cells: Mapping[Column, str], how: Conventions) -> Row:
    """For cells that were typed on a command line or into a form."""
    return _row([], cells.items(), _cell_reader(how), how.zone)


def _columns_in_use(name: str, header: Header) -> dict[int, Column]:
    if header.missing:
        found = ", ".join(repr(title[:30]) for title in header.titles[:12] if title) or "none"
        raise ShadegateError(
            f"{name} has no column called {' or '.join(header.missing)} (found: {found}); it "
            f"needs a row with the titles {', '.join(REQUIRED)}"
        )
    columns: dict[int, Column] = {}
    for column, places in header.places.items():
        if column not in (*_LISTS, *_LIMITS, "inactive"):
            places = [at for at in places if header.titles[at].strip().lower() == column] or places
            if len(places) > 1:
                titles = " and ".join(repr(header.titles[at]) for at in places)
                raise ShadegateError(f"{name}: {titles} could each be {column}; rename one")
        columns |= dict.fromkeys(places, column)
    return columns


def _cell_reader(how: Conventions) -> _CellReader:
    """It returns a bad cell's error, and reads each text once, since tables repeat themselves."""

    @cache
    def read(column: Column, text: str) -> Any:
        try:
            return read_cell(column, _tidied(text), how)
        except RefusedError as error:
            return error.with_traceback(None)

    return read


def _row(
    numbers: list[int], cells: Iterable[tuple[Column, str]], read: _CellReader, zone: tzinfo
) -> Row:
    row = Row(numbers)
    names: dict[Column, str] = {}
    for column, text in cells:
        name = _FIELD_OF.get(column, column)
        if name == "name":
            names[column] = text
        else:
            _put(row, name, read(column, text), zone)
    if names:
        _put(row, "name", _name(names, read), zone)
    for name in row.errors.keys() - _LIMITS:  # half a list would take the other half away
        row.values.pop(name, None)
    for name in row.errors.keys() & _LIMITS:  # beside a bad cell, only a limit still counts
        if row.values.get(name) in (None, True):
            row.values.pop(name, None)
    return row


def _put(row: Row, name: Field, value: Any, zone: tzinfo) -> None:
    if isinstance(value, RefusedError):
        row.errors.setdefault(name, value)
    elif (held := row.values.get(name)) is None:
        row.values[name] = value
    elif value is not None:
        try:
            row.values[name] = _combined(name, held, value, zone)
        except RefusedError as error:
            row.errors.setdefault(name, error)


def _combined(name: Field, first: Any, second: Any, zone: tzinfo) -> Any:
    match name:
        case "active":
            return first and second
        case "valid_from" | "valid_until":
            return stricter(name, first, second, zone)
        case "cards":
            return read_cards(list(dict.fromkeys(first + second)))
    return tuple(dict.fromkeys(first + second))


def _name(cells: dict[Column, str], read: _CellReader) -> Any:
    """Beside only a surname or only a first name, the column Name may hold just the other."""
    if len(cells) == 1:
        return read("name", *cells.values())
    columns: tuple[Column, ...] = "first_name", "name", "last_name"
    first, name, last = (_tidied(cells.get(column, "")) for column in columns)
    spaced = f" {name.replace(',', ' ')} ".casefold()
    if name and ((first and last) or f" {first or last} ".casefold() in spaced):
        return read("name", name)
    parts = [read("name", part) for part in (first, name, last) if part]
    bad = next((part for part in parts if isinstance(part, RefusedError)), None)
    return bad or read("name", " ".join(parts))


def _misaligned(row: Row) -> Row:
    """Any cell but the id may be in its neighbour's column."""
    error = RefusedError("bad_value", "there are more cells than titles; quote any with a comma")
    doubtful = [name for name in (*row.values, *row.errors) if name != "id" or not row.id]
    return Row(row.numbers, {"id": row.id} if row.id else {}, dict.fromkeys(doubtful, error))


def _joined(rows: list[Row]) -> Row:
    """Rows that share an id add their photos. In all else they must agree, or be empty."""
    if len(rows) == 1:
        return rows[0]
    joined = Row([row.numbers[0] for row in rows])
    for row in reversed(rows):
        joined.errors |= row.errors
    if any("name" in row.values for row in rows):  # the further rows need not repeat it
        joined.errors.pop("name", None)
    for name in dict.fromkeys(name for row in rows for name in row.values):
        given = (row.values.get(name) for row in rows)
        values = list(dict.fromkeys(value for value in given if value is not None))
        if name == "photo" and values:
            values = [tuple(dict.fromkeys(photo for photos in values for photo in photos))]
        if len(values) > 1:
            joined.errors[name] = RefusedError(
                "repeated_id", f"these rows share an id but differ in {name}; make them agree"
            )
        elif name not in joined.errors or (name in _LIMITS and values not in ([], [True])):
            joined.values[name] = values[0] if values else None
    return joined


def _tidied(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell.translate(_INVISIBLE))
    text = cell.strip()
    # Exports write ="007" to keep Excel from dropping the zeros.
    return match[1] if text[:1] == "=" and (match := re.fullmatch('="([^"]*)"', text)) else text
