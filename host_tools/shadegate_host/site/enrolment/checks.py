"""What must hold of one person, whether a table or a hand changes them."""

import re
from collections.abc import Collection
from datetime import date, tzinfo
from typing import Any

from shadegate.access.roster import Rules
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.enrolment.request import Proposal
from shadegate_host.site.lookup import folded
from shadegate_host.site.person import PersonRecord, end_s, start_s
from shadegate_host.site.records import Records
from shadegate_host.site.tables.rows import Row

NO_CONSENT = (
    "there is no consent; give the date on which they agreed or, to keep no face of theirs, "
    "set entry to card and give no photo"
)


def fault_in(row: Row, rules: Rules, zone: tzinfo) -> RefusedError | None:
    if row.errors:
        return next(iter(row.errors.values()))
    values = row.values
    for group in values.get("groups") or ():
        if group not in rules.groups:
            return _undefined("group", group, rules.groups)
    if (schedule := values.get("schedule")) and schedule not in rules.schedules:
        return _undefined("schedule", schedule, rules.schedules)
    start, end = values.get("valid_from"), values.get("valid_until")
    if start and end and end_s(end, zone) <= start_s(start, zone):
        return RefusedError("bad_value", "valid_until is before valid_from; correct one of them")
    return None


def _undefined(kind: str, name: str, names: Collection[str]) -> RefusedError:
    known = ", ".join(names)[:200] or "none"
    return RefusedError(
        "bad_value", f"the {kind} {name[:80]!r} is not in the site's rules.toml, which has {known}"
    )


def withdrawal(person: PersonRecord, today: date) -> dict[str, Any]:
    """The fields of someone who does not consent."""
    since = today if person.consent or person.faces else person.consent_withdrawn
    return {"faces": (), "consent": None, "consent_withdrawn": since}


def require_way_in(proposal: Proposal) -> None:
    """Of a newcomer, or of someone whose methods change. Others may have withdrawn their face."""
    before, person = proposal.before, proposal.after
    if person.faces or person.entry == ("card",) or (before and before.entry == person.entry):
        return
    if not person.consent:
        raise RefusedError("no_consent", NO_CONSENT)
    raise RefusedError("no_photo", "there is no photo; give one, or set entry to card")


def name_words(name: str) -> set[str]:
    return set(re.findall(r"\w+", folded(name)))


def check_same_person(proposal: Proposal, records: Records, replacing: bool = False) -> None:
    """An id keeps its person. Another name needs the same face, and another face needs asking."""
    before, person = proposal.before, proposal.after
    is_renamed = before and before.name != person.name
    if not (proposal.templates or is_renamed):
        return
    if not _are_of_one_person(proposal):
        raise RefusedError(
            "photos_differ", "the faces for this id do not all look like one person; check each"
        )
    if not before:
        return
    is_same = _has_same_face(proposal, before, records)
    if name_words(before.name) != name_words(person.name) and not is_same:
        raise another_person(before)
    if is_same is False and not replacing:
        raise RefusedError(
            "face_differs",
            f"this is not the face that {before.called} has; check the id and the photo. If that "
            "face is the wrong one, use `people set ID photo=FILE --replace-face`",
        )


def another_person(holder: PersonRecord) -> RefusedError:
    return RefusedError(
        "another_person",
        f"this id belongs to {holder.called}, and nothing shows that this is the same person; "
        "give a newcomer an id of their own, or record a new name with `people set ID name=...`",
    )


def _are_of_one_person(proposal: Proposal) -> bool:
    if len(proposal.templates) < 2:
        return True
    from shadegate_host.site.enrolment.likeness import show_one_person

    return show_one_person(proposal.templates.values())


def _has_same_face(proposal: Proposal, before: PersonRecord, records: Records) -> bool | None:
    """None if there is nothing to compare."""
    given = {sample.face.origin for sample in proposal.request.samples} & proposal.after.origins
    if given and given <= before.origins:
        return True
    models = {face.model for face in proposal.templates}
    held = [own for face, own in records.templates_of(before.id).items() if face.model in models]
    if not held:
        return bool(given & before.origins) or None
    from shadegate_host.site.enrolment.likeness import show_one_person

    return any(show_one_person([old, new]) for old in held for new in proposal.templates.values())


def cautions(person: PersonRecord, rules: Rules) -> list[str]:
    if person.revoked:
        return ["stays revoked; `shadegate-host people reinstate` ends that"]
    notes = []
    if "face" not in person.entry and not person.cards:
        notes.append("needs a card to enter, and has none")
    if "card" not in person.entry and not person.faces:
        notes.append("has no face on record; to let them in by card alone, set entry to card")
    if rules.groups and not person.groups:
        notes.append("is in no group, so no door will admit them")
    return notes
