"""One door's life under a real systemd, with the real lgpio and evdev. `make test-vm`."""

import json

import pytest

from shadegate.store.records import chain_faults
from vm.door import CARDS, EXIT, PULSE_S, RELAY, STATE_FOLDER
from vm.machine import eventually

pytestmark = pytest.mark.timeout(3600)

CONFIG = "--config /etc/shadegate/door.toml"
AS_THE_DOOR = "runuser -u shadegate --"


def hold_a_grant(door):
    door.machine.present(CARDS["ada"])
    door.await_level(1)


def await_restart(door, before):
    eventually(lambda: door.machine.service()["NRestarts"] != before["NRestarts"], 120)
    door.await_status("healthy")


def test_a_blank_machine_becomes_a_door(door):
    assert door.first_report["changes"] == ["user", "state folder", "release"]
    assert door.release() == door.first_report["release"]
    assert eventually(door.installer.door_state).people == len(CARDS)
    assert door.releases() == 0


def test_cards_and_the_exit_button_work_the_relay(door):
    assert door.admits("ada")
    assert door.admits("bo", ending="tab", layout="azerty")
    released, locked = door.machine.writes(RELAY)[-2:]
    print(f"a pulse of {locked.time_s - released.time_s:.3f} s")
    assert locked.time_s - released.time_s == pytest.approx(PULSE_S, abs=0.5)
    door.machine.drive(EXIT, 0)
    door.await_level(1)
    door.machine.drive(EXIT, 1)
    door.await_level(0)


def test_a_stopped_doors_pins_keep_their_resting_pull(door):
    machine = door.machine
    assert "bias=pull-down" in machine.run(f"gpioinfo -c gpiochip0 {RELAY}")
    machine.run("systemctl stop shadegate")
    # The simulator remembers the last pull that was asked for, as a Pi does.
    pulls = "cat /run/header/sim_gpio17/pull /run/header/sim_gpio2[2-5]/pull"
    machine.run("for pin in 17 22 23 24 25; do echo pull-up > /run/header/sim_gpio$pin/pull; done")
    machine.run(f"cd /root; {AS_THE_DOOR} /usr/local/bin/shadegate safe-outputs {CONFIG}")
    assert machine.run(pulls).split() == ["pull-down"] * 5

    doctor = f"{AS_THE_DOOR} /usr/local/bin/shadegate doctor {CONFIG} --only system lock"
    findings = machine.run(f"cd /tmp; mkfifo -m 600 .lgd-nfy0; {doctor}").splitlines()
    passed = {each["check"] for each in map(json.loads, findings) if each["status"] == "pass"}
    assert passed == {"versions", "permissions", "clock", "inputs", "card_reader"}
    machine.run("systemctl start shadegate")


def test_a_door_that_is_killed_in_a_grant_locks_and_comes_back(door):
    before = door.machine.service()
    hold_a_grant(door)
    door.machine.run("systemctl kill --signal KILL shadegate")
    assert door.machine.level(RELAY) == 0
    await_restart(door, before)
    assert door.admits("ada", ending="nothing")


@pytest.mark.parametrize("process", ["{pid}", "$(pgrep --newest -P {pid})"], ids=["daemon", "lock"])
def test_a_hung_process_ends_in_a_restart(door, process):
    before = door.machine.service()
    door.machine.run(f"kill -STOP {process.format(pid=before['MainPID'])}")
    await_restart(door, before)


def test_an_upgrade_and_its_rollback_keep_the_roster_and_the_journal(door):
    installer, earlier, records = door.installer, door.release(), door.records()
    installer.change_code("# improved\n")
    upgrade = installer.run("deploy")
    installer.change_code()
    assert (upgrade["result"], upgrade["status"]) == ("deployed", 0)
    assert door.release() == upgrade["release"] != earlier
    installer.require("people", "revoke", "bo")

    rollback = installer.run("rollback")
    assert (rollback["result"], rollback["status"]) == ("rolled_back", 0)
    assert door.release() == earlier
    assert door.admits("ada") and not door.admits("bo")
    assert door.records()[: len(records)] == records


def test_an_upgrade_that_finds_no_camera_names_the_cable_and_undoes_itself(door):
    """On the way, the models, picamera2 and libcamera all load inside the unit's sandbox."""
    earlier = door.release()
    door.installer.configure("door", entry=["card", "face"])
    report = door.installer.run("deploy")
    door.installer.configure("door", entry=["card"])
    assert (report["result"], report["release"]) == ("reverted", earlier)
    assert "ribbon cable" in report["detail"]


def test_a_reboot_brings_the_door_back_without_moving_the_lock(door):
    release = door.release()
    door.machine.reboot()
    door.connect()
    door.await_status("healthy")
    assert (door.release(), door.releases()) == (release, 0)
    assert door.admits("ada")


def boot_without_the_broker(door):
    door.machine.power_on()
    door.await_status("faults: broker")
    assert (door.releases(), door.machine.level(RELAY)) == (0, 0)
    assert not list(chain_faults(door.records()))
    assert not [each for each in door.records(event="alarm") if "damaged" in each["alarm"]]


def test_a_power_cut_in_a_grant_leaves_its_record_and_a_locked_door(door):
    grants = len(door.records(event="decision", granted=True))
    with door.machine.start(f"echo watching; {door.until_relay_is(1)}; echo released") as watcher:
        watcher.stdout.readline()
        door.machine.present(CARDS["ada"])
        assert watcher.stdout.readline() == "released\n"
        door.machine.cut_power()
    boot_without_the_broker(door)
    assert len(door.records(event="decision", granted=True)) == grants + 1
    door.connect()


def test_a_power_cut_in_a_sync_leaves_a_whole_roster_and_the_sync_then_ends(door):
    with door.machine.start(f"await-rename {STATE_FOLDER}") as watcher:
        watcher.stdout.readline()
        with door.installer.start("people", "revoke", "cy") as revoking:
            assert watcher.stdout.readline() == "renamed\n"
            door.machine.cut_power()
            revoking.communicate()
    boot_without_the_broker(door)
    assert door.admits("ada")
    assert revoking.returncode == 1 or not door.admits("cy")
    door.connect()
    door.await_status("healthy")
    eventually(lambda: not door.admits("cy"), 60)


def test_a_revocation_that_was_confirmed_outlasts_a_power_cut(door):
    door.installer.require("people", "revoke", "di")
    door.machine.cut_power()
    boot_without_the_broker(door)
    assert not door.admits("di")
    door.connect()
