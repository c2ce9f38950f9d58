"""From a card at the daemon's own reader to the panel: over OSDP, and Wiegand's pulses."""

import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from shadegate.access.roster import Person, Roster, new_pseudonym
from shadegate.outputs.panel import FRAME_REST_S, store_key
from shadegate.store.roster_file import save_roster
from shadegate_host.virtual.osdp import Cable, OsdpPanel
from shadegate_host.virtual.pi import VirtualPi
from shadegate_host.virtual.wiegand import WiegandPanel

CARDS, FRAMES, KEY = 100, 40, bytes(range(1, 17))
CONFIG = """
door = { name = "front", state_folder = "state", entry = ["card"], clock = "system" }
cards = { device = "pi/card-reader", format = "facility_then_number" }
"""


def measure() -> dict[str, float]:
    return _over_osdp() | _over_wiegand()


def _over_osdp() -> dict[str, float]:
    """The time includes the decision, its write to the journal, and the wait for a poll."""
    delays_ms, chance = [], random.Random(0)
    with (
        _door('panel.osdp.device = "rs485"') as pi,
        closing(Cable(pi.folder.with_name("rs485"))) as cable,
        closing(OsdpPanel(cable, 0, KEY)) as panel,
    ):
        _await(lambda: panel.tamper)
        for count in range(CARDS):
            time.sleep(chance.uniform(0.05, 0.15))  # at any moment between two polls
            shown_s = time.monotonic()
            pi.card_reader.present("01200345")
            _await(lambda: panel.cards[count:])  # noqa: B023
            delays_ms.append(1e3 * (panel.cards[count].mono_s - shown_s))
    assert len(panel.cards) == CARDS
    return {"osdp_card_ms": float(np.median(delays_ms)), "osdp_card_most_ms": max(delays_ms)}


def _over_wiegand() -> dict[str, float]:
    with _door("panel.wiegand = { d0_pin = 12, d1_pin = 13 }") as pi:
        for _ in range(FRAMES):
            pi.card_reader.present("01200345")
            time.sleep(FRAME_REST_S + 0.1)
        frames = WiegandPanel(pi.board, 12, 13).frames
        edges_s = np.array([change.time_s for change in pi.board.history(12, 13)])
    widths_us = 1e6 * (edges_s[1::2] - edges_s[::2])
    return {
        "wiegand_pulse_us": float(np.median(widths_us)),
        "wiegand_abandoned": sum(len(frame) != 26 for frame in frames),
    }


@contextmanager
def _door(panel_table: str) -> Iterator[VirtualPi]:
    with tempfile.TemporaryDirectory() as name:
        folder, pi = Path(name), VirtualPi(Path(name, "pi"))
        (folder / "door.toml").write_text(CONFIG + panel_table)
        holder = Person(
            id="1", name="1", pseudonym=new_pseudonym(), cards=("12:345",), entry=("card",)
        )
        save_roster(folder / "state/roster.json", Roster(version=1, people=(holder,)))
        store_key(folder / "state/panel.key", KEY)
        command = pi.command("run", "--config", folder / "door.toml", until_eof=True)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL):
            _await(lambda: pi.card_reader.is_open)
            yield pi


def _await(condition: Callable[[], object]) -> None:
    deadline_s = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline_s:
            raise TimeoutError("the door or its panel does not answer")
        time.sleep(0.01)
