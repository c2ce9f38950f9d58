"""Compare a face with the enrolled people, by Euclidean distance. See docs/recognition.md."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.identity.entry import embedder_entry

# Every limit is set as a chance that two different people come within it.
# Score normalisation then stops about a third of those, which is the margin of safety.
STRANGERS_ADMITTED = 1e-3  # shared among all who may enter by face alone
# A smaller site has too few people for that normalisation, and its visitors are often relatives.
FEWEST_SHARERS = 50
CARD_SHARE = 1e-4
NEAR_MISS_FACTOR = 50  # so about 1 stranger in 20 is somebody's near miss
STRICT_FACTOR = 100
LOOK_ALIKE_SHARE = 1e-6  # further apart, each is reliably nearer their own template
ONE_PERSON_SHARE = 3e-3  # between photos that are said to be of one person
NEIGHBOURS = 10


@dataclass(frozen=True)
class Comparison:
    """How a face compared with the roster, in terms that explain a refusal.

    A `look_alike` would be a match, but that two enrolled people are too alike to tell apart.
    """

    outcome: Literal["match", "near_miss", "look_alike", "no_match"]
    resembles: str | None = None  # the nearest person, unless `no_match`. No ground to admit
    distance: float | None = None  # to the nearest person
    limit: float | None = None  # the distance within which that would have been a match

    @property
    def person(self) -> str | None:
        """Who this is."""
        return self.resembles if self.outcome == "match" else None


class Neighbour(NamedTuple):
    person: str
    distance: float
    is_look_alike: bool  # a face alone admits neither of the two


class Gallery:
    """An immutable set of people. Each one's templates are fused into one."""

    def __init__(
        self, templates: Mapping[str, Sequence[Array]], by_face: Container[str] | None = None
    ) -> None:
        """`by_face` are those whom a face alone would admit; by default, everyone."""
        self._calibration = calibration = embedder_entry().calibration
        self._people, self._matrix = _fused(templates)
        self._rows = {person: row for row, person in enumerate(self._people)}
        self._squared_norms = np.einsum("ij,ij->i", self._matrix, self._matrix)
        admitted = sum(by_face is None or person in by_face for person in self._people)
        self._face_share = STRANGERS_ADMITTED / max(admitted, FEWEST_SHARERS)
        # The limit for a face alone, before it is adjusted to the face and the person.
        self.threshold = calibration.distance_at(self._face_share)
        self.usable = self.threshold >= calibration.usable_distance  # false for a huge roster
        self._look_alike_distance = min(self.threshold, calibration.distance_at(LOOK_ALIKE_SHARE))
        ranks = range(1, min(NEIGHBOURS + 1, len(self)))
        self._usual_nearest = sum(calibration.distance_at(rank / len(self)) for rank in ranks)

    def __len__(self) -> int:
        return len(self._people)

    def identify(self, embedding: Array, strict: bool = False) -> Comparison:
        """Name the nearest person, if near enough and clearly nearer than anyone else.

        A stranger passes a `strict` search a hundred times less often.
        """
        if not self._can_compare(embedding):
            return Comparison("no_match")
        distances = self._distances(embedding)
        row = int(distances.argmin())
        from_face, from_person = _nearest_others(distances, row), self._nearest_to(row)
        shift = self._shift(from_face, from_person)
        share = self._face_share / STRICT_FACTOR if strict else self._face_share
        limit = self._limit(share, shift) if self.usable else 0.0
        found = self._compare(row, distances[row], limit, self._face_share, shift)
        is_ambiguous = len(self) > 1 and (
            from_person[0] <= self._look_alike_distance
            or from_face[0] - distances[row] < self._calibration.margin
        )
        return replace(found, outcome="look_alike") if found.person and is_ambiguous else found

    def verify(self, person: str, embedding: Array) -> Comparison:
        """Confirm the person whom a card names. A stranger gets one chance, whatever the roster."""
        if person not in self._rows or not self._can_compare(embedding):
            return Comparison("no_match")
        row, distances = self._rows[person], self._distances(embedding)
        shift = self._shift(_nearest_others(distances, row), self._nearest_to(row))
        return self._compare(row, distances[row], self._limit(CARD_SHARE, shift), CARD_SHARE, shift)

    def neighbours(self, person: str) -> Iterator[Neighbour]:
        """Everyone who is this person's look-alike or nearly so, nearest first.

        Lazily, since a table may give thousands of people one placeholder photo.
        """
        distances = self._distances(self._matrix[self._rows[person]])
        near = np.flatnonzero(distances <= self._look_alike_distance + self._calibration.margin)
        for row in near[distances[near].argsort(kind="stable")]:
            if (other := self._people[row]) != person:
                distance = float(distances[row])
                yield Neighbour(other, distance, distance <= self._look_alike_distance)

    def _can_compare(self, embedding: Array) -> bool:
        """A cosine embedder's vectors have length 1. A shorter one would be near everybody."""
        length = float(np.linalg.norm(embedding))
        is_cosine = embedder_entry().metric == "cosine"
        return len(self) > 0 and (abs(length - 1) < 0.01 if is_cosine else np.isfinite(length))

    def _distances(self, embedding: Array) -> Floats:
        probe = np.asarray(embedding, np.float32)
        squared = self._squared_norms - self._matrix @ (2 * probe) + probe @ probe
        return np.sqrt(np.maximum(squared, 0))  # rounding can leave an equal pair below zero

    def _nearest_to(self, row: int) -> Floats:
        return _nearest_others(self._distances(self._matrix[row]), row)

    def _shift(self, from_face: Floats, from_person: Floats) -> float:
        """Score normalisation: a limit tightens among many similar faces, and eases among few."""
        nearest = float(from_face.sum() + from_person.sum()) / 2
        return min((nearest - self._usual_nearest) / NEIGHBOURS, self._calibration.margin)

    def _limit(self, share: float, shift: float) -> float:
        return self._calibration.distance_at(share) + shift

    def _compare(
        self, row: int, distance: float, limit: float, share: float, shift: float
    ) -> Comparison:
        distance = float(distance)
        if distance <= limit and limit > 0:
            return Comparison("match", self._people[row], distance, limit)
        if distance <= self._limit(share * NEAR_MISS_FACTOR, shift):
            return Comparison("near_miss", self._people[row], distance, limit)
        return Comparison("no_match", None, distance, limit)


def is_same_person(one: Array, other: Array) -> bool:
    """For two looks at a face that are moments apart, in the same light."""
    return bool(np.linalg.norm(one - other) <= embedder_entry().calibration.distance_at(CARD_SHARE))


def are_one_person(templates: Sequence[Array]) -> bool:
    """Whether steps that few strangers could make lead from the first face to all the others."""
    vectors, limit = np.array(templates), embedder_entry().calibration.distance_at(ONE_PERSON_SHARE)
    near = np.linalg.norm(vectors[:, None] - vectors, axis=2) <= limit
    return bool(np.linalg.matrix_power(near, len(near))[0].all())


def _fused(templates: Mapping[str, Sequence[Array]]) -> tuple[list[str], Floats]:
    """Return the people, and the mean of each one's templates.

    A damaged template matches nobody, and must not hide the others' distances.
    """
    people = [person for person, own in templates.items() if len(own)]
    if not people:
        return [], np.zeros((0, 0), np.float32)
    sizes = np.array([len(templates[person]) for person in people])
    vectors = np.array([vector for person in people for vector in templates[person]], np.float32)
    # Most people have one template, and `reduceat` is slow at adding up nothing.
    starts = sizes.cumsum() - sizes
    sums = vectors[starts] if len(vectors) > len(people) else vectors
    for rank in range(1, sizes.max()):
        sums[sizes > rank] += vectors[starts[sizes > rank] + rank]
    is_cosine = embedder_entry().metric == "cosine"
    divisors = np.sqrt(np.einsum("ij,ij->i", sums, sums)) if is_cosine else sizes.astype(np.float32)
    is_whole = np.isfinite(sums).all(axis=1) & (divisors > 0)
    means = sums[is_whole]
    means /= divisors[is_whole, None]
    return list(compress(people, is_whole)), means


def _nearest_others(distances: Floats, row: int) -> Floats:
    """The least distances but that row's, in order."""
    others = np.delete(distances, row)
    if len(others) > NEIGHBOURS:
        others = np.partition(others, NEIGHBOURS)[:NEIGHBOURS]
    return np.sort(others)
