"""Reads a site's records as release 0.1.0 kept them: in the doors' roster itself."""

import hashlib
from base64 import b64decode
from collections.abc import Iterator
from datetime import date
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError

from shadegate.access.roster import Person, Roster, Rules
from shadegate.errors import ShadegateError, describe_invalid
from shadegate_host.site.person import LIVE, RIGHTS, UNKNOWN_CELL, Face, PersonRecord, as_cell
from shadegate_host.site.rules import rule_entries
from shadegate_host.site.snapshot import SiteState, Snapshot

FIRST_SITE_READER = ""


class _Person(Person):
    consent: date | None = None
    origins: dict[str, tuple[str, ...]] = Field(default={})
    revision: str | None = None


class _Roster(Roster):
    rules_revision: str | None = None
    erased: dict[str, str] = Field(default={})
    people: tuple[_Person, ...] = ()


def migrated(content: bytes, source: str) -> Snapshot:
    """The same for the same content, so that a migration can be repeated."""
    try:
        roster = _Roster.model_validate_json(content)
    except ValidationError as error:
        raise ShadegateError(
            f"{source} is not a valid roster ({describe_invalid(error)}); mend or replace it"
        ) from error
    history = list(roster.history) or [hashlib.sha256(content).hexdigest()[:12]]
    rules = Rules(**{key: getattr(roster, key) for key in Rules.model_fields if key != "format"})
    changed = dict.fromkeys(rule_entries(rules), roster.rules_revision or history[0])
    templates = {person.id: dict(_templates(person)) for person in roster.people}
    return Snapshot(
        state=SiteState(rules=rules, changed=changed, version=roster.version, issued=roster.issued),
        history=history,
        erased=roster.erased,
        people=[
            _record(each, tuple(templates[each.id]), roster, history) for each in roster.people
        ],
        templates=templates,
    )


def _templates(person: _Person) -> Iterator[tuple[Face, bytes]]:
    for model, own in person.templates.items():
        for template, origin in zip(own, person.origins.get(model) or [""] * len(own), strict=True):
            if origin in (LIVE, ""):  # each needs a name of its own
                origin = f"{origin}-{hashlib.sha256(template.encode()).hexdigest()[:12]}"
            yield Face(model, origin), b64decode(template)


def _record(
    person: _Person, faces: tuple[Face, ...], roster: _Roster, history: list[str]
) -> PersonRecord:
    """That release did not keep the table's cells, nor what was since changed by hand."""
    fields = {key: getattr(person, key) for key in ("name", *RIGHTS, "consent")}
    is_as_imported = person.revision == history[0]
    imported = {
        key: as_cell(key, value) if is_as_imported or key == "name" else UNKNOWN_CELL
        for key, value in fields.items()
    }
    imported["photo"] = sorted({face.origin for face in faces if not face.is_live})
    last_change = roster.issued and roster.issued.astimezone(ZoneInfo(roster.time_zone)).date()
    return PersonRecord(
        **fields,
        id=person.id,
        pseudonym=person.pseudonym,
        revoked=person.revoked,
        faces=faces,
        consent_withdrawn=None if is_as_imported or person.consent else last_change,
        imported={key: cell for key, cell in imported.items() if cell},
        unsettled=() if is_as_imported else RIGHTS,
        created=person.revision or history[0],
    )
