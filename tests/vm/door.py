"""The deployed door, as someone who stands at it sees it."""

import json
import shlex

from vm.machine import eventually

RELAY, EXIT = 17, 18
PULSE_S = 5.0
READER = "/dev/input/by-id/usb-reader-event-kbd"
STATE_FOLDER = "/var/lib/shadegate"
CARDS = {"ada": "0041926535", "bo": "04A1B2C3", "cy": "0016180339", "di": "0014142135"}
_READ_JOURNAL = f"""
import sqlite3
journal = sqlite3.connect("file:{STATE_FOLDER}/journal.sqlite3?mode=ro", uri=True)
for (record,) in journal.execute("SELECT record FROM records ORDER BY seq"): print(record)
"""


class Door:
    def __init__(self, machine, installer, broker):
        self.machine, self.installer, self._broker = machine, installer, broker

    def connect(self):
        """After each boot, the broker is out of reach until this is called."""
        self.machine.let_reach(self._broker.port)

    def await_status(self, status):
        def shown():
            service = self.machine.service()
            return service["ActiveState"] == "active" and service["StatusText"] == status

        try:
            eventually(shown, patience_s=240)
        except AssertionError:
            raise AssertionError(f"{self.machine.service()}\n{self.machine.log()}") from None

    def release(self):
        return self.machine.run("basename $(readlink -e /run/shadegate-release)")

    def records(self, **wanted):
        command = f"runuser -u shadegate -- python3 -IS -c {shlex.quote(_READ_JOURNAL)}"
        records = map(json.loads, self.machine.run(command).splitlines())
        return [record for record in records if wanted.items() <= record.items()]

    def releases(self):
        """How often the relay has been worked since the machine booted."""
        return sum(write.level for write in self.machine.writes(RELAY))

    def admits(self, who, **reader):
        """Show a card, and wait until the door has decided and is locked again."""
        decided, released = len(self.records(event="decision")), self.releases()
        self.machine.present(CARDS[who], **reader)
        granted = eventually(lambda: self.records(event="decision")[decided:], 60)[0]["granted"]
        eventually(lambda: self.releases() == released + granted, 60)
        self.await_level(0)
        return granted

    def await_level(self, level):
        self.machine.run(self.until_relay_is(level))

    def until_relay_is(self, level):
        wait = f"until read now < /run/header/sim_gpio{RELAY}/value && [ $now = {level} ]"
        return f"timeout 120 sh -c '{wait}; do sleep 0.02; done'"
