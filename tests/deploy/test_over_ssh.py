"""One Pi's life, over a real sshd. Each test leaves its door healthy for the next."""

import json
import os
import shutil
from datetime import UTC, datetime

import pytest
from PIL import Image

from shadegate.link.commands import new_command
from shadegate_host.cli import main
from shadegate_host.demo.cast import ENROLLED, STRANGER, public_portraits
from shadegate_host.site.broker import connected
from shadegate_host.site.inventory import add_door
from shadegate_host.site.service import Site
from shadegate_host.virtual.board import Board
from support.broker import MOSQUITTO, eventually
from support.installer import Installer, make_ssh_key
from support.rosters import TESTER
from support.scratch_pi import BOOT_CONFIG, ScratchPi, require_tools
from support.secured_site import SiteBroker
from support.site_models import site_model

RELAY = 27  # active low, unlike the default
CURRENT, RUNNING = "/opt/shadegate/current", "/run/shadegate-release"
ROSTER = "/var/lib/shadegate/roster.json"
CRASH = """
import threading
threading.Timer(8, os._exit, [1]).start()
print("a broken build", file=sys.stderr)
"""
FAULTY = """
from shadegate.notifier import SystemdNotifier as Notifier
Notifier.report = lambda self, _, report=Notifier.report: report(self, ["camera"])
"""


@pytest.fixture(scope="module")
def installer(tmp_path_factory, model_folder):
    require_tools()
    if not MOSQUITTO:
        pytest.skip("this needs Mosquitto, which is not installed")
    made = Installer(tmp_path_factory.mktemp("laptop"), model_folder, "--steady-s", "1")
    made.enrol_cards({"bo": "27182818"})
    return made


@pytest.fixture(scope="module")
def door(installer, tmp_path_factory):
    """Deployed once; `first` is that run's report."""
    with ScratchPi(tmp_path_factory.mktemp("pi"), installer.public_key) as pi:
        add_door(installer.site_folder, "front", pi.host)
        installer.configure("lock", pin=RELAY, active_high=False)
        installer.configure("door", clock="system")
        pi.broker = broker = SiteBroker(installer.site_folder)
        broker.issue()
        broker.start()
        try:
            pi.first = installer.run("deploy", pi.host)
            assert pi.first["status"] == 0, pi.first
            yield pi
        finally:
            broker.stop()


@pytest.fixture(autouse=True)
def the_lock_is_never_released(installer, door):
    yield
    installer.change_code()
    installer.configure("lock", pin=RELAY, active_high=False)
    levels = {change.level for change in Board(door.path("/srv/virtual-pi")).history(RELAY)}
    assert levels == {1}


def test_a_blank_pi_becomes_a_door(installer, door):
    assert door.first["result"] == "deployed"
    assert door.first["changes"] == ["packages", "user", "state folder", "release"]
    assert door.release(CURRENT) == door.first["release"]
    state = eventually(installer.door_state)
    assert (state.lock, state.health.camera, state.people) == ("locked", "ok", 1)
    assert door.run(f"stat -c %U /proc/{door.service()['MainPID']}") == "shadegate"
    boot_config = door.path("/boot/firmware/config.txt").read_text()
    assert boot_config.startswith(BOOT_CONFIG)
    assert f"[all]\ngpio={RELAY}=op,dh,pu\ngpio=22=op,dl,pd\n" in boot_config


def test_the_venv_keeps_the_systems_numpy(door):
    program = "import numpy; print(numpy.__file__)"
    assert door.run(f"{CURRENT}/venv/bin/python -c '{program}'").startswith("/seed/apt/numpy/")


def test_secrets_are_the_services_alone_and_its_code_is_not(door):
    secrets = f"{CURRENT}/keys/* {ROSTER}"
    assert set(door.run(f"stat -c '%U %a' {secrets}").splitlines()) == {"shadegate 600"}
    assert door.run("find /opt/shadegate ! -type l ! -path '*/keys*' -perm /022 -o -nouser") == ""
    assert door.run("find /opt/shadegate ! -user root ! -path '*/keys*'") == ""


def test_a_second_run_changes_nothing(installer, door):
    places = "/boot /etc /home /opt/shadegate /usr/local/bin /usr/local/lib/systemd /run/systemd"
    listing = f"find {places} {RUNNING} {ROSTER} -printf '%p %i %C@\\n'"
    before = door.run(listing), door.service()["MainPID"]
    report = installer.run("deploy")
    assert (report["result"], report["changes"], report["status"]) == ("unchanged", [], 0)
    assert (door.run(listing), door.service()["MainPID"]) == before


def test_a_failed_upgrade_undoes_itself(installer, door):
    healthy, seq = door.release(CURRENT), eventually(installer.door_state).seq
    boot_config = door.path("/boot/firmware/config.txt").read_text()
    installer.change_code(CRASH)
    installer.configure("feedback", buzzer_pin=16)
    report = installer.run("deploy", "--steady-s", "60")
    assert (report["result"], report["release"], report["status"]) == ("reverted", healthy, 1)
    assert "a broken build" in report["detail"]
    assert door.release(CURRENT) == door.release(RUNNING) == healthy
    assert door.path("/boot/firmware/config.txt").read_text() == boot_config
    assert eventually(installer.door_state).seq > seq


def lose_the_laptop_during_a_trial(installer, door, *options):
    old_pid = door.service()["MainPID"]
    deploying = installer.start("deploy", *options)
    eventually(lambda: door.service()["MainPID"] not in {0, old_pid})
    deploying.kill()
    deploying.communicate()
    assert door.release(RUNNING) != door.release(CURRENT)


def test_a_faulty_release_is_undone_without_the_laptop(installer, door):
    healthy = door.release(CURRENT)
    installer.change_code(FAULTY)
    lose_the_laptop_during_a_trial(installer, door, "--wait-s", "3")
    door.run("flock /opt/shadegate true")  # held until the switch is over
    assert door.release(CURRENT) == door.release(RUNNING) == healthy
    eventually(lambda: door.service()["StatusText"] == "healthy")


def test_a_power_cut_during_a_trial_boots_the_healthy_release(installer, door):
    healthy = door.release(CURRENT)
    installer.change_code("# on trial\n")
    lose_the_laptop_during_a_trial(installer, door, "--steady-s", "600")
    door.run("kill -9 $(grep -ls '[o]n_door.py' /proc/*/cmdline | cut -d/ -f3)")
    door.run(f"systemctl stop; rm -r {RUNNING} /run/systemd")
    door.run("systemd-tmpfiles --create /etc/tmpfiles.d/shadegate.conf; systemctl start")
    assert door.release(RUNNING) == healthy
    eventually(lambda: door.service()["StatusText"] == "healthy")


def test_a_rollback_keeps_the_newer_roster_and_journal(installer, door):
    earlier = door.release(CURRENT)
    installer.change_code("# improved\n")
    liveness = site_model(installer.site_folder / "liveness", "relief")
    upgrade = installer.run("deploy")
    assert (upgrade["result"], upgrade["changes"]) == ("deployed", ["release"])
    assert door.release(CURRENT) == upgrade["release"] != earlier
    assert door.run("ls /etc/shadegate/liveness").split() == ["relief.json", "relief.tflite"]
    shutil.rmtree(liveness)
    assert main(["people", "revoke", "bo", "--site", str(installer.site_folder)]) == 0
    seq = eventually(installer.door_state).seq

    report = installer.run("rollback")
    assert (report["result"], report["release"], report["status"]) == ("rolled_back", earlier, 0)
    state = eventually(installer.door_state)
    assert json.loads(door.path(ROSTER).read_text())["people"][0]["revoked"]
    assert state.seq > seq
    assert door.run("ls /opt/shadegate/releases") == earlier
    assert "liveness" not in door.run("ls /etc/shadegate/; cat /etc/shadegate/door.toml")
    assert set(door.run("cat /run/stop-hooks").split()) == {"0"}
    assert "no earlier release" in installer.run("rollback", "front")["detail"]


def test_another_site_cannot_take_the_door_by_mistake(installer, door, tmp_path):
    healthy = door.release(RUNNING)
    report = installer.run("deploy", door.host, "--site", tmp_path / "mistyped")
    assert "another site" in report["detail"]
    assert door.release(RUNNING) == healthy


def test_a_new_model_waits_for_its_templates_and_for_the_operator(installer, door, capfd):
    folder, earlier = installer.folder, door.release(CURRENT)
    for who, portrait in public_portraits().items():
        Image.fromarray(portrait).save(folder / f"{who}.png")
    rows = [f"{who},{who.title()},{who}.png,2025-01-01\n" for who in (ENROLLED, STRANGER)]
    (folder / "both.csv").write_text("id,name,photo,consent\n" + "".join(rows))
    (folder / "one.csv").write_text("id,name,photo,consent\n" + rows[0])
    installer.require("enrol", folder / "both.csv")
    installer.require("sync")

    with installer.another_embedder("the-next-one"):
        installer.require("enrol", folder / "one.csv")
        capfd.readouterr()
        assert installer.run("deploy") == {"status": 2}
        said = capfd.readouterr().err
        assert "Admiral (admiral)" in said and "Astronaut" not in said
        assert door.release(RUNNING) == earlier

        keyboard, terminal = os.openpty()
        os.write(keyboard, b"y\n")
        assert installer.run("deploy", stdin=terminal)["result"] == "deployed"
        people = {each["id"]: each for each in json.loads(door.path(ROSTER).read_text())["people"]}
        assert "the-next-one" in people[ENROLLED]["templates"]
        assert installer.run("deploy")["result"] == "unchanged"  # and it does not ask again
    assert installer.run("rollback")["release"] == earlier


def test_after_one_command_no_key_of_a_lost_laptop_opens_anything(installer, door, model_folder):
    """The Pi is also the broker's computer, though the Mosquitto that runs is the test's own."""
    lost = Site(shutil.copytree(installer.site_folder, installer.folder / "lost"))
    words = "keys", "replace", "all", "--broker-ssh", door.host, "--models", model_folder
    replacing = installer.start(*words, "--steady-s", "1")
    eventually(door.path("/etc/mosquitto/conf.d/shadegate.conf").is_symlink)
    door.broker.restart()
    replacing.communicate()
    assert replacing.returncode == 0
    acl = installer.site_folder / "broker/acl"
    assert door.run(f"stat -c '%U:%G %a' {acl}") == "mosquitto:mosquitto 600"
    assert door.path(acl).read_text() == acl.read_text()
    assert main(["sync", "--site", str(lost.folder)]) == 2
    site = Site(installer.site_folder)
    order = new_command("end_lockdown", "front", datetime.now(UTC)).signed_by(lost.signing_key())
    with connected(site.settings.mqtt) as broker:
        broker.subscribe("reply")
        broker.publish("front", "command", order.payload())
        assert json.loads(next(broker.messages(10)).payload)["reason"] == "unauthorised"
    assert installer.door_state().roster_revision == site.head().revision


def test_without_a_broker_a_deploy_brings_only_newer_rosters(installer, door):
    older = (records := installer.site_folder / "site.sqlite3").read_bytes()
    (installer.site_folder / "tls/broker.toml").unlink()
    Site(installer.site_folder).erase(["bo"], TESTER)
    assert Site(installer.site_folder).owes_doors()
    assert installer.run("deploy")["changes"] == ["release", "roster"]
    assert not Site(installer.site_folder).owes_doors()
    eventually(lambda: '"bo"' not in door.path(ROSTER).with_suffix(".copy").read_text())
    newer = records.read_bytes()
    records.write_bytes(older)
    report = installer.run("deploy")
    assert (report["changes"], report["status"]) == ([], 1)
    whole = door.path(ROSTER).read_text()
    assert '"bo"' not in whole

    door.path(ROSTER).write_text(whole[:20])
    assert installer.run("deploy")["changes"] == []
    records.write_bytes(newer)
    assert installer.run("deploy")["changes"] == ["roster"]
    assert door.path(ROSTER).read_text() == whole


def test_a_lost_ssh_key_can_be_replaced_but_not_with_one_that_would_lock_us_out(installer, door):
    authorised, lost = door.path("/home/pi/.ssh/authorized_keys"), installer.public_key.read_text()
    elsewhere = make_ssh_key(installer.folder / "elsewhere")
    assert "cannot log in" in installer.run("deploy", "--only-ssh-key", elsewhere)["detail"]
    assert authorised.read_text() == lost
    new = make_ssh_key(installer.key.with_name("id_ecdsa"), "ecdsa")
    assert installer.run("deploy", "--only-ssh-key", new)["changes"] == ["ssh keys"]
    assert authorised.read_text().split() == new.read_text().split()[:2]


def test_a_rollback_never_brings_back_other_wiring(installer, door):
    installer.configure("lock", pin=26, active_high=True)
    rewired = installer.run("deploy")["release"]
    assert "gpio=26=op,dl,pd" in door.path("/boot/firmware/config.txt").read_text()
    door.run("rm /opt/shadegate/previous/needs.json")  # as if it read only the roster's format 1
    whole = door.path(ROSTER).read_text()
    report = installer.run("rollback")
    assert (report["result"], report["status"]) == ("failed", 1)
    assert (report["changes"], door.path(ROSTER).read_text()) == (["roster"], whole)
    assert "wiring" in report["detail"]
    assert door.release(RUNNING) == rewired
