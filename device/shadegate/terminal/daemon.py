"""Starts the door's loops, keeps them running, and stops them in a safe order."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from shadegate.camera.assessment import Assessor
from shadegate.camera.loop import CameraLoop
from shadegate.clock import Clock
from shadegate.config import Config
from shadegate.errors import ShadegateError
from shadegate.hardware.card_reader import CardReader
from shadegate.link.discovery import describe_door
from shadegate.link.link import Link
from shadegate.link.messages import Topics
from shadegate.link.settings import MqttSettings
from shadegate.notifier import SystemdNotifier
from shadegate.outputs.lock import LockProcess
from shadegate.store.journal import Journal
from shadegate.terminal.command_desk import CommandDesk
from shadegate.terminal.door import Door
from shadegate.terminal.entrance import Entrance
from shadegate.terminal.logbook import Logbook
from shadegate.terminal.roster_keeper import RosterKeeper

log = logging.getLogger(__name__)

TICK_S = 0.2
STARTING_TICK_S = 0.02  # so that `state` says at once when the camera is watching
FAULT_PAUSE_S = 3.0
PATIENCE_S = 3.0


class Daemon:
    def __init__(self, config: Config, lock: LockProcess, stack: ExitStack) -> None:
        """Open everything, or say what is wrong. `stack` closes it all in the reverse order."""
        self._config, self._lock, self._stack = config, lock, stack
        self._threads: list[threading.Thread] = []
        self._camera_fault_until_s = 0.0
        journal = Journal(config.door.journal_file, config.door.name, config.door.journal_events)
        self._door = Door(config, self._lock, Logbook(journal), Clock(config.door.clock))
        self._entrance = Entrance(self._door)
        self._reader = config.cards and CardReader(config.cards, self._entrance.card_shown)
        assessor = self._load_models() if config.door.uses_camera else None
        self._roster = RosterKeeper(self._door, assessor.embedder.model_id if assessor else None)
        self._watcher = assessor and self._open_watcher(assessor)
        self._door.devices = self._devices()
        self._link = config.mqtt and self._make_link(config.mqtt)

    def run(self, stopping: Callable[[], bool]) -> None:
        # The lock's first report, so that the switches are known to every rule.
        self._tick(PATIENCE_S)
        if self._link:
            self._start("link", self._link.run)
        if self._reader:
            self._start("card reader", self._reader.run)
        if self._watcher:
            self._start("camera", self._watch)
        # The lock falls at once, rather than after a camera that may be slow to stop.
        self._stack.callback(self._sign_off)
        log.info("the door %s is running", self._config.door.name)
        supervisor = SystemdNotifier()
        while not stopping():
            self._tick(STARTING_TICK_S if self._door.devices["camera"] == "starting" else TICK_S)
            supervisor.report(self._faults())

    def _tick(self, timeout_s: float) -> None:
        report = self._lock.next_report(timeout_s)
        self._roster.refresh()
        with self._door.turn() as now:
            if report:
                self._door.follow_lock(report, now)
            self._entrance.expire_claim(now)
            self._door.obey_local_request(now)
            self._door.devices = self._devices()
        for thread in self._threads:
            if not thread.is_alive():
                raise ShadegateError(f"the {thread.name} thread has failed; start the door again")

    def _faults(self) -> list[str]:
        state = self._door.outbox.state
        assert state  # every turn leaves one
        faults = list(state.health.faults())
        return [*faults, "broker"] if self._link and not self._link.is_online else faults

    def _devices(self) -> dict[str, str]:
        camera = self._watcher.health if self._watcher else "unused"
        return {
            "camera": "fault" if time.monotonic() < self._camera_fault_until_s else camera,
            "card_reader": self._reader.health if self._reader else "unused",
        }

    def _watch(self, stop: threading.Event) -> None:
        assert self._watcher
        while not stop.is_set():
            try:
                self._watcher.run(stop)
            except Exception:
                log.exception("the camera loop failed and starts again; cards and the exit work on")
                # Past the pause, so that a fault that keeps returning never shows as health.
                self._camera_fault_until_s = time.monotonic() + 3 * FAULT_PAUSE_S
                self._entrance.camera_failed()
                stop.wait(FAULT_PAUSE_S)

    def _load_models(self) -> Assessor:
        config = self._config
        assessor = Assessor(
            config.door.model_folder, config.door.liveness_folder, config.ring.plain
        )
        if assessor.needs_card:
            config.require_card_reader()
            self._door.ring_needs_card = True
            log.warning(
                "a face alone will not open this door: its ring is plain, and its liveness models "
                "were not validated on site (docs/recording.md)"
            )
        return assessor

    def _open_watcher(self, assessor: Assessor) -> CameraLoop:
        config = self._config
        watcher = CameraLoop(config.camera, config.ring, assessor, assessor.finder, self._entrance)
        self._stack.callback(watcher.close)
        watcher.open()
        self._entrance.look_again = watcher.rearm
        return watcher

    def _make_link(self, mqtt: MqttSettings) -> Link:
        config, discovery = self._config, None
        topics = Topics(mqtt.prefix, config.door.name)
        if mqtt.home_assistant:
            has_contact = config.inputs.door_contact is not None
            discovery = describe_door(
                topics, mqtt.home_assistant_prefix, config.commands, has_contact
            )
        journal = Journal(config.door.journal_file, config.door.name)  # the link's own connection
        desk = CommandDesk(self._door, config.commands)
        on_roster = self._roster.receiver(config.commands)
        return Link(mqtt, topics, discovery, journal, self._door.outbox, desk.receive, on_roster)

    def _start(self, name: str, loop: Callable[[threading.Event], None]) -> None:
        stop = threading.Event()
        thread = threading.Thread(target=loop, args=(stop,), name=name, daemon=True)
        thread.start()
        self._threads.append(thread)
        self._stack.callback(thread.join, PATIENCE_S)
        self._stack.callback(stop.set)

    def _sign_off(self) -> None:
        with self._door.turn() as now:
            self._door.stop(now)
