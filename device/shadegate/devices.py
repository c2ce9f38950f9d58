"""The camera, the card reader and the panel, as loops that report to the controller's queue."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from shadegate.access.terms import Wait
from shadegate.config import Config
from shadegate.controller import events
from shadegate.controller.actions import SendCard
from shadegate.controller.controller import Flashing
from shadegate.hardware.card_reader import CardReader
from shadegate.hardware.wiegand import WiegandReader

if TYPE_CHECKING:
    from shadegate.camera.assessment import Assessment
    from shadegate.camera.loop import CameraLoop
    from shadegate.hardware.osdp.as_panel import OsdpReader
    from shadegate.liveness.verdict import Advice
    from shadegate.outputs.panel import OsdpPanel, Pins, WiegandPanel

    Reader = CardReader | OsdpReader | WiegandReader

log = logging.getLogger(__name__)

Post = Callable[[events.Event], object]

REPORT_WAITING_EVERY_S = 0.5


class CameraDevice:
    def __init__(self, config: Config, post: Post, flashing: Callable[[], Flashing]) -> None:
        self._config, self._post, self._flashing = config, post, flashing
        self._loop: CameraLoop | None = None
        self._waiting_reported_s = -math.inf
        self.needs_card = config.ring.plain  # until its models say otherwise

    @property
    def health(self) -> str:
        return self._loop.health if self._loop else "starting"

    def run(self, stop: threading.Event) -> None:
        self._loop = self._loop or self._build_loop()
        with closing(self._loop):
            self._loop.run(stop)

    def judge_again(self, wanted: bool) -> None:
        if self._loop:
            self._loop.rearm(wanted)

    def may_attempt(self) -> bool:
        flashing = self._flashing()
        if flashing != "allowed" and flashing != "unwanted":
            self._report_waiting(flashing)
        return flashing == "allowed"

    def ring_is_resting(self) -> None:
        self._report_waiting("ring")

    def hint(self, advice: Advice) -> None:
        self._post(events.VisitorAdvised(advice))

    def attempted(
        self, assessment: Assessment, captured_mono_s: float, final: bool, others_waiting: bool
    ) -> None:
        self._post(events.FaceJudged(assessment, captured_mono_s, final, others_waiting))

    def _report_waiting(self, cause: Wait) -> None:
        if time.monotonic() - self._waiting_reported_s >= REPORT_WAITING_EVERY_S:
            self._waiting_reported_s = time.monotonic()
            self._post(events.VisitorWaiting(cause))

    def _build_loop(self) -> CameraLoop:
        # Only now, so that cards and the link neither wait for these libraries nor need them.
        from shadegate.camera.assessment import Assessor
        from shadegate.camera.loop import CameraLoop

        config, door = self._config, self._config.door
        assessor = Assessor(
            door.model_folder, door.liveness_folder, config.ring.plain, door.eye_check
        )
        self.needs_card = assessor.needs_card
        if assessor.needs_card:
            config.require_card_reader()
            log.warning(
                "a face alone will not open this door: its ring is plain, and its liveness models "
                "were not validated on site (docs/recording.md)"
            )
        return CameraLoop(config.camera, config.ring, assessor, assessor.finder, self)


class CardDevice:
    def __init__(self, config: Config, post: Post) -> None:
        self._config, self._post = config, post
        self._reader: Reader | None = None

    @property
    def health(self) -> str:
        return self._reader.health if self._reader else "starting"

    def run(self, stop: threading.Event) -> None:
        self._reader = make_reader(self._config, self._card_shown)
        self._reader.run(stop)

    def _card_shown(self, card: str) -> None:
        self._post(events.CardShown(card, time.monotonic()))


def make_reader(config: Config, on_card: Callable[[str], None]) -> Reader:
    cards = config.cards
    assert cards
    if cards.osdp:
        from shadegate.hardware.osdp.as_panel import OsdpReader  # other doors need not load it

        return OsdpReader(cards.osdp, config.door.osdp_key_file(cards.osdp, "reader"), on_card)
    return WiegandReader(cards.wiegand, on_card) if cards.wiegand else CardReader(cards, on_card)


class PanelDevice:
    def __init__(self, config: Config, pins: Pins, post: Post) -> None:
        self.panel, self._post = make_panel(config, pins), post

    def send(self, order: SendCard) -> None:
        def report(sent: bool) -> None:
            self._post(events.CardSendingEnded(order.then, sent))

        self.panel.send(order.bits, order.expires_mono_s, report)

    def cancel(self) -> None:
        self.panel.cancel()


def make_panel(config: Config, pins: Pins) -> OsdpPanel | WiegandPanel:
    from shadegate.outputs.panel import OsdpPanel, WiegandPanel  # other doors need not load it

    if config.panel and (link := config.panel.osdp):
        return OsdpPanel(link, config.door.osdp_key_file(link, "panel"), pins)
    return WiegandPanel(pins)
