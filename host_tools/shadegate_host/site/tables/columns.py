"""The table's columns: what they may be called, and what their cells mean."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from typing import Any, Literal, get_args

from shadegate.access.roster import Rules, card_key
from shadegate.access.terms import Method
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.days import DateOrder
from shadegate_host.site.tables.dates import read_date

Column = Literal[
    "id",
    "name",
    "first_name",
    "last_name",
    "photo",
    "consent",
    "cards",
    "entry",
    "groups",
    "schedule",
    "valid_from",
    "valid_until",
]
REQUIRED: tuple[Column, ...] = "id", "name", "photo", "consent"
MAX_LABEL, MAX_CARDS = 200, 16

# Titles are compared in lower case, with only their letters and digits.
_TITLES: dict[Column, str] = {
    "id": "id|(employee|staff|person|personnel)(id|no|number)",
    "name": "(full|employee|staff)?name",
    "first_name": "(first|given|fore)name",
    "last_name": "(last|family|sur)name",
    "photo": r"(photo|picture|image)s?(file|filename|path)?\d*",
    "consent": "consent(date|given|givenon)?|dateofconsent",
    "cards": r"cards?(id|no|number)?\d*",
    "entry": "entry",
    "groups": r"(access)?groups?\d*",
    "schedule": "schedule",
    "valid_from": "validfrom|startdate",
    "valid_until": "valid(until|to|till)|(end|expiry|expiration|leaving)date|expires|expiry",
}
_NO_CONSENT = {"", "no", "n", "false", "0", "-", "none", "n/a", "pending", "withdrawn"}


def column_named(title: str) -> Column | None:
    letters = re.sub(r"[\W_]", "", re.sub(r"\(.*\)", "", title[:100]).lower())
    return next((name for name, titles in _TITLES.items() if re.fullmatch(titles, letters)), None)


def read_fields(
    cells: Mapping[Column, str], rules: Rules, order: DateOrder | None
) -> dict[str, Any]:
    """A Person's fields for these cells. An empty cell clears its field."""
    fields: dict[str, Any] = {
        column: _field(column, text, rules, order)
        for column, text in cells.items()
        if column not in ("photo", "consent")
    }
    if "consent" not in cells:
        return fields
    declined = cells["consent"].lower() in _NO_CONSENT
    if declined and fields.get("entry") == ("card",) and not cells.get("photo"):
        return fields | {"consent": None, "templates": {}, "origins": {}}
    return fields | {"consent": _consent(cells["consent"], order)}


def read_label(column: str, text: str) -> str:
    label = " ".join(text.split())
    if not 0 < len(label) <= MAX_LABEL:
        raise RefusedError("bad_value", f"the {column} needs 1 to {MAX_LABEL} characters")
    if "\n" in text and re.search("[,;\t].*[,;\t]", text, re.DOTALL):
        raise RefusedError("bad_value", f"the {column} runs into the next row; close its quote")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
        raise RefusedError("bad_value", f"the {column} {label!r} has a control code; retype it")
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+|#(N/A|[A-Z/0]+[!?])|#+", label, re.IGNORECASE):
        raise RefusedError(
            "bad_value",
            f"the spreadsheet has turned the {column} into {label!r}; format the column as text "
            "and enter it again",
        )
    return label


def _field(column: Column, text: str, rules: Rules, order: DateOrder | None) -> Any:
    match column:
        case "valid_from" | "valid_until":
            return read_date(column, text, order) if text else None
        case "cards":
            return _cards(text)
        case "entry":
            return tuple(map(_method, _parts(text))) or ("face", "card_and_face")
        case "groups":
            names = [text] if text in rules.groups else _parts(text)
            return tuple(_defined("group", name, rules.groups) for name in names)
        case "schedule":
            return _defined(column, text, rules.schedules) if text else None
    return read_label(column, text)


def _consent(text: str, order: DateOrder | None) -> date:
    if text.lower() in _NO_CONSENT:
        raise RefusedError(
            "no_consent",
            "there is no consent; give the date on which they agreed or, to keep no face of "
            "theirs, set entry to card and give no photo",
        )
    day = read_date("consent", text, order)
    if day > date.today() + timedelta(days=1):  # noqa: DTZ011 (the day allows for any zone)
        raise RefusedError("no_consent", f"the consent is dated {day}, which is still to come")
    return day


def _cards(text: str) -> tuple[str, ...]:
    # Not split at commas, which may be one number's thousands.
    numbers = [re.sub("[ :-]", "", read_label("card", part)) for part in _parts(text, ";|\n")]
    if len(numbers) > MAX_CARDS or not all(re.fullmatch("[0-9A-Za-z]{1,64}", n) for n in numbers):
        raise RefusedError(
            "bad_value",
            f"cards must be up to {MAX_CARDS} numbers of letters and digits, with ; between them",
        )
    return tuple(dict.fromkeys(map(card_key, numbers)))


def _method(text: str) -> Method:
    words = set(re.findall("[a-z]+", text.lower())) - {"and", "plus", "only"}
    for method in get_args(Method):
        if words == set(method.split("_and_")):
            return method
    raise RefusedError("bad_value", f"the entry {text[:40]!r} is not face, card or card+face")


def _defined(kind: str, name: str, names: Collection[str]) -> str:
    alike = [name] if name in names else [x for x in names if x.casefold() == name.casefold()]
    if len(alike) != 1:
        known = ", ".join(names)[:200] or "none"
        raise RefusedError(
            "bad_value",
            f"the {kind} {name[:80]!r} is not in the site's rules.toml, which has {known}",
        )
    return alike[0]


def _parts(text: str, separators: str = ",;|\n") -> list[str]:
    parts = (part.strip() for part in re.split(f"[{separators}]", text))
    return list(dict.fromkeys(filter(None, parts)))
