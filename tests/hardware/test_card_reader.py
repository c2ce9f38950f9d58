import queue
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.errors import ShadegateError
from shadegate.hardware.card_reader import (
    ENTER,
    EV_KEY,
    EV_SYN,
    KEYPAD_ENTER,
    SYN_DROPPED,
    CardReader,
    CardSettings,
    Keystrokes,
)
from shadegate_host.virtual.card_reader import key_events
from support.broker import eventually

DROPPED = None


def read(*runs):
    """Each run is a time, and the codes of the keys that are pressed then."""
    numbers = []
    keystrokes = Keystrokes(numbers.append)
    for time_s, codes in runs:
        for code in codes:
            event = (EV_SYN, SYN_DROPPED, 0) if code is DROPPED else (EV_KEY, code, 1)
            keystrokes.take(*event, time_s)
    keystrokes.pause()
    return numbers


@contextmanager
def reading(pi, **settings):
    cards, stop = queue.SimpleQueue(), threading.Event()
    reader = CardReader(CardSettings(device=pi.card_reader.device, **settings), cards.put)
    thread = threading.Thread(target=reader.run, args=(stop,))
    thread.start()
    try:
        eventually(lambda: pi.card_reader.is_open)
        yield cards
    finally:
        stop.set()
        thread.join()


@given(
    st.lists(st.text("0123456789ABCDEFMQWZ", max_size=20).map("7{}".format), max_size=4),
    st.sampled_from(["enter", "tab", "nothing"]),
    st.sampled_from(["qwerty", "azerty"]),
)
def test_every_kind_of_reader_gives_the_cards_that_it_read(cards, ending, layout):
    numbers = []
    keystrokes = Keystrokes(numbers.append)
    for second, card in enumerate(cards):
        for index, key in enumerate(key_events(card, ending, layout)):
            keystrokes.take(EV_KEY, *key, second + index / 500)
    keystrokes.pause()
    assert numbers == cards


def test_keys_are_where_the_two_layouts_have_them():
    shift = 42
    assert read((0, [11, 2, 10, ENTER]), (1, [82, 79, 73, KEYPAD_ENTER])) == ["019", "019"]
    assert read((0, [shift, 30, 48, 46, 32, 18, 33, ENTER, ENTER])) == ["ABCDEF"]
    assert read((0, [shift, 2, 16, 17, 30, 39, 44, 15]), (1, [16, 48, 15])) == ["1AZQMW", "AB"]


def test_a_reader_that_types_no_ending_is_read_without_a_second_card(pi):
    with reading(pi, format="hexadecimal") as cards:
        pi.card_reader.present("0A0159", "nothing", "azerty")
        assert cards.get(timeout=20) == "10:345"


def test_a_layout_that_cannot_be_told_is_named_without_the_number(caplog):
    assert read((0, [79, 16, 80, ENTER])) == ["1Q2"]
    assert "US keyboard layout" in caplog.text and "1Q2" not in caplog.text


@pytest.mark.parametrize(
    "broken", [[2, 3], [2] * 1000 + [ENTER], [2, DROPPED, 3, ENTER], [DROPPED, 3, ENTER]]
)
def test_part_of_a_number_is_never_taken_for_a_card(broken, caplog):
    assert read((0, [6, ENTER]), (1, broken), (2, [4, 5, ENTER])) == ["5", "34"]
    assert "cut short" in caplog.text


def test_a_card_left_on_the_reader_counts_once_and_holds_up_no_other():
    left = [(tenth / 10, [2, ENTER]) for tenth in range(50)]
    assert read(*left, (6, [2, ENTER]), (6.1, [3, ENTER])) == ["1", "1", "2"]


@pytest.mark.parametrize(
    ("form", "typed", "card"),
    [
        ("plain", "01200345", "01200345"),
        ("facility_then_number", "01200345", "12:345"),
        ("decimal", "0000786777", "12:345"),
        ("hexadecimal", "0C0159", "12:345"),
        ("hexadecimal", "010C0159", "268:345"),
        ("decimal", "0C0159", "0C0159"),
    ],
)
def test_a_format_gives_the_facility_and_the_number(form, typed, card):
    assert CardSettings(device=Path("reader"), format=form).card(typed) == card


def test_without_evdev_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "evdev", None)
    with pytest.raises(ShadegateError, match="install python3-evdev"):
        CardReader(CardSettings(device=Path("reader")), print)
