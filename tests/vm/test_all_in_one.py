"""The family's recipe: a fresh machine becomes the server, the broker and the door."""

import json
import ssl

import pytest

from shadegate_host.demo.broker import LOOPBACK, free_port
from shadegate_host.site.inventory import add_door
from shadegate_host.web.console.pictures import jpeg
from support.installer import Installer
from support.portraits import admiral, astronaut
from support.server import Api
from vm.door import CARDS, PULSE_S, READER, Door
from vm.machine import Machine, eventually

pytestmark = pytest.mark.timeout(5400)

CONSENT, BY_CARD = "2026-01-05", {"entry": ["card"]}


@pytest.fixture(scope="module")
def home(tmp_path_factory, model_folder, tools):
    laptop = Installer(tmp_path_factory.mktemp("laptop"), model_folder)
    machine, port = Machine(tmp_path_factory.mktemp("machine"), laptop.key), free_port()
    add_door(laptop.site_folder, "front", machine.host)
    laptop.configure("door", clock="system", entry=["card"])
    laptop.configure("lock", pulse_s=PULSE_S)
    laptop.configure("cards", device=READER)
    laptop.enrol_cards({"ada": CARDS["ada"]})

    def connect():
        machine.let_reach(machine.port)  # so the server finds the door where the laptop does
        machine.reach(port)

    with machine:
        connect()
        options = "--port", str(port), "--models", model_folder
        printed = laptop.require("deploy-server", machine.host, *options)
        report, links = map(json.loads, printed.splitlines())
        assert report["result"] == "deployed", machine.log()
        authority = machine.run("cat /var/lib/shadegate-server/site/tls/web-ca.pem")
        api = Api(links["url"], verify=ssl.create_default_context(cadata=authority))
        api.begin("setup", token=links["setup_url"].partition("token=")[2], name="ada")
        assert links["url"] == f"https://{LOOPBACK}:{port}/"
        door = Door(machine, laptop, broker=None)
        door.api, door.reconnect = api, connect
        yield door
        print(machine.log())


def await_current(home):
    eventually(lambda: home.api.read("doors")["doors"][0]["roster"] == "current")


def test_a_card_that_is_added_in_the_browser_opens_the_door_and_is_reported(home):
    home.api.call("POST", "people", {"id": "bo", "name": "Bo", "cards": [CARDS["bo"]]} | BY_CARD)
    await_current(home)
    assert home.admits("ada") and home.admits("bo")
    eventually(lambda: any("Bo" in text for text in home.api.told()))
    assert "Bo" in home.api.get("events.csv").text


def test_photos_and_tables_are_read_inside_the_sandbox(home):
    capture = home.api.call("POST", "captures/photo", content=jpeg(astronaut()))["capture"]
    body = {"id": "1", "name": "Astronaut", "consent": CONSENT, "captures": [capture]}
    assert home.api.call("POST", "people", body)["person"]["faces"] == 1
    table = f"id,name,photo,consent\n2,Admiral,admiral.jpg,{CONSENT}\n".encode()
    files = [("table", ("staff.csv", table)), ("photos", ("admiral.jpg", jpeg(admiral())))]
    assert home.api.call("POST", "imports", files=files)["counts"] == {"enrolled": 1}


def test_a_revocation_from_the_shell_outlasts_a_power_cut(home):
    home.machine.run("shadegate-host people revoke bo --site site")
    home.machine.cut_power()
    home.machine.power_on()
    home.reconnect()
    home.await_status("healthy")
    assert home.admits("ada") and not home.admits("bo")
    eventually(lambda: home.machine.run("systemctl is-active shadegate-server || :") == "active")
    await_current(home)
    eventually(lambda: len(home.api.told(kind="refused")) == 1)
    assert "Traceback" not in home.machine.log()
