"""Random events and faults, through the controller and the lock, against a plain model."""

import json
import logging
import random
from collections import Counter
from datetime import timedelta

import pytest

from shadegate.access.lock import LockMachine, Switches
from shadegate.access.roster import Roster
from shadegate.config import Config
from shadegate.controller import actions, events
from shadegate.controller.controller import AccessController, Keys
from shadegate.identity.gallery import Gallery
from shadegate.link.messages import Decision
from shadegate.outputs.lock import STANDING_LEASE_S
from shadegate.store.journal_writer import JournalStatus
from support.bench import TurnedClock, live, spoof, unsure
from support.people import ADA, BO, CARDS, CY, MODEL_ID, ROSTER, command

SEQUENCES, LENGTH = 10_000, 8
PULSE_S, MAX_AGE_S, HOLD_S = 3.0, 2.0, 20
TABLES = {
    "door": {"name": "front"},
    "mqtt": {"host": "localhost", "tls": {}},
    "commands": {"unlock": True, "trust_broker": True},
}
LOCK, PANEL = {"lock": {"continuous": True}}, {"panel": {"osdp": {"device": "/dev/ttyUSB0"}}}
PANEL_CARDS = {"ada": "1:1", "bo": "1:2", "cy": "1:3"}
NOON = TurnedClock().wall
SHOP = {
    "schedules": {"open": [{"days": ["mon"], "start": "12:00", "end": "12:01"}]},
    "unlocked": {"front": {"schedule": "open"}},
}
PEOPLE = [
    each.model_dump(mode="json") | {"cards": [*each.cards, PANEL_CARDS[each.id]]}
    for each in ROSTER.people
]
BASE = Roster.model_validate_json(json.dumps({"version": 1, "people": PEOPLE} | SHOP))
GALLERY = Gallery(BASE.templates_for(MODEL_ID))
WITHOUT = {
    who: tuple(each.model_copy(update={"revoked": each.id == who}) for each in BASE.people)
    for who in ("ada", "bo", "cy", None)
}
FACES = [(make, who) for make in (live, live, spoof, unsure) for who in ("ada", "cy", "stranger")]
NAMES = {each.pseudonym: each.id for each in (ADA, BO, CY)}


class World:
    """Plays the daemon, the disk and the lock, and keeps its own account of what is allowed."""

    def __init__(self, config, seed, seen):
        self.config = config
        self.chance, self.seen, self.clock = random.Random(seed), seen, TurnedClock()
        self.disk_fails, self.saved, self.marked = False, None, False
        self.version, self.revoked, self.site_lockdown = 1, None, None
        self.ordered_lockdown = self.site_locks_down = self.someone_in = False
        self.switches, self.camera = Switches(exit_pressed=False, emergency=False), "ok"
        self.roster = BASE
        self.start()

    def start(self):
        self.controller = AccessController(self.config, Keys(), MODEL_ID, self.marked)
        self.machine, self.status = LockMachine(self.config.lock), None
        self.unsent, self.reported = [], None
        self.pulse_until_s = self.exit_until_s = self.hold_until_s = 0.0
        self.shown, self.card_of = None, None
        self.controller.start(self.saved, self.clock.now())
        self.send(events.JournalChanged(JournalStatus(failing=self.disk_fails)))
        self.send(events.RosterChanged(self.roster, GALLERY))
        self.machine.step(self.switches, self.clock.mono_s)
        self.wait(0.05)

    def send(self, event, written=None):
        for action in self.controller.step(event, self.clock.now()):
            if isinstance(action, actions.Commit):
                self.commit(action)
            elif isinstance(action, actions.Grant):
                assert self.config.relay
                self.require_cause_of_grant(written)
                self.pulse_until_s = self.clock.mono_s + PULSE_S
                self.machine.grant(action.expires_mono_s, self.clock.mono_s)
            elif isinstance(action, actions.CancelGrant):
                self.machine.cancel_grant()
                self.unsent = [(order, record, True) for order, record, _ in self.unsent]
            elif isinstance(action, actions.MarkLockdown):
                self.marked = action.active
            elif self.config.panel:
                self.watch_panel_door(action, written)
        self.machine.stand_unlocked(self.controller.standing, self.clock.mono_s + STANDING_LEASE_S)

    def watch_panel_door(self, action, written):
        if isinstance(action, actions.SendCard):
            self.require_cause_of_grant(written)
            card = self.config.panel.card_format.decode(action.bits)
            assert card == PANEL_CARDS[NAMES[written.pseudonym]]
            assert action.expires_mono_s <= self.shown_s + MAX_AGE_S
            assert written.id not in [record.id for _, record, _ in self.unsent]
            self.unsent.append((action, written, False))
        elif isinstance(action, actions.Announce) and isinstance(action.message, Decision):
            decision = action.message
            assert self.config.relay or not decision.granted
            assert decision.card_sent is None or (decision.id, decision.card_sent) == self.reported
        elif isinstance(action, actions.Note) and action.record.event.startswith("card_"):
            assert (action.record.id, action.record.event == "card_sent") == self.reported
            self.seen[action.record.event] += 1
        elif isinstance(action, actions.Play):
            assert self.config.relay or action.cue != "granted"

    def poll(self):
        """The panel's output gives its answer for each card, in its own time."""
        while self.unsent and self.chance.random() < 0.7:
            order, record, is_cancelled = self.unsent.pop(0)
            sent = not is_cancelled and self.clock.mono_s <= order.expires_mono_s
            assert not (sent and self.locked_down)
            self.reported = record.id, sent
            self.send(events.CardSendingEnded(order.then, sent))
            self.reported = None

    def commit(self, action):
        if self.chance.random() < 0.1:  # a slow disk
            self.clock.advance(MAX_AGE_S + 1)
        record = None if self.disk_fails else action.record
        if record and record.action == "end_lockdown":
            self.ordered_lockdown = self.site_locks_down = False
        if record and record.event == "lockdown":
            assert not self.site_lockdown
            self.site_locks_down = False
        if record and record.action == "hold_open":
            self.hold_until_s = self.clock.mono_s + HOLD_S
        self.send(events.Committed(action.then, bool(record)), record)

    def require_cause_of_grant(self, record):
        assert record, "a grant without its record"
        assert not self.locked_down
        assert self.clock.mono_s - self.shown_s <= MAX_AGE_S
        if record.event == "command":
            assert (record.action, self.shown, self.clock.trusted) == ("unlock", "unlock", True)
        else:
            who = NAMES[record.pseudonym]
            assert record.granted if self.config.relay else record.reason == "left_to_panel"
            assert who != self.revoked
            assert self.shown == (("card", "bo") if who == "bo" else (live, who))
            assert who != "cy" or self.card_of == "cy"
            self.someone_in = True
        self.seen[f"grant by {record.method or 'command'}"] += 1

    @property
    def locked_down(self):
        return self.ordered_lockdown or self.site_locks_down

    def require_cause_of_release(self):
        now_s = self.clock.mono_s
        before, self.status = self.status, self.machine.step(self.switches, now_s)
        if self.status != before:
            self.send(events.LockChanged(self.status, now_s))
        well = self.clock.trusted and self.camera == "ok" and not self.disk_fails
        may_stand = well and not self.locked_down
        is_open_hours = NOON <= self.clock.wall < NOON + timedelta(minutes=1)
        causes = {
            None: not self.switches.emergency,
            "grant": now_s < self.pulse_until_s and not self.locked_down,
            "exit_button": now_s < self.exit_until_s,
            "emergency_release": self.switches.emergency,
            "hold_open": may_stand and now_s < self.hold_until_s,
            "schedule": may_stand and is_open_hours and self.someone_in,
        }
        assert causes[self.status.release]
        self.seen[self.status.release] += 1

    def play(self):
        plays = [self.face] * 3 + [self.card] * 3 + [self.order] * 3 + [self.wait] * 2
        self.chance.choice([*plays, self.sync, self.fault, self.switch, self.restart])()
        self.poll()
        self.require_cause_of_release()

    def face(self):
        make, who = self.shown = self.chance.choice(FACES)
        self.shown_s = self.clock.mono_s - self.chance.choice([0.1, 0.1, 0.1, 5])
        self.send(events.FaceJudged(make(who), self.shown_s, True, self.chance.random() < 0.3))

    def card(self):
        self.card_of = self.chance.choice(["bo", "bo", "cy", "cy", "ada", "stranger"])
        self.shown, self.shown_s = ("card", self.card_of), self.clock.mono_s
        self.send(events.CardShown(CARDS[self.card_of], self.shown_s))

    def order(self):
        choices = ["unlock", "hold_open", "lock", "lockdown", "end_lockdown", "end_lockdown"]
        self.shown, self.shown_s = self.chance.choice(choices), self.clock.mono_s
        details = {"for_s": HOLD_S} if self.shown == "hold_open" else {}
        if self.shown in {"lock", "lockdown"}:
            self.pulse_until_s = self.hold_until_s = 0.0
            self.ordered_lockdown |= self.shown == "lockdown"
        order = command(self.shown, self.clock.wall, key=None, **details)
        self.send(events.CommandReceived(order.payload().encode()))

    def sync(self):
        self.version, self.revoked = self.version + 1, self.chance.choice(list(WITHOUT))
        self.site_lockdown = f"drill-{self.version}" if self.chance.random() < 0.3 else None
        self.site_locks_down |= bool(self.site_lockdown)
        changes = {"people": WITHOUT[self.revoked], "lockdown": self.site_lockdown}
        self.roster = BASE.replaced(version=self.version, **changes)
        self.send(events.RosterChanged(self.roster, GALLERY))

    def fault(self):
        fault = self.chance.choice(["disk", "camera", "clock", "none", "none"])
        self.disk_fails, self.clock.trusted = fault == "disk", fault != "clock"
        self.camera = "camera_lost" if fault == "camera" else "ok"
        self.send(events.JournalChanged(JournalStatus(failing=self.disk_fails)))
        self.wait(0)

    def switch(self):
        if not self.config.relay:  # such a door has none
            return
        name = self.chance.choice(["exit_pressed", "emergency"])
        self.switches = self.switches._replace(**{name: not getattr(self.switches, name)})
        self.machine.step(self.switches, self.clock.mono_s)
        self.wait(0.05)
        if name == "exit_pressed" and self.switches.exit_pressed:
            self.exit_until_s = self.clock.mono_s + PULSE_S

    def wait(self, seconds=None):
        self.clock.advance(self.chance.choice([0.1, 1, 4, 25]) if seconds is None else seconds)
        self.send(events.Tick(self.camera, "ok"))

    def restart(self):
        if not self.disk_fails:
            self.saved = self.controller.memory(0, self.clock.now())
        self.start()


@pytest.fixture
def _quiet():
    logging.disable()  # pytest would keep every line
    yield
    logging.disable(logging.NOTSET)


def play_through(tables, sequences):
    config, seen = Config.model_validate_json(json.dumps(TABLES | tables)), Counter()
    for seed in range(sequences):
        world = World(config, seed, seen)
        try:
            for _ in range(LENGTH):
                world.play()
        except AssertionError as error:
            error.add_note(f"with the seed {seed}")
            raise
    return seen


@pytest.mark.usefixtures("_quiet")
@pytest.mark.parametrize("tables", [PANEL, PANEL | LOCK], ids=["panel", "panel and lock"])
def test_never_a_card_without_its_record_and_never_a_claim_that_it_was_sent_unless_it_was(tables):
    seen = play_through(tables, SEQUENCES // 6)
    grants = (f"grant by {way}" for way in ("face", "card", "card_and_face"))
    assert min(seen[kind] for kind in (*grants, "card_sent", "card_not_sent")) > 15, seen
    if "lock" not in tables:
        assert not any(seen[kind] for kind in ("grant", "hold_open", "schedule"))


@pytest.mark.usefixtures("_quiet")
def test_never_unlocked_without_a_cause_and_never_a_grant_without_its_record():
    seen = play_through(LOCK, SEQUENCES)
    releases = None, "grant", "exit_button", "emergency_release", "hold_open", "schedule"
    grants = (f"grant by {way}" for way in ("face", "card", "card_and_face", "command"))
    assert min(seen[kind] for kind in (*releases, *grants)) > 100, seen
