"""Take a burst: one frame for each pattern of a challenge, lit by that pattern alone.

The ring moves on once a frame has been delivered, or sooner: in the gap that is predicted between
that frame's exposure and the next. Either way a label comes from the ring's log and the frame's
own timestamp, never from a prediction.
"""

import math
import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shadegate.capture.burst import Burst, Frame
from shadegate.capture.challenge import Challenge
from shadegate.capture.timing import Edge, Picture, Timing, crossings_of, fit_timing
from shadegate.hardware.camera import STALL_S, Camera, Shot
from shadegate.hardware.camera_raw import Region
from shadegate.hardware.ring import LightChange, Ring, RingLimitError
from shadegate.segments import UNLIT, WHOLE_RING, Pattern

_SAME_EXPOSURE = 0.002
# How far into the gap to aim. Too early spoils the frame that was wanted; too late, only the next.
_AIM_SHARE = 0.35


class FramesLostError(Exception):
    """The burst could not be completed in time."""


class Quick(NamedTuple):
    """What the quick burst needs. It switches the ring while no row of the face is exposed."""

    face: Region
    readout_s: float  # as timed, from the sensor's first row to its last


class Strobe:
    """For one burst, which keeps the latest shot's exposure and white balance throughout."""

    def __init__(
        self,
        camera: Camera,
        ring: Ring,
        region: Region,
        latest: Shot,
        max_gap_s: float,
        quick: Quick | None = None,
        timed: bool = False,
    ) -> None:
        self._camera, self._ring, self._region = camera, ring, region
        self._first = self._latest = latest
        self._max_gap_s, self._in_gap, self._timed = max_gap_s, quick is not None, timed
        self._deadline_s = time.monotonic() + max_gap_s
        # The rows that matter start this long after the sensor's first, and end within the tail.
        self._head_s = camera.layout.rows_of(quick.face)[0] * quick.readout_s if quick else 0.0
        self._tail_s = camera.tail_s(quick.face if quick else camera.view)
        self._frames: list[Frame] = []
        self._mixed: dict[int, tuple[LightChange, Frame]] = {}  # by the frame before each

    def take_burst(
        self, challenge: Challenge, on_opening: Callable[[Burst], object] = lambda _: None
    ) -> Burst:
        """`on_opening` gets all frames but the last, once the ring is dark. It must not block."""
        if WHOLE_RING in challenge and not self._ring.plain:
            raise ValueError("a ring with segments must not fall back on a plain flash")
        try:
            with self._ring.burst():
                self._ring.show(challenge[0])
                for pattern, following in pairwise(challenge):
                    if self._timed and UNLIT in (pattern, following):
                        self._take(pattern, pattern)
                        self._switch_in_mid_exposure(following)
                    else:
                        self._take(pattern, following)
                on_opening(Burst(tuple(self._frames)))
                self._take(challenge[-1], UNLIT)
        except RingLimitError as error:
            raise FramesLostError(error) from None
        return Burst(tuple(self._frames))

    def timing(self) -> Timing | None:
        """Of a timed burst, if its spoilt frames caught the ring both going on and going off."""
        exposure_s = self._first.exposure.time_s
        crossings = [each for edge in self._edges() for each in crossings_of(edge, exposure_s)]
        if len(crossings) < 2 or not all(each.is_clear for each in crossings):
            return None
        return fit_timing(crossings, self._camera.limits.readout_s)

    def _edges(self) -> list[Edge]:
        layout = self._camera.layout

        def unturned(frame: Frame) -> list[Picture]:
            return [Picture(frame.time_s or 0.0, np.rot90(frame.pixels, layout.rotation // 90))]

        rows, edges = layout.rows_of(self._region), []
        for index, (switch, mixed) in self._mixed.items():
            before, after = self._frames[index : index + 2]
            edges.append(Edge(switch, unturned(before), unturned(mixed), unturned(after), rows))
        return [edge for edge in edges if edge.was_prompt(self._ring.switching_s)]

    def _take(self, pattern: Pattern, following: Pattern) -> None:
        """Keep the next frame that saw only `pattern`, and move on to `following`."""
        moved_on = self._in_gap and following != pattern and self._switch_in_gap(following)
        while True:
            with self._camera.shot() as shot:
                self._check(shot)
                end_s = min(shot.end_s, shot.time_s + self._tail_s)
                if self._ring.light_during(shot.start_s + self._head_s, end_s) == pattern:
                    self._ring.show(following)  # first, since the next exposure will not wait
                    # Frames drop silently, and a long gap would give a screen time to answer.
                    self._latest, self._deadline_s = shot, shot.time_s + self._max_gap_s
                    self._frames.append(self._read(shot, pattern))
                    return
            # Going back would show a pattern twice, and so tell a screen what comes next.
            if moved_on and end_s >= self._ring.last_change.before_s:
                raise FramesLostError("a frame was dropped after the ring had moved on")

    def _switch_in_mid_exposure(self, following: Pattern) -> None:
        """Spoil the next frame on purpose. It is kept for timing, and never for the verdict."""
        exposure_s, _, period_s = self._latest.exposure
        middle_row = sum(self._camera.layout.rows_of(self._region)) / 2
        row_ends_s = self._latest.time_s + period_s + middle_row * self._camera.limits.readout_s
        time.sleep(max(row_ends_s - exposure_s / 2 - time.monotonic(), 0))
        self._ring.show(following)
        switch = self._ring.last_change
        with self._camera.shot() as shot:
            self._check(shot)
            if shot.start_s < switch.before_s < shot.end_s:
                self._mixed[len(self._frames) - 1] = switch, self._read(shot, following)

    def _switch_in_gap(self, following: Pattern) -> bool:
        """Switch after the first frame that has all of the present light, unless it is too late."""
        latest, period_s = self._latest, self._latest.exposure.period_s
        start_s = latest.start_s + self._head_s
        ahead = max(1, math.ceil((self._ring.last_change.after_s - start_s) / period_s))
        opens_s = latest.time_s + ahead * period_s + self._tail_s
        closes_s = start_s + (ahead + 1) * period_s - self._ring.switching_s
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

    def _read(self, shot: Shot, pattern: Pattern) -> Frame:
        pixels = shot.read_rgb(self._region, levels=self._first.levels)
        time_s, gain, _ = self._first.exposure
        return Frame(pixels, pattern, shot.time_s, round(time_s * 1e6), gain)
