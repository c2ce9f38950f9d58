"""The real daemon and its commands on the virtual Pi, between a panel and a reader."""

import json
import subprocess
import time

import pytest
from osdp import LEDColor, commands

from shadegate.access.roster import Roster
from shadegate.cli import main
from shadegate.commands import pair
from shadegate.hardware.card_formats import FORMATS
from shadegate.hardware.osdp.settings import read_key
from shadegate.store.roster_file import save_roster
from shadegate_host.virtual.wiegand import WiegandPanel, WiegandReader
from support.broker import eventually
from support.panels import BITS, CARD, KEY, OTHER_BITS, OTHER_CARD, OTHER_KEY
from support.people import person
from support.running_door import GREEN, RELAY, TAMPER, toml

PANEL_PINS, READER_PINS = {"d0_pin": 12, "d1_pin": 13}, {"d0_pin": 5, "d1_pin": 6}


@pytest.fixture
def door(door):
    for table in "lock", "cards", "inputs.door_contact", "inputs.exit_button":
        del door.tables[table]
    del door.tables["inputs.emergency_release"]
    door.configure("door", clock="system")
    save_roster(
        door.roster_file, Roster(version=1, people=(person("bo", entry=("card",), cards=(CARD,)),))
    )
    return door


def await_health(building, **wanted):
    def is_so():
        states = building.on("state")
        return states and wanted.items() <= states[-1]["health"].items()

    eventually(is_so)


def require_no_card_number(door, building):
    said = door.log + json.dumps([building.on(x) for x in ("state", "decision", "alarm", "audit")])
    assert not [word for word in (CARD, OTHER_CARD, BITS, OTHER_BITS) if word in said]


def test_from_a_wiegand_reader_to_an_osdp_panel(door, building, rs485):
    door.configure("panel.osdp", **rs485.table)
    door.configure("cards.wiegand", **READER_PINS)
    reader, panel = WiegandReader(door.pi.board, 5, 6), rs485.add_panel()
    door.launch()
    await_health(building, panel="ok", card_reader="ok")
    reader.present(OTHER_BITS)
    assert building.expect("decision")["reason"] == "unknown_card"
    reader.present(BITS)
    eventually(lambda: panel.cards and building.on("decision")[-1]["card_sent"])
    green = commands.TemporaryLEDParams(on_color=LEDColor.Green, on_count=1, timer_count=50)
    assert not door.pi.board.history(GREEN)
    panel.send(commands.LED(temporary=green))
    eventually(lambda: door.pi.board.level(GREEN))
    door.set_switch(TAMPER, closed=True)
    eventually(lambda: panel.tamper[-1])

    rs485.cable.is_cut = True
    door.await_record(alarm="panel_failed", active=True)
    reader.present(BITS)
    door.await_record(event="card_not_sent")
    rs485.cable.is_cut, returned_s = False, time.monotonic()
    door.await_record(alarm="panel_failed", active=False)
    assert time.monotonic() - returned_s < 5
    assert door.stop() == 0 and door.run_stop_hook().returncode == 0
    assert [card.bits for card in panel.cards] == [BITS]
    assert door.pi.board.pull(RELAY) is None and not door.records(event="unlocked")
    require_no_card_number(door, building)


def test_from_an_osdp_reader_to_a_wiegand_panel_of_another_format(door, building, rs485):
    door.configure("cards.osdp", **rs485.table)
    door.configure("panel.wiegand", **PANEL_PINS, format="35-bit")
    reader, panel = rs485.add_reader(), WiegandPanel(door.pi.board, 12, 13)
    door.launch()
    await_health(building, card_reader="ok")
    reader.present(BITS)
    door.await_record(event="card_sent")
    assert [card for card in map(FORMATS["35-bit"].decode, panel.frames) if card] == [CARD]

    reader.close()
    door.await_record(alarm="card_reader_failed", active=True)
    returned_s = time.monotonic()
    rs485.add_reader()
    door.await_record(alarm="card_reader_failed", active=False)
    assert time.monotonic() - returned_s < 5
    assert door.stop() == 0
    require_no_card_number(door, building)


def run_pair(door, rs485, table, peer):
    door.configure(table, device="rs485", address=rs485.settings.address)
    door.configure("door", entry=["face"])
    door.config_file.write_text(toml(door.tables))
    return main(["pair", peer, "--config", str(door.config_file)])


def test_pairing_takes_the_panels_key(door, rs485):
    panel = rs485.add_panel(OTHER_KEY, installing=True)
    assert run_pair(door, rs485, "panel.osdp", "panel") == 0
    assert read_key(door.folder / "state/panel.key") == OTHER_KEY and not panel.cards


def test_pairing_gives_a_new_reader_a_random_key(door, rs485):
    reader = rs485.add_reader(key=None)
    assert run_pair(door, rs485, "cards.osdp", "reader") == 0
    assert read_key(door.folder / "state/reader.key") == reader.key != KEY


def test_install_mode_ends_by_itself_and_keeps_the_old_key(door, rs485, monkeypatch, capsys):
    monkeypatch.setattr(pair, "INSTALL_MODE_S", 1)
    rs485.add_panel(OTHER_KEY)
    door.configure("panel.osdp", **rs485.table)
    assert run_pair(door, rs485, "panel.osdp", "panel") == 2
    assert read_key(rs485.key_file) == KEY


def doctor(door, *options):
    door.config_file.write_text(toml(door.tables))
    words = "--config", door.config_file, "--report", door.folder / "report.json", "--only", "lock"
    done = subprocess.run(
        door.pi.command("doctor", *words, *options), capture_output=True, text=True
    )
    findings = {each["check"]: each["status"] for each in map(json.loads, done.stdout.splitlines())}
    return findings, done.stderr


def test_the_doctor_tries_each_link_and_sends_only_a_card_that_it_is_given(door, rs485):
    door.configure("panel.osdp", **rs485.table)
    door.configure("cards.wiegand", **READER_PINS)
    panel = rs485.add_panel()
    findings, said = doctor(door, "--send-card", CARD)
    assert (findings["panel"], findings["card_reader"]) == ("pass", "fail")
    assert "does not hold D0 and D1 high" in said
    assert [card.bits for card in panel.cards] == [BITS]
    assert CARD not in (door.folder / "report.json").read_text()
