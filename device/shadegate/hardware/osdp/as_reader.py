"""The door as an OSDP reader, which a panel polls."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import osdp
from osdp import Capability, LibFlag, StatusReportType, commands, events

from shadegate.hardware.osdp.bus import Bus, running
from shadegate.hardware.osdp.signals import PanelSignals

log = logging.getLogger(__name__)

# Each with its level and its number: cards as raw bits, a timed two-colour LED, a timed buzzer.
_CAPABILITIES = osdp.PDCapabilities(
    [
        (Capability.CardDataFormat, 1, 0),
        (Capability.LEDControl, 3, 1),
        (Capability.AudibleControl, 2, 1),
    ]
)


class ReaderSession:
    def __init__(
        self,
        bus: Bus,
        key: bytes | None,
        store_key: Callable[[bytes], None],
        is_tampered: Callable[[], bool],
    ) -> None:
        """With no key it is in install mode, where anyone on the wire can give it one."""
        self._bus, self._store_key, self._is_tampered = bus, store_key, is_tampered
        self._reported_tamper: bool | None = None
        self._was_taken = False
        self.signals = PanelSignals()
        self.device = osdp.PeripheralDevice(
            bus.info(key, LibFlag.EnforceSecure if key else LibFlag.InstallMode),
            _CAPABILITIES,
            osdp.LogLevel.Error,
            self._obey,
            self._event_ended,
        )
        self.is_heard = self.is_secure = False  # in the last turn

    def answer(self, bits: str | None = None) -> bool:
        """Answer the panel, with this card if it polls. Returns whether the card went out."""
        is_tampered = self._is_tampered()
        if not self.device.is_sc_active():
            self._reported_tamper = None
            self._offer(None)
        elif is_tampered != self._reported_tamper:
            if self._offer(events.Status(type=StatusReportType.Local, report=_local(is_tampered))):
                self._reported_tamper = is_tampered
        else:
            return self._offer(card_read(bits) if bits else None)
        return False

    def _offer(self, event: events.Event | None) -> bool:
        """For one turn only. Left in libosdp's queue, it would wait for a panel for ever."""
        self._was_taken = False
        if event:
            self.device.submit_event(event)
        counts = self._bus.answer(self.device)
        self.device.flush_events()
        while self.device.get_command(timeout=-1):  # it keeps a copy of each
            pass
        # A reply that is only repeated, because the panel missed it, is not counted as sent.
        self.is_heard = counts.packets_sent > 0
        self.is_secure = counts.packets_sent > counts.nak_count and self.device.is_sc_active()
        return self._was_taken

    def _event_ended(self, _event: events.Event, status: osdp.CompletionStatus) -> None:
        self._was_taken = status == osdp.CompletionStatus.Ok

    def _obey(self, command: commands.Command) -> commands.Command | None:
        match command:
            case commands.LED() | commands.Buzzer():
                self.signals.obey(command, time.monotonic())
            case commands.Status(type=kind):
                report = _local(self._is_tampered()) if kind == StatusReportType.Local else b""
                return commands.Status(type=kind, report=report)
            case commands.Keyset(data=key):
                try:
                    self._store_key(key)
                except OSError as error:
                    log.error("the panel's new key cannot be stored, so it is refused (%s)", error)
                    raise osdp.NakError from error
            case _:  # also a change of address or speed, which the next start would undo
                raise osdp.NakError
        return None


@contextmanager
def reader_session(
    bus: Bus, key: bytes | None, store_key: Callable[[bytes], None], is_tampered: Callable[[], bool]
) -> Iterator[ReaderSession]:
    session = ReaderSession(bus, key, store_key, is_tampered)
    with running(session.device):
        yield session


def card_read(bits: str) -> events.CardRead:
    """OSDP puts the first bit at the top of the first byte."""
    size = (len(bits) + 7) // 8
    return events.CardRead(data=int(bits.ljust(8 * size, "0"), 2).to_bytes(size), bits=len(bits))


def _local(is_tampered: bool) -> bytes:
    return bytes([is_tampered, False])  # the second says that the supply has failed
