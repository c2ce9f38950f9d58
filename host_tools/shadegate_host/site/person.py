"""A person as the site records them, and which of two values gives less access."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, Strict

from shadegate.access.roster import Person
from shadegate.access.terms import Method

LIVE = "live"  # how the origin of a face that a door took begins
# In place of an imported cell that nobody can know, as after an upgrade.
UNKNOWN_CELL = {"unknown": True}
PENDING = "pending"  # among the imported cells: the fields that a refused row has yet to set

RIGHTS = "cards", "entry", "groups", "schedule", "valid_from", "valid_until"
SHOWN = "name", "revoked", *RIGHTS, "consent", "faces"

_Limit = Annotated[date, Strict()] | Annotated[AwareDatetime, Strict()] | None


class Face(NamedTuple):
    """Names one template."""

    model: str
    origin: str  # a digest of the photo, or LIVE and a random number

    @property
    def is_live(self) -> bool:
        return self.origin.startswith(LIVE)


class PersonRecord(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    id: str
    name: str
    pseudonym: str
    cards: tuple[str, ...] = Field(default=(), repr=False)
    entry: tuple[Method, ...] = ("face", "card_and_face")
    revoked: bool = False
    valid_from: _Limit = None
    valid_until: _Limit = None
    schedule: str | None = None
    groups: tuple[str, ...] = ()
    faces: tuple[Face, ...] = ()
    visitor: bool = False
    consent: date | None = None
    consent_withdrawn: date | None = None
    cancelled_cards: tuple[str, ...] = Field(default=(), repr=False)  # no table gives these out
    former_cards: tuple[str, ...] = Field(default=(), repr=False)  # nor these to this person
    # The cells of the last import that were not empty.
    imported: dict[str, Any] = Field(default_factory=dict, repr=False)
    # Rights that may have been given by hand under release 0.1.0, which kept no record of that.
    unsettled: tuple[str, ...] = ()
    created: str = ""  # the revision that made this record
    changed: dict[str, str] = Field(default_factory=dict)  # later ones, by field

    def replaced(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def revision_of(self, field: str) -> str:
        return self.changed.get(field, self.created)

    @property
    def origins(self) -> set[str]:
        return {face.origin for face in self.faces}

    @property
    def called(self) -> str:
        return f"{self.name!r} (id {self.id!r}{', revoked' if self.revoked else ''})"

    def has_ended(self, now: datetime) -> bool:
        """`now` is in the site's zone."""
        assert now.tzinfo
        return end_s(self.valid_until, now.tzinfo) <= now.timestamp()

    def for_doors(self, templates: Mapping[Face, bytes]) -> Person:
        by_model: dict[str, tuple[str, ...]] = {}
        for face in self.faces:
            packed = b64encode(templates[face]).decode()
            by_model[face.model] = (*by_model.get(face.model, ()), packed)
        fields = {
            key: getattr(self, key) for key in ("id", "name", "pseudonym", "revoked", *RIGHTS)
        }
        return Person(**fields, templates=by_model)

    def summary(self) -> dict[str, Any]:
        """As JSON. Cards are counted and not shown, since a number is enough to copy one."""
        hidden = {"cancelled_cards", "former_cards", "imported", "unsettled", "created", "changed"}
        return self.model_dump(mode="json", exclude=hidden) | {
            "cards": len(self.cards),
            "faces": len(self.origins),
            "models": list(dict.fromkeys(face.model for face in self.faces)),
        }


DEFAULTS = dict(PersonRecord(id="", name="", pseudonym=""))


def stricter(field: str, held: Any, offered: Any, zone: tzinfo) -> Any:
    """What both values allow. Of two schedules, neither of which need contain the other, `held`."""
    match field:
        case "valid_until" if type(held) is type(offered) is date:  # the usual case, and quick
            return min(offered, held)
        case "cards" | "groups" | "entry":
            return tuple(each for each in offered if each in held)
        case "faces":
            origins = {face.origin for face in held}
            return tuple(face for face in offered if face.origin in origins)
        case "revoked" | "schedule":
            return held or offered
        case "valid_from":
            return max(offered, held, key=lambda start: start_s(start, zone))
        case "valid_until":
            return min(offered, held, key=lambda end: end_s(end, zone))
    return offered


def gives_access(field: str, before: Any, after: Any, zone: tzinfo) -> bool:
    return bool(stricter(field, before, after, zone) != after)


@lru_cache(maxsize=4096)  # a table repeats its dates
def _midnight_s(day: date, zone: tzinfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


def start_s(start: date | None, zone: tzinfo) -> float:
    if start is None:
        return float("-inf")
    return start.timestamp() if isinstance(start, datetime) else _midnight_s(start, zone)


def end_s(end: date | None, zone: tzinfo) -> float:
    """A day counts whole."""
    if end is None or end == date.max:
        return float("inf")
    return start_s(end if isinstance(end, datetime) else end + timedelta(days=1), zone)


def as_cell(field: str, value: Any) -> Any:
    """The form in which `imported` keeps a value, and None for one that an empty cell gives."""
    if value is None or value == DEFAULTS.get(field):
        return None
    if isinstance(value, date):
        return value.isoformat()
    return sorted(value) if isinstance(value, tuple) else value
