"""Search the enrolled templates for an embedding, by Euclidean distance."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.identity.entry import embedder_entry
from shadegate.identity.threshold import seen_limit, threshold_for

# People who stand in for strangers. Sampling keeps the cost in step with the roster's size.
MAX_PROBES = 1000
PROBES_AT_ONCE = 50


@dataclass(frozen=True)
class Match:
    person: str
    distance: float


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


def is_same_person(one: Array, other: Array) -> bool:
    """For two looks at a face that are moments apart, in the same light."""
    return bool(np.linalg.norm(one - other) <= embedder_entry().calibration.tracking_distance)


class Gallery:
    """An immutable set of people, each with any number of templates."""

    def __init__(
        self, templates: Mapping[str, Sequence[Array]], by_face: Container[str] | None = None
    ) -> None:
        """`by_face` are those whom a face alone would admit; by default, everyone."""
        self._calibration = embedder_entry().calibration
        self._people: list[str] = []  # one entry for each row of the matrix
        self._rows: dict[str, slice] = {}
        vectors: list[Array] = []
        for person, own in templates.items():
            # A damaged template matches nobody, and must not hide the others' distances.
            usable = [vector for vector in own if np.isfinite(vector).all()]
            if usable:
                self._rows[person] = slice(len(vectors), len(vectors) + len(usable))
                self._people += [person] * len(usable)
                vectors += usable
        self._matrix = np.array(vectors, np.float32, ndmin=2)
        self._squared_norms = np.einsum("ij,ij->i", self._matrix, self._matrix)
        admits = [by_face is None or person in by_face for person in self._rows]
        self.threshold = self._site_threshold(np.array(admits, bool))
        # False where the roster is too large or too alike for a face alone.
        self.usable = self.threshold >= self._calibration.usable_distance

    def __len__(self) -> int:
        return len(self._rows)

    def identify(self, embedding: Array) -> Comparison:
        """Name the nearest person, if near enough and clearly nearer than anyone else."""
        if not (self._rows and np.isfinite(embedding).all()):
            return Comparison("no_match")
        squared = self._squared_distances(embedding, slice(None))
        person = self._people[int(squared.argmin())]
        distance = _nearest(squared)
        squared[self._rows[person]] = np.inf
        limit = min(self.threshold, _nearest(squared) - self._calibration.margin)
        return self._compared(person, distance, limit if self.usable else 0.0)

    def verify(self, person: str, embedding: Array) -> Comparison:
        """Confirm the person whom a card names. A stranger gets one chance, whatever the roster."""
        if person not in self._rows or not np.isfinite(embedding).all():
            return Comparison("no_match")
        distance = _nearest(self._squared_distances(embedding, self._rows[person]))
        return self._compared(person, distance, self._calibration.card_distance)

    def _compared(self, person: str, distance: float, limit: float) -> Comparison:
        if distance <= limit:
            return Comparison("match", person, distance, limit)
        if distance <= self._calibration.card_distance:
            return Comparison("near_miss", person, distance, limit)
        return Comparison("no_match", None, distance, limit)

    def others_near(self, person: str, limit: float) -> Iterator[Match]:
        """Everyone else with a template within `limit` of one of this person's, nearest first.

        Lazily, since a table may give thousands of people one placeholder photo.
        """
        own = self._matrix[self._rows[person]]
        squared = np.min([self._squared_distances(vector, slice(None)) for vector in own], 0)
        near, seen = np.flatnonzero(squared <= limit**2), {person}
        for row in near[squared[near].argsort(kind="stable")]:
            if (other := self._people[row]) not in seen:
                seen.add(other)
                yield Match(other, _nearest(squared[row]))

    def _squared_distances(self, embedding: Array, rows: slice) -> Floats:
        probe = np.asarray(embedding, np.float32)
        return self._squared_norms[rows] - self._matrix[rows] @ (2 * probe) + probe @ probe

    def _site_threshold(self, admits: Array) -> float:
        """Show the site's own people to the gallery as strangers, and see how near they come."""
        calibration, people = self._calibration, len(self)
        if people < 2 or not admits.any():
            return calibration.card_distance
        starts = np.array([rows.start for rows in self._rows.values()])
        probes = np.linspace(0, people - 1, min(people, MAX_PROBES)).round().astype(int)
        near_pairs, nearest = 0, []
        for block in np.split(probes, range(PROBES_AT_ONCE, len(probes), PROBES_AT_ONCE)):
            squared = self._squared_between_people(block, starts)
            near_pairs += int(np.count_nonzero(squared < calibration.tail_distance**2))
            nearest += [_nearest(row) for row in (squared if admits.all() else squared[:, admits])]
        pairs = len(probes) * (people - 1)
        # Halved, since each pair is seen from both of its ends.
        fitted = threshold_for(calibration, int(admits.sum()), near_pairs / 2, pairs / 2)
        return min(fitted, seen_limit(np.array(nearest)))

    def _squared_between_people(self, probes: Array, starts: Array) -> Floats:
        """From each probing person's first template to everyone else's nearest."""
        rows = starts[probes]
        squared = (-2 * self._matrix[rows]) @ self._matrix.T
        squared += self._squared_norms
        if len(starts) < len(self._matrix):
            squared = np.minimum.reduceat(squared, starts, axis=1)
        squared += self._squared_norms[rows, None]
        squared[np.arange(len(probes)), probes] = np.inf
        return squared


def _nearest(squared_distances: Floats) -> float:
    # Rounding can leave an identical pair just below zero. np.maximum keeps a NaN.
    return float(np.sqrt(np.maximum(squared_distances.min(), 0)))
