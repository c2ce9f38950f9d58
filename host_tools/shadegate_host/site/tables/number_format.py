"""A whole number as a spreadsheet's custom format shows it: 42 as 0042, E0042 or 000-042."""

import re
from functools import cache

# Colours, locales and padding show nothing. Then a quoted text, an escaped letter, or any other.
_PIECE = re.compile(r'\[[^\]]*\]|[_*].|"([^"]*)"|\\(.)|(.)')
_CODES = set("0#-/() ")  # any other makes it an amount, a percentage or General


def is_padded(number_format: str) -> bool:
    return as_shown(1, number_format) != "1"


def as_shown(number: int, number_format: str) -> str:
    pieces, places = _parsed(number_format)
    if number < 0 or not places:
        return str(number)
    digits = str(number).zfill(len(places.lstrip("#"))).rjust(len(places))
    spare = len(digits) - len(places)  # these all go in the first place
    fill = iter([digits[: spare + 1], *digits[spare + 1 :]])
    return "".join(
        next(fill).strip() if code in ("0", "#") else quoted + escaped + code
        for quoted, escaped, code in pieces
    )


@cache
def _parsed(number_format: str) -> tuple[list[tuple[str, str, str]], str]:
    """Its pieces, and its places for digits. An amount's format has none."""
    pieces = _PIECE.findall(number_format.partition(";")[0])
    codes = "".join(code for _, _, code in pieces)
    return pieces, re.sub("[^0#]", "", codes) if "0" in codes and set(codes) <= _CODES else ""
