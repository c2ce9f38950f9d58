"""The door as an OSDP panel, which polls a card reader."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Literal

import osdp
from osdp import StatusReportType, commands, events

from shadegate.errors import ShadegateError
from shadegate.hardware.card_formats import FORMATS
from shadegate.hardware.osdp.bus import REOPEN_S, Bus, Supervision, running
from shadegate.hardware.osdp.settings import OsdpSettings, read_key

log = logging.getLogger(__name__)

SILENCE_S = 3.0
# libosdp asks again after 1 s, but in the end gives a silent reader up for five minutes.
START_AGAIN_S = 1.5
BACKLOG_S = 0.5  # a reader that comes back first hands over the cards that it saw meanwhile


class OsdpReader:
    def __init__(
        self, settings: OsdpSettings, key_file: Path, on_card: Callable[[str], None]
    ) -> None:
        self._settings, self._key_file, self._on_card = settings, key_file, on_card
        self._is_tampered = False
        self._backlog_ends_s = math.inf
        self.link = Supervision("card reader", SILENCE_S)

    @property
    def health(self) -> Literal["starting", "ok", "reader_lost", "reader_tampered"]:
        if self.link.fault:
            return "reader_lost"
        if self._is_tampered:
            return "reader_tampered"
        return "ok" if time.monotonic() > self._backlog_ends_s else "starting"

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                key = read_key(self._key_file)
                with closing(Bus(self._settings)) as bus:
                    info = bus.info(key, osdp.LibFlag.EnforceSecure)
                    with running(osdp.ControlPanel([info], osdp.LogLevel.Error)) as panel:
                        self._poll(bus, panel, stop)
            except ShadegateError as error:
                self.link.fail(str(error))
                stop.wait(REOPEN_S)

    def _poll(self, bus: Bus, panel: osdp.ControlPanel, stop: threading.Event) -> None:
        """Until a secure channel has come and gone."""
        address, answered_s, was_secure = self._settings.address, time.monotonic(), False
        while not stop.is_set():
            bus.listen()
            if time.monotonic() - answered_s > START_AGAIN_S:
                if was_secure:  # or it would ask for a missed reply, and get an old card
                    return
                panel.disable_pd(address)  # not a new panel each time, which leaks a little
                answered_s = time.monotonic()
            if not panel.is_pd_enabled(address):
                panel.enable_pd(address)
            is_heard = bus.answer(panel).packets_received > 0
            is_secure = panel.is_online(address) and panel.is_sc_active(address)
            self.link.update(is_heard, is_secure)
            if is_heard:
                answered_s = time.monotonic()
            if was_secure and not is_secure:
                return
            if is_secure and not was_secure:
                self._backlog_ends_s = time.monotonic() + BACKLOG_S
                panel.submit_command(address, commands.Status(type=StatusReportType.Local))
            was_secure = is_secure
            while event := panel.get_event(address, timeout=-1):
                if is_secure:
                    self._take(event)

    def _take(self, event: events.Event) -> None:
        match event:
            case events.Status(type=StatusReportType.Local, report=report):
                self._is_tampered = any(report[:1])
            case events.CardRead() if time.monotonic() < self._backlog_ends_s:
                self._backlog_ends_s = time.monotonic() + BACKLOG_S
                log.warning("a card that the reader saw while it was cut off is passed over")
            case events.CardRead():
                card_format, bits = FORMATS[self._settings.format], bits_of(event)
                if card := card_format.decode(bits):
                    self._on_card(card)
                else:
                    fault = card_format.fault_in(bits)
                    log.warning("the card reader sent something that is no card: %s", fault)


def bits_of(read: events.CardRead) -> str:
    return "".join(f"{byte:08b}" for byte in read.data)[: read.bits]
