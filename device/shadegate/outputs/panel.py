"""An access panel, to which the door sends cards. Each is sent at once or not at all."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, Protocol

from shadegate.errors import ShadegateError
from shadegate.hardware.osdp.as_reader import ReaderSession, reader_session
from shadegate.hardware.osdp.bus import REOPEN_S, Bus, Supervision
from shadegate.hardware.osdp.settings import OsdpSettings, read_key
from shadegate.hardware.osdp.signals import Signals
from shadegate.store.roster_file import write_private

SILENCE_S = 3.0
POLL_PATIENCE_S = 1.0  # a panel polls several times a second
FRAME_REST_S = 0.5  # so that no panel takes two Wiegand frames for one
IDLE_S = 0.2

Health = Literal["starting", "ok", "panel_lost"]


class Pins(Protocol):
    """The process that has the door's pins."""

    def is_tampered(self) -> bool: ...
    def show_signals(self, signals: Signals) -> None: ...
    def send_frame(self, bits: str, expires_mono_s: float) -> bool: ...


@dataclass(frozen=True)
class _Card:
    bits: str = field(repr=False)
    expires_mono_s: float
    done: Callable[[bool], object]


class _WaitingCards:
    """Each card's `done` is called once, with whether it was sent."""

    def __init__(self) -> None:
        self._cards: list[_Card] = []
        self._changed = threading.Condition()

    def add(self, card: _Card) -> None:
        with self._changed:
            self._cards.append(card)
            self._changed.notify()

    def expire(self) -> None:
        with self._changed:
            self._cards = [_Card(card.bits, -math.inf, card.done) for card in self._cards]

    def offer(self, send: Callable[[_Card | None], bool], wait_s: float = 0) -> None:
        """Give `send` the oldest card that is still fresh, if there is one."""
        with self._changed:
            self._changed.wait_for(lambda: self._cards, wait_s)
            while self._cards and time.monotonic() > self._cards[0].expires_mono_s:
                self._cards.pop(0).done(False)
            card = self._cards[0] if self._cards else None
        if send(card):
            with self._changed:
                self._cards.pop(0).done(True)


class WiegandPanel:
    health: Health = "ok"  # nothing comes back over these wires

    def __init__(self, pins: Pins) -> None:
        self._pins, self._cards = pins, _WaitingCards()
        self._rested_s = -math.inf

    def send(self, bits: str, expires_mono_s: float, done: Callable[[bool], object]) -> None:
        self._cards.add(_Card(bits, expires_mono_s, done))

    def cancel(self) -> None:
        self._cards.expire()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(max(self._rested_s - time.monotonic(), 0)):
            self._cards.offer(self._send_frame, IDLE_S)

    def _send_frame(self, card: _Card | None) -> bool:
        if card is None:
            return False
        is_sent = self._pins.send_frame(card.bits, card.expires_mono_s)
        self._rested_s = time.monotonic() + FRAME_REST_S
        return is_sent


class OsdpPanel:
    def __init__(self, settings: OsdpSettings, key_file: Path, pins: Pins) -> None:
        self._settings, self._key_file, self._pins = settings, key_file, pins
        self._cards = _WaitingCards()
        self._signals: Signals = frozenset()
        self._receipt_due_s = math.inf
        self.link = Supervision("panel", SILENCE_S)

    @property
    def health(self) -> Health:
        return "ok" if self.link.is_up else "panel_lost" if self.link.fault else "starting"

    def send(self, bits: str, expires_mono_s: float, done: Callable[[bool], object]) -> None:
        if self.link.is_up:
            expires_mono_s = min(expires_mono_s, time.monotonic() + POLL_PATIENCE_S)
            self._cards.add(_Card(bits, expires_mono_s, done))
        else:
            done(False)

    def cancel(self) -> None:
        self._cards.expire()

    def run(self, stop: threading.Event) -> None:
        store = partial(store_key, self._key_file)
        while not stop.is_set():
            try:
                key = read_key(self._key_file)
                with (
                    closing(Bus(self._settings)) as bus,
                    reader_session(bus, key, store, self._pins.is_tampered) as session,
                ):
                    self._serve(bus, session, stop)
            except ShadegateError as error:
                self.link.fail(str(error))
                self._show(frozenset())
                self._cards.expire()
                self._cards.offer(lambda _: False)
                stop.wait(REOPEN_S)

    def _serve(self, bus: Bus, session: ReaderSession, stop: threading.Event) -> None:
        self._receipt_due_s = math.inf
        while not stop.is_set():
            bus.listen()
            # libosdp would repeat its last reply, card and all, however late the panel asked.
            if time.monotonic() > self._receipt_due_s:
                return
            self._cards.offer(partial(self._answer, session))
            self.link.update(session.is_heard, session.is_secure)
            self._show(session.signals.at(time.monotonic()) if self.link.is_up else frozenset())

    def _answer(self, session: ReaderSession, card: _Card | None) -> bool:
        is_sent = session.answer(card.bits if card else None)
        if is_sent:
            self._receipt_due_s = time.monotonic() + POLL_PATIENCE_S
        elif session.is_secure:  # the panel has gone on to its next command
            self._receipt_due_s = math.inf
        return is_sent

    def _show(self, signals: Signals) -> None:
        if signals != self._signals:
            self._signals = signals
            self._pins.show_signals(signals)


def store_key(path: Path, key: bytes) -> None:
    write_private(path, f"{key.hex()}\n".encode())
