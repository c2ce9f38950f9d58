"""The lock's own loop, in a process of its own.

It shares no interpreter lock with the camera, the models, the disk or the network, and never
writes to a file or a log. When the daemon dies, even by SIGKILL, it locks the door and ends.
Wiegand frames are sent from here too, since nothing in this process holds them up.
"""

import math
import multiprocessing
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple

from shadegate.access.lock import DEBOUNCE_S, LockMachine, LockStatus, Switches
from shadegate.access.terms import Standing
from shadegate.config import Config
from shadegate.dispatch import STOP_SIGNALS
from shadegate.errors import ShadegateError
from shadegate.hardware.feedback import Cue, Feedback
from shadegate.hardware.relay import Relay
from shadegate.hardware.switches import Switch
from shadegate.hardware.wiegand import WiegandSender
from shadegate.notifier import SystemdNotifier

BUSY_PERIOD_S, IDLE_PERIOD_S = 0.005, 0.025  # the second sets much of an idle door's work
STOP_S = 2.0
STANDING_LEASE_S = 3.0  # a door stands unlocked for this long after the daemon last said so
DAEMON_SILENCE_S = 5.0  # then the watchdog goes unfed, and systemd restarts the door


class Report(NamedTuple):
    status: LockStatus
    mono_s: float


class LockProcess:
    """The daemon's handle on the loop. Make it before any thread starts or any pin is claimed."""

    def __init__(self, config: Config) -> None:
        self._relay_settings = config.relay
        self._status: LockStatus | None = None
        self._pipe, far_end = multiprocessing.Pipe()
        self._ordering = threading.Lock()  # the panel's thread gives orders too
        self._frame_results, results_far_end = multiprocessing.Pipe(duplex=False)
        self._process = multiprocessing.get_context("fork").Process(
            target=_main, args=(config, far_end, self._pipe, results_far_end), name="lock"
        )
        self._process.start()
        far_end.close()
        results_far_end.close()
        if refusal := self._receive():
            self._process.join()
            raise refusal

    def grant(self, expires_mono_s: float) -> None:
        self._order("grant", expires_mono_s)

    def heartbeat(self, standing: Standing | None) -> None:
        """The daemon is well. `standing` is why the door is to stand unlocked, if it is."""
        self._order("heartbeat", (standing, time.monotonic()))

    def outlast_emergency(self, stopping: Callable[[], bool]) -> None:
        """Keep the loop running, for a daemon that has failed, while the emergency lasts."""
        with suppress(ShadegateError):
            self.cancel_grant()
            self.heartbeat(None)
            while self.next_report(0 if self._status else STOP_S):
                pass
            while self._status and self._status.release == "emergency_release" and not stopping():
                self.next_report(0.2)

    def cancel_grant(self) -> None:
        self._order("cancel_grant", None)

    def cue(self, cue: Cue) -> None:
        self._order("cue", cue)

    def show_signals(self, signals: frozenset[str]) -> None:
        self._order("signals", signals)

    def send_frame(self, bits: str, expires_mono_s: float) -> bool:
        """Waits until it has gone out over Wiegand, and says whether it went whole."""
        with suppress(EOFError, OSError):
            self._order("frame", (bits, expires_mono_s))
            return self._frame_results.recv()
        return False

    def is_tampered(self) -> bool:
        return self._status is not None and "tamper" in self._status.alarms

    def next_report(self, timeout_s: float) -> Report | None:
        if not self._pipe.poll(timeout_s):
            return None
        report: Report = self._receive()
        self._status = report.status
        return report

    def close(self) -> None:
        if self._pipe.closed:
            return
        self._pipe.close()
        self._process.join(STOP_S)
        if self._process.exitcode != 0:  # it hangs or was killed, and may have left the relay on
            self._process.kill()
            self._process.join()
            if self._relay_settings:
                Relay(self._relay_settings)

    def _order(self, name: str, argument: Any) -> None:
        with self._ordering, suppress(OSError):  # `next_report` notices a loop that has died
            self._pipe.send((name, argument))

    def _receive(self) -> Any:
        try:
            return self._pipe.recv()
        except (EOFError, OSError) as error:
            raise ShadegateError("the lock's loop has ended; start the door again") from error


class _Loop:
    def __init__(
        self, config: Config, pipe: Connection, frame_results: Connection, rest: ExitStack
    ) -> None:
        self._pipe, self._frame_results = pipe, frame_results
        self._machine = LockMachine(config.lock)
        self._relay = Relay(config.relay) if config.relay else None
        rest.callback(self._set_released, False)
        wiegand = config.panel and config.panel.wiegand
        self._wiegand = WiegandSender(wiegand) if wiegand else None
        self._feedback = Feedback(config.feedback)
        rest.callback(self._feedback.off)
        inputs = config.inputs
        wiring = inputs.door_contact, inputs.exit_button, inputs.tamper, inputs.emergency_release
        self._switches = [Switch(settings) for settings in wiring]
        self._reports: SimpleQueue[Report] = SimpleQueue()
        self._status: LockStatus | None = None
        self._heartbeat_s = -math.inf

    def run(self) -> None:
        threading.Thread(target=self._forward_reports, daemon=True).start()
        # The switches settle first, so that the first report clears no alarm that still stands.
        self._machine.step(self._read(), time.monotonic())
        time.sleep(DEBOUNCE_S)
        notifier = SystemdNotifier()
        while True:
            # Read seldom, the mains' hum on a long wire could pass for a steady switch.
            is_busy = self._machine.is_settling or (self._status and self._status.release)
            if select.select([self._pipe], [], [], BUSY_PERIOD_S if is_busy else IDLE_PERIOD_S)[0]:
                self._obey(*self._pipe.recv())
            self._step(time.monotonic())
            if self._should_live(time.monotonic()):
                notifier.feed_watchdog(time.monotonic())

    def _should_live(self, now_s: float) -> bool:
        """A restart would lock the door for a moment, so it waits for an emergency to end."""
        in_emergency = self._status is not None and self._status.release == "emergency_release"
        return in_emergency or now_s - self._heartbeat_s < DAEMON_SILENCE_S

    def _obey(self, name: str, argument: Any) -> None:
        if name == "grant":
            self._machine.grant(argument, time.monotonic())
        elif name == "heartbeat":
            standing, self._heartbeat_s = argument
            self._machine.stand_unlocked(standing, self._heartbeat_s + STANDING_LEASE_S)
        elif name == "cancel_grant":
            self._machine.cancel_grant()
        elif name == "signals":
            self._feedback.follow_panel(argument)
        elif name == "frame":
            bits, expires_s = argument
            assert self._wiegand
            self._frame_results.send(time.monotonic() <= expires_s and self._wiegand.send(bits))
        else:
            self._feedback.play(argument, time.monotonic())

    def _set_released(self, released: bool) -> None:
        if self._relay:
            self._relay.set_released(released)

    def _read(self) -> Switches:
        return Switches(*(switch.is_active() for switch in self._switches))

    def _step(self, now_s: float) -> None:
        status = self._machine.step(self._read(), now_s)
        if status != self._status:
            self._status = status
            self._set_released(status.release is not None)
            self._reports.put(Report(status, now_s))
        self._feedback.update(now_s)

    def _forward_reports(self) -> None:
        """On a thread, since a daemon that is stuck on its disk lets the pipe fill."""
        with suppress(OSError):
            while True:
                self._pipe.send(self._reports.get())


def _main(
    config: Config, pipe: Connection, daemons_end: Connection, frame_results: Connection
) -> None:
    daemons_end.close()  # or the pipe would outlive the daemon
    # A signal to the whole group is the daemon's to act on; it then closes the pipe.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    with ExitStack() as rest, suppress(EOFError, ConnectionError):
        try:
            loop = _Loop(config, pipe, frame_results, rest)
        except ShadegateError as error:
            pipe.send(error)
        else:
            pipe.send(None)
            loop.run()
