"""kill -9, of the server and of the broker, while changes and events are on their way."""

import random
import threading
import time
from contextlib import suppress
from itertools import count

import httpx2

from support.broker import eventually
from support.server import Api, serving
from support.synced import SyncedDoor, site_with_doors

KILLS = "server", "broker", "server", "broker", "server"


def test_no_change_and_no_event_is_lost(tmp_path, mosquitto):
    site = site_with_doors(tmp_path / "site", mosquitto.port, ["front"])
    chance, stop, answered, shown = random.Random(1), threading.Event(), [], []
    with SyncedDoor(tmp_path, "front", site).running() as front, serving(site) as server:
        admin = server.first_administrator()
        admin.await_doors("front")  # or the first card is unknown there
        token = admin.call("POST", "tokens", {"name": "hr", "role": "manager"})["token"]

        def work():
            api = Api(server.url, token)
            for number in count(100):
                front.door.present("1")
                shown.append(number)
                with suppress(httpx2.TransportError):
                    body = {"id": f"n{number}", "name": "New", "cards": [str(number)]}
                    if api.post("people", json=body).is_success:
                        answered.append(str(number))
                if stop.wait(0.15):
                    return

        (worker := threading.Thread(target=work)).start()
        try:
            for victim in KILLS:
                wanted = len(answered) + 2
                eventually(lambda: len(answered) >= wanted)  # noqa: B023
                time.sleep(chance.uniform(0, 0.3))
                if victim == "server":
                    server.kill()
                    server.start()
                else:
                    mosquitto.restart()  # which forgets the retained roster, too
        finally:
            stop.set()
            worker.join()
        admin.await_doors("front")  # and the session has outlasted them all
        assert all(front.door.roster.holder_of(card) for card in answered)
        eventually(lambda: len(admin.told(kind="admitted")) >= len(shown), every_s=0.3)
        assert len(admin.told(kind="admitted")) == len(shown)
        assert admin.read("audit")["faults"] == []
        assert "the server lost its link to the doors" in admin.told(kind="outage")


def test_a_lockdown_and_a_revocation_outlast_a_dead_broker_and_a_dead_server(
    tmp_path, mosquitto, host
):
    site = site_with_doors(tmp_path / "site", mosquitto.port, ["front"])
    with SyncedDoor(tmp_path, "front", site).running() as front, serving(site) as server:
        (admin := server.first_administrator()).await_doors("front")
        mosquitto.stop()
        (answer,) = admin.call("POST", "lockdown")["doors"]
        assert (answer["ok"], answer["reason"]) == (False, "no_link")
        assert admin.post("doors/front/lock").status_code == 503
        assert host("people", "revoke", "p2", "--site", site.folder).status == 1
        status = admin.read("status")
        assert (status["linked"], status["behind"]) == (False, ["front"])
        server.kill()
        mosquitto.start()
        server.start()
        admin.await_doors("front")
        assert front.door.lockdown and front.door.roster.by_id["p2"].revoked
        assert admin.call("DELETE", "lockdown")["doors"][0]["ok"]
        assert not front.door.lockdown
