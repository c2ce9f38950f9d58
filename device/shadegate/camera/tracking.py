"""Follow faces from look to look, so that each approach gets one decision. Time is passed in."""

from dataclasses import dataclass, field
from itertools import product

from shadegate.arrays import Floats
from shadegate.camera.viewfinder import Sighting
from shadegate.identity.gallery import is_same_person

GONE_S = 1.0  # of looking in vain, so that a blink of the detector ends no approach
STEADY_SHARE = 0.07  # of the face's width, from one look to the next
OTHER_PERSON_LOOKS = 3  # in a row


@dataclass(eq=False)
class Track:
    sighting: Sighting
    steady: bool = False
    missing_since_s: float | None = None
    waiting_since_s: float | None = None  # for the face to keep still and the exposure to arrive
    attempts: int = 0
    judged: bool = False
    faint_flash_rate: float | None = None  # see Subject
    far: bool = False  # at any time in this approach, so that the exposure changes only once
    _likeness: Floats | None = field(default=None, init=False)
    _unlike_looks: int = field(default=0, init=False)

    def follow(self, sighting: Sighting) -> None:
        before, self.sighting = self.sighting, sighting
        moved_px = abs(sighting.centre - before.centre) + abs(sighting.side_px - before.side_px) / 2
        self.steady = self.missing_since_s is None and moved_px <= STEADY_SHARE * sighting.side_px
        self.missing_since_s = None

    def rearm(self) -> None:
        self.judged, self.attempts, self.waiting_since_s = False, 0, None
        self._likeness, self._unlike_looks, self.faint_flash_rate = None, 0, None

    def compare(self, likeness: Floats) -> None:
        """The first likeness is the judged visitor's. If others keep differing, judge afresh."""
        if self._likeness is None:
            self._likeness = likeness
        unlike = not is_same_person(likeness, self._likeness)
        self._unlike_looks = self._unlike_looks + 1 if unlike else 0
        if not unlike:  # follow the light and the pose as they change
            self._likeness = (2 * self._likeness + likeness) / 3
        if self._unlike_looks >= OTHER_PERSON_LOOKS:
            self.rearm()


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    @property
    def awaiting(self) -> bool:
        """Whether anybody has yet to be judged."""
        return not all(track.judged for track in self.tracks)

    def update(self, sightings: list[Sighting], now_s: float) -> Track | None:
        """Return the track of the first sighting: the visitor nearest the camera."""
        owners = self._match(sightings)
        for sighting, track in owners.items():
            track.follow(sighting)
        for track in self.tracks:
            if track not in owners.values() and track.missing_since_s is None:
                track.missing_since_s = now_s
        owners |= {sighting: Track(sighting) for sighting in sightings if sighting not in owners}
        expected = [
            track
            for track in self.tracks
            if track.missing_since_s is not None and now_s - track.missing_since_s < GONE_S
        ]
        self.tracks = [*owners.values(), *expected]
        return owners[sightings[0]] if sightings else None

    def _match(self, sightings: list[Sighting]) -> dict[Sighting, Track]:
        """Nearest pairs first, however far apart: a quick step aside is no new approach."""
        pairs = sorted(
            product(sightings, self.tracks),
            key=lambda pair: abs(pair[0].centre - pair[1].sighting.centre),
        )
        owners: dict[Sighting, Track] = {}
        for sighting, track in pairs:
            if sighting not in owners and track not in owners.values():
                owners[sighting] = track
        return owners
