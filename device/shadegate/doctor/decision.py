"""The door's own camera loop, on whoever stands there. Nobody is identified or let in."""

import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import closing

from shadegate.camera.assessment import Assessment, Assessor
from shadegate.camera.loop import CameraLoop
from shadegate.config import Config
from shadegate.doctor.findings import Finding, Status, skipped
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
) -> Iterator[Finding]:
    trial = _Trial(config, camera, assessor)
    time_limit = threading.Timer(PATIENCE_S + BURSTS * config.ring.pause_s, trial.done.set)
    with closing(trial.watcher):
        trial.watcher.open(ring)
        time_limit.start()
        try:
            trial.watcher.run(trial.done)
        finally:
            time_limit.cancel()
    yield _judge(trial, config.door.max_grant_age_s)
    seen = [liveness.eyes_seen for liveness, _ in trial.results if liveness.eyes_seen is not None]
    if seen:
        yield _judge_eyes(seen, config.door.eye_check)
    else:
        yield from skipped(["eyes"], "it needs a segmented ring and a face whose relief passes")


def _judge_eyes(seen: list[bool], is_on: bool) -> Finding:
    summary = f"the ring's reflection showed in an eye in {sum(seen)} of {len(seen)} bursts"
    measured = {"seen": seen}
    if 2 * sum(seen) <= len(seen):
        remedy = (
            "look at the lens from about 50 cm without glasses, and check its focus; "
            "else fit a wider or brighter ring (docs/hardware.md)"
        )
        status: Status = "fail" if is_on and not any(seen) else "warn"
        return Finding("eyes", status, summary, remedy, measured=measured)
    if not is_on:
        remedy = "set door.eye_check = true, or a painted bust can open this door"
        return Finding("eyes", "warn", summary, remedy, measured=measured)
    return Finding("eyes", "pass", summary, measured=measured)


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
