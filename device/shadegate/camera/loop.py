"""The camera loop: flash each face that presents itself, once, and report what was found."""

import logging
import math
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Literal

from shadegate.arrays import Array, Floats
from shadegate.camera.assessment import Assessment, Assessor, EarlyWork
from shadegate.camera.listener import Listener
from shadegate.camera.recorder import record
from shadegate.camera.tracking import Track, Tracker
from shadegate.camera.viewfinder import JUDGED_IN_BOXES, Sighting, Viewfinder, display, is_facing
from shadegate.capture.auto_exposure import AutoExposure
from shadegate.capture.burst import Burst
from shadegate.capture.challenge import PLAIN_FLASH, new_challenge
from shadegate.capture.mains import FIRST_PROBE
from shadegate.capture.metering import Subject, highlight, middle_of, rate_of
from shadegate.capture.pace import Pace
from shadegate.capture.strobe import FramesLostError, Quick, Strobe
from shadegate.errors import ShadegateError
from shadegate.hardware.camera import Camera, CameraLostError, Shot
from shadegate.hardware.camera_raw import Region
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring, RingSettings
from shadegate.liveness.canvas import binned
from shadegate.liveness.verdict import Advice, unsure
from shadegate.vision.faces import Face, FaceFinder

log = logging.getLogger(__name__)

Health = Literal["starting", "ok", "camera_lost"]

LOOK_EVERY_S = 0.028
DOORSTEP_EVERY_S = 0.048  # while it is empty. A visitor is first seen well out of range
LINGERER_EVERY_S = 0.145  # once everybody in view has been judged
ANNOUNCING_S = 0.02  # left to the threads that carry a decision to the lock and the broker
TIMED_BURST_FRAMES = 14  # with some to spare
LOOKED_AT_PX = 216  # a larger crop is binned, since the face models would shrink it anyway
REOPEN_PAUSE_S = 1.0
PATIENCE_S = 2.5  # for stillness and the exposure; after that the burst's own checks decide
HOLD_STILL_AFTER_S = 1.0
REPEAT_HINT_S = 3.0
NOTICEABLE_WAIT_S = 1.0
NEAREST_M, FARTHEST_M = 0.3, 1.0  # the working range, with room for small and large faces


class CameraLoop:
    def __init__(
        self,
        camera_settings: CameraSettings,
        ring_settings: RingSettings,
        assessor: Assessor,
        finder: FaceFinder,
        listener: Listener,
    ) -> None:
        self._settings, self._ring_settings = camera_settings, ring_settings
        self._assessor, self._finder, self._listener = assessor, finder, listener
        self._tracker = Tracker()
        self._pace = Pace(camera_settings)
        self._rearmings: deque[bool] = deque(maxlen=2)
        self._given_ring: Ring | None = None
        self._is_open = False
        self._opened = ExitStack()
        self._hinted: tuple[Advice | None, float] = None, -math.inf
        self._looked_s = -math.inf
        self.health: Health = "starting"

    def open(self, ring: Ring | None = None) -> None:
        """A caller that has flashed the ring already passes it on, so that its limits hold."""
        self._given_ring = ring
        self._open_camera()

    def run(self, stop: threading.Event) -> None:
        """Watch until stopped. A lost camera is awaited; any other fault is raised."""
        ring = self._ring
        try:
            while not stop.is_set():
                if not (self._is_open or self._try_opening()):
                    stop.wait(REOPEN_PAUSE_S)
                    continue
                try:
                    self._watch(stop)
                except CameraLostError as error:
                    self._lose_camera(error)
                    stop.wait(REOPEN_PAUSE_S)
        finally:
            ring.off()

    def rearm(self, wanted: bool = True) -> None:
        """Give every face in view another turn, or take that back. Any thread may call this."""
        self._rearmings.append(wanted)

    def close(self) -> None:
        self._is_open = False
        self._opened.close()

    @cached_property
    def _ring(self) -> Ring:
        return self._given_ring or Ring(self._ring_settings)

    def _open_camera(self) -> None:
        ring = self._ring
        self._camera = self._opened.enter_context(closing(Camera(self._settings, FIRST_PROBE)))
        self._opened.callback(ring.off)
        self._viewfinder = Viewfinder(self._camera, self._finder)
        self._auto_exposure = AutoExposure(self._camera, ring, self._settings, self._pace)
        self._worker = self._opened.enter_context(ThreadPoolExecutor(1, "early work"))
        self._is_open = True

    def _try_opening(self) -> bool:
        try:
            self._open_camera()
        except ShadegateError as error:
            self._lose_camera(error)
        return self._is_open

    def _lose_camera(self, error: Exception) -> None:
        if self.health != "camera_lost":
            log.error("the camera is lost (%s); reopening it until it is back", error)
        self.health = "camera_lost"
        self.close()

    def _watch(self, stop: threading.Event) -> None:
        self._auto_exposure.measure_mains_if_due()
        if self.health == "camera_lost":
            log.info("the camera is back")
        self.health = "ok"
        pause_s = 0.0
        while not stop.wait(pause_s):
            with self._camera.shot() as shot:
                if 0 < shot.time_s - self._looked_s < self._look_every_s:
                    pause_s = 0  # the frame that was due is late, and this is an older one
                    continue
                visitor = self._look(shot)
            if visitor:
                self._attempt(visitor, shot)
            if not self._tracker.tracks:
                self._auto_exposure.measure_mains_if_due()
            pause_s = self._camera.wait_s(shot, self._look_every_s)

    @property
    def _look_every_s(self) -> float:
        if not (tracks := self._tracker.tracks):
            return DOORSTEP_EVERY_S
        lingering = not any(track.awaiting or track.in_doubt for track in tracks)
        return LINGERER_EVERY_S if lingering else LOOK_EVERY_S

    def _look(self, shot: Shot) -> Track | None:
        """Return the visitor whose turn it is, if it is time to flash them."""
        self._looked_s = shot.time_s
        while self._rearmings:
            wanted = self._rearmings.popleft()
            for known in self._tracker.tracks:
                known.ask_again(wanted)
        worth_it = self._tracker.tracks or self._viewfinder.wants_look(shot)
        if not (worth_it and (seen := self._follow_faces(shot))):
            return None
        self._check_faces(seen, shot)
        queue = self._presenting()
        for track in seen:
            if track not in queue[:1]:
                track.stop_waiting()
        exposed = self._auto_exposure.meter_face(shot, _subject((queue or seen)[0], shot))
        if queue:
            return queue[0] if self._is_time(queue[0], exposed, shot.time_s) else None
        self._guide(seen, shot.time_s)
        return None

    def _follow_faces(self, shot: Shot) -> list[Track]:
        preview = self._viewfinder.preview(shot, self._auto_exposure.dim)
        seen = self._tracker.update(self._viewfinder.sightings(preview), shot.time_s)
        self._auto_exposure.meter_darkness(shot, preview, occupied=bool(self._tracker.tracks))
        if not self._tracker.tracks:
            self._auto_exposure.meter_doorstep(shot, preview)
        return seen

    def _check_faces(self, seen: list[Track], shot: Shot) -> None:
        """Without a flash: who faces the camera, and who has taken a judged visitor's place."""
        view, now_s = self._camera.view, shot.time_s
        in_range = [track for track in seen if not _framing_advice(track.sighting, view)]
        for track in in_range:
            if track.pose_is_due(now_s):
                _, face = self._find_face(shot.read_rgb(track.sighting.crop(view)))
                # Too dim a face shows no pose, and the flash is what will light it.
                track.note_pose(is_facing(face) if face else self._auto_exposure.dim, now_s)
        judged = [track for track in in_range if not track.awaiting]
        due = min(judged, key=Track.comparison_due_s, default=None)
        if due and due.comparison_due_s() <= now_s:
            due.compare(self._likeness(shot.read_rgb(due.sighting.crop(view))), now_s)

    def _presenting(self) -> list[Track]:
        """Those who await a turn, in range and facing the camera. Retries come last."""
        view = self._camera.view
        ready = [
            track
            for track in self._tracker.tracks
            if track.awaiting and track.facing and track.missing_since_s is None
            if not _framing_advice(track.sighting, view)
        ]
        return sorted(ready, key=lambda track: (track.attempts, track.was_spoof))

    def _guide(self, seen: list[Track], now_s: float) -> None:
        """Someone who has stopped out of range is told so."""
        stopped = next((track for track in seen if track.awaiting and track.steady), None)
        advice = stopped and _framing_advice(stopped.sighting, self._camera.view)
        if advice and self._listener.may_attempt():
            self._hint(advice, now_s)

    def _is_time(self, track: Track, exposed: bool, now_s: float) -> bool:
        if not self._listener.may_attempt():
            track.stop_waiting()
            return False
        waited_s = track.waited_s(now_s)
        if not track.steady and waited_s > HOLD_STILL_AFTER_S:
            self._hint("hold_still", now_s)
        if self._ring.wait_s() > NOTICEABLE_WAIT_S:
            self._listener.ring_is_resting()
        return self._ring.ready() and ((track.steady and exposed) or waited_s > PATIENCE_S)

    def _hint(self, advice: Advice, now_s: float) -> None:
        last_advice, last_s = self._hinted
        if now_s - last_s >= (REPEAT_HINT_S if advice == last_advice else HOLD_STILL_AFTER_S):
            self._hinted = advice, now_s
            self._listener.hint(advice)

    def _attempt(self, track: Track, latest: Shot) -> None:
        strobe = self._strobe(track.sighting, latest)
        try:
            burst, assessment = self._flash_and_assess(strobe)
        except (FramesLostError, CameraLostError) as error:
            log.warning("a burst was cut short: %s", error)
            self._pace.note_lost_burst()
            self._report(track, Assessment(unsure("frames_lost"), None), time.monotonic())
            if isinstance(error, CameraLostError):
                raise
            return
        self._report(track, assessment, burst.frames[-1].time_s or latest.time_s)
        time.sleep(ANNOUNCING_S)
        if timing := strobe.timing():
            self._pace.note_timing(timing, self._camera.limits.readout_s)
        else:
            # The eyes are read only once the light's order is right, which vouches for the timing.
            liveness = assessment.liveness
            self._pace.note_burst(liveness.verdict == "live" or liveness.eyes_seen is False)
        self._learn_from(burst, assessment, track, latest)

    def _strobe(self, face: Sighting, latest: Shot) -> Strobe:
        view, readout_s = self._camera.view, self._pace.readout_s
        quick = None if readout_s is None else Quick(face.crop(view, JUDGED_IN_BOXES), readout_s)
        has_time = TIMED_BURST_FRAMES * latest.exposure.period_s <= self._ring_settings.max_on_s
        timed = has_time and self._pace.wants_timing(latest.exposure)
        max_gap_s = self._settings.max_frame_gap_ms / 1e3
        return Strobe(self._camera, self._ring, face.crop(view), latest, max_gap_s, quick, timed)

    def _flash_and_assess(self, strobe: Strobe) -> tuple[Burst, Assessment]:
        """Most of the work is done while the last frame is on its way.

        That has a thread of its own, so that a slow Pi still takes the frame on time.
        """
        challenge = PLAIN_FLASH if self._ring.plain else new_challenge()
        begun: list[Future[EarlyWork]] = []
        try:
            burst = strobe.take_burst(
                challenge,
                lambda opening: begun.append(self._worker.submit(self._assessor.begin, opening)),
            )
        finally:
            wait(begun)  # the models serve one thread at a time
        return burst, self._assessor.assess(burst, begun[0].result())

    def _report(self, track: Track, assessment: Assessment, captured_mono_s: float) -> None:
        final = track.note_verdict(assessment.liveness.verdict, self._settings.retries)
        others_waiting = any(other is not track for other in self._presenting())
        self._listener.attempted(assessment, captured_mono_s, final, others_waiting)

    def _learn_from(self, burst: Burst, assessment: Assessment, track: Track, latest: Shot) -> None:
        """What can wait until the door has its answer."""
        flash_rate = self._auto_exposure.meter.learn(
            burst, latest.exposure, track.sighting.distance_m
        )
        too_noisy = assessment.liveness.reason == "too_noisy"
        track.note_faint_flash(flash_rate if too_noisy else None)
        if not track.awaiting:
            track.compare(self._likeness(burst.frames[1].pixels), latest.time_s)
        if self._settings.record_to:
            record(burst, self._settings.record_to)

    def _find_face(self, crop: Array) -> tuple[Array, Face | None]:
        crop = binned(crop, max(1, len(crop) // LOOKED_AT_PX))
        picture = display(crop, highlight(middle_of(crop)))
        return picture, self._finder.find_central(picture)

    def _likeness(self, crop: Array) -> Floats | None:
        """None of a face that has turned away, which would look like someone else."""
        picture, face = self._find_face(crop)
        return self._assessor.embedder.embed(picture, face) if face and is_facing(face) else None


def _subject(track: Track, shot: Shot) -> Subject:
    rate = rate_of(highlight(track.sighting.pixels), shot.exposure.product_s)
    return Subject(rate, track.sighting.distance_m, track.faint_flash_rate)


def _framing_advice(face: Sighting, view: Region) -> Advice | None:
    if face.distance_m > FARTHEST_M:
        return "come_closer"
    if face.distance_m < NEAREST_M:
        return "step_back"
    return None if face.is_inside(view) else "face_camera"
