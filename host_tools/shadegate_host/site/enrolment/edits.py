"""Adding and changing one person by hand. All of it applies, or none."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from shadegate.errors import ShadegateError
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.editor import Editor
from shadegate_host.site.enrolment.admission import (
    check_cards,
    check_faces,
    check_new_ids,
    results_of,
)
from shadegate_host.site.enrolment.checks import (
    NO_CONSENT,
    another_person,
    check_same_person,
    fault_in,
    name_words,
    require_way_in,
    withdrawal,
)
from shadegate_host.site.enrolment.photos import PhotoJob, add_samples, find_files
from shadegate_host.site.enrolment.request import (
    EnrolmentRequest,
    Proposal,
    RowResult,
    Sample,
    newcomer,
)
from shadegate_host.site.history import Actor
from shadegate_host.site.person import DEFAULTS, PENDING, RIGHTS, UNKNOWN_CELL, PersonRecord
from shadegate_host.site.rules import RULES_NAME, read_rules_file
from shadegate_host.site.service import Site
from shadegate_host.site.tables.cards import MAX_CARDS
from shadegate_host.site.tables.rows import Row

MAX_LIVE = 5  # the newest are kept


def samples_named_in(row: Row, folder: Path) -> list[Sample]:
    """Of the files in its photo cell. Every one must be usable."""
    request = EnrolmentRequest(row)
    if row.values.get("photo"):
        find_files([request], folder)
        add_samples([PhotoJob(request, lambda _face: True)], {})
    if problem := request.photo_error or next(iter(request.notes), None):
        raise ShadegateError(f"nothing was changed: {problem}")
    return request.samples


def add_person(
    site: Site,
    row: Row,
    actor: Actor,
    samples: Sequence[Sample] = (),
    *,
    visitor: bool = False,
    pseudonym: str | None = None,
    dry_run: bool = False,
) -> RowResult:
    """`pseudonym` is the one under which a door has journalled the taking of their face."""
    if not (row.errors or (row.id and row.values.get("name"))):
        raise RefusedError("bad_value", "nothing was changed: a new person needs an id and a name")
    if not (samples or row.values.get("entry")) and row.values.get("cards"):
        row = Row(row.numbers, row.values | {"entry": ("card",)}, row.errors)
    person = newcomer(row)
    person = person.replaced(visitor=visitor, pseudonym=pseudonym or person.pseudonym)
    with site.editing(actor, dry_run) as editor:
        if holder := editor.get(row.id):
            raise RefusedError(
                "repeated_id", f"nothing was changed: {holder.called} has this id; choose another"
            )
        return _apply(Proposal(EnrolmentRequest(row, [*samples]), None, person), site, editor)


def add_visitor(site: Site, row: Row, actor: Actor, samples: Sequence[Sample] = ()) -> RowResult:
    """A pass, which ends by itself and which no table of the staff revokes."""
    row = Row(row.numbers, {"id": f"visitor-{secrets.token_hex(3)}"} | row.values, row.errors)  # type: ignore[arg-type]
    return add_person(site, row, actor, samples, visitor=True)


def edit_person(
    site: Site,
    person: str,
    row: Row,
    actor: Actor,
    samples: Sequence[Sample] = (),
    *,
    replace_face: bool = False,
    further_card: str | None = None,
    cancelled_card: str | None = None,
    dry_run: bool = False,
) -> RowResult:
    """With `replace_face`, the samples replace every face of theirs, under every model."""
    if replace_face and not samples:
        raise ShadegateError("nothing was changed: to replace a face, give a photo")
    with site.editing(actor, dry_run) as editor:
        before = editor.find(person)
        if "photo" in row.values and not samples and before.faces and "consent" not in row.values:
            raise ShadegateError("nothing was changed: to remove their face, give consent=no")
        if further_card or cancelled_card:
            named = dict.fromkeys((*before.cards, further_card))
            cards = tuple(card for card in named if card and card != cancelled_card)
            row = Row(row.numbers, row.values | {"cards": cards}, row.errors)
        proposal = Proposal(EnrolmentRequest(row, [*samples]), before, before)
        return _apply(proposal, site, editor, replace_face)


def check_before_door(site: Site, row: Row, needs_consent: bool) -> PersonRecord | None:
    """Refuses what can be refused before anyone steps up. Returns the person, if known."""
    with site.reading() as records:
        before = records.get(row.id)
        proposal = Proposal(EnrolmentRequest(row), before, before or newcomer(row))
        proposal.refuse(fault_in(row, read_rules_file(site.folder) or records.rules, records.zone))
        check_new_ids([proposal], site, records)
        if proposal.refusal:
            raise proposal.refusal
        person = proposal.after.replaced(**_values(proposal.after, row, records.now.date()))
    if before and name_words(before.name) != name_words(person.name):
        raise another_person(before)
    if not person.name or (needs_consent and not person.consent):
        raise ShadegateError(f"give name=... and consent=DATE for the id {row.id!r}")
    return before


def _apply(proposal: Proposal, site: Site, editor: Editor, replace_face: bool = False) -> RowResult:
    row = proposal.request.row
    # A mistake in rules.toml holds up only what depends on it, and never a lost card.
    needs_rules = row.values.get("groups") or row.values.get("schedule")
    with suppress(*() if needs_rules else (ShadegateError,)):
        editor.set_rules(read_rules_file(site.folder) or editor.rules)
    if edited := [field.field for change in editor.changes for field in change.fields]:
        proposal.notes.append(f"edits of {RULES_NAME} apply with this: {', '.join(edited):.500}")
    proposal.refuse(fault_in(row, editor.rules, editor.zone))
    with proposal.refusable():
        proposal.change(**_values(proposal.after, row, editor.now.date()))
        _take_samples(proposal, replace_face)
        if proposal.request.samples:
            check_same_person(proposal, editor, replace_face)
        require_way_in(proposal)
        _check_pass(proposal, editor)
    check_new_ids([proposal], site, editor)
    check_faces([proposal], editor, replace_face)
    ended_passes = check_cards([proposal], editor)
    if refusal := proposal.refusal:
        raise RefusedError(refusal.reason, f"nothing was changed: {refusal}")
    editor.save([*ended_passes, *filter(None, [proposal.update()])])
    return results_of([proposal], editor)[0]


def _values(person: PersonRecord, row: Row, today: date) -> dict[str, Any]:
    stated: dict[Any, Any] = row.values
    values = {key: stated[key] or DEFAULTS[key] for key in ("name", *RIGHTS) if key in stated}
    if "cards" in values:
        cards = values["cards"]
        if len(cards) > MAX_CARDS:
            raise RefusedError("bad_value", f"one person can have up to {MAX_CARDS} cards")
        once_held = dict.fromkeys(person.cancelled_cards + person.cards)
        values["cancelled_cards"] = tuple(card for card in once_held if card not in cards)
        values["former_cards"] = tuple(card for card in person.former_cards if card not in cards)
    # A cell whose row was refused must not undo this once the row is mended.
    imported = person.imported | {
        key: UNKNOWN_CELL for key in person.imported.get(PENDING, ()) if key in values
    }
    if settled := [x for x in person.unsettled if x in values and imported.get(x) != UNKNOWN_CELL]:
        values["unsettled"] = tuple(x for x in person.unsettled if x not in settled)
    if consent := stated.get("consent"):
        if (withdrawn := person.consent_withdrawn) and consent < withdrawn:
            raise RefusedError(
                "no_consent", f"their face needs a new consent, given on {withdrawn} or later"
            )
        values |= {"consent": consent, "consent_withdrawn": None}
    elif "consent" in stated:
        values |= withdrawal(person, today) | {"consent_withdrawn": today}
        imported.pop("photo", None)
    return values | ({"imported": imported} if imported != person.imported else {})


def _take_samples(proposal: Proposal, replace_face: bool) -> None:
    """Photos replace the earlier photos, and faces that a door took add up."""
    samples, person = proposal.request.samples, proposal.after
    if not samples:
        return
    if not person.consent:
        raise RefusedError("no_consent", NO_CONSENT)
    origins = {sample.face.origin for sample in samples}
    has_photos = not all(sample.face.is_live for sample in samples)
    kept = [
        face
        for face in person.faces
        if face.origin in origins or (not replace_face and (face.is_live or not has_photos))
    ]
    proposal.templates = {face: own for face, own in samples if own and face not in kept}
    faces = [*kept, *proposal.templates]
    too_old = [face for face in faces if face.is_live and face.model == samples[0].face.model]
    proposal.change(faces=tuple(face for face in faces if face not in too_old[:-MAX_LIVE]))


def _check_pass(proposal: Proposal, editor: Editor) -> None:
    person = proposal.after
    if person.visitor and person.valid_until in (None, date.max):
        raise RefusedError("bad_value", "a visitor's pass must end; give valid_until")
    if person.visitor and not proposal.before and person.has_ended(editor.now):
        raise RefusedError("bad_value", "the pass would have ended already; check valid_until")
