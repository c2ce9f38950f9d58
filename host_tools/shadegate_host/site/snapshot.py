"""All that a site knows at one revision: what its doors get, and what its other copies need."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from shadegate.access.roster import Roster, Rules
from shadegate.link.sealing import SealedRoster, SecretKey, seal_roster
from shadegate_host.site.keys import SiteKey
from shadegate_host.site.person import Face, PersonRecord

# The site's own name among a roster's readers, which no door can have. Release 0.1.0 used another,
# so that a copy which still runs it stops, and does not take a narrowed roster for the whole.
SITE_READER = "."

Templates = dict[str, dict[Face, bytes]]  # by person


class SiteState(BaseModel, frozen=True, extra="forbid"):
    """The part that is about no one person."""

    rules: Rules
    lockdown: str | None = None
    changed: dict[str, str] = Field(default={})  # the revision that last set each rule
    version: int = 0
    issued: AwareDatetime | None = None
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

    def sealed(self, key: SiteKey, door_keys: Mapping[str, SecretKey]) -> bytes:
        records = key.records_key.seal("records", zlib.compress(self.model_dump_json().encode(), 1))
        readers = {**door_keys, SITE_READER: key.records_key}
        return seal_roster(self.roster(), key.signing_key, readers, records)


def opened_snapshot(sealed: SealedRoster, key: SiteKey) -> Snapshot:
    roster = sealed.open(SITE_READER, key.records_key)
    records = key.records_key.open("records", b64decode(sealed.header.records or ""))
    assert records  # the same key opened the roster, and both are signed
    snapshot = Snapshot.model_validate_json(zlib.decompress(records))
    templates = {
        record.id: {
            face: b64decode(template)
            for model, own in person.templates.items()
            for face, template in zip(
                (face for face in record.faces if face.model == model), own, strict=True
            )
        }
        for record, person in zip(snapshot.people, roster.people, strict=True)
    }
    return snapshot.model_copy(update={"templates": templates})
