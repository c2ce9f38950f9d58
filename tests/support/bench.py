"""The door's logic with its real journal and lock machine, on a clock that the test turns."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from shadegate.access.lock import DEBOUNCE_S, LockMachine, LockStatus, Switches
from shadegate.access.time_trust import Moment
from shadegate.camera.assessment import Assessment
from shadegate.config import load_config
from shadegate.controller import events
from shadegate.controller.controller import Keys
from shadegate.door import Door
from shadegate.link.sealing import SecretKey, seal_roster
from shadegate.liveness.verdict import Liveness
from shadegate.outputs.lock import STANDING_LEASE_S
from shadegate.roster_updater import RosterUpdater
from shadegate.store.journal import Journal, JournalError
from shadegate.store.roster_file import save_roster, write_private
from support.people import CARDS, FACES, MODEL_ID, ROSTER, SIGNING_KEY, command
from support.running_door import TABLES, toml


def spoof(face):
    return Assessment(Liveness("spoof", 0.01, "no_face_relief"), None, _vector(face))


def unsure(face):
    return Assessment(Liveness("unsure", 0.0, "too_far", "come_closer"), None, _vector(face))


def without_eyes(face):
    liveness = Liveness("unsure", 0.0, "no_eye_reflection", "open_eyes")
    return Assessment(liveness, None, _vector(face))


def live(face, score=0.99):
    return Assessment(Liveness("live", score, "face_relief"), _vector(face))


def _vector(face):
    return FACES[face] if isinstance(face, str) else face


def sealed(roster, signer=SIGNING_KEY, door="front"):
    return seal_roster(roster, signer, {door: KEY})


KEY = SecretKey(bytes(range(32)))
SPOOF, UNSURE = spoof("stranger"), unsure("stranger")


class TurnedClock:
    def __init__(self):
        self.wall, self.mono_s, self.trusted = datetime(2027, 3, 1, 12, tzinfo=UTC), 1000.0, True

    def advance(self, seconds):
        self.wall += timedelta(seconds=seconds)
        self.mono_s += seconds

    def now(self):
        return Moment(self.wall, self.mono_s, self.trusted)


class BenchLock:
    """The lock's loop, stepped by the test."""

    def __init__(self, rules, clock, newest_record):
        self._machine, self._clock, self._newest_record = LockMachine(rules), clock, newest_record
        self.switches, self.status = Switches(), LockStatus()
        self.cues, self.cancelled = [], 0
        self.grants = []  # for each, the newest record that was on disk when it came

    def grant(self, expires_mono_s):
        self.grants.append(self._newest_record())
        self._machine.grant(expires_mono_s, self._clock.mono_s)

    def cancel_grant(self):
        self.cancelled += 1
        self._machine.cancel_grant()

    def cue(self, cue):
        self.cues.append(cue)

    def heartbeat(self, standing):
        self._machine.stand_unlocked(standing, self._clock.mono_s + STANDING_LEASE_S)

    def step(self):
        """Returns whether its status changed."""
        before, self.status = self.status, self._machine.step(self.switches, self._clock.mono_s)
        return self.status != before


class BenchPanel:
    def __init__(self):
        self.waiting, self.cancelled = [], 0
        self.send = self.waiting.append

    def cancel(self):
        self.cancelled += 1


class Bench:
    def __init__(self, folder):
        self._config_file, self.clock = folder / "door.toml", TurnedClock()
        self.tables = TABLES | {"door": {"name": "front", "state_folder": "state"}}
        self.tables["lock"] = {}
        self.folder = folder / "state"
        self.roster_file = self.folder / "roster.json"
        self.journal_file = self.folder / "journal.sqlite3"
        self.door, self._patches = None, pytest.MonkeyPatch()
        if not self.folder.exists():
            save_roster(self.roster_file, ROSTER)
        self.restart()

    def restart(self, **tables):
        """As after a power cut: only what reached the disk is left."""
        self.power_off()
        self.tables |= {name: self.tables.get(name, {}) | keys for name, keys in tables.items()}
        self._config_file.write_text(toml(self.tables))
        config = load_config(self._config_file)
        key = config.roster and SecretKey.read(config.roster.key_file)
        keys, self.rearmings = Keys(key, config.commands.shared_key()), []
        self.lock = BenchLock(config.lock, self.clock, lambda: self._read("DESC LIMIT 1")[0])
        self.panel, judge_again = BenchPanel(), self.rearmings.append
        self.door = Door(config, keys, MODEL_ID, self.lock, self.clock.now, judge_again, self.panel)
        self.updater = RosterUpdater(config, key, MODEL_ID, self.door.handle)
        self.updater.load()
        self._devices = events.Tick("ok", "ok")
        self.wait(0)

    def sync_with_site(self):
        write_private(self._config_file.with_name("key"), KEY.text().encode())
        self.restart(roster={"key_file": "key"}, mqtt={"host": "localhost"})

    def power_off(self):
        self._patches.undo()
        if self.door:
            self.door._journal.close()
            self.door.outbox.wakeup.close()

    def wait(self, seconds):
        self.clock.advance(seconds)
        self.door.tick(self._devices)
        self.follow_lock()

    def follow_lock(self):
        if self.lock.step():
            self.door.handle(events.LockChanged(self.lock.status, self.clock.mono_s))
        return self.lock.status.release

    def set_devices(self, **changes):
        self._devices = replace(self._devices, **changes)
        self.wait(0)

    def set_switches(self, **active):
        self.lock.switches = self.lock.switches._replace(**active)
        self.wait(0)
        self.wait(2 * DEBOUNCE_S)

    def face(self, assessment, age_s=0.1, final=True, others_waiting=False):
        captured_s = self.clock.mono_s - age_s
        self.door.handle(events.FaceJudged(assessment, captured_s, final, others_waiting))
        return self.decisions[-1].reason

    def card(self, who):
        """The decision's reason, or None if the door waits for a face."""
        before = self.decisions[-1:]
        self.door.handle(events.CardShown(CARDS.get(who, who), self.clock.mono_s))
        return self.decisions[-1].reason if self.decisions[-1:] != before else None

    def order(self, action, **fields):
        return self.send(command(action, self.clock.wall, **fields).payload())

    def send(self, payload, retained=False):
        payload = payload.encode() if isinstance(payload, str) else payload
        return self.receive(payload, retained).reason

    def receive(self, payload, retained):
        return self.door.handle(events.CommandReceived(payload, retained))

    def set_roster(self, roster):
        save_roster(self.roster_file, roster)
        self.refresh_roster()

    def offer(self, sealed):
        """A roster from the broker. Returns why it was refused, or None."""
        self.updater.offer(sealed)
        self.refresh_roster()
        return self.state.roster_refusal

    def refresh_roster(self):
        self.updater.refresh(self.clock.mono_s)

    def set_disk_failing(self, failing):
        def fail(*_):
            raise JournalError("the disk is full")

        self._patches.undo()
        if failing:
            self._patches.setattr(Journal, "commit", fail)

    def skip_syncing(self):
        self.door._journal._journal._database.execute("PRAGMA synchronous = OFF")

    def records(self, **wanted):
        return [record for record in self._read() if wanted.items() <= record.items()]

    def memory(self):
        with closing(Journal(self.journal_file, "front")) as journal:
            return journal.recall()

    def _read(self, order=""):
        with closing(sqlite3.connect(self.journal_file)) as journal:
            rows = journal.execute(f"SELECT record FROM records ORDER BY seq {order}")
            return [json.loads(text) for (text,) in rows]

    @property
    def may_flash(self):
        return self.door.flashing == "allowed"

    @property
    def decisions(self):
        return [decision for _, decision in self.door.outbox.decisions]

    @property
    def alarms(self):
        return [(change.alarm, change.active) for change in self.door.outbox.alarms]

    @property
    def state(self):
        return self.door.outbox.state


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    yield made
    made.power_off()
