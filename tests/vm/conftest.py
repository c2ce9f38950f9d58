import os
import shutil

import pytest

from shadegate_host.site.inventory import add_door
from support.broker import MOSQUITTO
from support.installer import Installer
from support.secured_site import SiteBroker
from vm import image
from vm.door import CARDS, EXIT, PULSE_S, READER, Door
from vm.machine import Machine


@pytest.fixture(scope="session")
def tools():
    missing = [package for tool, package in image.TOOLS.items() if not shutil.which(tool)]
    if os.geteuid() or missing or not MOSQUITTO:
        pytest.fail(f"this needs root, and: apt install {' '.join([*missing, 'mosquitto'])}", False)


@pytest.fixture(scope="session")
def installer(tmp_path_factory, model_folder, tools):
    folder = tmp_path_factory.mktemp("laptop")
    made = Installer(folder, model_folder, "--steady-s", "5", "--wait-s", "60")
    made.enrol_cards(CARDS)
    return made


@pytest.fixture(scope="session")
def machine(installer, tmp_path_factory):
    """Booted, with nothing deployed."""
    with Machine(tmp_path_factory.mktemp("machine"), installer.key) as made:
        yield made


@pytest.fixture(scope="session")
def deployed(installer, machine):
    add_door(installer.site_folder, "front", machine.host)
    installer.configure("door", clock="system", entry=["card"])
    installer.configure("lock", pulse_s=PULSE_S)
    installer.configure("cards", device=READER)
    installer.configure("inputs", exit_button={"pin": EXIT, "active_when": "closed"})
    broker = SiteBroker(installer.site_folder)
    broker.issue()
    broker.start()
    try:
        door = Door(machine, installer, broker)
        door.connect()
        door.first_report = installer.run("deploy")
        assert door.first_report["status"] == 0, (door.first_report, machine.log())
        yield door
    finally:
        broker.stop()


@pytest.fixture
def door(deployed):
    """A healthy door that takes cards. Each test leaves it so for the next."""
    deployed.await_status("healthy")
    yield deployed
    print(deployed.machine.log())  # shown if the test failed
