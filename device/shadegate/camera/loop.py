"""The camera loop: wait for a face, flash it once, and tell the listener what was found."""

import logging
import math
import threading
import time
from contextlib import ExitStack, closing
from typing import Literal

from shadegate.arrays import Array
from shadegate.camera.assessment import Assessment, Assessor
from shadegate.camera.listener import Listener
from shadegate.camera.recorder import record
from shadegate.camera.tracking import Track, Tracker
from shadegate.camera.viewfinder import Sighting, Viewfinder, display
from shadegate.capture.auto_exposure import AutoExposure
from shadegate.capture.burst import Burst
from shadegate.capture.challenge import PLAIN_FLASH, new_challenge
from shadegate.capture.mains import FIRST_PROBE
from shadegate.capture.metering import FAR_M, Subject, highlight, middle_of, rate_of
from shadegate.capture.strobe import FramesLostError, take_burst
from shadegate.errors import ShadegateError
from shadegate.hardware.camera import Camera, CameraLostError, Shot
from shadegate.hardware.camera_raw import Region
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring, RingSettings
from shadegate.liveness.verdict import Advice, unsure
from shadegate.vision.faces import FaceFinder

log = logging.getLogger(__name__)

Health = Literal["starting", "ok", "camera_lost"]

LOOK_EVERY_S = 0.045
LINGERER_EVERY_S = 0.145  # once everybody in view has been judged
ANNOUNCING_S = 0.02  # left to the threads that carry a decision to the lock and the broker
WARY_S = 60.0  # after a lost burst, the ring waits for each frame before it moves on
REOPEN_PAUSE_S = 1.0
PATIENCE_S = 2.5  # for stillness and the exposure; after that the burst's own checks decide
HOLD_STILL_AFTER_S = 1.0
REPEAT_HINT_S = 3.0
COMPARE_EVERY_S = 0.5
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
        self._rearmed = threading.Event()
        self._opened = ExitStack()
        self._hinted: tuple[Advice | None, float] = None, -math.inf
        self._looked_s = self._compared_s = self._wary_until_s = -math.inf
        self.health: Health = "starting"

    def open(self, ring: Ring | None = None) -> None:
        """A caller that has flashed the ring already passes it on, so that its limits hold."""
        self._ring = ring or Ring(self._ring_settings)
        self._open_camera()

    def run(self, stop: threading.Event) -> None:
        """Watch until stopped. A lost camera is reopened; any other fault is raised."""
        try:
            while not stop.is_set():
                try:
                    self._watch(stop)
                except CameraLostError as error:
                    self._recover(error, stop)
        finally:
            self._ring.off()

    def rearm(self) -> None:
        """Judge the face in view once more. Any thread may call this."""
        self._rearmed.set()

    def close(self) -> None:
        self._opened.close()

    def _open_camera(self) -> None:
        self._camera = self._opened.enter_context(closing(Camera(self._settings, FIRST_PROBE)))
        self._opened.callback(self._ring.off)
        self._viewfinder = Viewfinder(self._camera, self._finder)
        self._auto_exposure = AutoExposure(self._camera, self._ring, self._settings)

    def _recover(self, error: Exception, stop: threading.Event) -> None:
        if self.health != "camera_lost":
            log.error("the camera is lost (%s); reopening it until it is back", error)
        self.health = "camera_lost"
        self.close()
        while not stop.wait(REOPEN_PAUSE_S):
            try:
                return self._open_camera()
            except ShadegateError as still_lost:
                log.debug("%s", still_lost)
        return None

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
        lingering = self._tracker.tracks and not self._tracker.awaiting
        return LINGERER_EVERY_S if lingering else LOOK_EVERY_S

    def _look(self, shot: Shot) -> Track | None:
        """Return the visitor, if it is time to flash them."""
        self._looked_s = shot.time_s
        if self._rearmed.is_set():
            self._rearmed.clear()
            for known in self._tracker.tracks:
                known.rearm()
        worth_it = self._tracker.tracks or self._viewfinder.wants_look(shot)
        if not (worth_it and (track := self._follow_faces(shot))):
            return None
        track.far |= track.sighting.distance_m > FAR_M
        exposed = self._auto_exposure.meter_face(shot, _subject(track, shot))
        if not track.judged:
            return track if self._is_time(track, exposed, shot.time_s) else None
        view = self._camera.view
        if shot.time_s - self._compared_s >= COMPARE_EVERY_S and track.sighting.is_inside(view):
            self._compared_s = shot.time_s
            self._compare(track, shot.develop(track.sighting.crop(view)))
        return None

    def _follow_faces(self, shot: Shot) -> Track | None:
        preview = self._viewfinder.preview(shot, self._auto_exposure.dim)
        nearest = self._tracker.update(self._viewfinder.sightings(preview), shot.time_s)
        self._auto_exposure.meter_darkness(shot, preview, occupied=bool(self._tracker.tracks))
        if not self._tracker.tracks:
            self._auto_exposure.meter_doorstep(shot, preview)
        return nearest

    def _is_time(self, track: Track, exposed: bool, now_s: float) -> bool:
        if not self._listener.may_attempt():
            track.waiting_since_s = None
            return False
        if advice := _framing_advice(track.sighting, self._camera.view):
            track.waiting_since_s = None
            self._hint(advice, now_s)
            return False
        if track.waiting_since_s is None:
            track.waiting_since_s = now_s
        waited_s = now_s - track.waiting_since_s
        if not track.steady and waited_s > HOLD_STILL_AFTER_S:
            self._hint("hold_still", now_s)
        return self._ring.ready() and ((track.steady and exposed) or waited_s > PATIENCE_S)

    def _hint(self, advice: Advice, now_s: float) -> None:
        last_advice, last_s = self._hinted
        if now_s - last_s >= (REPEAT_HINT_S if advice == last_advice else HOLD_STILL_AFTER_S):
            self._hinted = advice, now_s
            self._listener.hint(advice)

    def _attempt(self, track: Track, latest: Shot) -> None:
        try:
            burst = self._flash(track.sighting.crop(self._camera.view), latest)
        except (FramesLostError, CameraLostError) as error:
            log.warning("a burst was cut short: %s", error)
            self._wary_until_s = time.monotonic() + WARY_S
            self._report(track, Assessment(unsure("frames_lost"), None), time.monotonic())
            if isinstance(error, CameraLostError):
                raise
            return
        assessment = self._assessor.assess(burst)
        self._report(track, assessment, burst.frames[-1].time_s or latest.time_s)
        time.sleep(ANNOUNCING_S)
        self._learn_from(burst, assessment, track, latest)

    def _flash(self, region: Region, latest: Shot) -> Burst:
        challenge = PLAIN_FLASH if self._ring.plain else new_challenge()
        max_gap_s = self._settings.max_frame_gap_ms / 1e3
        in_gap = self._settings.switch_in_gap and time.monotonic() > self._wary_until_s
        return take_burst(self._camera, self._ring, challenge, region, latest, max_gap_s, in_gap)

    def _report(self, track: Track, assessment: Assessment, captured_mono_s: float) -> None:
        track.attempts += 1
        track.waiting_since_s = None
        out_of_retries = track.attempts > self._settings.retries
        track.judged = assessment.liveness.verdict != "unsure" or out_of_retries
        self._listener.attempted(assessment, captured_mono_s, track.judged)

    def _learn_from(self, burst: Burst, assessment: Assessment, track: Track, latest: Shot) -> None:
        """What can wait until the door has its answer."""
        flash_rate = self._auto_exposure.meter.learn(
            burst, latest.exposure, track.sighting.distance_m
        )
        too_noisy = assessment.liveness.reason == "too_noisy"
        track.faint_flash_rate = flash_rate if too_noisy and not track.judged else None
        if too_noisy and not track.far:
            self._auto_exposure.stop_hurrying(latest)
        if track.judged:
            self._compare(track, burst.frames[1].pixels)
        if self._settings.record_to:
            record(burst, self._settings.record_to)

    def _compare(self, track: Track, crop: Array) -> None:
        """Notice, without a flash, that another person has taken the judged visitor's place."""
        picture = display(crop, highlight(middle_of(crop)))
        for face in self._finder.find(picture)[:1]:
            track.compare(self._assessor.embedder.embed(picture, face))


def _subject(track: Track, shot: Shot) -> Subject:
    rate = rate_of(highlight(track.sighting.pixels), shot.exposure.product_s)
    return Subject(rate, track.sighting.distance_m, track.faint_flash_rate, track.far)


def _framing_advice(face: Sighting, view: Region) -> Advice | None:
    if face.distance_m > FARTHEST_M:
        return "come_closer"
    if face.distance_m < NEAREST_M:
        return "step_back"
    return None if face.is_inside(view) else "face_camera"
