"""The generated certificates and ACL, on a real Mosquitto."""

import json
import ssl
from contextlib import ExitStack

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from shadegate.link.settings import TlsSettings
from shadegate_host.cli import main
from shadegate_host.demo.broker import LOOPBACK
from shadegate_host.deploy.mosquitto import SiteTls
from shadegate_host.site.inventory import add_door
from shadegate_host.site.service import Site
from support.broker import MOSQUITTO, Subscriber, eventually
from support.secured_site import SiteBroker

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="this needs Mosquitto")

DOOR_LEAVES = "availability", "state", "decision", "alarm", "audit", "reply", "enrolment"


class Building:
    def __init__(self, folder, stack):
        self.site, self._stack = Site.open_or_create(folder), stack
        for door in ("front", "back"):
            add_door(folder, door, f"pi@{door}")
        self.tls, self.broker = SiteTls(self.site), SiteBroker(folder)
        self.broker.issue()
        self.broker.start()
        stack.callback(self.broker.stop)

    def context(self, holder):
        files = {"cert_file": holder.cert_file, "key_file": holder.key_file} if holder else {}
        context = TlsSettings(ca_file=self.tls.authority.cert_file, **files).context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # as in Python 3.13
        return context

    def door(self, name, **options):
        return self.join(self.broker.port, self.context(self.tls.door(name)), **options)

    def staff(self, name):
        return self.join(self.broker.staff_port, self.context(self.tls.staff(name)))

    def join(self, port, context, client_id=""):
        def prepare(client):
            client._client_id = client_id.encode()
            client.tls_set_context(context)

        return self._stack.enter_context(Subscriber(port, prepare=prepare))

    def admits(self, port, holder):
        client = Client(CallbackAPIVersion.VERSION2)
        client.tls_set_context(self.context(holder))
        try:
            client.connect(LOOPBACK, port)
            eventually(lambda: client.loop(0.1) or client.is_connected())
        except OSError:
            return False
        return client.is_connected()


@pytest.fixture
def building(tmp_path):
    with ExitStack() as stack:
        yield Building(tmp_path / "site", stack)


def topics_heard(listener, sender, last_topic):
    """All that came before a last message which is allowed, since Mosquitto keeps the order."""
    sender.publish(last_topic, "last")
    eventually(lambda: "last" in [message.payload for message in listener.heard])
    return [message.topic for message in listener.heard if message.payload != "last"]


def test_a_door_cannot_command_another(building):
    front, back, operator = (
        building.door("front"),
        building.door("back"),
        building.staff("operator"),
    )
    for topic in ("shadegate/back/command", "shadegate/all/roster", "homeassistant/status"):
        front.publish(topic, "from the front door")
    assert topics_heard(back, operator, "shadegate/back/command") == []


def test_a_door_speaks_for_itself_alone(building):
    front, operator = building.door("front"), building.staff("operator")
    for door in ("back", "front"):
        for leaf in DOOR_LEAVES:
            front.publish(f"shadegate/{door}/{leaf}", "from the front door")
    own = [f"shadegate/front/{leaf}" for leaf in DOOR_LEAVES]
    assert topics_heard(operator, front, "shadegate/front/state") == own


def test_a_door_describes_only_itself_to_home_assistant(building):
    front, home = building.door("front"), building.staff("home-assistant")
    front.publish("homeassistant/device/shadegate_back/config", "{}")
    assert topics_heard(home, front, "homeassistant/device/shadegate_front/config") == []


def test_a_door_hears_nothing_of_another(building):
    front, back, operator = (
        building.door("front"),
        building.door("back"),
        building.staff("operator"),
    )
    back.publish("shadegate/back/decision", "private")
    operator.publish("shadegate/back/command", "private")
    operator.publish("shadegate/all/roster", "for all")
    assert topics_heard(front, operator, "shadegate/front/command") == ["shadegate/all/roster"]


def test_a_door_that_has_anothers_client_id_does_not_displace_it(building):
    back, drops = building.door("back", client_id="shadegate_back"), []
    back.client.on_disconnect = lambda *_: drops.append("dropped")
    building.door("front", client_id="shadegate_back")
    topics_heard(back, building.staff("operator"), "shadegate/back/command")
    assert drops == []


def test_a_reader_cannot_command_and_staff_cannot_speak_for_a_door(building):
    front, reader = building.door("front"), building.staff("reader")
    operator, home = building.staff("operator"), building.staff("home-assistant")
    reader.publish("shadegate/front/command", "unlock")
    home.publish("shadegate/all/roster", "nobody")
    operator.publish("shadegate/front/decision", "granted")
    assert topics_heard(front, home, "shadegate/front/command") == []
    assert topics_heard(reader, front, "shadegate/front/decision") == []


def test_each_port_admits_only_its_own_certificates(building):
    door, operator = building.tls.door("front"), building.tls.staff("operator")
    ports = building.broker.port, building.broker.staff_port
    admitted = [[building.admits(port, who) for port in ports] for who in (door, operator, None)]
    assert admitted == [[True, False], [False, True], [False, False]]


def test_a_replaced_key_is_shut_out(building):
    old_key = building.context(building.tls.door("front"))
    building.broker.issue("--replace", "front")
    building.broker.restart()
    operator = building.staff("operator")
    building.join(building.broker.port, old_key).publish("shadegate/front/decision", "granted")
    assert topics_heard(operator, building.door("front"), "shadegate/front/decision") == []


def test_a_second_run_issues_only_what_is_missing(building, capsys):
    add_door(building.site.folder, "d" * 64, "pi@side")
    capsys.readouterr()
    assert main(["certificates", "--site", str(building.site.folder)]) == 0
    reports = map(json.loads, capsys.readouterr().out.splitlines())
    new = [report["certificate"] for report in reports if report["new"]]
    assert new == [str(building.tls.door("d" * 64).cert_file)]


def test_the_broker_gets_no_key_but_its_own(building):
    files = list((building.site.folder / "broker").iterdir())
    assert [path.name for path in files if b"PRIVATE KEY" in path.read_bytes()] == ["broker.key"]


def test_a_lost_authority_is_not_quietly_replaced(building, capsys):
    building.tls.authority.key_file.unlink()
    assert main(["certificates", "--site", str(building.site.folder)]) == 2
    assert "ca.key cannot be read" in capsys.readouterr().err
