"""What a table's row does to its person. Only a cell that changed since the last import counts.

So whatever was taken away by hand stays away, however often the same table is imported.
"""

import re
from datetime import date
from functools import partial
from typing import Any

from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.editor import Update
from shadegate_host.site.enrolment.checks import (
    NO_CONSENT,
    another_person,
    check_same_person,
    fault_in,
    name_words,
    require_way_in,
    withdrawal,
)
from shadegate_host.site.enrolment.request import EnrolmentRequest, Proposal, newcomer
from shadegate_host.site.person import (
    DEFAULTS,
    PENDING,
    RIGHTS,
    UNKNOWN_CELL,
    Face,
    PersonRecord,
    as_cell,
    end_s,
    gives_access,
    stricter,
)
from shadegate_host.site.records import Records
from shadegate_host.site.tables.cards import MAX_CARDS
from shadegate_host.site.tables.rows import Row

Cells = dict[str, Any]
Cards = tuple[str, ...]
_LISTS = "cards", "groups"


def propose(request: EnrolmentRequest, before: PersonRecord | None, records: Records) -> Proposal:
    row = request.row
    proposal = Proposal(request, before, before or newcomer(row), notes=list(request.notes))
    person = proposal.after
    if is_only_a_leaver(before, row) and row.id and person.name:
        # Recorded, so that an older table cannot enrol them. Nothing else of theirs is needed.
        if not before:
            proposal.change(revoked=True, imported={"name": person.name, "active": False})
        return proposal
    cells = _changed_cells(person, row)
    values = _values(person, row, cells, records)
    proposal.refuse(fault_in(row, records.rules, records.zone))
    if values:
        proposal.change(**values)
    with proposal.refusable():
        _require_consent(proposal, cells)
        cells |= _take_photos(proposal)
        require_way_in(proposal)
    if proposal.refusal:  # so no new face counts as proof of who this is
        proposal.templates.clear()
    if not _is_same_person(proposal, records):
        proposal.if_refused = partial(_departure, proposal, values, cells, records)
        return proposal
    if (imported := _with_cells(proposal.after, cells)) != person.imported:
        proposal.after = proposal.after.replaced(imported=imported)
    if before and cells:
        proposal.if_refused = partial(_losses, before, values, cells, records)
    if before:
        proposal.notes += _withheld(proposal.after, row, records)
        _settle(proposal, records)
    return proposal


def is_leaver(row: Row) -> bool:
    return row.values.get("active") is False


def is_only_a_leaver(person: PersonRecord | None, row: Row) -> bool:
    """The row is a leaver's, and the site has nothing of theirs to take away."""
    if not person:
        return is_leaver(row)
    has_left = person.revoked and person.imported.get("active") is False
    return is_leaver(row) and has_left and not (person.cards or person.consent or person.faces)


def consent_after(person: PersonRecord | None, row: Row) -> date | None:
    """The consent that the person will have, given the row's cell."""
    held, stated = person.consent if person else None, row.values.get("consent")
    last = person.imported.get("consent") if person else None
    if "consent" not in row.values or as_cell("consent", stated) == last:
        return held
    if stated is None:  # an emptied cell may be a slip, and a face is not easily taken again
        is_card_only = row.values.get("entry") == ("card",) and not row.values.get("photo")
        return None if is_card_only else held
    if stated and person and (withdrawn := person.consent_withdrawn):
        is_newer = stated > withdrawn if last == UNKNOWN_CELL else stated >= withdrawn
        return stated if is_newer else held
    return stated or None


def wants_template(person: PersonRecord | None, face: Face) -> bool:
    """Not of a photo that the person has one of, nor of one that was taken from them."""
    if not person:
        return True
    was_removed = (
        face.origin in person.imported.get("photo", ()) and face.origin not in person.origins
    )
    return face not in person.faces and not was_removed


def _changed_cells(person: PersonRecord, row: Row) -> Cells:
    cells: Cells = {}
    for field, value in row.values.items():
        if field not in ("id", "photo"):
            cell = None if value is True else as_cell(field, value)  # being active says nothing
            if cell != person.imported.get(field):
                cells[field] = cell
    return cells


def _values(person: PersonRecord, row: Row, cells: Cells, records: Records) -> dict[str, Any]:
    """The person's fields that those cells set."""
    stated: dict[Any, Any] = row.values
    values: dict[str, Any] = {"name": cells["name"]} if "name" in cells else {}
    for field in (field for field in RIGHTS if field in cells):
        value, held = stated[field] or DEFAULTS[field], getattr(person, field)
        last = person.imported.get(field)
        if field == "cards":
            value, held = _in_both_spellings(value, person)
        if last == UNKNOWN_CELL and field in person.unsettled and not _has_left(row, records):
            value = held
        elif last == UNKNOWN_CELL:
            value = stricter(field, held, value, records.zone)
        elif last and field in _LISTS:
            value = tuple(each for each in value if each in held or each not in last)
        values[field] = value
    if cells.get("active") is False:  # and no table ends a revocation
        values["revoked"] = True
    if "consent" in cells:
        if consent := consent_after(person, row):
            values |= {"consent": consent, "consent_withdrawn": None}
        elif person.consent or person.faces or cells["consent"] is False:
            values |= withdrawal(person, records.now.date())
    return values


def _has_left(row: Row, records: Records) -> bool:
    return end_s(row.values.get("valid_until"), records.zone) <= records.now.timestamp()


def _settle(proposal: Proposal, records: Records) -> None:
    """After an upgrade, a table may give less because it is newer than the record, or older."""
    person = proposal.after
    stated: dict[Any, Any] = proposal.request.row.values
    for field in (field for field in person.unsettled if field in stated):
        value = stated[field] or DEFAULTS[field]
        if field == "cards":
            value, _ = _in_both_spellings(value, person)
        if gives_access(field, value, getattr(person, field), records.zone):
            proposal.disputed.append(field)
    unsettled = tuple(x for x in person.unsettled if x not in stated or x in proposal.disputed)
    if unsettled != person.unsettled:
        proposal.after = person.replaced(unsettled=unsettled)


def _in_both_spellings(stated: Cards, person: PersonRecord) -> tuple[Cards, Cards]:
    """The stated cards and the held ones. 12:345 and 12345 are one card, if one person has both.

    Release 0.1.0 read the cell 12-345 as 12345, and that is what some readers give.
    """
    held = person.cards
    for card in [card for card in stated if ":" in card]:
        is_same = re.compile(card.replace(":", "0*").removeprefix("00*")).fullmatch
        if joined := tuple(filter(is_same, person.cards)):
            stated, held = tuple(dict.fromkeys(joined + stated))[:MAX_CARDS], (*held, card)
        elif card not in held and any(map(is_same, person.cancelled_cards)):
            stated = tuple(each for each in stated if each != card)
    return stated, held


def _require_consent(proposal: Proposal, cells: Cells) -> None:
    person, row = proposal.after, proposal.request.row
    is_emptied = cells.get("consent", True) is None and person.consent and person.faces
    has_withdrawn = person.consent_withdrawn is not None
    if is_emptied or (row.values.get("photo") and not (person.consent or has_withdrawn)):
        raise RefusedError("no_consent", NO_CONSENT)


def _take_photos(proposal: Proposal) -> Cells:
    """A row's photos replace the earlier photos. Faces that a door took stay."""
    request, person = proposal.request, proposal.after
    if request.photo_error and person.consent:
        raise request.photo_error
    if not (request.samples and person.consent):
        return {}
    origins = sorted(sample.face.origin for sample in request.samples)
    new = {
        face: template
        for face, template in request.samples
        if template and wants_template(person, face)
    }
    is_changed = origins != person.imported.get("photo")
    faces = person.faces
    if is_changed and (new or not person.origins.isdisjoint(origins)):
        faces = tuple(face for face in faces if face.is_live or face.origin in origins)
    if new or faces != person.faces:
        proposal.change(faces=(*faces, *new))
        proposal.templates = new
    return {"photo": origins} if is_changed else {}


def _is_same_person(proposal: Proposal, records: Records) -> bool:
    """False if the row may well be somebody else's."""
    before, name = proposal.before, proposal.after.name
    try:
        check_same_person(proposal, records)
    except RefusedError as refusal:
        proposal.refuse(refusal.with_traceback(None))
        return not before or name_words(before.name) == name_words(name)
    if not before or before.name == name or name_words(before.name) & name_words(name):
        return True
    # A leaver's photo is often still filed under the id that a newcomer is given.
    has_new_photo = proposal.after.origins - before.origins
    if has_new_photo and not (before.revoked or before.has_ended(records.now)):
        return True
    proposal.refuse(another_person(before))
    return False


def _departure(proposal: Proposal, values: Cells, cells: Cells, records: Records) -> Update | None:
    """A row that says someone has left is no newcomer's, so half of their name will do."""
    before, person = proposal.before, proposal.after
    if not before or name_words(before.name).isdisjoint(name_words(person.name)):
        return None
    ends = {"revoked", "valid_until"} if person.has_ended(records.now) else {"revoked"}
    return _losses(before, {key: values[key] for key in ends & values.keys()}, cells, records)


def _with_cells(person: PersonRecord, cells: Cells) -> Cells:
    if not cells and PENDING not in person.imported:
        return person.imported
    imported = person.imported | cells | {PENDING: None}
    if not person.consent:
        imported["photo"] = None
    return {field: cell for field, cell in imported.items() if cell is not None}


def _losses(before: PersonRecord, values: Cells, cells: Cells, records: Records) -> Update | None:
    """The part of a row that takes access away. Its other cells count as not yet imported."""
    losses, taken, pending = {}, {}, []
    for field in (field for field in RIGHTS if field in values):
        value = values[field]
        if field != "schedule" or value in (None, *records.rules.schedules):
            losses[field] = stricter(field, getattr(before, field), value, records.zone)
        if field in losses and losses[field] == value:
            taken[field] = cells[field]
            continue
        pending.append(field)
        if field in _LISTS:
            last = before.imported.get(field, ())
            taken[field] = [each for each in last if each in cells[field]] or None
    if "revoked" in values:
        losses["revoked"], taken["active"] = True, False
    if "faces" in values:
        losses |= withdrawal(before, records.now.date())
        taken["consent"] = cells["consent"]
    after = before.replaced(**losses)
    imported = _with_cells(after, taken) | ({PENDING: pending} if pending else {})
    after = after.replaced(imported=imported)
    return Update(before, after, losses.keys() - pending) if after != before else None


def _withheld(person: PersonRecord, row: Row, records: Records) -> list[str]:
    stated: dict[Any, Any] = row.values
    notes = [
        f"the table's {field} would give more than the site's record does, and is left out; "
        "`shadegate-host people set` gives it"
        for field in RIGHTS
        if field in stated
        and (value := stated[field] or DEFAULTS[field]) != (held := getattr(person, field))
        and gives_access(field, held, value, records.zone)
    ]
    if stated.get("photo") and (withdrawn := person.consent_withdrawn):
        notes.append(f"no face is kept without a new consent, given on {withdrawn} or later")
    return notes
