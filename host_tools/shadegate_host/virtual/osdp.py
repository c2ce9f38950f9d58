"""libosdp's own control panel and reader, each at the far end of a pseudo-terminal."""

import os
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import osdp
from osdp import LibFlag, StatusReportType, commands, events

from shadegate.hardware.osdp.as_panel import bits_of
from shadegate.hardware.osdp.as_reader import card_read

RETRY_S = 2.0


class Cable(osdp.Channel):
    """`device` becomes the serial port for the door's configuration."""

    def __init__(self, device: Path) -> None:
        self.device = device
        self.is_cut = False  # what either end sends meanwhile is lost
        self.from_door = b""  # the last 64 kB, as someone who taps the cable would see it
        self._far_end, self._doors_end = os.openpty()
        tty.setraw(self._doors_end)
        os.set_blocking(self._far_end, False)
        device.symlink_to(os.ttyname(self._doors_end))

    def read(self, max_bytes: int) -> bytes:
        with suppress(BlockingIOError):
            received = os.read(self._far_end, max_bytes)
            self.from_door = (self.from_door + received)[-(2**16) :]
            return b"" if self.is_cut else received
        return b""

    def write(self, buf: bytes) -> int:
        if not self.is_cut:
            with suppress(BlockingIOError):
                os.write(self._far_end, buf)
        return len(buf)

    def flush(self) -> None:
        self.read(4096)

    def close(self) -> None:
        """As when a USB adapter is pulled out."""
        self.device.unlink()
        os.close(self._far_end)
        os.close(self._doors_end)


class CardRead(NamedTuple):
    mono_s: float
    bits: str


class OsdpPanel:
    """It polls until it is closed. `installing` lets it give its key to a door that has none."""

    def __init__(self, cable: Cable, address: int, key: bytes, installing: bool = False) -> None:
        self._info = osdp.PDInfo(
            address, cable, key, flags=[LibFlag.EnforceSecure] * (not installing)
        )
        self.cards: list[CardRead] = []
        self.tamper: list[bool] = []  # each report
        self._closing = threading.Event()
        self._panel = self._start()
        self._thread = threading.Thread(target=self._keep_trying, daemon=True)
        self._thread.start()

    @property
    def is_secure(self) -> bool:
        with suppress(RuntimeError):  # it is starting again
            address = self._info.address
            return self._panel.is_online(address) and self._panel.is_sc_active(address)
        return False

    def send(self, command: commands.Command) -> bool:
        return self._panel.submit_command(self._info.address, command)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _start(self) -> osdp.ControlPanel:
        self._info.channel.flush()
        panel = osdp.ControlPanel([self._info], osdp.LogLevel.Emergency, self._hear)
        panel.start()
        return panel

    def _keep_trying(self) -> None:
        """By itself, libosdp gives a reader up for five minutes."""
        tried_s = time.monotonic()
        while not self._closing.wait(0.05):
            if self.is_secure:
                tried_s = time.monotonic()
            elif time.monotonic() - tried_s > RETRY_S:
                self._panel.teardown()
                self._panel, tried_s = self._start(), time.monotonic()
        self._panel.teardown()

    def _hear(self, _address: int, event: events.Event) -> int:
        if isinstance(event, events.CardRead):
            self.cards.append(CardRead(time.monotonic(), bits_of(event)))
        elif isinstance(event, events.Status) and event.type == StatusReportType.Local:
            self.tamper.append(bool(event.report[0]))
        return 0


class OsdpReader:
    """With no key it is in install mode. It keeps each card until it is polled."""

    def __init__(self, cable: Cable, address: int, key: bytes | None) -> None:
        self.key, self._status = key, bytes(2)
        flag = LibFlag.EnforceSecure if key else LibFlag.InstallMode
        info = osdp.PDInfo(address, cable, key, flags=[flag])
        cable.flush()
        self._reader = osdp.PeripheralDevice(
            info, osdp.PDCapabilities(), osdp.LogLevel.Emergency, self._obey
        )
        self._reader.start()

    def present(self, bits: str) -> None:
        self._reader.submit_event(card_read(bits))

    def set_tampered(self, is_tampered: bool) -> None:
        self._status = bytes([is_tampered, False])
        self._reader.submit_event(events.Status(type=StatusReportType.Local, report=self._status))

    def close(self) -> None:
        if self._reader.thread:
            self._reader.teardown()

    def _obey(self, command: commands.Command) -> commands.Command | None:
        if isinstance(command, commands.Keyset):
            self.key = command.data
        elif isinstance(command, commands.Status):
            return commands.Status(type=command.type, report=self._status)
        return None
