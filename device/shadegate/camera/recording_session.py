"""The door's own camera loop, saving the bursts of one person who has agreed to be recorded."""

import logging
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

from shadegate.camera.assessment import Assessment, Assessor, EarlyWork
from shadegate.camera.listener import cue_for
from shadegate.camera.loop import CameraLoop
from shadegate.camera.recorder import save_whole
from shadegate.capture.burst import Burst
from shadegate.config import Config
from shadegate.errors import ShadegateError
from shadegate.hardware.feedback import Cue
from shadegate.liveness.verdict import Advice, Liveness

log = logging.getLogger(__name__)

POSE_S = 2.0  # to read the advice and follow it
PATIENCE_S = 30.0  # then it ends, so that whoever comes by later is not recorded
MIN_FREE_BYTES = 1_000_000_000  # a door whose journal has no room admits nobody

# Of the face or of the attack. Bursts that are all alike teach a model little.
_POSES = (
    "a little nearer",
    "a little farther away",
    "turned slightly to one side",
    "turned slightly to the other side",
    "tilted slightly up",
    "tilted slightly down",
    "facing the camera",
)


class _KeepingAssessor(Assessor):
    burst: Burst | None = None

    def assess(self, burst: Burst, early: EarlyWork | None = None) -> Assessment:
        self.burst = burst
        return super().assess(burst, early)


class RecordingSession:
    """A listener that names nobody, and has no way to the lock."""

    def __init__(
        self,
        config: Config,
        folder: Path,
        cue: Callable[[Cue], None],
        on_saved: Callable[[Path, Liveness], None],
    ) -> None:
        self._door, self._folder, self._cue, self._on_saved = config.door, folder, cue, on_saved
        models = config.door.model_folder, config.door.liveness_folder, config.ring.plain
        self._assessor = assessor = _KeepingAssessor(*models, config.door.eye_check)
        camera = config.camera.model_copy(update={"record_to": None})
        self._loop = CameraLoop(camera, config.ring, assessor, assessor.finder, self)
        # Evenly, so that the ring's own limit never makes anyone wait most of a minute.
        self._pause_s = max(POSE_S, config.ring.pause_s, 60 / config.ring.max_bursts_per_minute)
        self._poses, self._over = cycle(_POSES), threading.Event()
        self.saved = 0

    def run(self, wanted: int) -> None:
        """Until that many bursts are saved, or nobody stands there."""
        self._wanted = wanted
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            self._require_room()
        with closing(self._loop):
            self._loop.open()
            log.info("face the camera from about 50 cm, and keep still while the ring flashes")
            self._await_pose(0.0)
            try:
                self._loop.run(self._over)
            finally:
                self._time_limit.cancel()

    def may_attempt(self) -> bool:
        return not self._over.is_set() and time.monotonic() >= self._posed_at_s

    def hint(self, advice: Advice) -> None:
        log.info("%s", advice.replace("_", " "))
        self._cue(cue_for(advice))

    def ring_is_resting(self) -> None:
        pass

    def attempted(
        self, assessment: Assessment, captured_mono_s: float, final: bool, others_waiting: bool
    ) -> None:
        """The verdict decides nothing: a model learns most from what it gets wrong."""
        burst, self._assessor.burst = self._assessor.burst, None
        if burst:  # there is none when frames were lost
            self._save(burst, assessment.liveness)
        self._loop.rearm()

    def _save(self, burst: Burst, liveness: Liveness) -> None:
        # Random too, since a Pi's clock jumps and several doors' folders get merged.
        name = f"{self._door.name}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        with self._writing():
            self._require_room()
            save_whole(burst, self._folder / name)
        self.saved += 1
        self._on_saved(self._folder / name, liveness)
        self._cue("show_face")
        self._time_limit.cancel()
        done = f"{self.saved} of {self._wanted} saved ({liveness.verdict}: {liveness.reason})"
        if self.saved == self._wanted:
            log.info("%s", done)
            self._over.set()
        else:
            log.info("%s; next, %s", done, next(self._poses))
            self._await_pose(self._pause_s)

    def _await_pose(self, pause_s: float) -> None:
        self._posed_at_s = time.monotonic() + pause_s
        self._time_limit = threading.Timer(pause_s + PATIENCE_S, self._over.set)
        self._time_limit.daemon = True
        self._time_limit.start()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"{self._folder} cannot be written ({error.strerror})"
            raise ShadegateError(f"{problem}; check --out and its owner") from error

    def _require_room(self) -> None:
        if shutil.disk_usage(self._folder).free < MIN_FREE_BYTES:
            raise ShadegateError(
                f"under {MIN_FREE_BYTES / 1e9:g} GB is free for {self._folder}, and a door needs "
                "room for its journal; fetch the recordings and delete them here"
            )
