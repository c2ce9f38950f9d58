"""Play visits at a virtual door, which the first visit starts, and which stops when left alone."""

import logging
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from shadegate.camera.assessment import judge_recording
from shadegate.errors import ShadegateError
from shadegate.liveness.model_folder import deployable_files
from shadegate.liveness.models import LivenessModels
from shadegate_host.demo.broker import LOOPBACK, embedded_broker, free_port
from shadegate_host.demo.cast import ENROLLED, Casting, public_portraits
from shadegate_host.demo.door import Address, Message, VirtualDoor
from shadegate_host.demo.views import scene_picture
from shadegate_host.virtual.conditions import Placed
from shadegate_host.web.console.evidence import evidence_of
from shadegate_host.web.console.outcome import door_outcome
from shadegate_host.web.console.pictures import data_url
from shadegate_host.web.console.visits import LIGHTS, Visit
from shadegate_host.web.console.worker import Worker

log = logging.getLogger(__name__)

IDLE_S = 180  # the virtual camera costs processor time even with nobody there
SCENE_PX = 480
BUSY = "another visitor, perhaps from another tab, is at the door; try again in a few seconds"
FAILED = "The virtual door stopped. Try again; the console's terminal shows the cause."

Event = dict[str, Any]
Tell = Callable[[Event | None], object]  # None ends a visit's events


class _Job(NamedTuple):
    visit: Visit
    tell: Tell


class VisitRunner:
    def __init__(self, model_folder: Path, liveness_folder: Path | None, worker: Worker) -> None:
        self._model_folder, self._liveness_folder = model_folder, liveness_folder
        self._worker, self._models = worker, LivenessModels(liveness_folder)
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._occupied, self._closing = threading.Lock(), threading.Event()
        self._door: VirtualDoor | None = None
        self._thread = threading.Thread(target=self._serve, name="visits")
        self._thread.start()

    def begin(self, visit: Visit, tell: Tell) -> None:
        """`tell` is called from another thread."""
        if self._liveness_folder:
            try:
                deployable_files(self._liveness_folder)
            except ShadegateError as error:
                raise HTTPException(409, str(error)) from None
        if self._closing.is_set() or not self._occupied.acquire(blocking=False):
            raise HTTPException(409, BUSY)
        self._jobs.put(_Job(visit, tell))

    def close(self) -> None:
        self._closing.set()
        self._jobs.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while job := self._jobs.get():
            try:
                self._run_door(job)
            except Exception:  # or every later visit would wait for ever
                log.exception("the virtual door did not stop cleanly")
            self._door = None

    def _run_door(self, first: _Job) -> None:
        """Play visits until nobody comes. After a fault the next one gets a new door."""
        job: _Job | None = first
        with ExitStack() as running:
            while job and self._play(job, running):
                job = self._next_job()

    def _next_job(self) -> _Job | None:
        try:
            if job := self._jobs.get(timeout=IDLE_S):
                return job
            self._jobs.put(None)  # for `_serve` too
        except queue.Empty:
            log.info("stopping the virtual door until the next visit")
        return None

    def _play(self, job: _Job, running: ExitStack) -> bool:
        self._tell, self._relay_changes_told = job.tell, 0
        self._arrived_s: float | None = None
        job.tell({"event": "visit", **job.visit.titles})
        try:
            self._door = self._door or running.enter_context(self._started())
            self._receive(self._door, job.visit)
        except Exception as error:
            log.error("%s", error, exc_info=not isinstance(error, ShadegateError))
            job.tell({"event": "error", "text": FAILED})
            return False
        finally:
            self._occupied.release()
            job.tell(None)
        return True

    @contextmanager
    def _started(self) -> Iterator[VirtualDoor]:
        self._say("Starting the virtual door")
        self._casting, self._portraits = Casting(self._model_folder), public_portraits()
        roster = self._casting.roster({ENROLLED: self._portraits[ENROLLED]})
        broker = Address(LOOPBACK, free_port())
        with (
            tempfile.TemporaryDirectory(prefix="shadegate-") as folder,
            embedded_broker(broker.port),
        ):
            door = VirtualDoor(Path(folder), self._heard, self._closing)
            door.install(broker, self._model_folder, roster, self._liveness_folder)
            with door.running():
                yield door

    def _receive(self, door: VirtualDoor, visit: Visit) -> None:
        self._say("Setting the scene")
        door.pi.change(**LIGHTS[visit.light].conditions)
        with self._placed(door, visit) as placed:
            door.await_empty_doorstep()
            self._say("The door looks, and flashes its ring")
            self._arrived_s = time.monotonic()
            decision = door.visit(placed)[-1]
            door.leave()
        self._tell({"event": "decision", **door_outcome(decision, visit)})
        if decision["detail"] != "frames_lost":
            burst = door.last_burst()
            liveness = self._worker.submit(lambda: judge_recording(burst, self._models)).result()
            self._tell({"event": "evidence", **evidence_of(burst, liveness)})
        door.await_relocking()
        self._tell_relay()

    @contextmanager
    def _placed(self, door: VirtualDoor, visit: Visit) -> Iterator[Placed]:
        staged = self._casting.stage(self._portraits[visit.visitor], visit.attack)
        self._tell({"event": "scene", "picture": data_url(scene_picture(staged), SCENE_PX)})
        placed = door.pi.prepare(staged)
        yield placed
        (door.pi.folder / placed.file).unlink()  # over ten megabytes a visit

    def _heard(self, message: Message) -> None:
        """What the door published before this visitor arrived is not about this visitor."""
        if self._arrived_s:
            self._tell_relay()
            self._tell({"event": "mqtt", **message._asdict()})

    def _tell_relay(self) -> None:
        """From the pin itself, and not from what the daemon says of it."""
        assert self._door and self._arrived_s
        changes = self._door.relay_changes(self._arrived_s)
        for after_s, _, level in changes[self._relay_changes_told :]:
            lock = "unlocked" if level else "locked"
            self._tell({"event": "relay", "lock": lock, "after_s": round(after_s, 2)})
        self._relay_changes_told = len(changes)

    def _say(self, text: str) -> None:
        self._tell({"event": "progress", "text": text})
