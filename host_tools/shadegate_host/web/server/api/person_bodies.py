"""A person as the API shows them, and the fields that a request may set."""

import hmac
import secrets
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from shadegate.access.terms import Method
from shadegate_host.site.enrolment.photos import MAX_PHOTOS
from shadegate_host.site.history import masked_card
from shadegate_host.site.person import PersonRecord, start_s
from shadegate_host.site.tables.cards import MAX_CARDS
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.rows import Row, read_cells
from shadegate_host.web.server.api.bodies import Body, Label, Saved

_CARD_ID_KEY = secrets.token_bytes()

Standing = Literal["active", "revoked", "ended", "not_begun"]
_Text = Annotated[str, Field(max_length=200)]
_WHEN = "A day, which counts whole, or a time such as `2027-01-31 17:30`"


class Card(BaseModel):
    """Its number is never shown, since that is enough to copy it."""

    id: str = Field(description="For cancelling it, until the server restarts")
    ending: str


class Person(BaseModel):
    id: str
    name: str
    pseudonym: str = Field(description="What the doors' journals call them")
    standing: Standing
    revoked: bool
    visitor: bool
    entry: list[Method]
    groups: list[str]
    schedule: str | None
    valid_from: datetime | date | None
    valid_until: datetime | date | None
    consent: date | None
    faces: int
    cards: list[Card]

    @classmethod
    def of(cls, person: PersonRecord, now: datetime) -> Self:
        cards = [Card(id=card_id(card), ending=masked_card(card)) for card in person.cards]
        shown = {"cards": cards, "faces": len(person.origins), "standing": _standing(person, now)}
        return cls(**dict(person) | shown)


class PersonSaved(Saved):
    person: Person
    notes: list[str] = Field(description="Such as that no door would admit them yet")


class PersonFields(Body):
    """Only the keys that are given are changed. Null or an empty list clears one."""

    name: Label | None = None
    consent: _Text | None = Field(
        default=None,
        description="The day on which they agreed to their face being used, which a face needs. "
        "Null withdraws it, and deletes their face",
        examples=["2027-01-04"],
    )
    cards: list[_Text] | None = Field(
        default=None,
        max_length=MAX_CARDS,
        description="All their cards, each as `12345678`, `0x1A2B3C4D` or `facility:number`",
    )
    entry: list[Method] | None = Field(
        default=None,
        max_length=3,
        description="Their ways in. By default `face` and `card_and_face`, or `card` for a new "
        "person with a card and no face",
    )
    groups: list[Label] | None = Field(default=None, max_length=1000)
    schedule: Label | None = Field(default=None, description="Limits them at every door")
    valid_from: _Text | None = Field(default=None, description=_WHEN)
    valid_until: _Text | None = Field(default=None, description=_WHEN)
    captures: list[Label] = Field(
        default=[],
        max_length=MAX_PHOTOS,
        description="Faces and cards from `POST /api/captures/photo` or `/api/captures/door`. "
        "Photos replace their earlier photos",
    )

    def row(self, how: Conventions) -> Row:
        """Read as a table's cells are, but for names from a list, which may hold a comma."""
        given = self.model_dump(exclude_unset=True, exclude={"captures", "replace_face"})
        chosen = {key: given.pop(key) for key in ("entry", "groups", "schedule") if key in given}
        if given.get("cards"):
            given["cards"] = ";".join(given["cards"])
        cells: dict[Any, str] = {key: text or "" for key, text in given.items()}
        row = read_cells(cells, how)
        values: dict[Any, Any] = {
            key: (tuple(dict.fromkeys(value)) if isinstance(value, list) else value) or None
            for key, value in chosen.items()
        }
        return Row([], row.values | values, row.errors)


class NewPerson(PersonFields):
    """They need a face with a consent, or a card."""

    id: Label = Field(description="Lasting and their own, such as a staff number")
    name: Label


class NewVisitor(PersonFields):
    """They need a face with a consent, or a card."""

    name: Label
    valid_until: _Text = Field(description=_WHEN)


class PersonEdit(PersonFields):
    replace_face: bool = Field(
        default=False, description="The face on record is the wrong one: keep only the new one"
    )


def card_id(card: str) -> str:
    return hmac.new(_CARD_ID_KEY, card.encode(), "sha256").hexdigest()[:16]


def _standing(person: PersonRecord, now: datetime) -> Standing:
    assert now.tzinfo
    if person.revoked:
        return "revoked"
    if person.has_ended(now):
        return "ended"
    return "not_begun" if start_s(person.valid_from, now.tzinfo) > now.timestamp() else "active"
