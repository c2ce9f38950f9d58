"""The real daemon in its own process, with every switch fitted and a card reader."""

import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from shadegate.store.roster_file import save_roster
from shadegate_host.virtual.pi import VirtualPi
from support.broker import PATIENCE_S, Subscriber, eventually
from support.people import CARDS, ROSTER, SITE_KEY

RELAY, CONTACT, EXIT, TAMPER, EMERGENCY, BUZZER, GREEN, RED = 17, 16, 18, 19, 20, 21, 26, 27
PULSE_S = 0.4

TABLES = {
    "door": {"name": "front", "state_folder": "state", "entry": ["card"]},
    "lock": {"pulse_s": PULSE_S},
    "inputs.door_contact": {"pin": CONTACT, "active_when": "closed"},
    "inputs.exit_button": {"pin": EXIT, "active_when": "closed"},
    "inputs.tamper": {"pin": TAMPER, "active_when": "closed"},
    "inputs.emergency_release": {"pin": EMERGENCY, "active_when": "closed"},
    "feedback": {"buzzer_pin": BUZZER, "green_pin": GREEN, "red_pin": RED},
    "cards": {"device": "pi/card-reader"},
    "commands": {"site_key": SITE_KEY, "unlock": True},
}


def toml(tables):
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for name, table in tables.items()
    )


class RunningDoor:
    wrapper = ()  # a command that runs the daemon's

    def __init__(self, folder):
        self.folder, self.pi = folder, VirtualPi(folder / "pi")
        self.config_file, self.log_file = folder / "door.toml", folder / "door.log"
        self.roster_file = folder / "state" / "roster.json"
        self.tables = {name: dict(table) for name, table in TABLES.items()}
        self.process, self.launcher = None, ["-m", "shadegate_host.virtual"]
        save_roster(self.roster_file, ROSTER)

    def configure(self, table, **keys):
        self.tables.setdefault(table, {}).update(keys)

    def launch(self):
        self.config_file.write_text(toml(self.tables))
        _, _, _, *words = self.pi.command("run", "--config", self.config_file, until_eof=True)
        launcher = [*self.wrapper, sys.executable, "-P", *self.launcher]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*launcher, *words], stdin=subprocess.PIPE, stderr=log, start_new_session=True
            )

    def start(self):
        """Returns once cards are read."""
        self.launch()
        eventually(lambda: self.pi.card_reader.is_open or self.process.poll())
        assert self.process.poll() is None, self.log

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        """As systemd would: the daemon and its lock's loop at once, with no chance to tidy up."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.wait()
        eventually(self._relay_is_free)

    def wait(self):
        status = self.process.wait(PATIENCE_S)
        self.process.stdin.close()
        return status

    def run_stop_hook(self):
        hook = self.pi.command("safe-outputs", "--config", self.config_file)
        return subprocess.run(hook, capture_output=True, text=True, check=False)

    def show_card(self, who):
        self.pi.card_reader.present(CARDS[who])

    def set_switch(self, pin, closed):
        self.pi.board.drive(pin, False if closed else None)

    def set_clock(self, offset_s):
        """The kernel calls the clock synchronised only while the offset is zero."""
        self.pi.change(clock_offset_s=offset_s, clock_synchronised=offset_s == 0)

    def set_disk_full(self, full):
        """No file may then be written past its first pages, as the journal must be."""
        if not hasattr(resource, "prlimit"):
            pytest.skip("only Linux can limit another process's files")
        limit = 8192 if full else resource.RLIM_INFINITY
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    def await_pulse(self, action):
        """Do `action`, and return for how long it moved the relay."""
        before = len(self.relay)
        action()
        eventually(lambda: len(self.relay) >= before + 2)
        return self.relay[before + 1].time_s - self.relay[before].time_s

    def await_record(self, **wanted):
        return eventually(lambda: self.records(**wanted))[-1]

    def records(self, **wanted):
        with closing(sqlite3.connect(self.folder / "state" / "journal.sqlite3")) as journal:
            rows = journal.execute("SELECT record FROM records ORDER BY seq").fetchall()
        records = [json.loads(text) for (text,) in rows]
        return [record for record in records if wanted.items() <= record.items()]

    @property
    def relay(self):
        return self.pi.board.history(RELAY)

    @property
    def log(self):
        return self.log_file.read_text()

    def _relay_is_free(self):
        with suppress(BlockingIOError), self.pi.board.claim(RELAY):
            return True
        return False


@pytest.fixture
def door(tmp_path):
    """Not yet started, and without a broker."""
    made = RunningDoor(tmp_path)
    yield made
    if made.process:
        made.kill()


@pytest.fixture
def building(door, broker):
    """A subscriber to everything, on the broker that `door` will use."""
    door.configure("mqtt", host="127.0.0.1", port=broker.port)
    with Subscriber(broker.port) as subscriber:
        yield subscriber


def start_online(door, building):
    before = building.on("availability").count("online")
    door.start()
    eventually(lambda: building.on("availability").count("online") > before)
    building.expect("state")


def ask(building, command, retain=False):
    """Send a command, and return the reason for its refusal or None."""
    before = len(building.on("reply"))
    building.publish("shadegate/front/command", command.payload(), retain)

    def replies():
        return [reply for reply in building.on("reply")[before:] if reply["id"] == command.id]

    return eventually(replies)[0]["reason"]


def pause(duration_s=0.3):
    """Long enough for something that must not happen to have happened."""
    time.sleep(duration_s)
