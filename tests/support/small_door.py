"""A door's real logic, journal and link in this process, without pins, camera or lock."""

import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import NonCallableMock

from shadegate.clock import Clock
from shadegate.config import load_config
from shadegate.link.link import Link
from shadegate.link.messages import Topics
from shadegate.store.journal import Journal
from shadegate.store.records import Event
from shadegate.terminal.command_desk import CommandDesk
from shadegate.terminal.door import Door
from shadegate.terminal.entrance import Entrance
from shadegate.terminal.logbook import Logbook
from support.broker import LOOPBACK
from support.people import BO, CARDS, ROSTER, SITE_KEY
from support.running_door import toml

FIRST_TIME = datetime(2026, 3, 1, tzinfo=UTC)


class SmallDoor:
    def __init__(self, folder, name, port, clock=None):
        tables = {
            "door": {"name": name, "state_folder": name, "max_grant_age_s": 10},
            "mqtt": {"host": LOOPBACK, "port": port},
            "commands": {"site_key": SITE_KEY, "unlock": True},
        }
        (file := folder / f"{name}.toml").write_text(toml(tables))
        config = load_config(file)
        self._journals = [Journal(config.door.journal_file, name) for _ in range(2)]
        logbook, clock = Logbook(self._journals[0]), clock or Clock("system")
        self.door = Door(config, NonCallableMock(), logbook, clock)
        with self.door.turn():
            self.door.roster = ROSTER
        receive = CommandDesk(self.door, config.commands).receive
        topics, outbox = Topics("shadegate", name), self.door.outbox
        link = Link(config.mqtt, topics, None, self._journals[1], outbox, receive)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=link.run, args=(self._stop,), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        for journal in self._journals:
            journal.close()

    def show_card(self, who):
        Entrance(self.door).card_shown(CARDS[who])


def fill_journal(path, door, count, pseudonym=BO.pseudonym, capacity=10**7):
    """Grants, an hour apart from FIRST_TIME on."""
    grant = {"event": "decision", "granted": True, "reason": "granted", "method": "card"}
    grant |= {"time_trusted": True, "pseudonym": pseudonym}
    with closing(Journal(path, door, capacity)) as journal:
        for start in range(0, count, 10_000):
            numbers = range(start, min(start + 10_000, count))
            times = {f"{n:036}": FIRST_TIME + timedelta(hours=n) for n in numbers}
            journal.commit([Event(**grant, id=key, time=times[key]) for key in times], {})
