"""How ids and names are compared, however they were typed."""

import unicodedata

from shadegate.errors import ShadegateError


class NotFoundError(ShadegateError):
    pass


def loose_id(person_id: str) -> str:
    """The same however a spreadsheet has since changed the id's letter case or leading zeros."""
    return person_id.casefold().lstrip("0")


def folded(text: str) -> str:
    """Without letter case, accents, curly apostrophes or spare spaces."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text.casefold().replace("\u2019", "'"))
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(text.lower().split())
