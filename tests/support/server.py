"""`shadegate-host serve` in a process of its own, and clients of its API."""

import json
import subprocess
from contextlib import contextmanager

import httpx2

from shadegate_host.site.inventory import set_in_file
from shadegate_host.site.service import Site
from shadegate_host.web.building.doors import SiteDoor
from support.broker import LOOPBACK, PATIENCE_S, eventually
from support.host import HOST

PASSWORD = "correct horse battery"
MARKUP = """<img src=x onerror=alert(1)> "O'Neil" & co"""
FORMULA = "=1+cmd|'/c calc'!A1"


class Api(httpx2.Client):
    def __init__(self, url, token=None, **options):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        super().__init__(
            base_url=f"{url}api/", headers=headers, timeout=120, trust_env=False, **options
        )

    def call(self, method, path, body=None, **options):
        """The answer of a request that must succeed."""
        answer = self.request(method, path, json=body, **options)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def read(self, path, **params):
        return self.call("GET", path, params=params)

    def begin(self, path, **body):
        session = self.call("POST", path, {"password": PASSWORD} | body)
        self.headers["x-csrf-token"] = session["csrf_token"]
        return self

    def told(self, **filters):
        return [event["text"] for event in self.read("events", limit=1000, **filters)["events"]]

    def await_doors(self, *names):
        def are_current():
            doors = {door["name"]: door for door in self.read("doors")["doors"]}
            return all(
                (doors[x]["link"], doors[x]["roster"]) == ("online", "current") for x in names
            )

        eventually(are_current, every_s=0.1)


class Server:
    def __init__(self, log_file, *words):
        self.log_file, self._words, self._port = log_file, words, 0

    def start(self):
        command = [HOST, *map(str, self._words), "--port", str(self._port)]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        with self.process.stdout as out:
            self.printed = json.loads(out.readline() or "null")
        assert self.printed, self.log_file.read_text()
        self.url = self.printed["url"]
        self._port = httpx2.URL(self.url).port

    def kill(self):
        self.process.kill()
        self.process.wait()

    def first_administrator(self, name="ada"):
        return Api(self.url).begin("setup", token=self.printed["setup_token"], name=name)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0
        assert "Traceback" not in (said := self.log_file.read_text()), said


def serving(site, *words):
    return Server(site.folder.parent / "server.log", "serve", "--site", site.folder, *words)


def new_site(folder, port=None):
    site = Site.open_or_create(folder / "site")
    if port:
        set_in_file(site.settings_file, ("mqtt",), {"host": LOOPBACK, "port": port})
    return Site(site.folder)


class CardDoor(SiteDoor):
    """The real daemon on a virtual Pi with a card reader."""

    def __init__(self, site, name):
        super().__init__(site, site.folder.parent / name, name, None)

    @contextmanager
    def running(self):
        with super().running() as self.daemon:
            eventually(lambda: self.pi.card_reader.is_open)
            yield self

    def present(self, card):
        self.pi.card_reader.present(card)
