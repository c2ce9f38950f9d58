"""The server's threads in this process, with short delays, and a webhook on loopback."""

import json
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from shadegate.errors import ShadegateError
from shadegate_host.web.server import alerts, delivery, incidents, monitor, verification
from shadegate_host.web.server.destinations import Destinations
from shadegate_host.web.server.services import Services
from shadegate_host.web.server.store import Store
from support.broker import LOOPBACK, eventually
from support.rosters import TESTER
from support.server import CardDoor, new_site
from support.synced import SyncedDoor, site_with_doors


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.status == 200:
            self.server.messages.append(body["message"])
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with HTTPServer((LOOPBACK, 0), Hook) as server:
        server.messages, server.status = [], 200
        server.url = f"json://{LOOPBACK}:{server.server_port}/"
        server.count = lambda words: "\n".join(server.messages).count(words)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    for name in ("OFFLINE_GRACE_S", "LATE_GRACE_S", "PAUSE_S", "RETRY_S"):
        monkeypatch.setattr(alerts, name, 0)
    monkeypatch.setattr(monitor, "ARRIVAL_S", 0)


def is_current(services):
    door = services.monitor.view().doors["front"]
    return (door.link, door.roster) == ("online", "current")


def test_each_kind_of_trouble_is_told_once(tmp_path, mosquitto, hook, monkeypatch):
    site = new_site(tmp_path, mosquitto.port)
    door, services = CardDoor(site, "front"), Services(site)
    monkeypatch.setattr(verification, "LARGE_ARCHIVE", 0)
    with services.running():
        with door.running():
            eventually(lambda: is_current(services), every_s=0.1)
            services.destinations.add(None, hook.url)
            hook.status = 500
            door.pi.card_reader.unplug()
            eventually(lambda: any(box.trouble for box in services.alerts.outboxes.values()))
            hook.status = 200
            eventually(lambda: hook.count("Alarm at front: its card reader has failed."))
            door.pi.card_reader.plug_in()
            door.daemon.kill()
        eventually(lambda: hook.count("front is offline"))
        site.set_rules(TESTER, holidays=["2040-01-01"])
        eventually(lambda: hook.count("front lacks the latest roster"))
        with closing(sqlite3.connect(site.folder / "audit.sqlite3", 30)) as archive, archive:
            archive.execute("DELETE FROM records WHERE kind = 'roster'")
        services.verification.ask()
        eventually(lambda: hook.count("The audit failed for front"))
        with door.running():
            eventually(lambda: is_current(services), every_s=0.1)
            monkeypatch.setattr(incidents, "STEADY_S", 0)
            eventually(lambda: hook.count("front is back online"))
            assert hook.count("front is offline") == hook.count("Alarm at front") == 1
            mosquitto.stop()
            eventually(lambda: hook.count("cannot reach its doors"))
    mosquitto.start()


def test_a_roster_with_a_greatest_age_is_renewed(tmp_path, mosquitto, monkeypatch):
    site = site_with_doors(tmp_path / "site", mosquitto.port, ["front"])
    site.set_rules(TESTER, max_age_hours=8)
    monkeypatch.setattr(delivery, "FIRST_RETRY_S", 0)
    monkeypatch.setattr(delivery, "LARGE_SITE", 0)
    with SyncedDoor(tmp_path, "front", site).running() as front, Services(site).running():
        eventually(lambda: front.door.roster.max_age_hours)
        with site.editing(TESTER) as editor:
            editor._set_state(issued=datetime.now(UTC) - timedelta(hours=3))
            version = editor.state.version
        eventually(lambda: front.door.roster.version > version)
        assert datetime.now(UTC) - front.door.roster.issued < timedelta(minutes=5)


@pytest.mark.parametrize("url", ["nonsense", "json://", "slack://a/b/c?%74emplate=site.key"])
def test_an_address_must_be_one_and_may_name_no_file(tmp_path, url):
    with pytest.raises(ShadegateError, match="address"):
        Destinations(Store(tmp_path)).add(None, url)


def test_the_test_button_says_whether_it_arrived(doorless, hook):
    url = hook.url.replace("//", "//user:hunter2@")
    made = doorless.admin.call("POST", "alerts", {"url": url, "name": "desk"})
    doorless.admin.call("POST", f"alerts/{made['id']}/test")
    assert hook.count("Alerts from your doors will come here") == 1
    hook.status = 500
    failed = doorless.admin.post(f"alerts/{made['id']}/test")
    assert (failed.status_code, "500" in failed.text) == (502, True)
    shown = failed.text + doorless.admin.get("alerts").text + doorless.server.log_file.read_text()
    assert "hunter2" not in shown
