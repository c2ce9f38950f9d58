"""One Pi's life, over a real sshd. Each test leaves its door healthy for the next."""

import json
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest

from shadegate_host.cli import main
from shadegate_host.site.broker import connected
from shadegate_host.site.doors import roll_call
from shadegate_host.site.inventory import add_door, set_in_file
from shadegate_host.site.service import Site
from shadegate_host.virtual.board import Board
from support.broker import MOSQUITTO, eventually
from support.people import BO
from support.rosters import TESTER, add_people
from support.scratch_pi import BOOT_CONFIG, ScratchPi, require_tools
from support.secured_site import SiteBroker
from support.site_models import site_model

RELAY = 27  # active low, unlike the default
CURRENT, RUNNING = "/opt/shadegate/current", "/run/shadegate-release"
ROSTER = "/var/lib/shadegate/roster.json"
STEP = "            notifier.report(self._faults())\n"


class Installer:
    """A laptop with a site, an SSH key, and its own copy of the door's code to upgrade."""

    def __init__(self, folder, model_folder):
        self._folder, self._models = folder, model_folder
        self.site = Site.open_or_create(folder / "site")
        add_people(self.site, [BO])
        for package in ("shadegate", "shadegate.models"):
            shutil.copytree(str(files(package)), folder / "code" / package.replace(".", "/"))
        self._daemon = folder / "code/shadegate/daemon.py"
        self._sound_daemon = self._daemon.read_text()
        (folder / ".ssh").mkdir()
        key, self.public_key = folder / ".ssh/id_ed25519", folder / ".ssh/id_ed25519.pub"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)

    def configure(self, table, **values):
        set_in_file(self.site.folder / "doors.toml", ("doors", "front", table), values)

    def change_code(self, step=STEP):
        assert STEP in self._sound_daemon
        self._daemon.write_text(self._sound_daemon.replace(STEP, step))

    def start(self, command, *words):
        models = ["--models", self._models] if command == "deploy" else []
        program = "import sys; from shadegate_host.cli import main; sys.exit(main())"
        options = ["--site", self.site.folder, "--steady-s", "1", *models, *words]
        environment = {"HOME": str(self._folder), "PYTHONPATH": str(self._folder / "code")}
        command = [sys.executable, "-c", program, command, *options]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def run(self, *words):
        process = self.start(*words)
        report = json.loads(process.communicate()[0])
        return report | {"status": process.returncode}


@pytest.fixture(scope="module")
def installer(tmp_path_factory, model_folder):
    require_tools()
    if not MOSQUITTO:
        pytest.skip("this needs Mosquitto, which is not installed")
    return Installer(tmp_path_factory.mktemp("laptop"), model_folder)


@pytest.fixture(scope="module")
def door(installer, tmp_path_factory):
    """Deployed once; `first` is that run's report."""
    with ScratchPi(tmp_path_factory.mktemp("pi"), installer.public_key) as pi:
        add_door(installer.site.folder, "front", pi.host)
        installer.configure("lock", pin=RELAY, active_high=False)
        installer.configure("door", clock="system")
        broker = SiteBroker(installer.site.folder)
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


def state_of(installer):
    with connected(Site(installer.site.folder).settings.mqtt) as broker:
        presence = roll_call(broker).get("front")
    return presence and presence.online and presence.state


def test_a_blank_pi_becomes_a_door(installer, door):
    assert door.first["result"] == "deployed"
    assert door.first["changes"] == ["packages", "user", "state folder", "release"]
    assert door.release(CURRENT) == door.first["release"]
    state = eventually(lambda: state_of(installer))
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
    healthy, seq = door.release(CURRENT), eventually(lambda: state_of(installer)).seq
    boot_config = door.path("/boot/firmware/config.txt").read_text()
    installer.change_code(f'{STEP}            raise RuntimeError("a broken build")\n')
    installer.configure("feedback", buzzer_pin=16)
    report = installer.run("deploy", "--steady-s", "60")
    assert (report["result"], report["release"], report["status"]) == ("reverted", healthy, 1)
    assert "a broken build" in report["detail"]
    assert door.release(CURRENT) == door.release(RUNNING) == healthy
    assert door.path("/boot/firmware/config.txt").read_text() == boot_config
    assert eventually(lambda: state_of(installer)).seq > seq


def lose_the_laptop_during_a_trial(installer, door, *options):
    old_pid = door.service()["MainPID"]
    deploying = installer.start("deploy", *options)
    eventually(lambda: door.service()["MainPID"] not in {0, old_pid})
    deploying.kill()
    deploying.communicate()
    assert door.release(RUNNING) != door.release(CURRENT)


def test_a_faulty_release_is_undone_without_the_laptop(installer, door):
    healthy = door.release(CURRENT)
    installer.change_code('            supervisor.report(["camera"])\n')
    lose_the_laptop_during_a_trial(installer, door, "--wait-s", "3")
    door.run("flock /opt/shadegate true")  # held until the switch is over
    assert door.release(CURRENT) == door.release(RUNNING) == healthy
    eventually(lambda: door.service()["StatusText"] == "healthy")


def test_a_power_cut_during_a_trial_boots_the_healthy_release(installer, door):
    healthy = door.release(CURRENT)
    installer.change_code(f"{STEP}# on trial\n")
    lose_the_laptop_during_a_trial(installer, door, "--steady-s", "600")
    door.run("kill -9 $(grep -ls '[o]n_door.py' /proc/*/cmdline | cut -d/ -f3)")
    door.run(f"systemctl stop; rm -r {RUNNING} /run/systemd")
    door.run("systemd-tmpfiles --create /etc/tmpfiles.d/shadegate.conf; systemctl start")
    assert door.release(RUNNING) == healthy
    eventually(lambda: door.service()["StatusText"] == "healthy")


def test_a_rollback_keeps_the_newer_roster_and_journal(installer, door):
    earlier = door.release(CURRENT)
    installer.change_code(f"{STEP}# improved\n")
    liveness = site_model(installer.site.folder / "liveness", "relief")
    upgrade = installer.run("deploy")
    assert (upgrade["result"], upgrade["changes"]) == ("deployed", ["release"])
    assert door.release(CURRENT) == upgrade["release"] != earlier
    assert door.run("ls /etc/shadegate/liveness").split() == ["relief.json", "relief.tflite"]
    shutil.rmtree(liveness)
    assert main(["people", "revoke", BO.id, "--site", str(installer.site.folder)]) == 0
    seq = eventually(lambda: state_of(installer)).seq

    report = installer.run("rollback")
    assert (report["result"], report["release"], report["status"]) == ("rolled_back", earlier, 0)
    state = eventually(lambda: state_of(installer))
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


def test_without_a_broker_a_deploy_brings_only_newer_rosters(installer, door):
    site = installer.site
    older = (records := site.folder / "site.sqlite3").read_bytes()
    (site.folder / "tls/broker.toml").unlink()
    site.erase([BO.id], TESTER)
    assert installer.run("deploy")["changes"] == ["release", "roster"]
    records.write_bytes(older)
    report = installer.run("deploy")
    assert (report["changes"], report["status"]) == ([], 1)
    assert json.loads(door.path(ROSTER).read_text())["people"] == []


def test_a_rollback_never_brings_back_other_wiring(installer, door):
    installer.configure("lock", pin=26, active_high=True)
    rewired = installer.run("deploy")["release"]
    assert "gpio=26=op,dl,pd" in door.path("/boot/firmware/config.txt").read_text()
    report = installer.run("rollback")
    assert (report["result"], report["status"]) == ("failed", 1)
    assert "wiring" in report["detail"]
    assert door.release(RUNNING) == rewired
