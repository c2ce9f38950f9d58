"""A door's real logic, journal and link in this process, without pins, camera or lock."""

import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

from shadegate.clock import Clock
from shadegate.config import load_config
from shadegate.controller import events
from shadegate.controller.controller import Keys
from shadegate.door import Door
from shadegate.identity.gallery import Gallery
from shadegate.link.link import Link
from shadegate.link.messages import Topics
from shadegate.link.sealing import SecretKey
from shadegate.parts import Part
from shadegate.roster_updater import RosterUpdater
from shadegate.store.journal import Journal
from shadegate.store.records import Event
from support.broker import LOOPBACK
from support.people import BO, CARDS, ROSTER, SITE_KEY
from support.running_door import toml

FIRST_TIME = datetime(2026, 3, 1, tzinfo=UTC)


class NoLock:
    """It notes grants, and passes over all other orders."""

    def __init__(self):
        self.grant = Mock()

    def __getattr__(self, _order):
        return lambda *_: None


class LinkedDoor:
    """Each event is handled at once, on the thread that brings it."""

    def __init__(self, config, clock=None, model_id=None):
        self._clock, self._mutex = clock or Clock("system"), threading.Lock()
        key = config.roster and SecretKey.read(config.roster.key_file)
        self.lock = NoLock()
        self._door = Door(config, Keys(key), model_id, self.lock, self._clock.now)
        self.outbox, self._updater = self._door.outbox, None
        self.handle(events.Tick("ok", "ok"))
        if key:
            self._updater = RosterUpdater(config, key, model_id, self.handle)
            self._updater.load()
        else:
            self.handle(events.RosterChanged(ROSTER, Gallery({})))
        topics, on_roster = Topics("shadegate", config.door.name), key and self._updater.offer
        parts = topics, None, config.door.journal_file, self.outbox, self._ask, on_roster
        self._link = Link(config.mqtt, *parts)

    def __enter__(self):
        loops = filter(None, (self._link, self._updater))
        self._parts = [Part("part", each.run, hung_after_s=60) for each in loops]
        return self

    def __exit__(self, *_):
        for part in self._parts:
            part.stop()
        self._door.close()

    def handle(self, event):
        with self._mutex:
            return self._door.handle(event)

    def present(self, card):
        self.handle(events.CardShown(card, self._clock.now().mono_s))

    @property
    def roster(self):
        return self._door.controller.roster

    @property
    def stored_revision(self):
        return self.outbox.state.roster_revision

    @property
    def lockdown(self):
        return self.outbox.state.lockdown

    @property
    def seq(self):
        return self.outbox.state.seq

    def _ask(self, payload, retained):
        return self.handle(events.CommandReceived(payload, retained))


class SmallDoor(LinkedDoor):
    def __init__(self, folder, name, port, clock=None):
        tables = {
            "door": {"name": name, "state_folder": name},
            "lock": {"continuous": True},
            "mqtt": {"host": LOOPBACK, "port": port},
            "commands": {"site_key": SITE_KEY, "unlock": True},
        }
        (file := folder / f"{name}.toml").write_text(toml(tables))
        super().__init__(load_config(file), clock)

    def show_card(self, who):
        self.present(CARDS[who])


def fill_journal(path, door, count, pseudonym=BO.pseudonym, capacity=10**7):
    """Grants, an hour apart from FIRST_TIME on."""
    grant = {"event": "decision", "granted": True, "reason": "granted", "method": "card"}
    grant |= {"time_trusted": True, "pseudonym": pseudonym}
    with closing(Journal(path, door, capacity)) as journal:
        for start in range(0, count, 10_000):
            numbers = range(start, min(start + 10_000, count))
            times = {f"{n:036}": FIRST_TIME + timedelta(hours=n) for n in numbers}
            journal.commit([Event(**grant, id=key, time=times[key]) for key in times], {})
