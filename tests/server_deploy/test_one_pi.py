"""The family's recipe in a scratch root: one Pi is the server, the broker and the door."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from shadegate_host.demo.broker import LOOPBACK, free_port
from shadegate_host.site.inventory import add_door, load_inventory, set_in_file
from support.broker import MOSQUITTO, Mosquitto, Subscriber, eventually
from support.installer import Installer
from support.scratch_pi import ScratchPi, require_tools
from support.secured_site import SiteBroker
from support.server import Api

pytestmark = pytest.mark.timeout(1500)

ROOT = Path(__file__).parents[2]
SITE = "/var/lib/shadegate-server/site"
# The scratch root's pip has no index, so every venv must see the tests' own libraries.
STAND_INS = r"""
printf '#!/bin/sh\nexec /usr/bin/python3 -IS /seed/systemctl.py "$@"\n' > /usr/local/sbin/systemctl
sed -i '2i case "$*" in *--clear*) set -- "$@" --system-site-packages;; esac' /usr/bin/python3
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory, model_folder):
    require_tools()
    if not MOSQUITTO:
        pytest.skip("this needs Mosquitto, which is not installed")
    laptop = Installer(tmp_path_factory.mktemp("laptop"), model_folder)
    with ScratchPi(tmp_path_factory.mktemp("pi"), laptop.public_key) as pi:
        shutil.copy(Path(__file__).with_name("systemctl.py"), pi.path("/seed"))
        pi.run(STAND_INS)
        add_door(laptop.site_folder, "front", pi.host)
        laptop.configure("door", clock="system")
        laptop.configure("commands", unlock=True)
        laptop.enrol_cards({"ada": "1001"})
        pi.broker = SiteBroker(laptop.site_folder)  # only for free ports on loopback
        pi.broker.issue("--folder", "/etc/mosquitto/shadegate")
        options = "--listen", LOOPBACK, "--port", str(free_port()), "--models", model_folder

        def deploy():
            process = laptop.start("deploy-server", pi.host, *options)
            return [
                json.loads(x) for x in process.communicate()[0].splitlines()
            ], process.returncode

        (door, pi.entrance), status = deploy()
        assert (status, door["result"]) == (0, "deployed")
        token = pi.entrance["setup_url"].partition("token=")[2]
        pi.api = Api(pi.entrance["url"]).begin("setup", token=token, name="ada")
        pi.laptop, pi.deploy = laptop, deploy
        yield pi


def test_one_command_gives_a_working_site_whose_keys_only_the_server_has(home):
    home.api.await_doors("front")
    assert home.api.call("POST", "doors/front/unlock")["ok"]
    assert home.api.read("people")["total"] == 1
    assert not list(home.laptop.site_folder.rglob("*.key"))
    assert not load_inventory(home.laptop.site_folder).doors
    assert home.run(f"stat -c '%U %a' {SITE}/site.key") == "shadegate-server 600"
    assert home.run("ls /opt/shadegate-server/current/lib/shadegate_host/commands/*/building.*.pyc")
    command = "sudo -u pi /usr/local/bin/shadegate-host"
    home.run(f"{command} people revoke ada --site site")
    assert home.api.read("history")["entries"][0]["actor"] == "pi"


def test_home_assistants_broker_hears_the_door_over_the_documented_bridge(home, tmp_path):
    for name in ("ca.pem", "home-assistant.pem", "home-assistant.key"):
        shutil.copy(home.path(f"{SITE}/tls/{name}"), tmp_path)
    bridge = (ROOT / "examples/home-assistant-bridge.conf").read_text()
    bridge = bridge.replace("front.local:8884", f"{LOOPBACK}:{home.broker.staff_port}")
    add_on = Mosquitto(tmp_path)
    add_on.settings.append(bridge.replace("/share/mosquitto", str(tmp_path)))
    add_on.start()
    try:
        with Subscriber(add_on.port) as heard:
            wanted = {"homeassistant/device/shadegate_front/config", "shadegate/front/state"}
            eventually(lambda: wanted <= {message.topic for message in heard.heard})
    finally:
        add_on.stop()


def test_a_release_that_cannot_start_is_undone(home):
    running = home.release("/opt/shadegate-server/current")
    notifier = home.laptop.folder / "code/shadegate/notifier.py"
    sound = notifier.read_text()
    notifier.write_text(f"{sound}\nif 'NOTIFY_SOCKET' in os.environ:\n    os._exit(1)\n")
    try:
        assert home.deploy() == ([], 2)
    finally:
        notifier.write_text(sound)
    assert home.release("/opt/shadegate-server/current") == running
    home.api.await_doors("front")


def test_a_later_run_hands_over_a_new_door_and_refuses_a_second_description(home):
    inventory = home.laptop.site_folder / "doors.toml"
    set_in_file(inventory, ("doors", "front"), {"host": home.host, "commands": {"unlock": False}})
    assert home.deploy() == ([], 2)
    inventory.write_text("[defaults.lock]\nactive_high = false\n")
    add_door(inventory.parent, "back", f"pi@{LOOPBACK}:{free_port()}")
    (front, back, entrance), status = home.deploy()
    assert (front["result"], back["result"], status) == ("unchanged", "unreachable", 1)
    assert entrance == {"url": home.entrance["url"]}
    assert load_inventory(home.path(SITE)).tables("back") == {"lock": {"active_high": False}}
    assert "shadegate/back/state" in home.path("/etc/mosquitto/shadegate/acl").read_text()


def test_systemd_reads_the_unit():
    unit = ROOT / "systemd/shadegate-server.service"
    said = subprocess.run(
        ["systemd-analyze", "verify", unit], capture_output=True, text=True
    ).stderr
    assert all("is not executable" in line for line in said.splitlines()), said
