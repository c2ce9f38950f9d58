"""Take a burst: one frame for each pattern of a challenge, lit by that pattern alone.

The ring moves on once a frame has been delivered, or sooner: in the gap that is predicted between
that frame's exposure and the next. Either way a label comes from the ring's log and the frame's
own timestamp, never from a prediction.
"""

import math
import time

from shadegate.capture.burst import Burst, Frame
from shadegate.capture.challenge import Challenge
from shadegate.hardware.camera import STALL_S, Camera, Shot
from shadegate.hardware.camera_raw import Region
from shadegate.hardware.ring import Ring, RingLimitError
from shadegate.segments import UNLIT, WHOLE_RING, Pattern

_SAME_EXPOSURE = 0.002
# How far into the gap to aim. Too early spoils the frame that was wanted; too late, only the next.
_AIM_SHARE = 0.35


class FramesLostError(Exception):
    """The burst could not be completed in time."""


def take_burst(
    camera: Camera,
    ring: Ring,
    challenge: Challenge,
    region: Region,
    latest: Shot,
    max_gap_s: float,
    in_gap: bool = False,
) -> Burst:
    """Flash the challenge, keeping the latest shot's exposure and white balance throughout."""
    if WHOLE_RING in challenge and not ring.plain:
        raise ValueError("a ring with segments must not fall back on a plain flash")
    strobe = _Strobe(camera, ring, region, latest, max_gap_s, in_gap)
    try:
        with ring.burst():
            ring.show(challenge[0])
            return Burst(tuple(map(strobe.take, challenge, (*challenge[1:], UNLIT))))
    except RingLimitError as error:
        raise FramesLostError(error) from None


class _Strobe:
    def __init__(
        self,
        camera: Camera,
        ring: Ring,
        region: Region,
        latest: Shot,
        max_gap_s: float,
        in_gap: bool,
    ) -> None:
        self._camera, self._ring, self._region = camera, ring, region
        self._first = self._latest = latest
        self._max_gap_s, self._in_gap = max_gap_s, in_gap
        self._deadline_s = time.monotonic() + max_gap_s
        # Rows that are read after the face's do not matter, which widens the gap.
        self._tail_s = camera.tail_s(region if in_gap else camera.view)

    def take(self, pattern: Pattern, following: Pattern) -> Frame:
        """The next frame whose every row saw only `pattern`. The ring is left on `following`."""
        moved_on = self._in_gap and following != pattern and self._switch_in_gap(following)
        while True:
            with self._camera.shot() as shot:
                self._check(shot)
                end_s = min(shot.end_s, shot.time_s + self._tail_s)
                if self._ring.light_during(shot.start_s, end_s) == pattern:
                    self._ring.show(following)  # first, since the next exposure will not wait
                    return self._keep(shot, pattern)
            # Going back would show a pattern twice, and so tell a screen what comes next.
            if moved_on and end_s >= self._ring.last_change.before_s:
                raise FramesLostError("a frame was dropped after the ring had moved on")

    def _switch_in_gap(self, following: Pattern) -> bool:
        """Switch after the first frame that has all of the present light, unless it is too late."""
        latest, period_s = self._latest, self._latest.exposure.period_s
        ahead = max(1, math.ceil((self._ring.last_change.after_s - latest.start_s) / period_s))
        opens_s = latest.time_s + ahead * period_s + self._tail_s
        closes_s = latest.start_s + (ahead + 1) * period_s - self._ring.switching_s
        if not opens_s < min(closes_s, self._deadline_s):
            return False
        time.sleep(max(opens_s + _AIM_SHARE * (closes_s - opens_s) - time.monotonic(), 0))
        if in_time := time.monotonic() <= closes_s:
            self._ring.show(following)
        return in_time

    def _check(self, shot: Shot) -> None:
        # The clock is checked too, in case the sensor's timestamps are on another.
        if not shot.time_s <= self._deadline_s or time.monotonic() > self._deadline_s + STALL_S:
            raise FramesLostError("too many frames in a row were dropped or mixed")
        if not shot.exposure.matches(self._first.exposure, _SAME_EXPOSURE):
            raise FramesLostError("the exposure changed")

    def _keep(self, shot: Shot, pattern: Pattern) -> Frame:
        # Frames drop silently, and a long gap would give a screen time to answer.
        self._latest, self._deadline_s = shot, shot.time_s + self._max_gap_s
        pixels = shot.read_rgb(self._region, levels=self._first.levels)
        time_s, gain, _ = self._first.exposure
        return Frame(pixels, pattern, shot.time_s, round(time_s * 1e6), gain)
