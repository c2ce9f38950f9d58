"""All that a site knows at one revision: what its doors get, and what its other copies need."""

from typing import Literal, NamedTuple

from pydantic import AwareDatetime, BaseModel, Field

from shadegate.access.roster import Roster, Rules
from shadegate_host.site.person import Face, PersonRecord

Templates = dict[str, dict[Face, bytes]]  # by person


class SiteState(BaseModel, frozen=True, extra="forbid"):
    """The part that is about no one person."""

    rules: Rules
    lockdown: str | None = None
    changed: dict[str, str] = Field(default={})  # the revision that last set each rule
    version: int = 0
    issued: AwareDatetime | None = None
    owes_doors: bool = False  # access was taken away, and no sync has since reached every door
    # The seed of the site's first key, once that is replaced: erasure marks were made with it.
    erasure_seed: str | None = Field(default=None, repr=False)
    former_keys: tuple[str, ...] = ()  # the public halves, by which `deploy` knows the site's doors


class Snapshot(BaseModel, frozen=True, extra="forbid"):
    format: Literal[2] = 2
    state: SiteState
    history: list[str]  # every revision, oldest first
    erased: dict[str, str]  # the revision that made each mark
    people: list[PersonRecord]
    templates: Templates = Field(default={}, exclude=True, repr=False)  # these travel in the roster

    @property
    def revision(self) -> str | None:
        return self.history[-1] if self.history else None

    def with_faces_unknown_to(self, other: "Snapshot") -> set[str]:
        """The ids of those who got a face in a revision that the other copy lacks."""
        known = set(other.history)
        return {x.id for x in self.people if x.faces and x.revision_of("faces") not in known}


class StoredSnapshot(NamedTuple):
    """As the database has it, which is quick to read and a quarter of the size."""

    rest: Snapshot  # without its people
    people: list[str]  # as JSON

    def parsed(self) -> Snapshot:
        people = [PersonRecord.model_validate_json(text) for text in self.people]
        return self.rest.model_copy(update={"people": people})

    def as_json(self) -> bytes:
        rest = self.rest.model_dump_json(exclude={"people"}).removesuffix("}")
        return f'{rest},"people":[{",".join(self.people)}]}}'.encode()

    def roster(self) -> Roster:
        state, people = self.rest.state, map(PersonRecord.model_validate_json, self.people)
        return Roster(
            **{key: value for key, value in state.rules if key != "format"},
            lockdown=state.lockdown,
            version=state.version,
            issued=state.issued,
            history=tuple(self.rest.history),
            people=tuple(x.for_doors(self.rest.templates.get(x.id, {})) for x in people),
        )
