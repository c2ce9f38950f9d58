"""Many doors in one process. Each keeps a signed journal and answers, but decides nothing."""

import json
import time
from datetime import UTC, datetime
from itertools import count
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from shadegate.link.messages import PROTOCOL, Health, Reply, State
from shadegate.link.sealing import ALL_DOORS
from shadegate.link.settings import MqttSettings
from shadegate.store.records import CHAIN_START, canonical, hash_of, with_signature
from shadegate_host.site.broker import Broker, connected

ENTRIES_PER_S = 5  # 18,000 in an hour: the whole staff's arrival
JOURNAL = "e" * 16


class _Door:
    def __init__(self, name: str, broker: Broker) -> None:
        self._name, self._broker, self._key = name, broker, Ed25519PrivateKey.generate()
        self._journal: list[dict[str, Any]] = []
        self._roster: dict[str, Any] = {"roster_version": 0}
        self.record("started")
        broker.publish(name, "availability", "online", retain=True)

    def record(self, event: str, **details: Any) -> None:
        previous = self._journal[-1]["hash"] if self._journal else CHAIN_START
        place = {"door": self._name, "journal": JOURNAL, "seq": len(self._journal) + 1}
        when = {"time": datetime.now(UTC).isoformat(), "time_trusted": True}
        record = {"format": 1, "event": event, "previous": previous} | place | when | details
        signed = with_signature(record, self._key)
        self._journal.append(signed | {"hash": hash_of(signed)})
        self._broker.publish(self._name, "audit", canonical(self._journal[-1]))
        self._broker.publish(self._name, "state", self._state().model_dump_json(), retain=True)

    def take_roster(self, version: int, revision: str) -> None:
        self._roster = {"roster_version": version, "roster_revision": revision}
        self.record("roster", roster_version=version)

    def obey(self, command: dict[str, Any]) -> None:
        if command["action"] == "replay":
            for record in self._journal[command["from_seq"] - 1 : command["to_seq"]]:
                self._broker.publish(self._name, "audit", canonical(record))
        now = datetime.now(UTC)
        reply = Reply(
            id=command["id"], time=now, door=self._name, ok=True, reason=None, detail=None
        )
        self._broker.publish(self._name, "reply", reply.model_dump_json())

    def _state(self) -> State:
        return State(
            door=self._name,
            lock="locked",
            release=None,
            contact="closed",
            mode="normal",
            lockdown=False,
            alarms=(),
            health=Health(camera="ok", card_reader="ok", journal="ok", clock="trusted"),
            entry=("face", "card", "card_and_face"),
            attempts_left=4,
            people=0,
            seq=len(self._journal),
            journal=JOURNAL,
            protocol=PROTOCOL,
            version="0",
            **self._roster,
        )


def run_fleet(settings: MqttSettings, names: list[str], people: int) -> None:
    """For good. A person's pseudonym is their number, in hex."""
    with connected(settings) as broker:
        broker.subscribe("command")
        broker.subscribe("roster", door=ALL_DOORS)
        doors = {name: _Door(name, broker) for name in names}
        for number in count():
            due_s = time.monotonic() + 1 / ENTRIES_PER_S
            for door, leaf, payload, _ in broker.messages(1 / ENTRIES_PER_S):
                if leaf == "command":
                    doors[door].obey(json.loads(payload))
                else:
                    header = json.loads(payload.split(b"\n", 2)[1])
                    for each in doors.values():
                        each.take_roster(header["version"], header["revision"])
            time.sleep(max(due_s - time.monotonic(), 0))
            grant = {"granted": True, "reason": "granted", "method": "face"}
            pseudonym = f"{number % people:016x}"
            doors[names[number % len(names)]].record("decision", pseudonym=pseudonym, **grant)
