"""What both ends of an OSDP link need: the serial port, libosdp's set-up, and supervision."""

import ctypes
import errno
import logging
import math
import secrets
import select
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import osdp
import serial

from shadegate.errors import ShadegateError
from shadegate.hardware.osdp.settings import OsdpSettings

log = logging.getLogger(__name__)

TURN_S = 0.02  # libosdp wants a turn at least every 50 ms
REOPEN_S = 1.0
_START_OF_MESSAGE = 0x53

_End = TypeVar("_End", osdp.ControlPanel, osdp.PeripheralDevice)


class Bus(osdp.Channel):
    """libosdp sees only two buffers, so that no error is raised inside its C code."""

    def __init__(self, settings: OsdpSettings) -> None:
        self._settings = settings
        self._received = self._to_send = b""
        with self._explained():
            self._port = serial.Serial(
                str(settings.device), settings.baud_rate, timeout=0, write_timeout=1, exclusive=True
            )

    def info(self, key: bytes | None, *flags: osdp.LibFlag) -> osdp.PDInfo:
        settings = self._settings
        return osdp.PDInfo(
            settings.address, self, key, flags=list(flags), baud_rate=settings.baud_rate
        )

    def listen(self) -> None:
        with self._explained():
            if select.select([self._port], [], [], TURN_S)[0]:
                self._received += self._port.read(4096)

    def answer(self, end: osdp.ControlPanel | osdp.PeripheralDevice) -> osdp.Metrics:
        """Let libosdp deal with what was heard. Returns its counts since the last time."""
        # It takes one message a turn, and other readers may share the bus.
        for _ in range(1 + self._received.count(_START_OF_MESSAGE)):
            end.ctx.refresh()
        message, self._to_send, self._received = self._to_send, b"", b""
        if message:
            with self._explained():
                self._port.write(message)
        if isinstance(end, osdp.ControlPanel):
            return end.get_metrics(self._settings.address) or osdp.Metrics()
        return end.get_metrics() or osdp.Metrics()

    def read(self, max_bytes: int) -> bytes:
        taken, self._received = self._received[:max_bytes], self._received[max_bytes:]
        return taken

    def write(self, buf: bytes) -> int:
        self._to_send += buf
        return len(buf)

    def flush(self) -> None:
        self._received = b""

    def close(self) -> None:
        self._port.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        device = self._settings.device
        try:
            yield
        except OSError as error:
            if error.errno == errno.EWOULDBLOCK:
                remedy = "stop the door first, with `sudo systemctl stop shadegate`"
                raise ShadegateError(f"{device} is in use; {remedy}") from error
            raise ShadegateError(
                f"{device} cannot be used ({error}); check that it is there, and that this user "
                "is in the group dialout"
            ) from error


@contextmanager
def running(end: _End) -> Iterator[_End]:
    """We give libosdp its turns ourselves, since its own thread would add 20 ms to each answer."""
    # Its challenges come from C's rand(), which it never seeds. They would be the same after every
    # start, and a recorded session, with its card, could be played back.
    ctypes.CDLL(None).srand(secrets.randbits(31))
    try:
        yield end
    finally:
        end.start()  # it frees its memory, and wipes the key, only once that thread has run
        end.teardown()


osdp.set_log_handler(lambda _address, _level, message, *_: log.debug("libosdp: %s", message))


class Supervision:
    """Whether the other end answers over the secure channel, and if not, why."""

    def __init__(self, peer: str, silence_s: float) -> None:
        self._peer, self._silence_s = peer, silence_s
        self._began_s = time.monotonic()
        self._heard_s = self._secure_s = -math.inf
        self._logged: set[str] = set()  # in this outage
        self.fault: str | None = None

    @property
    def is_up(self) -> bool:
        return not self.fault and time.monotonic() - self._secure_s < self._silence_s

    def update(self, is_heard: bool, is_secure: bool) -> None:
        now_s = time.monotonic()
        if is_heard:
            self._heard_s = now_s
        if is_heard and is_secure:
            self._secure_s, self.fault = now_s, None
            self._logged.clear()
        elif now_s - max(self._secure_s, self._began_s) >= self._silence_s:
            self.fail(self._cause(is_talking=now_s - self._heard_s < self._silence_s))

    def fail(self, fault: str) -> None:
        if fault not in self._logged:
            self._logged.add(fault)
            log.error("%s", fault)
        self.fault = fault

    def _cause(self, is_talking: bool) -> str:
        if is_talking:
            return (
                f"the {self._peer} talks, but has no secure channel with this door; check the "
                "address and the key, or run `shadegate pair`"
            )
        return f"the {self._peer} is silent; check A and B, the address and baud_rate"
