"""A request to enrol or change one person, and what would come of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from shadegate.access.roster import new_pseudonym
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.editor import Update
from shadegate_host.site.history import Change
from shadegate_host.site.person import Face, PersonRecord
from shadegate_host.site.tables.rows import Row

Outcome = Literal["enrolled", "updated", "unchanged", "refused", "revoked"]


class Sample(NamedTuple):
    face: Face
    template: bytes | None  # None for a photo that there was no need to look at, or no use


@dataclass(slots=True)
class EnrolmentRequest:
    row: Row
    samples: list[Sample] = field(default_factory=list)
    photo_error: RefusedError | None = None
    notes: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # each photo's stamp, by its path
    stamps: dict[str, str] = field(default_factory=dict)  # each photo's digest, by its file's stamp


class RowResult(NamedTuple):
    rows: list[int]
    id: str
    outcome: Outcome
    refusal: RefusedError | None
    notes: list[str]
    change: Change | None  # a refused row has one if it takes access away
    disputed: Sequence[str] = ()  # rights that the row would cut, and that stand until settled


@dataclass(slots=True)
class Proposal:
    request: EnrolmentRequest
    before: PersonRecord | None
    after: PersonRecord
    asked: set[str] = field(default_factory=set)
    templates: dict[Face, bytes] = field(default_factory=dict)  # of the new faces
    notes: list[str] = field(default_factory=list)
    disputed: list[str] = field(default_factory=list)
    refusal: RefusedError | None = None
    # Gives what takes access away, which applies even then.
    if_refused: Callable[[], Update | None] | None = None

    def change(self, **values: Any) -> None:
        self.after = self.after.replaced(**values)
        self.asked.update(values)

    def refuse(self, refusal: RefusedError | None) -> None:
        self.refusal = self.refusal or refusal

    @contextmanager
    def refusable(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as refusal:
            self.refuse(refusal.with_traceback(None))

    def update(self) -> Update | None:
        if self.refusal:
            return self.if_refused() if self.if_refused else None
        if self.after is self.before:
            return None
        return Update(self.before, self.after, self.asked, self.templates)


def newcomer(row: Row) -> PersonRecord:
    return PersonRecord(id=row.id, name=row.values.get("name", ""), pseudonym=new_pseudonym())
