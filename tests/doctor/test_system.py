"""The broker, the software, the user's rights, the clock, and what the report gives away."""

import getpass
import os
import socket
from importlib import metadata

import pytest

from shadegate.config import Config, DoorSettings
from shadegate.doctor import broker as broker_check
from shadegate.doctor import system
from shadegate.doctor.broker import check_broker
from shadegate.doctor.findings import Finding
from shadegate.link.settings import MqttSettings, TlsSettings
from shadegate_host.demo.broker import LOOPBACK, free_port
from shadegate_host.deploy.mosquitto import SiteTls
from shadegate_host.site.inventory import add_door
from shadegate_host.site.service import Site
from support.broker import MOSQUITTO, Subscriber, eventually
from support.secured_site import SiteBroker


def round_trip(port, **settings):
    return check_broker(MqttSettings(host=LOOPBACK, port=port, **settings), "front")


def test_the_round_trip_touches_no_other_topic(broker):
    with Subscriber(broker.port) as everyone:
        assert round_trip(broker.port).status == "pass"
        eventually(lambda: everyone.heard)
    assert [heard.topic for heard in everyone.heard] == ["shadegate/front/doctor"]


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("readwrite shadegate/front/#", "pass"),
        ("read shadegate/front/#", "fail"),
        ("write shadegate/front/#", "fail"),
        ("readwrite shadegate/back/#", "fail"),
    ],
)
def test_an_acl_that_drops_silently_is_noticed(mosquitto, tmp_path, monkeypatch, rule, status):
    (tmp_path / "acl").write_text(f"topic {rule}\n")
    mosquitto.restart("allow_anonymous true", f"acl_file {tmp_path / 'acl'}")
    if status == "fail":
        monkeypatch.setattr(broker_check, "PATIENCE_S", 2.0)
    finding = round_trip(mosquitto.port)
    assert finding.status == status
    assert ("never delivered" in finding.summary) == (status == "fail")


@pytest.mark.skipif(not MOSQUITTO, reason="this needs Mosquitto")
def test_a_generated_site_passes_a_door_only_with_its_own_certificate(tmp_path, monkeypatch):
    tls = SiteTls(Site.open_or_create(tmp_path))
    for door in ("front", "back"):
        add_door(tmp_path, door, f"pi@{door}")
    broker = SiteBroker(tmp_path)
    broker.issue()
    broker.start()

    def with_certificate_of(door):
        files = {"cert_file": tls.door(door).cert_file, "key_file": tls.door(door).key_file}
        return round_trip(broker.port, tls=TlsSettings(ca_file=tls.authority.cert_file, **files))

    try:
        assert "over TLS" in with_certificate_of("front").summary
        monkeypatch.setattr(broker_check, "PATIENCE_S", 2.0)
        assert "never delivered" in with_certificate_of("back").summary
    finally:
        broker.stop()


def test_each_way_of_failing_to_connect_is_told_apart(mosquitto, monkeypatch):
    mosquitto.restart("allow_anonymous false")
    assert "refuses this door" in round_trip(mosquitto.port).summary
    assert round_trip(mosquitto.port, tls=TlsSettings()).status == "fail"
    assert "ConnectionRefused" in round_trip(free_port()).summary
    monkeypatch.setattr(broker_check, "PATIENCE_S", 0.3)
    with socket.create_server((LOOPBACK, 0)) as mute:
        assert "Timeout" in round_trip(mute.getsockname()[1]).summary


@pytest.mark.parametrize("password_mode", [0o600, 0o644])
def test_the_report_holds_no_secret_name_or_path(doctor, tmp_path, password_mode):
    (tmp_path / "password").write_text("hunter2")
    (tmp_path / "password").chmod(password_mode)
    doctor.settings |= {
        "door.name": "vault",
        "door.model_folder": "Jane Doe/models",
        "camera.record_to": "Jane Doe/faces",
        "mqtt.host": LOOPBACK,
        "mqtt.port": free_port(),
        "mqtt.prefix": "acme",
        "mqtt.username": "jdoe",
        "mqtt.password_file": "password",
    }
    visit = doctor.run()
    assert {"broker", "models"} <= set(visit.failed)
    assert "Jane Doe" in visit.stderr
    assert "hunter2" not in visit.stderr
    report = doctor.report.read_text()
    for secret in ("hunter2", "vault", "Doe", "acme", "jdoe", LOOPBACK, tmp_path.name):
        assert secret not in report
    assert f"/{getpass.getuser()}" not in report


def test_a_path_in_a_librarys_error_is_left_out_but_a_device_is_kept():
    finding = Finding("x", "fail", "no luck (/home/jane doe/a.py); /dev/video0 is closed")
    assert finding.public()["summary"] == "no luck (PATH); /dev/video0 is closed"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--only", "system", "--report", "."], "name another file"),
        (["--only", "system", "--pulse-relay"], "need `lock`"),
    ],
)
def test_a_mistake_in_the_options_is_explained(doctor, options, words):
    visit = doctor.run(*options)
    assert visit.status == 2
    assert words in visit.stderr


def test_the_report_never_replaces_the_doors_file(doctor):
    assert doctor.run("--report", doctor.config).status == 2
    assert "door.name" in doctor.config.read_text()


@pytest.mark.parametrize(
    ("installed", "status"),
    [
        ({"picamera2": "0.3.36"}, "pass"),
        ({"picamera2": "0.3.9"}, "warn"),
    ],
)
def test_a_library_that_will_not_do_is_named(monkeypatch, installed, status):
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: installed.get(name) or real(name))
    finding = system.check_versions()
    assert finding.status == status
    assert next(iter(installed)) in finding.summary


@pytest.mark.parametrize(
    ("closed", "words"),
    [
        ("video0", "group video"),
        ("gpiochip0", "group gpio"),
        ("state", "cannot be written"),
        ("journal.sqlite3", "another user's files"),
        ("nothing", "can open"),
    ],
)
def test_what_this_user_cannot_open_is_named(monkeypatch, tmp_path, closed, words):
    (tmp_path / "state").mkdir()
    for name in ("video0", "gpiochip0", "state/journal.sqlite3"):
        (tmp_path / name).touch()
    monkeypatch.setattr(system, "DEVICES", tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.F_OK or path.name != closed)
    config = Config(door=DoorSettings(name="a", state_folder=tmp_path / "state"))
    finding = system.check_permissions(config)
    assert finding.status == ("pass" if closed == "nothing" else "fail")
    assert words in finding.summary


@pytest.mark.parametrize(("synchronised", "status"), [(True, "pass"), (False, "fail")])
def test_the_clock_must_be_trusted(pi, synchronised, status):
    pi.change(clock_synchronised=synchronised)
    assert system.check_clock(Config(door=DoorSettings(name="a"))).status == status
