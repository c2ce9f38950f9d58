import logging
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.hardware import wiegand
from shadegate.hardware.card_formats import FORMATS
from shadegate.hardware.wiegand import WiegandReader, WiegandSender, WiegandSettings
from shadegate_host.virtual import wiegand as virtual
from support.broker import eventually
from support.panels import BITS, CARD, OTHER_BITS, OTHER_CARD, running

SETTINGS = WiegandSettings(d0_pin=5, d1_pin=6)


class StallingWires:
    """Two pins and a clock. The sender is held up just before or after one of its writes."""

    def __init__(self, stalled_step=None, stall_s=0.0):
        self._stalled_step, self._stall_s, self._steps = stalled_step, stall_s, 0
        self.now_s, self.edges = 0.0, []

    def send(self, bits):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(wiegand, "time", SimpleNamespace(monotonic=self._read_clock))
            patch.setattr(wiegand, "Output", self._pin)
            patch.setattr(wiegand, "os", None)  # no real-time priority for a made-up clock
            return WiegandSender(SETTINGS).send(bits)

    @property
    def pulses(self):
        rises, falls = self.edges[::2], self.edges[1::2]
        return [(bit, up_s, down_s) for (bit, up_s), (_, down_s) in zip(rises, falls, strict=True)]

    def frames(self, frame_end_s, longest_pulse_s):
        """As a panel with this patience, which passes over longer pulses, would take them."""
        frames, last_s = [], float("-inf")
        for bit, up_s, down_s in self.pulses:
            if down_s - up_s <= longest_pulse_s:
                frames += [""] * (up_s - last_s > frame_end_s)
                frames[-1], last_s = frames[-1] + bit, up_s
        return frames

    def _read_clock(self):
        self.now_s += 25e-6 if self._steps % 4 else 250e-6  # coarser between pulses, for speed
        return self.now_s

    def _pin(self, pin, _initial):
        def write(_level):
            self._step()
            self.edges.append((str(pin - SETTINGS.d0_pin), self.now_s))
            self._step()

        return SimpleNamespace(set=write)

    def _step(self):
        self.now_s += self._stall_s * (self._steps == self._stalled_step)
        self._steps += 1


def test_an_undisturbed_frame_keeps_the_standards_timing():
    wires = StallingWires()
    assert wires.send(BITS)
    assert wires.frames(0.02, 100e-6) == [BITS]
    assert min(down_s - up_s for _, up_s, down_s in wires.pulses) >= 20e-6


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("stall_s", [0.0005, 0.003, 0.03, 5])
def test_no_stall_anywhere_gives_another_card(name, stall_s):
    bits = FORMATS[name].encode("77:4321")
    card_lengths = {each.length for each in FORMATS.values()}
    for step in range(4 * len(bits)):
        wires = StallingWires(step, stall_s)
        is_sent = wires.send(bits)
        for frame_end_s in 0.021, 0.25:
            for longest_pulse_s in 0.001, float("inf"):
                frames = wires.frames(frame_end_s, longest_pulse_s)
                assert frames == [bits] or not is_sent
                for frame in frames:
                    assert frame == bits or len(frame) != len(bits)
                    # Only a panel that had ended the frame by itself holds a shorter format's.
                    if frame != bits and len(frame) in card_lengths:
                        assert stall_s > frame_end_s and bits.startswith(frame)


def test_a_frame_reaches_the_virtual_panel(pi):
    sender, panel = WiegandSender(SETTINGS), virtual.WiegandPanel(pi.board, 5, 6)
    eventually(lambda: time.sleep(0.05) or sender.send(BITS))
    assert panel.frames[-1] == BITS
    assert (pi.board.level(5), pi.board.level(6)) == (0, 0)


@pytest.fixture
def wired(pi):
    cards = []
    on_wall, reader = virtual.WiegandReader(pi.board, 5, 6), WiegandReader(SETTINGS, cards.append)
    with running(reader):
        eventually(lambda: reader.health == "ok")
        yield on_wall, reader, cards


def test_noise_bad_parity_and_cut_frames_give_no_card(wired, caplog):
    on_wall, _, cards = wired
    caplog.set_level(logging.DEBUG, "shadegate")
    evenly = [0.002 * place for place in range(27)]
    bad_frames = [
        ("1",),
        (BITS[:25],),
        (BITS + "0",),
        (BITS[:25] + "10"[int(BITS[25])],),
        (BITS + BITS[:8],),  # a longer format, which begins like a card
        (BITS, evenly[:9] + evenly[10:]),  # one pulse of a longer frame was lost
        (BITS, sorted([*evenly[:25], 0.011])),  # a stray pulse made up for a lost end
        ("01" * 300,),
    ]
    for count, frame in enumerate(bad_frames, 1):
        on_wall.present(*frame)
        eventually(lambda count=count: caplog.text.count("is no card") == count)
    on_wall.present(OTHER_BITS)
    assert eventually(lambda: cards) == [OTHER_CARD]
    assert BITS[:20] not in caplog.text and CARD not in caplog.text


@given(st.integers(0, 25), st.floats(0.01, 24.99), st.sampled_from("01"))
def test_a_frame_that_loses_one_pulse_and_gains_another_is_refused(lost, stray_place, stray_bit):
    began_s = time.monotonic()
    pulses = [wiegand.Pulse(began_s + place / 1000, bit) for place, bit in enumerate(BITS)]
    pulses[lost] = wiegand.Pulse(began_s + stray_place / 1000, stray_bit)
    bits = "".join(pulse.bit for pulse in sorted(pulses))
    is_refused = not FORMATS["26-bit"].decode(bits) or wiegand._timing_fault(sorted(pulses))
    assert is_refused or bits == BITS


def test_a_card_that_is_read_late_is_dropped(pi, wired, caplog):
    *_, cards = wired
    began_s = time.monotonic() - 2
    pulses = [(5 + int(bit), began_s + place / 500) for place, bit in enumerate(BITS)]
    pi.board.pulse_low(pulses, 50e-6)
    eventually(lambda: "too late" in caplog.text)
    assert not cards


def test_a_dead_reader_is_noticed_and_comes_back(wired):
    on_wall, reader, cards = wired
    on_wall.unplug()
    eventually(lambda: reader.health == "reader_lost")
    on_wall.plug_in()
    eventually(lambda: reader.health == "ok")
    on_wall.present(BITS)
    assert eventually(lambda: cards) == [CARD]
