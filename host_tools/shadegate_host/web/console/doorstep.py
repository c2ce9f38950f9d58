"""The virtual door behind the page: started by the first visit, and stopped when left alone."""

import logging
import math
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from shadegate.errors import ShadegateError
from shadegate_host.demo.broker import LOOPBACK, embedded_broker, free_port
from shadegate_host.demo.cast import ENROLLED, Casting, public_portraits
from shadegate_host.demo.door import Address, Message, VirtualDoor
from shadegate_host.demo.views import scene_picture
from shadegate_host.virtual.conditions import Placed
from shadegate_host.web.console.examiner import Examiner, Json, data_url
from shadegate_host.web.console.visits import LIGHTS, Visit

log = logging.getLogger(__name__)

IDLE_S = 180  # the virtual camera costs processor time even with nobody there
SCENE_PX = 480

Tell = Callable[[Json | None], object]  # None ends a visit's events


class _Job(NamedTuple):
    visit: Visit
    tell: Tell


class Doorstep:
    def __init__(
        self, model_folder: Path, liveness_folder: Path | None, examiner: Examiner
    ) -> None:
        self._model_folder, self._liveness_folder = model_folder, liveness_folder
        self._examiner = examiner
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._occupied, self._closing = threading.Lock(), threading.Event()
        self._door: VirtualDoor | None = None
        self._thread = threading.Thread(target=self._serve, name="doorstep")
        self._thread.start()

    def begin(self, visit: Visit, tell: Tell) -> None:
        """`tell` is called from another thread."""
        if self._closing.is_set() or not self._occupied.acquire(blocking=False):
            raise HTTPException(409, "someone is at the virtual door; wait until they have left")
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
        self._tell, self._arrived_s, self._relay_changes_told = job.tell, math.inf, 0
        try:
            self._door = self._door or running.enter_context(self._started())
            self._receive(self._door, job.visit)
        except Exception as error:
            if not isinstance(error, ShadegateError):
                log.exception("the virtual door failed")
            job.tell({"event": "error", "text": str(error)})
            return False
        finally:
            self._occupied.release()
            job.tell(None)
        return True

    @contextmanager
    def _started(self) -> Iterator[VirtualDoor]:
        self._say("Starting the virtual Pi, its broker and the daemon")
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
        self._tell({"event": "decision", "decision": decision})
        if decision["detail"] != "frames_lost":
            burst = door.last_burst()
            found = self._examiner.submit(lambda: self._examiner.check_burst(burst)).result()
            self._tell({"event": "evidence", **found})
        door.await_relocking()
        self._tell_relay(door)

    @contextmanager
    def _placed(self, door: VirtualDoor, visit: Visit) -> Iterator[Placed]:
        staged = self._casting.stage(self._portraits[visit.visitor], visit.attack)
        self._tell({"event": "scene", "picture": data_url(scene_picture(staged), SCENE_PX)})
        placed = door.pi.prepare(staged)
        yield placed
        (door.pi.folder / placed.file).unlink()  # over ten megabytes a visit

    def _heard(self, message: Message) -> None:
        if self._door:
            self._tell_relay(self._door)
        self._tell({"event": "mqtt", **message._asdict()})

    def _tell_relay(self, door: VirtualDoor) -> None:
        """From the pin itself, and not from what the daemon says of it."""
        changes = door.relay_changes(self._arrived_s)
        for after_s, _, level in changes[self._relay_changes_told :]:
            lock = "unlocked" if level else "locked"
            self._tell({"event": "relay", "lock": lock, "after_s": round(after_s, 2)})
        self._relay_changes_told = len(changes)

    def _say(self, text: str) -> None:
        self._tell({"event": "progress", "text": text})
