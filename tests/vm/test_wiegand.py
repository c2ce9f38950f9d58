"""The deployed door between a reader and a panel. It is left so, and this file sorts last."""

import statistics

import pytest
import tomlkit

from shadegate.hardware.card_formats import FORMATS
from shadegate_host.virtual.wiegand import FRAME_END_S
from support.panels import BITS, CARD, KEY
from vm.machine import eventually

pytestmark = pytest.mark.timeout(3600)

READER_PINS, PANEL_PINS = (5, 6), (12, 13)


def deploy_with_panel(door, panel):
    path = door.installer.site_folder / "doors.toml"
    inventory = tomlkit.parse(path.read_text()).unwrap()
    front = inventory["doors"]["front"]
    inventory["doors"]["front"] = {
        "host": front["host"],
        "door": front["door"] | {"max_grant_age_s": 10},
        "cards": {"wiegand": dict(zip(("d0_pin", "d1_pin"), READER_PINS, strict=True))},
        "panel": panel,
    }
    path.write_text(tomlkit.dumps(inventory))
    report = door.installer.run("deploy")
    assert report["status"] == 0, (report, door.machine.log())
    door.await_status("healthy")


@pytest.fixture(scope="module")
def door(deployed):
    deployed.machine.run("systemd-run --quiet /usr/local/sbin/wiegand-reader")
    deployed.installer.enrol_cards({"ed": CARD})
    deployed.installer.require("sync")
    deploy_with_panel(deployed, {"wiegand": {"d0_pin": PANEL_PINS[0], "d1_pin": PANEL_PINS[1]}})
    yield deployed
    print(deployed.machine.log())


def show(door, bits):
    door.machine.run(f"echo {bits} > /run/wiegand-reader; sleep 2")


def pass_a_card_on(door):
    """A busy host holds the whole machine up. That spoils frames, and the card is shown again."""

    def ended():
        return [*door.records(event="card_sent"), *door.records(event="card_not_sent")]

    sent = len(door.records(event="card_sent"))
    for _ in range(20):
        show(door, BITS)
        eventually(lambda: len(ended()) == len(door.records(reason="left_to_panel")), 60)
        if len(door.records(event="card_sent")) > sent:
            return
    raise AssertionError(door.machine.log())


def test_noise_bad_parity_and_cut_frames_give_no_card(door):
    decided = len(door.records(event="decision"))
    for bits in "101", BITS[:25], BITS[:25] + "10"[int(BITS[25])]:
        show(door, bits)
    eventually(lambda: "is no card" in door.machine.log(), 60)
    assert len(door.records(event="decision")) == decided
    assert not any(write.level for write in door.machine.writes(*PANEL_PINS))


def test_a_card_goes_from_a_wiegand_reader_to_a_wiegand_panel_once(door):
    releases = door.releases()
    pass_a_card_on(door)
    writes, frames, widths_us, last_s = door.machine.writes(*PANEL_PINS), [], [], 0
    for place, write in enumerate(writes):
        if write.level:
            frames += [""] * (write.time_s - last_s > FRAME_END_S)
            frames[-1], last_s = frames[-1] + str(PANEL_PINS.index(write.pin)), write.time_s
            widths_us.append(1e6 * (writes[place + 1].time_s - write.time_s))
    print(f"frames of {[len(frame) for frame in frames]} bits")
    print(
        f"pulses of {min(widths_us):.0f} us or more, {statistics.median(widths_us):.0f} as a rule"
    )
    cards = [each.decode(frame) for frame in frames for each in FORMATS.values()]
    assert list(filter(None, cards)) == [CARD]
    assert min(widths_us) >= 20
    assert door.releases() == releases and CARD not in door.machine.log()


def test_the_unit_allows_real_time_priority_and_serial_adapters(door):
    pid = door.machine.service()["MainPID"]
    assert "1" in door.machine.run(f"grep 'realtime priority' /proc/{pid}/limits").split()
    assert {"ttyUSB", "ttyACM"} <= set(door.machine.run("cat /proc/devices").split())


def test_a_card_reaches_an_osdp_panel_from_inside_the_sandbox(door):
    python = "$(readlink -e /run/shadegate-release/venv)/bin/python"
    door.machine.run(f"systemd-run --quiet {python} /usr/local/sbin/osdp-panel {KEY.hex()}")
    (door.installer.site_folder / "panel.key").write_text(KEY.hex())
    deploy_with_panel(door, {"osdp": {"device": "/run/rs485", "key_file": "panel.key"}})
    pass_a_card_on(door)
    assert eventually(lambda: door.machine.run("cat /run/osdp-cards"), 60) == BITS
