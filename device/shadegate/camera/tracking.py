"""Follow faces from look to look, so that each approach gets one decision. Time is passed in."""

import math
from itertools import product

from shadegate.arrays import Floats
from shadegate.camera.viewfinder import Sighting
from shadegate.identity.gallery import is_same_person
from shadegate.liveness.verdict import Verdict

GONE_S = 1.0  # of looking in vain, so that a blink of the detector ends no approach
STEADY_SHARE = 0.07  # of the face's width, from one look to the next
OTHER_PERSON_LOOKS = 3  # in a row
COMPARE_EVERY_S = 0.28
CHECK_POSE_EVERY_S = 0.14


class Track:
    """One face, for as long as it stays in view."""

    def __init__(self, sighting: Sighting) -> None:
        self.sighting = sighting
        self.steady = self.facing = False
        self.missing_since_s: float | None = None
        self._posed_s = self._compared_s = -math.inf
        self._begin_approach()

    def _begin_approach(self) -> None:
        self.attempts = self._unlike_looks = 0
        self.faint_flash_rate: float | None = None  # see Subject
        self.was_spoof = self._judged = self._asked_again = self._in_doubt = False
        self._waiting_since_s = math.inf
        self._likeness: Floats | None = None

    @property
    def awaiting(self) -> bool:
        """Whether it has yet to get its turn."""
        return not self._judged or self._asked_again

    @property
    def in_doubt(self) -> bool:
        """Whether someone else may have taken the judged visitor's place."""
        return self._in_doubt and not self.awaiting

    def follow(self, sighting: Sighting) -> None:
        before, self.sighting = self.sighting, sighting
        moved_px = abs(sighting.centre - before.centre) + abs(sighting.side_px - before.side_px) / 2
        self.steady = self.missing_since_s is None and moved_px <= STEADY_SHARE * sighting.side_px
        self._in_doubt |= self.missing_since_s is not None
        self.missing_since_s = None

    def miss(self, now_s: float) -> None:
        if self.missing_since_s is None:
            self.missing_since_s = now_s

    def pose_is_due(self, now_s: float) -> bool:
        return self.awaiting and now_s - self._posed_s >= CHECK_POSE_EVERY_S

    def note_pose(self, facing: bool, now_s: float) -> None:
        self.facing, self._posed_s = facing, now_s

    def waited_s(self, now_s: float) -> float:
        """For how long it has been this face's turn. The first call starts the count."""
        self._waiting_since_s = min(self._waiting_since_s, now_s)
        return now_s - self._waiting_since_s

    def stop_waiting(self) -> None:
        self._waiting_since_s = math.inf

    def note_verdict(self, verdict: Verdict, retries: int) -> bool:
        """Returns whether it is final."""
        self.attempts += 1
        self.was_spoof = verdict == "spoof"
        self.stop_waiting()
        if final := verdict != "unsure" or self.attempts > retries:
            self._judged, self._asked_again, self._likeness = True, False, None
        return final

    def note_faint_flash(self, rate: float | None) -> None:
        self.faint_flash_rate = rate if self.awaiting else None

    def ask_again(self, wanted: bool) -> None:
        """Give it another turn, as for a card, or take back one that it has not had."""
        self._asked_again = wanted
        if wanted:
            self.attempts = 0

    def comparison_due_s(self) -> float:
        return self._compared_s + (0 if self._in_doubt else COMPARE_EVERY_S)

    def compare(self, likeness: Floats | None, now_s: float) -> None:
        """The first likeness is the judged visitor's. If others keep differing, judge afresh."""
        self._compared_s, self._in_doubt = now_s, False
        if likeness is None:
            return
        if self._likeness is None:
            self._likeness = likeness
        if is_same_person(likeness, self._likeness):  # follow the light and the pose as they change
            self._likeness, self._unlike_looks = (2 * self._likeness + likeness) / 3, 0
            return
        self._unlike_looks, self._in_doubt = self._unlike_looks + 1, True
        if self._unlike_looks >= OTHER_PERSON_LOOKS:
            self._begin_approach()


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(self, sightings: list[Sighting], now_s: float) -> list[Track]:
        """Return the tracks of these sightings, in their order."""
        owners = self._match(sightings)
        for sighting, track in owners.items():
            track.follow(sighting)
        for track in self.tracks:
            if track not in owners.values():
                track.miss(now_s)
        seen = [owners.get(sighting) or Track(sighting) for sighting in sightings]
        expected = [
            track
            for track in self.tracks
            if track.missing_since_s is not None and now_s - track.missing_since_s < GONE_S
        ]
        self.tracks = [*seen, *expected]
        return seen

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
