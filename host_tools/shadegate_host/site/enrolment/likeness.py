"""The questions about faces that enrolment asks. It is loaded only when a face is new."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from shadegate.arrays import Array
from shadegate.identity.entry import embedder_entry
from shadegate.identity.gallery import Gallery, Neighbour, are_one_person
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.enrolment.request import Proposal
from shadegate_host.site.person import PersonRecord
from shadegate_host.site.records import Records

NEIGHBOURS_NAMED = 3


def show_one_person(templates: Iterable[bytes]) -> bool:
    return are_one_person([_vector(template) for template in templates])


def check_look_alikes(proposals: Sequence[Proposal], records: Records, replacing: bool) -> None:
    """Of two new faces that match, both are refused: nothing says which row has the wrong photo.

    Someone `replacing` a wrong face may be undoing a swap, so only a revoked person stops them.
    """
    gallery = Gallery(_vectors(proposals, records))
    proposed = {each.after.id: each.after for each in proposals}
    photo_holders = defaultdict(list)
    origins = (face.origin for each in proposals for face in each.templates)
    for origin, person_id in records.people_with_photos(origins):
        photo_holders[origin].append(person_id)
    for proposal in proposals:
        # A digest finds the same photo even where its holder has no template of this model yet.
        copies = (
            Neighbour(holder, 0.0, True)
            for origin in _new_origins(proposal)
            for holder in photo_holders[origin]
        )
        near = chain(gallery.neighbours(proposal.after.id), copies)
        _judge(proposal, near, proposed, records, replacing)


def look_alikes_between(
    ids: Collection[str], other_ids: Collection[str], records: Records
) -> Iterator[tuple[PersonRecord, PersonRecord]]:
    """Pairs that enrolment would have refused, had they come to one copy of the site."""
    gallery = Gallery(vectors := _vectors([], records))
    for person in records.with_ids(each for each in ids if each in vectors).values():
        for neighbour in islice(gallery.neighbours(person.id), NEIGHBOURS_NAMED):
            is_rival = neighbour.is_look_alike and neighbour.person in other_ids
            other = records.get(neighbour.person) if is_rival else None
            if other and "face" in person.entry + other.entry:
                yield person, other


def _judge(
    proposal: Proposal,
    neighbours: Iterable[Neighbour],
    proposed: Mapping[str, PersonRecord],
    records: Records,
    replacing: bool,
) -> None:
    before, person = proposal.before, proposal.after
    # Those who were enrolled before an upgrade are not turned out by its other model.
    is_new = bool(_new_origins(proposal)) or not before or before.entry != person.entry
    notes: dict[str, str] = {}
    for neighbour in islice(neighbours, 1000):
        other = proposed.get(neighbour.person) or records.get(neighbour.person)
        assert other
        likeness = f"looks like {other.called}, at a distance of {neighbour.distance:.2f}"
        by_face = neighbour.is_look_alike and "face" in person.entry + other.entry
        if by_face and is_new and (other.revoked or not replacing):
            proposal.refuse(
                RefusedError(
                    "looks_like_another",
                    f"{likeness}; check both photos. If this is one person, keep to the id that "
                    "they have; if two, set entry to card+face for both",
                )
            )
            return
        notes.setdefault(other.id, likeness + (", so a face alone admits neither" * by_face))
    proposal.notes += list(notes.values())[:NEIGHBOURS_NAMED]


def _new_origins(proposal: Proposal) -> set[str]:
    return proposal.after.origins - (proposal.before.origins if proposal.before else set())


def _vectors(proposals: Sequence[Proposal], records: Records) -> dict[str, list[Array]]:
    model, vectors = embedder_entry().id, defaultdict(list)
    for person_id, template in records.templates_for(model):
        vectors[person_id].append(_vector(template))
    for each in proposals:
        person = each.after
        templates = (records.templates_of(person.id) if each.before else {}) | each.templates
        vectors[person.id] = [_vector(templates[x]) for x in person.faces if x.model == model]
    return vectors


def _vector(template: bytes) -> Array:
    return np.frombuffer(template, "<f4")
