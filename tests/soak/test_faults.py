"""Overlapping faults while people come and go, at a door with each polarity of relay."""

import random
import subprocess
import time
from collections import Counter
from datetime import datetime
from uuid import uuid4

import pytest

from shadegate.controller.controller import DARK_AFTER_CARD_S
from shadegate.link.outbox import DECISION_LIFE_S
from shadegate.store.records import chain_faults
from shadegate_host.demo.cast import ENROLLED
from shadegate_host.demo.door import EMPTY_DOORSTEP_S
from support.broker import LOOPBACK, Cable, Subscriber, eventually
from support.host import HOST, json_lines
from support.running_door import RELAY
from support.visitors import staged

ROUNDS = 100  # for each polarity
RECOVER_EVERY = 10
FAULTS = "kill", "broker", "link", "disk", "camera", "clock"
EXTRA_KILL_SHARE = 0.2
LASTING_S = 0.5, 2.0, 3.5, 6.0  # on both sides of a decision's life and of the keep-alive
DAY_S = 86_400


class Observer(Subscriber):
    def __init__(self, port, arrivals):
        super().__init__(port, "shadegate/#")
        self._arrivals = arrivals

    def _keep(self, *callback):
        super()._keep(*callback)
        self._arrivals.append((time.time(), self.heard[-1]))

    def catch_up(self):
        self.publish("shadegate/marker", marker := f"marker-{uuid4()}")
        eventually(lambda: marker in self.on("marker"))


class Ordeal:
    def __init__(self, door, broker, cable, visitor, released):
        self.door, self.broker, self.cable, self.visitor = door, broker, cable, visitor
        self.released, self.chance = released, random.Random(released)
        self.counts, self.arrivals, self.lasts_until_s = Counter(), [], {}
        self.face_from_s = 0.0
        self.observer = Observer(broker.port, self.arrivals).__enter__()

    def play_round(self, fault):
        self.heal(time.monotonic())
        if fault != "kill":
            self.counts[fault] += 1
            if fault not in self.lasts_until_s:
                self.set_fault(fault, True)
            self.lasts_until_s[fault] = time.monotonic() + self.chance.choice(LASTING_S)
        killing = fault == "kill" or self.chance.random() < EXTRA_KILL_SHARE
        by_face = self.visit()
        if not killing:
            happens(self.is_released, 3 if by_face else 0.5)
            eventually(lambda: not self.is_released())
        elif self.chance.random() < (0.2 if by_face else 0.6):
            happens(self.is_released, 3 if by_face else 0.5)
        else:  # during the flash, or around the commit
            time.sleep(self.chance.uniform(0, 0.1 if by_face else 0.01))
        self.door.pi.show()
        if killing:
            self.kill_and_restart()

    def visit(self):
        """Returns whether by face, and then once the ring is lit."""
        # A limit on file size would also stop the virtual ring from logging its pins.
        possible = not {"camera", "disk"} & self.lasts_until_s.keys()
        if possible and time.monotonic() > self.face_from_s:
            self.door.pi.show(self.visitor)
            happens(self.is_lit, 8)
            self.face_from_s = time.monotonic() + 2 * EMPTY_DOORSTEP_S
            return True
        self.door.show_card("bo")
        self.face_from_s = time.monotonic() + DARK_AFTER_CARD_S
        return False

    def kill_and_restart(self):
        self.door.kill()
        self.counts.update(
            kill=1, kills_left_relay_on=self.is_released(), kills_left_ring_on=self.is_lit()
        )
        assert self.door.run_stop_hook().returncode == 0
        assert not self.is_released() and not self.is_lit()
        before = self.door.relay
        self.door.start()
        assert self.door.relay == before, "the relay moved at start-up"
        self.face_from_s = 0.0
        if "disk" in self.lasts_until_s:
            self.door.set_disk_full(True)

    def set_fault(self, fault, on):
        if fault == "broker":
            self.set_broker(running=not on)
        elif fault == "link":
            self.cable.cut() if on else self.cable.mend()
        elif fault == "disk":
            self.door.set_disk_full(on)
        elif fault == "camera":
            self.door.pi.change(camera="stalled" if on else "working")
        else:
            # Whole days, so that the true time can be worked out from any that the door writes.
            days = self.chance.choice([1, -1, 400, -400, -(time.time() // DAY_S)])
            self.door.set_clock(on * days * DAY_S)

    def set_broker(self, running):
        """The door is held off meanwhile, so that the observer hears all that the broker takes."""
        self.cable.cut()
        if running:
            self.broker.start()
            self.observer = Observer(self.broker.port, self.arrivals).__enter__()
        else:
            self.observer.catch_up()
            self.observer.__exit__()
            self.broker.stop()
        if "link" not in self.lasts_until_s:
            self.cable.mend()

    def heal(self, now_s):
        for fault, until_s in list(self.lasts_until_s.items()):
            if until_s <= now_s:
                del self.lasts_until_s[fault]
                self.set_fault(fault, False)

    def require_recovery(self):
        """With no restart, the door is healthy, admits a card and says so."""
        self.heal(float("inf"))
        healthy = {"camera": "ok", "card_reader": "ok", "journal": "ok", "clock": "trusted"}
        healthy["panel"] = "unused"

        def is_well():
            state = self.observer.latest("state")
            return state and (state["health"], state["seq"]) == (healthy, len(self.door.records()))

        eventually(lambda: time.sleep(0.1) or is_well())
        eventually(lambda: not self.is_released())
        self.door.await_pulse(lambda: self.door.show_card("bo"))
        self.face_from_s = time.monotonic() + DARK_AFTER_CARD_S

    def is_released(self):
        return self.door.pi.board.level(RELAY) == self.released

    def is_lit(self):
        return any(map(self.door.pi.board.level, (22, 23, 24, 25)))

    def heard(self, leaf):
        return [(at_s, m.payload) for at_s, m in self.arrivals if m.topic.endswith(f"/{leaf}")]


def happens(condition, patience_s):
    end_s = time.monotonic() + patience_s
    eventually(lambda: condition() or time.monotonic() > end_s)


def age_s(event, wall_s):
    """However many whole days the door's clock was out."""
    written_s = datetime.fromisoformat(event["time"]).timestamp()
    return (wall_s - written_s + DAY_S / 2) % DAY_S - DAY_S / 2


def unaccounted(releases, grants):
    """The relay's releases that do not each follow a journalled grant of their own."""
    to_wall_s, unused = time.time() - time.monotonic(), list(grants)
    for release in releases:
        own = [grant for grant in unused if 0 <= age_s(grant, release.time_s + to_wall_s) <= 2]
        if own:
            unused.remove(own[0])
        else:
            yield release


@pytest.mark.parametrize("active_high", [True, False])
def test_faults(face_door, broker, model_folder, record, active_high):
    door = face_door
    door.pi.change(strict_gpiod=False)  # the worse kind of Pi, whose pins stay driven after a kill
    with Cable(broker.port) as cable:
        door.configure("lock", active_high=active_high)
        door.configure("mqtt", host=LOOPBACK, port=cable.port, keepalive_s=2)
        visitor = door.pi.prepare(staged(model_folder, ENROLLED))
        ordeal = Ordeal(door, broker, cable, visitor, released=int(active_high))
        door.start()
        faults = [FAULTS[number % len(FAULTS)] for number in range(ROUNDS)]
        ordeal.chance.shuffle(faults)
        for number, fault in enumerate(faults, 1):
            ordeal.play_round(fault)
            if number % RECOVER_EVERY == 0:
                ordeal.require_recovery()
        for _ in range(RECOVER_EVERY):  # chance may have put no kill inside a flash
            if not ordeal.counts["kills_left_ring_on"]:
                ordeal.play_round("kill")
        ordeal.require_recovery()
        audit = [HOST, "audit", "--broker", f"{LOOPBACK}:{broker.port}"]
        printed = json_lines(subprocess.check_output(audit, text=True))
        collected = sorted(printed, key=lambda each: each["seq"])  # the clock has jumped
        assert door.stop() == 0
        records = door.records()
        eventually(lambda: len(records) in {each["seq"] for _, each in ordeal.heard("audit")})
        ordeal.observer.__exit__()

    grants = door.records(event="decision", granted=True)
    releases = [change for change in door.relay if change.level == ordeal.released]
    announced = [(at_s, each) for at_s, each in ordeal.heard("decision") if each["granted"]]
    oldest_s = max(age_s(decision, at_s) for at_s, decision in announced)
    record(
        **ordeal.counts,
        records=len(records),
        grants=Counter(grant["method"] for grant in grants),
        releases=len(releases),
        refused_for_full_disk=len(door.records(reason="journal_failed")),
        grants_announced=len(announced),
        oldest_announced_s=round(oldest_s, 2),
    )
    assert list(unaccounted(releases, grants)) == []
    assert {decision["id"] for _, decision in announced} <= {grant["id"] for grant in grants}
    assert oldest_s <= DECISION_LIFE_S + 0.5  # which allows for its way to the subscriber
    assert [each["seq"] for each in records] == list(range(1, len(records) + 1))
    assert list(chain_faults(records)) == []
    assert {each["seq"]: each for _, each in ordeal.heard("audit")} == dict(enumerate(records, 1))
    assert [each["hash"] for each in collected] == [r["hash"] for r in records[: len(collected)]]
    assert len(collected) >= len(records) - 2  # all but the audit's own command and the stop
    # The faults must have bitten, or the checks above prove nothing.
    assert ordeal.counts["kills_left_relay_on"] and ordeal.counts["kills_left_ring_on"]
    assert door.records(reason="journal_failed") and len(announced) < len(grants)
