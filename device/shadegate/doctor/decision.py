"""The door's own camera loop, on whoever stands there. Nobody is identified or let in."""

import statistics
import threading
import time
from contextlib import closing

from shadegate.camera.assessment import Assessment, Assessor
from shadegate.camera.loop import CameraLoop
from shadegate.config import Config
from shadegate.doctor.findings import Finding
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring
from shadegate.liveness.verdict import Advice, Liveness

BURSTS = 3
PATIENCE_S = 20.0


class _Trial:
    def __init__(self, config: Config, camera: CameraSettings, assessor: Assessor) -> None:
        unrecorded = camera.model_copy(update={"record_to": None})
        self.watcher = CameraLoop(unrecorded, config.ring, assessor, assessor.finder, self)
        self.done = threading.Event()
        self.results: list[tuple[Liveness, float]] = []
        self.advice: Advice | None = None

    def may_attempt(self) -> bool:
        return not self.done.is_set()

    def hint(self, advice: Advice) -> None:
        self.advice = advice

    def ring_is_resting(self) -> None:
        pass

    def attempted(
        self, assessment: Assessment, captured_mono_s: float, final: bool, others_waiting: bool
    ) -> None:
        self.results.append((assessment.liveness, time.monotonic() - captured_mono_s))
        if len(self.results) == BURSTS:
            self.done.set()
        elif final:
            self.watcher.rearm()


def check_decision(
    config: Config, camera: CameraSettings, ring: Ring, assessor: Assessor
) -> Finding:
    trial = _Trial(config, camera, assessor)
    time_limit = threading.Timer(PATIENCE_S + BURSTS * config.ring.pause_s, trial.done.set)
    with closing(trial.watcher):
        trial.watcher.open(ring)
        time_limit.start()
        try:
            trial.watcher.run(trial.done)
        finally:
            time_limit.cancel()
    return _judge(trial, config.door.max_grant_age_s)


def _judge(trial: _Trial, max_grant_age_s: float) -> Finding:
    if not trial.results:
        summary = f"no burst was taken ({trial.advice or 'no face was found'})"
        return Finding("decision", "warn", summary, "face the camera from about 50 cm")
    reasons = [liveness.reason for liveness, _ in trial.results]
    # Only a live face goes through every model.
    ages_s = [age_s for liveness, age_s in trial.results if liveness.verdict == "live"]
    measured = {"reasons": reasons, "latencies_ms": [round(1e3 * age_s) for age_s in ages_s]}
    if not ages_s:
        summary = f"the face was never judged live ({', '.join(reasons)})"
        remedy = "keep still at about 50 cm, and see docs/hardware.md for the ring's size"
        return Finding("decision", "fail", summary, remedy, measured=measured)
    summary = (
        f"{len(ages_s)} of {len(reasons)} bursts were live, "
        f"{1e3 * statistics.median(ages_s):.0f} ms after their last exposure"
    )
    if max(ages_s) > max_grant_age_s / 2:  # the journal has yet to be written
        remedy = "grants may expire; cool the Pi, stop other programs or raise door.max_grant_age_s"
        return Finding("decision", "fail", summary, remedy, measured=measured)
    return Finding("decision", "pass", summary, measured=measured)
