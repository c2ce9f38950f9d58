"""The door's logic with its real journal, on a clock that the test turns. The lock only listens."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from shadegate.access.time_trust import Moment
from shadegate.camera.assessment import Assessment
from shadegate.config import load_config
from shadegate.liveness.verdict import Liveness
from shadegate.store.journal import Journal
from shadegate.store.roster_file import save_roster
from shadegate.terminal.command_desk import CommandDesk
from shadegate.terminal.door import Door
from shadegate.terminal.entrance import Entrance
from shadegate.terminal.logbook import Logbook
from shadegate.terminal.roster_keeper import RosterKeeper
from support.people import CARDS, FACES, MODEL_ID, ROSTER, command
from support.running_door import TABLES, toml

SPOOF = Assessment(Liveness("spoof", 0.01, "no_face_relief"), None)
UNSURE = Assessment(Liveness("unsure", 0.0, "too_far", "come_closer"), None)


def live(who, score=0.99):
    return Assessment(Liveness("live", score, "face_relief"), FACES[who])


class TurnedClock:
    def __init__(self):
        self.wall, self.mono_s, self.trusted = datetime(2027, 3, 1, 12, tzinfo=UTC), 1000.0, True

    def advance(self, seconds):
        self.wall += timedelta(seconds=seconds)
        self.mono_s += seconds

    def now(self):
        return Moment(self.wall, self.mono_s, self.trusted)


class ListeningLock:
    def __init__(self, bench):
        self._bench, self.cues, self.cancelled = bench, [], 0
        self.grants = []  # for each, the newest record that was on disk when it came

    def grant(self, _expires_mono_s):
        self.grants.append(self._bench.records()[-1])

    def cancel_grant(self):
        self.cancelled += 1

    def cue(self, cue):
        self.cues.append(cue)

    def close(self):
        pass


class Bench:
    def __init__(self, folder):
        self._config_file, self.clock = folder / "door.toml", TurnedClock()
        self.tables = TABLES | {"door": {"name": "front", "state_folder": "state"}}
        self.roster_file = folder / "state" / "roster.json"
        self._reader = Journal(folder / "state" / "journal.sqlite3", "front")
        save_roster(self.roster_file, ROSTER)
        self.restart()

    def restart(self, **tables):
        """As after a power cut: only what reached the disk is left."""
        self.tables |= {name: self.tables.get(name, {}) | keys for name, keys in tables.items()}
        self._config_file.write_text(toml(self.tables))
        config = load_config(self._config_file)
        self.lock, self.journal = ListeningLock(self), Journal(config.door.journal_file, "front")
        self.door = Door(config, self.lock, Logbook(self.journal), self.clock)
        self.entrance, self.desk = Entrance(self.door), CommandDesk(self.door, config.commands)
        self.keeper = RosterKeeper(self.door, MODEL_ID)

    def wait(self, seconds):
        self.clock.advance(seconds)
        with self.door.turn() as now:
            self.entrance.expire_claim(now)

    def face(self, assessment, age_s=0.1, final=True):
        self.entrance.attempted(assessment, self.clock.mono_s - age_s, final)
        return self.decisions[-1].reason

    def card(self, who):
        """The decision's reason, or None if the door waits for a face."""
        before = self.decisions[-1:]
        self.entrance.card_shown(CARDS[who])
        return self.decisions[-1].reason if self.decisions[-1:] != before else None

    def order(self, action, **fields):
        return self.send(command(action, self.clock.wall, **fields).payload())

    def send(self, payload, retained=False):
        payload = payload.encode() if isinstance(payload, str) else payload
        return self.desk.receive(payload, retained).reason

    def set_roster(self, roster):
        save_roster(self.roster_file, roster)
        self.keeper.refresh()

    def set_disk_failing(self, failing):
        self.journal._database.execute(f"PRAGMA query_only = {failing}")

    def records(self, **wanted):
        records = [json.loads(text) for _, text in self._reader.read(1, 10**6)]
        return [record for record in records if wanted.items() <= record.items()]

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
    return Bench(tmp_path)
