"""Who may enter, where and when. One roster serves every door of a site."""

import math
import secrets
import struct
from base64 import b64encode
from binascii import a2b_base64
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import from_json, to_json

from shadegate.access.schedule import Span
from shadegate.access.terms import Method, Pseudonym
from shadegate.strict import DoorName, Strict

if TYPE_CHECKING:
    from shadegate.arrays import Array

MAX_PEOPLE = 100_000
_SITE_RECORDS = "revision", "rules_revision", "erased", "origins", "consent"


def pack_template(embedding: "Array") -> str:
    return b64encode(embedding.astype("<f4").tobytes()).decode()


def unpack_template(template: str) -> "Array":
    import numpy as np  # here, since it takes longer to load than a whole revocation takes

    return np.frombuffer(a2b_base64(template, strict_mode=True), "<f4")


def new_pseudonym() -> str:
    """Random, so that nothing but the roster leads from the journal back to the person."""
    return secrets.token_hex(8)


def card_key(number: str) -> str:
    """Readers pad a number with zeros, and spreadsheets drop them. A facility code stays apart."""
    return ":".join(part.lstrip("0") or "0" for part in number.upper().split(":"))


def _check_template(template: str) -> str:
    packed = a2b_base64(template, strict_mode=True)
    if len(packed) % 4 or not math.isfinite(sum(struct.unpack(f"<{len(packed) // 4}f", packed))):
        raise ValueError("the template is damaged; enrol this person again")
    return template


def _read_instant(value: object) -> object:
    """Left to itself, pydantic would take 20270102 for seconds since 1970."""
    return datetime.fromisoformat(value) if isinstance(value, str) else value


Instant = Annotated[AwareDatetime, BeforeValidator(_read_instant)]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Template = Annotated[str, Field(min_length=8, max_length=16_384), AfterValidator(_check_template)]
# A reader's number, or `facility:number` in decimal.
Card = Annotated[
    str, Field(pattern=r"^([0-9A-Za-z]{1,64}|[0-9]{1,20}:[0-9]{1,20})$"), AfterValidator(card_key)
]
# A random name for one change. Versions alone cannot tell two copies of a site apart.
Revision = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]


class Person(Strict):
    id: Label
    name: Label
    pseudonym: Pseudonym
    # By the embedder's model id, so that one roster serves a release and its rollback.
    templates: dict[Label, Annotated[tuple[Template, ...], Field(max_length=32)]] = Field(
        default={}, repr=False
    )
    cards: tuple[Card, ...] = Field(default=(), max_length=16, repr=False)
    entry: tuple[Method, ...] = ("face", "card_and_face")
    revoked: bool = False
    valid_from: date | Instant | None = None
    # The last day that counts, or the first moment that does not.
    valid_until: date | Instant | None = None
    schedule: Label | None = None
    groups: tuple[Label, ...] = ()

    def valid_between(self, zone: ZoneInfo) -> tuple[datetime | None, datetime | None]:
        """The first moment that counts, and the first that no longer does."""
        # Tables say "never" with the calendar's last day, which has no next.
        until = None if self.valid_until == date.max else self.valid_until
        return _moment(self.valid_from, 0, zone), _moment(until, 1, zone)


def _moment(when: date | None, days_later: int, zone: ZoneInfo) -> datetime | None:
    if when is None or isinstance(when, datetime):
        return when
    return datetime.combine(when + timedelta(days_later), time(), zone)


class UnlockSchedule(Strict):
    """When a door stands unlocked."""

    schedule: Label
    first_person_in: bool = True  # only once it has admitted someone, so never an empty building


class Rules(Strict):
    """The part of a roster that is not about one person."""

    format: Literal[1, 2] = 1
    time_zone: Label = "UTC"
    holidays: frozenset[date] = frozenset()
    schedules: dict[Label, tuple[Span, ...]] = Field(default={})
    groups: dict[Label, tuple[DoorName, ...]] = Field(default={})
    # When each group's doors admit it. A group that is not listed has them at any time.
    group_schedules: dict[Label, Label] = Field(default={})
    unlocked: dict[DoorName, UnlockSchedule] = Field(default={})
    max_age_hours: int | None = Field(default=None, ge=1, le=100_000)

    @field_validator("time_zone")
    @classmethod
    def _zone_exists(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is unknown; use a name such as Europe/London") from None
        return name

    @model_validator(mode="after")
    def _names_are_defined(self) -> Self:
        if unknown := [group for group in self.group_schedules if group not in self.groups]:
            raise ValueError(f"group_schedules names the undefined group {unknown[0]!r}")
        used = [*self.group_schedules.values(), *(each.schedule for each in self.unlocked.values())]
        if unknown := [name for name in used if name not in self.schedules]:
            raise ValueError(f"the schedule {unknown[0]!r} is not defined")
        return self


class Roster(Rules):
    format: Literal[1, 2] = 2
    version: int = Field(ge=0, lt=2**53)
    issued: AwareDatetime | None = None
    lockdown: Label | None = None  # names the site's lockdown while it lasts; new for each one
    history: tuple[Revision, ...] = Field(default=(), repr=False)  # every change, oldest first
    people: tuple[Person, ...] = Field(default=(), max_length=MAX_PEOPLE)

    @classmethod
    def from_json(cls, content: str | bytes) -> Self:
        """In either format. The first also held the site's own records, which no door needs."""
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            if any(each["type"] != "extra_forbidden" for each in error.errors(include_input=False)):
                raise
        tables = from_json(content)
        for table in (tables, *tables.get("people", ())):
            for key in _SITE_RECORDS:
                table.pop(key, None)
        return cls.model_validate_json(to_json(tables))

    def replaced(self, **changes: Any) -> "Roster":
        """Unchecked, as `model_copy` is, but without this roster's cached indexes."""
        fields: dict[str, Any] = {key: getattr(self, key) for key in Roster.model_fields} | changes
        return Roster.model_construct(**fields)

    @property
    def revision(self) -> str | None:
        return self.history[-1] if self.history else None

    def follows(self, held: "Roster") -> bool:
        """Whether this may replace `held`: it is newer, and was made knowing all that `held` is."""
        if held.revision in {None, self.revision}:
            return self.version > held.version
        return held.revision in self.history

    def is_expired(self, time: datetime) -> bool:
        """Also if it is dated far ahead, since a laptop's wrong clock must not prolong it."""
        if self.max_age_hours is None:
            return False
        return not self.issued or abs(time - self.issued) > timedelta(hours=self.max_age_hours)

    def admitted_by_face(self) -> set[str]:
        return {each.id for each in self.people if "face" in each.entry and not each.revoked}

    @cached_property
    def by_id(self) -> dict[str, Person]:
        return {person.id: person for person in self.people}

    @cached_property
    def _by_card(self) -> dict[str, Person]:
        return {card: person for person in self.people for card in person.cards}

    def holder_of(self, card_number: str) -> Person | None:
        return self._by_card.get(card_key(card_number))

    def templates_for(self, model_id: str) -> "dict[str, list[Array]]":
        """The revoked are included: left out, they could pass as someone who looks like them."""
        return {
            person.id: [unpack_template(template) for template in person.templates[model_id]]
            for person in self.people
            if person.templates.get(model_id)
        }

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        people = self.people
        _require_unique("an id", ((person.id, person) for person in people))
        _require_unique("a pseudonym", ((person.pseudonym, person) for person in people))
        _require_unique("a card", ((card, person) for person in people for card in person.cards))
        for person in people:
            if person.schedule is not None and person.schedule not in self.schedules:
                raise ValueError(f"{person.id!r} has the undefined schedule {person.schedule!r}")
            if undefined := [group for group in person.groups if group not in self.groups]:
                raise ValueError(f"{person.id!r} is in the undefined group {undefined[0]!r}")
        return self


def _require_unique(what: str, owned: Iterable[tuple[str, Person]]) -> None:
    owners: dict[str, Person] = {}
    for value, person in owned:
        if (first := owners.setdefault(value, person)) is not person:
            raise ValueError(f"{first.id!r} and {person.id!r} share {what}; give each their own")
