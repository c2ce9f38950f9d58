"""What a change did, and who made it."""

from datetime import date, datetime, tzinfo
from typing import Any, Literal, NamedTuple

from shadegate_host.site.person import DEFAULTS, SHOWN, PersonRecord, gives_access

Action = Literal["enrolled", "changed", "erased", "erasure_ended", "rules", "door_retired", "keys"]
CARD_DIGITS_SHOWN = 3


class Actor(NamedTuple):
    name: str  # a user of this computer, or an account
    source: str  # a command or a file. It outlasts an erasure, so it names no person


class FieldChange(NamedTuple):
    field: str
    before: Any  # as JSON
    after: Any
    gains: bool  # whether it gives access
    loses: bool = False  # whether it takes any away; it may do both


class Change(NamedTuple):
    action: Action
    id: str | None = None  # of the person, if it is about one
    name: str | None = None
    fields: tuple[FieldChange, ...] = ()

    @property
    def gains(self) -> bool:
        return any(field.gains for field in self.fields)

    @property
    def loses(self) -> bool:
        return self.action == "erased" or any(field.loses for field in self.fields)

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"fields": [field._asdict() for field in self.fields]}


class Entry(NamedTuple):
    time: datetime
    actor: str
    source: str
    change: Change


def change_between(before: PersonRecord | None, after: PersonRecord, zone: tzinfo) -> Change:
    """It has no fields if only the site's bookkeeping differs."""
    fields = []
    for field in SHOWN:
        old, new = getattr(before, field) if before else DEFAULTS[field], getattr(after, field)
        if old != new:
            gains = gives_access(field, old, new, zone) if before else not after.revoked
            loses = before is not None and gives_access(field, new, old, zone)
            shown = _shown(field, old) if before else None
            fields.append(FieldChange(field, shown, _shown(field, new), gains, loses))
    return Change("changed" if before else "enrolled", after.id, after.name, tuple(fields))


def gains_first(changes: list[Change]) -> list[Change]:
    """Someone who is given more is easier to miss than a newcomer, so they lead."""
    return sorted(changes, key=lambda change: (not change.gains, change.action == "enrolled"))


def _shown(field: str, value: Any) -> Any:
    if field == "cards":
        return [masked_card(card) for card in value]
    if field == "faces":
        return [f"{'live' if x.is_live else 'photo'} {x.origin[-6:]} ({x.model})" for x in value]
    if isinstance(value, date):
        return value.isoformat()
    return list(value) if isinstance(value, tuple) else value


def masked_card(card: str) -> str:
    """Enough to tell someone's cards apart, and never most of a number."""
    shown = min(CARD_DIGITS_SHOWN, len(card) // 2)
    return f"...{card[len(card) - shown :]}"
