"""The card reader, and what it makes of a card. Nobody is looked up or let in."""

import logging
import threading

from shadegate.doctor.findings import Finding
from shadegate.errors import ShadegateError
from shadegate.hardware.card_reader import CardReader, CardSettings, layout_fault

log = logging.getLogger(__name__)

CHECK = "card_reader"
_OPENING_S = 0.5


def check_card_reader(settings: CardSettings, watch_s: float) -> Finding:
    cards: list[str] = []
    done = threading.Event()

    def take(card: str) -> None:
        cards.append(card)
        done.set()

    try:
        reader = CardReader(settings, take)
    except ShadegateError as error:
        return Finding(CHECK, "fail", str(error))
    if watch_s:
        log.info("show a card within %g s", watch_s)
    time_limit = threading.Timer(watch_s or _OPENING_S, done.set)
    time_limit.start()
    try:
        reader.run(done)
    finally:
        time_limit.cancel()

    if reader.health != "ok":
        return Finding(CHECK, "fail", "it cannot be opened", "check its cable, and cards.device")
    if not watch_s:
        return Finding(CHECK, "pass", "it is plugged in", "--watch-inputs tries a card")
    if not cards:
        remedy = "check that it reads this kind of card, and that cards.device ends in -event-kbd"
        return Finding(CHECK, "fail", "it typed no card", remedy)
    number = f"the card is {cards[0]}; if it was enrolled in another form, set cards.format"
    if fault := layout_fault(cards[0]):
        return Finding(CHECK, "warn", fault, private=number)
    return Finding(CHECK, "pass", "it read a card", private=number)
