"""The card reader, and what it makes of a card. Nobody is looked up or let in."""

import logging
import time
from collections.abc import Callable

from shadegate.config import Config
from shadegate.devices import make_reader
from shadegate.doctor.findings import Finding
from shadegate.errors import ShadegateError
from shadegate.hardware.card_reader import layout_fault
from shadegate.parts import Part

log = logging.getLogger(__name__)

CHECK = "card_reader"
_OPENING_S, _POLL_S = 10.0, 0.02


def check_card_reader(config: Config, watch_s: float) -> Finding:
    cards: list[str] = []
    try:
        reader = make_reader(config, cards.append)
    except ShadegateError as error:
        return Finding(CHECK, "fail", str(error))
    is_usb = bool(config.cards and config.cards.device)
    part = Part("card reader", reader.run, _OPENING_S)
    try:
        wait_until(lambda: reader.health != "starting" or part.has_failed, _OPENING_S)
        if watch_s and reader.health == "ok":
            log.info("show a card within %g s", watch_s)
            wait_until(lambda: cards, watch_s)
    finally:
        part.stop()

    if reader.health == "reader_tampered":
        return Finding(CHECK, "fail", "it reports tamper", "close its case, and mount it")
    if reader.health != "ok" and is_usb:
        return Finding(CHECK, "fail", "it cannot be opened", "check its cable, and cards.device")
    if reader.health != "ok":
        return Finding(CHECK, "fail", "it does not answer", "the error above gives the cause")
    if not watch_s:
        return Finding(CHECK, "pass", "it is plugged in", "--watch-inputs tries a card")
    if not cards and is_usb:
        remedy = "check that it reads this kind of card, and that cards.device ends in -event-kbd"
        return Finding(CHECK, "fail", "it typed no card", remedy)
    if not cards:
        return Finding(CHECK, "fail", "it sent no card", "check that `format` is the cards' own")
    number = f"the card is {cards[0]}; if it was enrolled in another form, set cards.format"
    if fault := layout_fault(cards[0]):
        return Finding(CHECK, "warn", fault, private=number)
    return Finding(CHECK, "pass", "it read a card", private=number)


def wait_until(condition: Callable[[], object], patience_s: float) -> None:
    deadline_s = time.monotonic() + patience_s
    while not condition() and time.monotonic() < deadline_s:
        time.sleep(_POLL_S)
