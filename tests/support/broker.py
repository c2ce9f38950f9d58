"""Brokers on loopback that a test can stop and start, a subscriber, and a cable to cut."""

import getpass
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from shadegate_host.demo.broker import LOOPBACK, free_port

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
PATIENCE_S = 60


def eventually(condition, patience_s=PATIENCE_S, every_s=0.01):
    """Return the condition's first true value."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"still not so after {patience_s} s"
        time.sleep(every_s)
    return value


class Broker:
    """In a process of its own, so that stopping it is as sudden as a power cut."""

    def __init__(self):
        self.port, self._process = free_port(), None

    def start(self):
        self._process = subprocess.Popen(self._command(), stderr=subprocess.DEVNULL)
        eventually(self._is_listening)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def _is_listening(self):
        assert self._process.poll() is None, "the broker refused its settings"
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0


class Mosquitto(Broker):
    def __init__(self, folder):
        super().__init__()
        self._folder, self.settings = folder, ["allow_anonymous true"]

    def restart(self, *settings):
        self.settings = list(settings) or self.settings
        super().restart()

    def _command(self):
        config = self._folder / "mosquitto.conf"
        # Run as root, it would become another user and lose sight of the test's files.
        lines = [f"user {getpass.getuser()}", f"listener {self.port} {LOOPBACK}", *self.settings]
        config.write_text("\n".join(lines) + "\n")
        return [MOSQUITTO, "-c", config]


class Embedded(Broker):
    def _command(self):
        program = (
            "import signal; from shadegate_host.demo.broker import embedded_broker\n"
            f"with embedded_broker({self.port}): signal.pause()"
        )
        return [sys.executable, "-c", program]


@pytest.fixture
def broker(tmp_path):
    """Mosquitto where it is installed, and the demo's embedded broker otherwise."""
    running = Mosquitto(tmp_path) if MOSQUITTO else Embedded()
    running.start()
    yield running
    running.stop()


@pytest.fixture
def mosquitto(request):
    if not MOSQUITTO:
        pytest.skip("this needs Mosquitto, which is not installed")
    return request.getfixturevalue("broker")


class Heard(NamedTuple):
    topic: str
    payload: Any
    retained: bool


class Subscriber:
    """Keeps everything that it hears. Subscribed once entered, and again after an outage."""

    def __init__(self, port, topic="#", prepare=lambda client: None):
        self.heard = []
        self._port, self._subscribed = port, threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.reconnect_delay_set(1, 1)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: self._subscribed.set()
        self.client.on_message = self._keep
        prepare(self.client)

    def __enter__(self):
        self.client.connect(LOOPBACK, self._port)
        self.client.loop_start()
        assert self._subscribed.wait(PATIENCE_S)
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def on(self, leaf):
        return [message.payload for message in self.heard[:] if message.topic.endswith(f"/{leaf}")]

    def latest(self, leaf):
        return next(reversed(self.on(leaf)), None)

    def expect(self, leaf, **wanted):
        """Await the first message on `leaf` that has these keys and values."""

        def found():
            return [each for each in self.on(leaf) if wanted.items() <= each.items()]

        return eventually(found)[0]

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(PATIENCE_S)

    def _keep(self, _client, _data, message):
        try:
            payload = json.loads(message.payload)
        except (ValueError, RecursionError):
            payload = message.payload.decode(errors="replace")
        self.heard.append(Heard(message.topic, payload, message.retain))


class Cable:
    """Passes connections on to a broker. While cut it holds the bytes back, and closes nothing."""

    def __init__(self, broker_port):
        self._broker_port = broker_port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self._whole, self._done, self._moving = True, False, threading.Lock()
        self._peers = {}
        self._thread = threading.Thread(target=self._carry, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done = True
        self._thread.join()
        for end in (self._listener, *self._peers):
            end.close()

    def cut(self):
        with self._moving:
            self._whole = False

    def mend(self):
        self._whole = True

    def _carry(self):
        while not self._done:
            ready, _, _ = select.select([self._listener, *self._peers], [], [], 0.05)
            with self._moving, suppress(OSError):
                if ready and self._whole:
                    self._accept() if ready[0] is self._listener else self._pass_on(ready[0])
            if not self._whole:
                time.sleep(0.02)

    def _accept(self):
        near, _ = self._listener.accept()
        far = socket.create_connection((LOOPBACK, self._broker_port))
        self._peers |= {near: far, far: near}

    def _pass_on(self, end):
        with suppress(OSError):
            if data := end.recv(65536):
                return self._peers[end].sendall(data)
        peer = self._peers.pop(end)
        del self._peers[peer]
        end.close()
        return peer.close()
