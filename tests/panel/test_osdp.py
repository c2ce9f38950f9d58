"""Against libosdp's own control panel and reader, over a pseudo-terminal."""

import ctypes
import queue
import time

import osdp
import pytest
from osdp import LEDColor, commands

from shadegate.errors import ShadegateError
from shadegate.hardware.osdp import as_panel
from shadegate.hardware.osdp.as_panel import OsdpReader
from shadegate.hardware.osdp.as_reader import card_read
from shadegate.hardware.osdp.settings import read_key
from shadegate.hardware.osdp.signals import PanelSignals
from shadegate.outputs import panel as panel_module
from shadegate.outputs.panel import OsdpPanel
from shadegate_host.virtual.osdp import Cable
from support.broker import eventually
from support.panels import BITS, CARD, KEY, OTHER_BITS, OTHER_CARD, OTHER_KEY, running

GREEN_FOR_1_S = commands.TemporaryLEDParams(on_color=LEDColor.Green, on_count=1, timer_count=10)
RED = commands.PermanentLEDParams(on_color=LEDColor.Red, on_count=1)


class Pins:
    def __init__(self):
        self.tampered, self.shown = False, []
        self.show_signals = self.shown.append

    def is_tampered(self):
        return self.tampered


@pytest.fixture
def quick_alarm(monkeypatch):
    monkeypatch.setattr(panel_module, "SILENCE_S", 1)
    monkeypatch.setattr(as_panel, "SILENCE_S", 1)


def door_as_reader(rs485, pins=None):
    return rs485.run(OsdpPanel(rs485.settings, rs485.key_file, pins or Pins()))


def door_as_panel(rs485):
    cards = []
    return rs485.run(OsdpReader(rs485.settings, rs485.key_file, cards.append)), cards


def joined(rs485, pins=None):
    door, panel = door_as_reader(rs485, pins), rs485.add_panel()
    eventually(lambda: panel.tamper and door.health == "ok")
    return door, panel


def send(door, bits, life_s=10):
    results = queue.SimpleQueue()
    door.send(bits, time.monotonic() + life_s, results.put)
    return results


def cards_of(panel):
    return [card.bits for card in panel.cards]


def test_the_first_bit_is_the_top_of_the_first_byte():
    assert card_read("1" + "0" * 24 + "1").data == bytes([0x80, 0, 0, 0x40])


def test_each_card_is_read_once_and_never_in_clear(rs485):
    door, panel = joined(rs485)
    results = [send(door, bits) for bits in (BITS, OTHER_BITS)]
    assert [each.get(timeout=5) for each in results] == [True, True]
    time.sleep(0.3)
    assert cards_of(panel) == [BITS, OTHER_BITS]
    assert card_read(BITS).data not in rs485.cable.from_door


@pytest.mark.parametrize("installing", [False, True], ids=["wrong key", "install mode's key"])
def test_a_panel_without_the_key_gets_no_card(rs485, quick_alarm, installing):
    door, panel = door_as_reader(rs485), rs485.add_panel(OTHER_KEY, installing=installing)
    eventually(lambda: "no secure channel" in (door.link.fault or ""))
    assert send(door, BITS).get(timeout=5) is False
    assert (door.health, panel.cards, read_key(rs485.key_file)) == ("panel_lost", [], KEY)


def test_a_card_is_not_kept_for_a_panel_that_returns(rs485):
    door, panel = joined(rs485)
    rs485.cable.is_cut = True
    time.sleep(0.1)
    assert send(door, BITS).get(timeout=5) is False
    eventually(lambda: door.health == "panel_lost")
    rs485.cable.is_cut, returned_s = False, time.monotonic()
    eventually(lambda: door.health == "ok")
    assert time.monotonic() - returned_s < 5
    assert send(door, OTHER_BITS).get(timeout=5)
    assert eventually(lambda: cards_of(panel)) == [OTHER_BITS]


def test_a_reply_that_was_lost_is_not_repeated_late(rs485):
    door, panel = joined(rs485)
    cable, reports = rs485.cable, len(panel.tamper)

    def cut_at_the_card(_size):
        received = Cable.read(cable, 4096)
        if b"\x02\x18\x50" in received:  # an encrypted osdp_RAW
            cable.is_cut = True
            del cable.read
            return b""
        return received

    cable.read = cut_at_the_card
    assert send(door, BITS).get(timeout=5)
    eventually(lambda: cable.is_cut)
    time.sleep(1.5)
    cable.is_cut = False
    eventually(lambda: panel.cards or len(panel.tamper) > reports)
    assert not panel.cards


def test_a_cancelled_or_expired_card_is_not_sent(rs485):
    door, panel = joined(rs485)
    assert send(door, BITS, life_s=-0.1).get(timeout=5) is False
    with panel._panel.lock:  # no poll meanwhile
        time.sleep(0.05)
        result = send(door, BITS)
        door.cancel()
    assert result.get(timeout=5) is False
    assert not panel.cards


def test_an_adapter_that_is_plugged_in_again_works(rs485):
    door, panel = joined(rs485)
    panel.close()
    rs485.cable.close()
    eventually(lambda: "cannot be used" in (door.link.fault or ""))
    rs485.cable = Cable(rs485.cable.device)
    rs485.add_panel()
    eventually(lambda: door.health == "ok")


def test_tamper_goes_to_the_panel_and_its_signals_come_back(rs485):
    pins = Pins()
    _, panel = joined(rs485, pins)
    pins.tampered = True
    eventually(lambda: panel.tamper == [False, True])
    panel.send(commands.Status(type=osdp.StatusReportType.Local))
    eventually(lambda: panel.tamper == [False, True, True])
    panel.send(commands.LED(temporary=GREEN_FOR_1_S, permanent=RED))
    panel.send(commands.Buzzer(on_count=2, rep_count=1))
    eventually(lambda: pins.shown[-1:] == [{"red"}])
    assert pins.shown[:2] == [{"green"}, {"green", "buzzer"}]


def test_signals_blink_end_and_are_cancelled():
    signals, params = PanelSignals(), commands.TemporaryLEDParams
    blink = params(on_color=LEDColor.Amber, on_count=2, off_count=3, timer_count=10)
    signals.obey(commands.LED(temporary=blink, permanent=RED), 0)
    amber = {"red", "green"}
    assert [signals.at(s) for s in (0.1, 0.3, 0.6, 1.1)] == [amber, set(), amber, {"red"}]
    signals.obey(
        commands.LED(temporary=params(control_code=osdp.TemporaryLEDControlCode.Cancel)), 0
    )
    signals.obey(commands.Buzzer(on_count=1, off_count=1, rep_count=0), 0)
    assert [signals.at(s) for s in (0.15, 100.05)] == [{"red"}, {"red", "buzzer"}]
    signals.obey(commands.Buzzer(control_code=osdp.BuzzerControlCode.Off), 101)
    assert signals.at(102.05) == {"red"}


def test_a_panel_may_change_the_key_over_the_secure_channel(rs485):
    door, panel = joined(rs485)
    panel.send(commands.Keyset(data=OTHER_KEY))
    eventually(lambda: read_key(rs485.key_file) == OTHER_KEY and panel.is_secure)
    assert send(door, BITS).get(timeout=5)


def test_a_reader_gives_cards_and_tamper_but_no_bad_frame(rs485, caplog):
    reader, (door, cards) = rs485.add_reader(), door_as_panel(rs485)
    eventually(lambda: door.health == "ok")
    for bits in BITS[:25], BITS[:25] + "10"[int(BITS[25])], BITS + "0" * 8, OTHER_BITS:
        reader.present(bits)
    assert eventually(lambda: cards) == [OTHER_CARD]
    assert "it has 34 bits" in caplog.text and CARD not in caplog.text
    reader.set_tampered(True)
    eventually(lambda: door.health == "reader_tampered")


@pytest.mark.parametrize("key", [OTHER_KEY, None], ids=["wrong key", "install mode"])
def test_a_reader_without_the_key_gives_no_card_and_gets_no_key(rs485, quick_alarm, key):
    reader, (door, cards) = rs485.add_reader(key), door_as_panel(rs485)
    reader.present(BITS)
    eventually(lambda: "no secure channel" in (door.link.fault or ""))
    assert (door.health, cards, reader.key) == ("reader_lost", [], key)
    reader.close()
    rs485.add_reader()  # by now, libosdp has given this address up for five minutes
    eventually(lambda: door.health == "ok")


def test_cards_that_a_cut_off_reader_kept_are_passed_over(rs485):
    reader, (door, cards) = rs485.add_reader(), door_as_panel(rs485)
    eventually(lambda: door.health == "ok")
    rs485.cable.is_cut = True
    for _ in range(12):
        reader.present(BITS)
    eventually(lambda: door.health == "reader_lost")
    rs485.cable.is_cut, returned_s = False, time.monotonic()
    eventually(lambda: door.health == "ok")
    assert time.monotonic() - returned_s < 5
    reader.present(OTHER_BITS)
    assert eventually(lambda: cards) == [OTHER_CARD]


def test_the_challenge_differs_at_every_start(rs485):
    challenges, start = set(), bytes([0x03, 0x11, 0x01, 0x76])  # a security block, and osdp_CHLNG
    rs485.add_reader()
    for _ in range(2):
        ctypes.CDLL(None).srand(1)  # as in a new process
        rs485.cable.from_door = b""
        with running(OsdpReader(rs485.settings, rs485.key_file, print)) as door:
            eventually(lambda door=door: door.link.is_up)
        challenges.add(rs485.cable.from_door.split(start)[1][:8])
    assert len(challenges) == 2


@pytest.mark.parametrize(
    "text", [KEY.hex().upper() + "\r\n", "\ufeff0x" + KEY.hex(), KEY.hex(" "), KEY.hex(":")]
)
def test_a_key_may_be_written_as_panels_show_it(rs485, text):
    rs485.key_file.write_text(text)
    assert read_key(rs485.key_file) == KEY


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        (KEY.hex()[1:], 0o600, "32 hexadecimal digits"),
        ("0" * 32, 0o600, "everyone knows"),
        ("303132333435363738393a3b3c3d3e3f", 0o600, "everyone knows"),
        (KEY.hex(), 0o644, "chmod 600"),
    ],
)
def test_a_bad_key_is_refused_without_being_shown(rs485, text, mode, message):
    rs485.key_file.write_text(text)
    rs485.key_file.chmod(mode)
    with pytest.raises(ShadegateError, match=message) as refusal:
        read_key(rs485.key_file)
    assert text not in str(refusal.value)
