"""Decide which applications join the roster. A refused one leaves its person as they were."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any

from shadegate.access.roster import Person, Roster, new_pseudonym, unpack_template
from shadegate.identity.entry import EmbedderEntry
from shadegate.identity.gallery import Gallery, Neighbour, are_one_person
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.enrolment.applications import Application, Sample, samples_of
from shadegate_host.site.erasure import erasure_mark
from shadegate_host.site.lookup import loose_id
from shadegate_host.site.service import Site

LIVE = "live"
MAX_LIVE = 5  # the newest are kept


def refuse_erased(applications: Sequence[Application], roster: Roster, site: Site | None) -> None:
    for each in applications:
        is_new = each.id not in roster.by_id
        if site and roster.erased and is_new and erasure_mark(site, each.id) in roster.erased:
            each.refusal = RefusedError(
                "erased",
                "this id was erased; remove the row, or with new consent run "
                "`shadegate-host people reinstate` first",
            )


def admit(
    applications: Sequence[Application], roster: Roster, model: EmbedderEntry
) -> dict[str, Person]:
    """Everyone on the next roster. The applications are given their refusals and notes."""
    proposed: dict[str, Person] = {}
    _refuse_respelt_ids(applications, roster)
    for each in (each for each in applications if not each.refusal):
        with each.refusable():
            proposed[each.id] = _person(each, roster, model)
    # Whoever is refused gets their earlier cards and face back, which may clash in turn.
    while True:
        standing = [each for each in applications if not each.refusal]
        people = roster.by_id | {each.id: proposed[each.id] for each in standing}
        _refuse_taken_cards(standing, people, roster)
        alike = _refuse_doubles(standing, people, roster, model)
        if not any(each.refusal for each in standing):
            break
    for each in standing:
        each.notes += alike.get(each.id, []) + _cautions(people[each.id], roster)
    return people


def _refuse_respelt_ids(applications: Sequence[Application], roster: Roster) -> None:
    """Excel saves 0042 as 42. A second record would escape the first one's revocation."""
    known = {(loose_id(person.id), person.name.casefold()): person for person in roster.people}
    for each in (each for each in applications if each.id not in roster.by_id):
        if old := known.get((loose_id(each.id), each.fields.get("name", "").casefold())):
            each.refusal = each.refusal or RefusedError(
                "repeated_id",
                f"this seems to be {_called(old)}; format the id column as text, and restore "
                "its zeros and letter case",
            )


def _person(application: Application, roster: Roster, model: EmbedderEntry) -> Person:
    old = roster.by_id.get(application.id)
    fields = dict(old) if old else {"pseudonym": new_pseudonym()}
    person = Person(**fields | _face_fields(application, roster, model) | application.fields)
    if person.valid_from and person.valid_until and person.valid_until < person.valid_from:
        raise RefusedError("bad_value", "valid_until is before valid_from; correct one of them")
    if not person.templates and set(person.entry) != {"card"}:
        raise RefusedError("no_photo", "there is no photo; give one, or set entry to card")
    return person


def _face_fields(application: Application, roster: Roster, model: EmbedderEntry) -> dict[str, Any]:
    """Photos replace the earlier photos, and live templates add up."""
    before = samples_of(roster, application.id, model.id)
    photos = [s for s in application.samples if s.origin != LIVE]
    live = [s for s in before + application.samples if s.origin == LIVE][-MAX_LIVE:]
    samples = (photos or [s for s in before if s.origin != LIVE]) + live
    if samples == before:
        return {}
    if not _are_one_person(samples):
        raise RefusedError(
            "photos_differ", "the faces for this id do not all look like one person; check each"
        )
    if before and not _are_one_person(before + samples):
        application.notes.append("the new face is unlike the earlier one, and replaces it")
    old, origins = roster.by_id.get(application.id), tuple(sample.origin for sample in samples)
    # Another model's templates serve a rollback, but only while all their sources are wanted.
    kept = (
        [name for name, own in old.origins.items() if set(own) <= {*origins, LIVE}] if old else []
    )
    return {
        "templates": {name: old.templates[name] for name in kept if old}
        | {model.id: tuple(sample.template for sample in samples)},
        "origins": {name: old.origins[name] for name in kept if old} | {model.id: origins},
    }


def _are_one_person(samples: Sequence[Sample]) -> bool:
    return are_one_person([unpack_template(sample.template) for sample in samples])


def _refuse_taken_cards(
    standing: Sequence[Application], people: Mapping[str, Person], roster: Roster
) -> None:
    holders = defaultdict(list)
    for person in people.values():
        for card in person.cards:
            holders[card].append(person)
    for each in standing:
        for card in people[each.id].cards:
            earlier = roster.holder_of(card)
            others = [holder for holder in holders[card] if holder.id != each.id]
            if others and not (earlier and earlier.id == each.id):
                detail = f"{_called(others[0])} has the same card; take it from one of them"
                each.refusal = RefusedError("card_taken", detail)


def _refuse_doubles(
    standing: Sequence[Application],
    people: Mapping[str, Person],
    roster: Roster,
    model: EmbedderEntry,
) -> dict[str, list[str]]:
    """Of two new faces that match, both are refused: nothing says which row has the wrong photo.

    Returns a note for each who is merely alike.
    """
    changed = [each for each in standing if _is_new_face(people[each.id], roster, model.id)]
    if not changed:
        return {}
    everyone = Roster.model_construct(version=0, people=tuple(people.values()))
    gallery, notes = Gallery(everyone.templates_for(model.id), everyone.admitted_by_face()), {}
    for each in changed:
        near = gallery.neighbours(each.id)
        nearest = list(islice(near, 3))
        notes[each.id] = [_likeness(people, match) for match in nearest]
        for match in chain(nearest, near):
            if not match.is_look_alike:
                break
            if "face" in people[each.id].entry + people[match.person].entry:
                each.refusal = each.refusal or RefusedError(
                    "looks_like_another",
                    f"{_likeness(people, match)}; check both photos, and if these are two people, "
                    "set entry to card+face for both",
                )
                break
    return notes


def _is_new_face(person: Person, roster: Roster, model_id: str) -> bool:
    old = roster.by_id.get(person.id)
    is_same = old and (old.templates, old.entry) == (person.templates, person.entry)
    return model_id in person.templates and not is_same


def _cautions(person: Person, roster: Roster) -> list[str]:
    conditions = {
        "stays revoked; `shadegate-host people reinstate` ends that": person.revoked,
        "needs a card to enter, and has none": "face" not in person.entry and not person.cards,
        "is in no group, so no door will admit them": roster.groups and not person.groups,
    }
    return [caution for caution, applies in conditions.items() if applies]


def _likeness(people: Mapping[str, Person], match: Neighbour) -> str:
    return f"looks like {_called(people[match.person])}, at a distance of {match.distance:.2f}"


def _called(person: Person) -> str:
    return f"{person.name!r} (id {person.id!r}{', revoked' if person.revoked else ''})"
