"""What several parts of the API send and take."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from shadegate.strict import DOOR_NAME_PATTERN
from shadegate_host.commands.changes import tell_change
from shadegate_host.site.history import Change, Entry
from shadegate_host.site.records import Page

Label = Annotated[str, Field(min_length=1, max_length=200)]
DoorText = Annotated[str, Field(pattern=DOOR_NAME_PATTERN)]
MAX_OFFSET = 10**9


class Body(BaseModel):
    """A misspelt key is refused, since leaving it out could give more access than was meant."""

    model_config = ConfigDict(extra="forbid")


class FieldChanged(BaseModel):
    field: str
    before: Any
    after: Any
    gains: bool = Field(description="Whether this gives access")


class Changed(BaseModel):
    action: str = Field(description="Such as `enrolled`, `changed`, `erased` or `rules`")
    id: str | None = Field(description="Of the person, if it is about one")
    name: str | None
    fields: list[FieldChanged]
    gains: bool = Field(description="Whether any of it gives access")
    text: str

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(**change.as_json(), gains=change.gains, text=tell_change(change))


class Saved(BaseModel):
    """It is on disk, and on its way to the doors."""

    changes: list[Changed] = Field(description="Empty if it was so already")

    @classmethod
    def of(cls, changes: list[Change]) -> Self:
        return cls(changes=[Changed.of(change) for change in changes])


class HistoryEntry(BaseModel):
    time: datetime
    actor: str = Field(description="An account, or a user of the server's computer")
    source: str = Field(description="`server`, an API token, a command or a file")
    change: Changed


class History(BaseModel):
    entries: list[HistoryEntry] = Field(description="Newest first")
    total: int

    @classmethod
    def of(cls, page: Page[Entry]) -> Self:
        entries = [
            HistoryEntry(time=time, actor=actor, source=source, change=Changed.of(change))
            for time, actor, source, change in page.items
        ]
        return cls(entries=entries, total=page.total)
