"""Builds the door's parts, carries their events to the controller, and watches each loop."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import TypeVar

from shadegate.clock import Clock
from shadegate.config import Config
from shadegate.controller import events
from shadegate.controller.controller import Keys
from shadegate.devices import CameraDevice, CardDevice, PanelDevice
from shadegate.door import Door
from shadegate.errors import ShadegateError
from shadegate.identity.entry import embedder_entry
from shadegate.link.discovery import describe_door
from shadegate.link.link import Link
from shadegate.link.messages import Reply, Topics
from shadegate.link.sealing import SecretKey
from shadegate.link.settings import MqttSettings
from shadegate.notifier import SystemdNotifier
from shadegate.outputs.lock import LockProcess
from shadegate.parts import Part
from shadegate.roster_updater import RosterUpdater

log = logging.getLogger(__name__)

TICK_S = 0.2
STARTING_TICK_S = 0.02  # so that `state` says at once when the camera is watching
PATIENCE_S = 3.0
HUNG_AFTER_S = 30.0  # enough for a Pi to load its models, or for a name server to give up
ROSTER_HUNG_AFTER_S = 300.0

_Key = TypeVar("_Key")


class Daemon:
    """Nothing that is missing or damaged keeps it from starting."""

    def __init__(self, config: Config, lock: LockProcess) -> None:
        self._config, self._lock = config, lock
        self._queue: queue.SimpleQueue[tuple[events.Event, Future[Reply | None]]]
        self._queue = queue.SimpleQueue()
        self._parts: dict[str, Part] = {}
        self._lacks_key = False
        keys = Keys(
            self._read_key(
                lambda: SecretKey.read(config.roster.key_file) if config.roster else None
            ),
            self._read_key(config.commands.shared_key),
        )
        model_id = embedder_entry().id if config.door.uses_camera else None
        self._camera = CameraDevice(config, self.post, lambda: self.door.flashing)
        self._cards = config.cards and CardDevice(config, self.post)
        self._panel = PanelDevice(config, lock, self.post) if config.panel else None
        now = Clock(config.door.clock).now
        self.door: Door = Door(
            config, keys, model_id, lock, now, self._camera.judge_again, self._panel
        )
        self._roster = RosterUpdater(config, keys.door, model_id, self.post)
        self._link = config.mqtt and self._make_link(config.mqtt)

    def post(self, event: events.Event) -> Future[Reply | None]:
        """From any thread."""
        handled: Future[Reply | None] = Future()
        self._queue.put((event, handled))
        return handled

    def run(self, stopping: Callable[[], bool]) -> None:
        with ExitStack() as stack:
            stack.callback(self.door.close)
            self._start(stack)
            log.info("the door %s is running", self._config.door.name)
            self._serve(stopping)
            self._sign_off()

    def _serve(self, stopping: Callable[[], bool]) -> None:
        notifier = SystemdNotifier()
        while not stopping():
            devices = self._devices()
            self._require_heartbeats()
            self.door.tick(devices)
            if not devices.is_starting:  # or a deploy would pass a camera that is slow to fail
                notifier.report(self._faults())
            self._handle_events(STARTING_TICK_S if devices.is_starting else TICK_S)

    def _start(self, stack: ExitStack) -> None:
        """The roster and the switches come first, since every rule needs them."""
        self._roster.load()
        if report := self._lock.next_report(PATIENCE_S):
            self.post(events.LockChanged(*report))
        self._handle_events(0)
        loops: list[tuple[str, Callable[[threading.Event], None], float]] = [
            ("lock", self._follow_lock, PATIENCE_S + HUNG_AFTER_S),
            ("roster", self._roster.run, ROSTER_HUNG_AFTER_S),
        ]
        if self._link and self._config.mqtt:
            # A silent broker holds up each step of connecting for one keepalive.
            patience_s = 2 * HUNG_AFTER_S + 3 * self._config.mqtt.keepalive_s
            loops.append(("link", self._link.run, patience_s))
        if self._panel:
            loops.append(("panel", self._panel.panel.run, HUNG_AFTER_S))
        if self._cards:
            loops.append(("card reader", self._cards.run, HUNG_AFTER_S))
        if self._config.door.uses_camera:
            loops.append(("camera", self._camera.run, HUNG_AFTER_S))
        for name, loop, hung_after_s in loops:
            self._parts[name] = Part(name, loop, hung_after_s)
            stack.callback(self._parts[name].stop)

    def _handle_events(self, duration_s: float) -> None:
        """Those that are waiting, and those that come in this time."""
        end_s = time.monotonic() + duration_s
        waiting = self._queue.qsize()
        with suppress(queue.Empty):
            while (left_s := end_s - time.monotonic()) > 0 or waiting > 0:
                event, handled = self._queue.get(timeout=max(left_s, 0))
                handled.set_result(self.door.handle(event))
                waiting -= 1

    def _require_heartbeats(self) -> None:
        if self._parts["lock"].has_failed:
            raise ShadegateError("the lock's loop has ended; start the door again")
        for part in self._parts.values():
            part.require_heartbeat()

    def _sign_off(self) -> None:
        """The lock falls at once, rather than after a camera that may be slow to stop."""
        self.door.handle(events.Stopping())
        if self._panel:  # it may be in the middle of a frame, which the lock's loop sends
            self._parts["panel"].stop()
        self._parts["lock"].stop()
        self._lock.close()

    def _follow_lock(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if report := self._lock.next_report(TICK_S):
                self.post(events.LockChanged(*report))

    def _devices(self) -> events.Tick:
        camera = reader = panel = "unused"
        if part := self._parts.get("camera"):
            camera = "fault" if part.has_failed else self._camera.health
        if self._cards:
            reader = "reader_lost" if self._parts["card reader"].has_failed else self._cards.health
        if self._panel:
            panel = "panel_lost" if self._parts["panel"].has_failed else self._panel.panel.health
        return events.Tick(camera, reader, camera != "unused" and self._camera.needs_card, panel)

    def _faults(self) -> list[str]:
        """For `systemctl status`, and for a deploy, which undoes an upgrade that adds one."""
        state = self.door.outbox.state
        assert state  # every event leaves one
        others = {
            "broker": self._link and not self._link.is_online,
            "keys": self._lacks_key,
            "roster": state.roster_refusal == "unusable",
        }
        return [*state.health.faults(), *(name for name, failed in others.items() if failed)]

    def _read_key(self, read: Callable[[], _Key]) -> _Key | None:
        try:
            return read()
        except ShadegateError as error:
            log.error("%s; the door starts without that key", error)
            self._lacks_key = True
            return None

    def _make_link(self, mqtt: MqttSettings) -> Link:
        config, discovery = self._config, None
        topics = Topics(mqtt.prefix, config.door.name)
        if mqtt.home_assistant:
            has_contact = config.inputs.door_contact is not None
            discovery = describe_door(
                topics, mqtt.home_assistant_prefix, config.commands, has_contact, bool(config.relay)
            )
        on_roster = self._roster.offer if config.roster else None
        journal_file, outbox = config.door.journal_file, self.door.outbox
        return Link(mqtt, topics, discovery, journal_file, outbox, self._ask, on_roster)

    def _ask(self, payload: bytes, retained: bool) -> Reply | None:
        """The link waits for each answer, so that a flood of commands queues no card behind it."""
        with suppress(TimeoutError):  # the daemon is stopping, or its disk is very slow
            return self.post(events.CommandReceived(payload, retained)).result(PATIENCE_S)
        return None
