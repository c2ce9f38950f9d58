"""All that a site knows at one revision: what its doors get, and what its other copies need."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Literal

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

    def roster(self) -> Roster:
        state = self.state
        return Roster(
            **{key: value for key, value in state.rules if key != "format"},
            lockdown=state.lockdown,
            version=state.version,
            issued=state.issued,
            history=tuple(self.history),
            people=tuple(person.for_doors(dict(self._packed(person))) for person in self.people),
        )

    def _packed(self, person: PersonRecord) -> Iterator[tuple[Face, str]]:
        for face in person.faces:
            yield face, b64encode(self.templates[person.id][face]).decode()
