"""A broker and doors in memory that answer at once, for tests of very many steps.

The doors check, open and order rosters with the real door's functions.
"""

import json
from collections import deque
from datetime import UTC, datetime

from shadegate.access.policy import Situation, decide
from shadegate.access.roster import Roster
from shadegate.link.messages import PROTOCOL, Health, Reply, State
from shadegate.link.sealing import ALL_DOORS, SealedRoster
from shadegate_host.site.broker import Broker, Message

_HEALTH = Health(camera="unused", card_reader="ok", journal="ok", clock="trusted")


class InstantDoor:
    def __init__(self, name, site):
        self.name, self.online = name, False
        self._key, self._site_key = site.door_key(name), site.signing_key().public_key()
        self.roster, self.sealed = Roster(version=0), None

    def opened(self, payload):
        return SealedRoster.verified(payload, self._site_key).open(self.name, self._key)

    def offer(self, payload):
        roster = self.opened(payload)
        if roster.follows(self.roster):
            self.roster, self.sealed = roster, payload

    def admits(self, card):
        holder, lockdown = self.roster.holder_of(card), bool(self.roster.lockdown)
        situation = Situation(self.name, datetime.now(UTC), lockdown=lockdown)
        return bool(holder) and decide(holder, "card", self.roster, situation).granted

    def state(self):
        return State(
            door=self.name,
            lock="locked",
            release=None,
            contact=None,
            mode="normal",
            lockdown=False,
            alarms=(),
            health=_HEALTH,
            entry=("card",),
            attempts_left=1,
            seq=0,
            version="0",
            people=len(self.roster.people),
            roster_version=self.roster.version,
            roster_revision=self.roster.revision,
            protocol=PROTOCOL,
        ).model_dump_json()


class InstantBroker(Broker):
    def __init__(self, site, names):
        self.doors = {name: InstantDoor(name, site) for name in names}
        self.kept, self._saved = {}, {}
        self._inbox, self._wanted = deque(), set()
        for name in names:
            self.set_online(name, True)

    def session(self):
        self._inbox, self._wanted = deque(), set()
        return self

    def set_online(self, name, online):
        door = self.doors[name]
        door.online = online
        self._route(name, "availability", "online" if online else "offline", retain=True)
        if online:
            if payload := self.kept.get((ALL_DOORS, "roster")):
                door.offer(payload)
            self._route(name, "state", door.state(), retain=True)

    def history(self):
        """Of the roster that it retains."""
        payload, door = self.kept.get((ALL_DOORS, "roster")), next(iter(self.doors.values()))
        return door.opened(payload).history if payload else ()

    def provoke_save(self):
        self._saved = dict(self.kept)

    def crash(self, loses_its_disk):
        self.kept = {} if loses_its_disk else dict(self._saved)
        for door in (door for door in self.doors.values() if door.online):
            self.set_online(door.name, True)

    def subscribe(self, *leaves, door="+"):
        self._wanted.update(leaves)
        self._inbox += (
            Message(*at, kept, True) for at, kept in self.kept.items() if at[1] in leaves
        )

    def publish(self, door, leaf, payload, retain=False):
        self._route(door, leaf, payload, retain)
        if leaf == "roster":
            for each in (each for each in self.doors.values() if each.online):
                self.set_online(each.name, True)
        elif (listener := self.doors[door]).online:
            order, time = json.loads(payload), datetime.now(UTC)
            if order["action"] == "return_roster":
                self._route(door, "roster_copy", listener.sealed)
            reply = Reply(id=order["id"], time=time, door=door, ok=True, reason=None, detail=None)
            self._route(door, "reply", reply.model_dump_json())

    def messages(self, duration_s):
        while self._inbox:
            yield self._inbox.popleft()

    def _route(self, door, leaf, payload, retain=False):
        payload = payload.encode() if isinstance(payload, str) else payload
        if retain:
            self.kept[door, leaf] = payload
        if leaf in self._wanted:
            self._inbox.append(Message(door, leaf, payload, False))
