"""Card numbers as people and other systems write them."""

import re

from shadegate.access.roster import card_key
from shadegate_host.photos.refusal import RefusedError

MAX_CARDS = 16

_NO_CARD = re.compile(
    r"0+|x+|\?+|no( card)?|lost|stolen|missing|broken|returned|cancell?ed|revoked|void|expired"
    r"|pending|ordered|unknown|unassigned|not issued|tb[acd]|n/?a|none|null"
)
# With a dash, only what fits the usual 26-bit card is told from one number written in groups.
_FACILITY_AND_NUMBER = re.compile(r"(\d{1,10}) ?: ?(\d{1,20})|(\d{1,3})-(\d{1,5})", re.ASCII)
_WHOLE = re.compile(
    r"0x(?P<hex>[0-9a-f]{1,64})"
    r"|(?P<decimal>[0-9]{1,64})(\.0)?"
    r"|(?P<plain>(?=.*[0-9])[0-9a-z]{1,64}|[a-f]{8,64})"
    r"|(?P<bytes>[0-9a-f]{2}([ :-][0-9a-f]{2}){3,31})"
    r"|(?P<three_bytes>(?=.*[a-f])[0-9a-f]{2}([ :-][0-9a-f]{2}){2})"
    r"|(?P<dashed>(?=.{,64}$)(?=.*[a-z])(?=.*[0-9])[0-9a-z]+(-[0-9a-z]+)+)"
)


def read_cards(parts: list[str]) -> tuple[str, ...]:
    """Each as a roster holds it. A word such as "lost" is no card."""
    if len(parts) > MAX_CARDS:
        raise RefusedError("bad_value", f"there are {len(parts)} cards; give up to {MAX_CARDS}")
    numbers = (part.lower() for part in parts)
    return tuple(dict.fromkeys(_card(each) for each in numbers if not _NO_CARD.fullmatch(each)))


def _card(text: str) -> str:
    if match := _FACILITY_AND_NUMBER.fullmatch(text):
        facility, number = (int(part) for part in match.groups() if part)
        return f"{facility}:{number}"
    if match := _WHOLE.fullmatch(text):
        digits = next(filter(None, match.groupdict().values()))
        return card_key(re.sub("[ :-]", "", digits))
    # The cell is not quoted, since messages end up in logs.
    if re.fullmatch(r"[0-9a-f]+([ ,./:-]+[0-9a-f]+)+", text):
        raise RefusedError(
            "bad_value",
            "the cards cell could be one card, several, or a facility and a number; write one "
            "card with no gaps, put ; between cards, and write facility:number like 12:345",
        )
    raise RefusedError(
        "bad_value",
        "the cards cell holds something other than card numbers; write them like 0012345678, "
        "0x1A2B3C4D or 12:345, with ; between them, or leave it empty",
    )
