import pytest

from shadegate.errors import ShadegateError
from shadegate_host.demo.broker import LOOPBACK, free_port
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.doors import roll_call
from shadegate_host.site.service import Site
from support.tls import secure


def test_plaintext_stays_on_loopback_unless_the_site_names_the_host(tmp_path):
    with pytest.raises(ShadegateError, match="would not be encrypted"):
        broker_settings(None, ("broker.example", 1883))
    tables = '[mqtt]\nhost = "a.example"\nallow_plaintext_to = "a.example"\nprefix = "east"\n'
    Site.open_or_create(tmp_path).settings_file.write_text(tables)
    settings = broker_settings(Site(tmp_path), ("a.example", 1884))
    assert (settings.port, settings.prefix) == (1884, "east")
    with pytest.raises(ShadegateError, match="would not be encrypted"):
        broker_settings(Site(tmp_path), ("b.example", 1883))


def test_another_address_keeps_the_sites_tls(tmp_path, mosquitto):
    Site.open_or_create(tmp_path).settings_file.write_text('[mqtt]\nhost = "a.example"\ntls = {}\n')
    settings = broker_settings(Site(tmp_path), (LOOPBACK, mosquitto.port))
    with pytest.raises(ShadegateError, match="no link"), connected(settings):
        pass


def test_it_connects_with_a_certificate_and_checks_the_brokers(tmp_path, mosquitto):
    secure(mosquitto, tmp_path)
    Site.open_or_create(tmp_path).settings_file.write_text(
        f'[mqtt]\nhost = "localhost"\nport = {mosquitto.port}\n'
        '[mqtt.tls]\nca_file = "localhost.crt"\ncert_file = "front.crt"\nkey_file = "front.key"\n'
    )
    with connected(broker_settings(Site(tmp_path), None)) as link:
        link.publish("front", "availability", "online", retain=True)
        assert roll_call(link)["front"].online
    misnamed = broker_settings(Site(tmp_path), (LOOPBACK, mosquitto.port))
    with pytest.raises(ShadegateError, match="mismatch"), connected(misnamed):
        pass


def test_a_broker_that_is_absent_or_refuses_is_explained(host, mosquitto):
    absent = host("watch", "--broker", f"{LOOPBACK}:{free_port()}")
    assert absent.status == 2 and "that it is running" in absent.said
    mosquitto.restart("allow_anonymous false")
    refused = host("watch", "--broker", f"{LOOPBACK}:{mosquitto.port}")
    assert refused.status == 2 and "Not authorized); check mqtt.username" in refused.said


def test_the_roll_call_passes_over_what_no_door_sent(broker, building):
    for door, payload in {"front": "online", "back": "offline", "no door": "online"}.items():
        building.publish(f"shadegate/{door}/availability", payload, retain=True)
    building.publish("shadegate/side/state", "{", retain=True)
    with connected(broker_settings(None, (LOOPBACK, broker.port))) as link:
        doors = roll_call(link)
    assert {name: door.online for name, door in doors.items()} == {"back": False, "front": True}
