"""The real daemon on a virtual Pi, seen from outside: through a broker and at its pins."""

import json
import queue
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from shadegate.access.roster import Roster
from shadegate.camera.recorder import number_of, recordings
from shadegate.camera.tracking import GONE_S
from shadegate.capture.burst import Burst
from shadegate.capture.burst_folder import read_burst
from shadegate.errors import ShadegateError
from shadegate.store.roster_file import save_roster
from shadegate_host.virtual.board import PinChange
from shadegate_host.virtual.conditions import Placed
from shadegate_host.virtual.pi import VirtualPi

RELAY_PIN = 17
PATIENCE_S = 60.0
EMPTY_DOORSTEP_S = GONE_S + 1.0

CONFIG = """\
[door]
name = "demo"
state_folder = "state"
{folders}
clock = "system"  # a laptop's clock is trusted as it is

[lock]
pin = {relay_pin}
pulse_s = 1.0

[mqtt]
host = {host}
port = {port}
allow_plaintext_to = {host}

[camera]
record_to = "bursts"
"""
LOOSER_LIMITS = """\
# The virtual camera shares this computer with whatever else it is doing, so it may be late.
max_frame_gap_ms = 600.0

[ring]
max_on_s = 2.5

# A real door soon stops admitting someone whose photo it keeps seeing. This one sees little else.
[attempts]
budget = 1000
refill_s = 1.0
"""


class Address(NamedTuple):
    host: str
    port: int


class Message(NamedTuple):
    topic: str
    payload: Any

    @property
    def leaf(self) -> str:
        return self.topic.rpartition("/")[2]


class VirtualDoor:
    def __init__(
        self,
        folder: Path,
        heard: Callable[[Message], None] = lambda _: None,
        abandoned: threading.Event | None = None,
    ) -> None:
        """Another thread may set `abandoned`, which ends any wait with an error."""
        self.pi = VirtualPi(folder / "pi")
        self.config_file, self.log_file = folder / "door.toml", folder / "door.log"
        self._bursts_folder, self._bursts_judged = folder / "bursts", 0
        self._roster_file = folder / "state" / "roster.json"
        self._heard, self._abandoned = heard, abandoned or threading.Event()
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._left_s = 0.0

    def install(
        self,
        broker: Address,
        model_folder: Path,
        roster: Roster,
        liveness_folder: Path | None = None,
        default_limits: bool = False,
    ) -> None:
        self._broker = broker
        named = {"model_folder": model_folder, "liveness_folder": liveness_folder}
        folders = "\n".join(
            f"{key} = {_toml(path.resolve())}" for key, path in named.items() if path
        )
        host = _toml(broker.host)
        text = CONFIG.format(folders=folders, relay_pin=RELAY_PIN, host=host, port=broker.port)
        self.config_file.write_text(
            text if default_limits else text + LOOSER_LIMITS, encoding="utf-8"
        )
        self._roster_file.parent.mkdir(exist_ok=True)
        save_roster(self._roster_file, roster)

    @contextmanager
    def running(self, camera: str = "ok") -> Iterator[None]:
        """Entered once the door reports that this health of its camera."""
        command = self.pi.command("run", "--config", self.config_file, until_eof=True)
        with (
            _subscribed(self._broker, self._inbox),
            self.log_file.open("wb") as log,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stderr=log, start_new_session=True
            ) as self._daemon,
        ):
            self.await_camera(camera)
            yield

    def visit(self, *subjects: Placed) -> list[dict[str, Any]]:
        """Step up to the door and stay. Returns every decision, up to the final one."""
        self.await_empty_doorstep()
        self.pi.show(*subjects)
        return self.await_decisions()

    def leave(self) -> None:
        self.pi.show()
        self._left_s = time.monotonic()

    def await_empty_doorstep(self) -> None:
        """Long enough after the last visitor for the door to count a new approach."""
        self.listen(max(self._left_s + EMPTY_DOORSTEP_S - time.monotonic(), 0.01))

    def await_relocking(self) -> None:
        give_up_s = time.monotonic() + PATIENCE_S
        self.listen(0.3)
        while self.pi.board.level(RELAY_PIN) and time.monotonic() < give_up_s:
            self.listen(0.1)

    def relay_changes(self, since_s: float) -> list[PinChange]:
        """Timed from that moment of the monotonic clock."""
        return [
            change._replace(time_s=change.time_s - since_s)
            for change in self.pi.board.history(RELAY_PIN)
            if change.time_s >= since_s
        ]

    def last_burst(self) -> Burst:
        """The door records a burst only after it has published the decision."""
        for _ in range(round(PATIENCE_S / 0.1)):
            kept = recordings(self._bursts_folder)
            if kept and number_of(kept[-1]) >= self._bursts_judged:
                return read_burst(kept[-1])
            self.listen(0.1)
        raise self._failure("did not record its last burst")

    def await_decisions(self) -> list[dict[str, Any]]:
        decisions = [self.await_message("decision")]
        while not decisions[-1]["final"]:
            decisions.append(self.await_message("decision"))
        self._bursts_judged += sum(decision["detail"] != "frames_lost" for decision in decisions)
        return decisions

    def await_camera(self, health: str) -> None:
        self.await_message("state", lambda state: state["health"]["camera"] == health)

    def await_message(self, leaf: str, wanted: Callable[[Any], bool] = lambda _: True) -> Any:
        for message in self._messages(PATIENCE_S):
            if message.leaf == leaf and wanted(message.payload):
                return message.payload
        raise self._failure(f"did not publish the expected {leaf} in {PATIENCE_S:g} s")

    def listen(self, duration_s: float) -> list[Message]:
        return list(self._messages(duration_s))

    def _messages(self, duration_s: float) -> Iterator[Message]:
        end_s = time.monotonic() + duration_s
        while (left_s := end_s - time.monotonic()) > 0:
            if self._abandoned.is_set():
                raise ShadegateError("the virtual door is being stopped")
            if self._daemon.poll() is not None:
                raise self._failure("has stopped")
            try:
                message = self._inbox.get(timeout=min(left_s, 0.5))
            except queue.Empty:
                continue
            self._heard(message)
            yield message

    def _failure(self, what: str) -> ShadegateError:
        last_lines = self.log_file.read_text(errors="replace").splitlines()[-15:]
        return ShadegateError("\n".join([f"the virtual door {what}; its log ends:", *last_lines]))


@contextmanager
def _subscribed(broker: Address, inbox: queue.SimpleQueue[Message]) -> Iterator[None]:
    answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def on_connect(client: mqtt.Client, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason.is_failure:
            answers.put(reason)
        client.subscribe("shadegate/demo/#", qos=1)

    def on_message(_client: mqtt.Client, _data: Any, message: mqtt.MQTTMessage) -> None:
        if not message.retain:  # which would be left over from an earlier run
            inbox.put(Message(message.topic, _decoded(message.payload)))

    client = mqtt.Client(CallbackAPIVersion.VERSION2)
    client.on_connect, client.on_message = on_connect, on_message
    client.on_subscribe = lambda _client, _data, _id, reasons, _more: answers.put(reasons[0])
    try:
        _connect(client, broker, answers)
        yield
    finally:
        client.disconnect()
        client.loop_stop()


def _connect(client: mqtt.Client, broker: Address, answers: queue.SimpleQueue[Any]) -> None:
    try:
        client.connect(*broker)
        client.loop_start()
        if (answer := answers.get(timeout=10)).is_failure:
            raise ConnectionRefusedError(answer)
    except (OSError, ValueError, queue.Empty) as error:
        raise ShadegateError(
            f"cannot subscribe at {broker.host}:{broker.port} ({str(error) or 'no answer'}); the "
            "demo needs an MQTT broker without TLS or passwords, or leave out --broker"
        ) from error


def _decoded(payload: bytes | bytearray) -> Any:
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        return payload.decode(errors="replace")


def _toml(value: Path | str) -> str:
    """A JSON string is a TOML string too, if it is left as Unicode."""
    return json.dumps(str(value), ensure_ascii=False)
