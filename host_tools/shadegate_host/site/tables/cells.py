"""What one cell means, in each of a table's columns."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, Literal

from shadegate.access.terms import EVERY_METHOD, Method
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.days import DateOrder
from shadegate_host.site.tables.appearance import UNCALCULATED
from shadegate_host.site.tables.cards import read_cards
from shadegate_host.site.tables.dates import read_moment
from shadegate_host.site.tables.titles import Column

MAX_LABEL, MAX_CELL = 200, 32_767

# What databases, and people, put in a cell that they mean to leave empty.
_NOTHING = re.compile(
    r"\(?(null|none|nil|n/?a|nan|nat|blank|empty)\)?|\\n|[-\u2013\u2014]+"
    r"|(0000-00-00|0001-01-01|00[./]00[./]0000)([ t][0:.z]+)?"
)
_NO_END = {"never", "no end", "no end date", "no expiry", "indefinite", "permanent", "unlimited"}
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0"}
_NO_CONSENT = _NO | {"withdrawn", "declined", "refused", "revoked"}
_ACTIVE = {
    *("active", "current", "employed", "enabled", "onleave", "leaveofabsence", "probation"),
    *("fulltime", "parttime", "permanent", "temporary", "contractor", "intern", "employee"),
}
_INACTIVE = {
    *("terminated", "inactive", "notactive", "left", "leaver", "former", "resigned", "retired"),
    *("dismissed", "separated", "suspended", "disabled", "deactivated", "blocked", "revoked"),
    *("expired", "ended", "archived", "deleted", "deceased", "offboarded", "exemployee"),
}
_MANGLED = re.compile(r"\d([.,]\d+)?E\+\d+|#(N/A|[A-Z/0_]+[!?])|#+|Err:\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Conventions:
    """What a site brings to the reading of a cell."""

    zone: tzinfo = UTC
    dates: DateOrder | None = None
    groups: Collection[str] = ()
    schedules: Collection[str] = ()


def read_cell(column: Column, text: str, how: Conventions) -> Any:
    """None if it is empty. Raises RefusedError if it is bad."""
    if text == UNCALCULATED:
        raise _bad(f"the {column} is one of the formulas without results; open and save the file")
    if _MANGLED.fullmatch(text):
        raise _bad(
            f"the spreadsheet has turned the {column} into {text[:40]!r}; format the column as "
            "text and enter it again"
        )
    if len(text) > MAX_CELL:
        raise _bad(f"the {column} has over {MAX_CELL:,} characters; shorten it")
    if column in ("id", "name", "first_name", "last_name"):  # Null and Nan are names too
        return _label(column, text)
    defined = {"groups": how.groups, "schedule": how.schedules}.get(column, ())
    if known := _spelling(text, defined):
        return (known,) if column == "groups" else known
    if not text or _NOTHING.fullmatch(text.lower()):
        return None
    return _value(column, text, how)


def _value(column: Column, text: str, how: Conventions) -> Any:
    match column:
        case "valid_from" | "valid_until":
            endless = column == "valid_until" and text.lower() in _NO_END
            return None if endless else read_moment(column, text, how.dates, how.zone)
        case "consent":
            return _consent(text, how)
        case "photo":
            return tuple(_parts(text, "\r\n"))
        case "cards":  # not split at commas, which may be one number's thousands
            return read_cards(_parts(text, ";|\n")) or None
        case "entry":
            return tuple(dict.fromkeys(map(_method, _parts(text)))) or None
        case "groups":
            names = (_spelling(name, how.groups) or _label("group", name) for name in _parts(text))
            return tuple(dict.fromkeys(names)) or None
        case "active" | "inactive":
            return _is_active(text, yes_means=column == "active")
    return _label(column, text)


def _label(column: str, text: str) -> str:
    label = " ".join(text.split())
    if not 0 < len(label) <= MAX_LABEL:
        raise _bad(f"the {column} needs 1 to {MAX_LABEL} characters")
    if "\n" in text and len(re.findall("[,;\t]", text)) > 1:
        raise _bad(f"the {column} runs into the next row; close its quote")
    if not label.isprintable() and {"Cc", "Cs"} & set(map(unicodedata.category, label)):
        raise _bad(f"the {column} {label!r} has a control code; retype it")
    return label


def _consent(text: str, how: Conventions) -> date | Literal[False] | None:
    """False only if they said no. An empty cell may be a slip, and must destroy no face."""
    if text.lower() in _NO_CONSENT:
        return False
    if text.lower() == "pending":
        return None
    day = read_moment("consent", text, how.dates, how.zone)
    if day > datetime.now(how.zone).date() + timedelta(days=1):  # it may be tomorrow elsewhere
        raise RefusedError("no_consent", f"the consent is dated {day}, which is still to come")
    return day


def _method(text: str) -> Method:
    words = set(re.findall("[a-z]+", text.lower())) - {"and", "plus", "only"}
    for method in EVERY_METHOD:
        if words == set(method.split("_and_")):
            return method
    raise _bad(f"the entry {text[:40]!r} is not face, card or card+face")


def _is_active(text: str, yes_means: bool) -> bool:
    word = re.sub(r"[\W_]", "", text.lower())
    if word in _YES | _NO:
        return (word in _YES) == yes_means
    if word in _ACTIVE | _INACTIVE:
        return word in _ACTIVE
    if _INACTIVE & set(re.findall("[a-z]+", text.lower())[:1]):  # as in "Terminated - voluntary"
        return False
    raise _bad(
        f"the status {text[:40]!r} does not say whether they may enter; write Active or "
        "Terminated, or rename the column if it is about something else"
    )


def _spelling(name: str, defined: Collection[str]) -> str | None:
    if not defined or name in defined:
        return name if defined else None
    alike = [each for each in defined if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _parts(text: str, separators: str = ",;|\n") -> list[str]:
    parts = (part.strip() for part in re.split(f"[{separators}]", text))
    return list(dict.fromkeys(filter(None, parts)))


def _bad(detail: str) -> RefusedError:
    return RefusedError("bad_value", detail)
