"""Play the visitors. What the subscriber hears goes to stdout, and the story to stderr."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from shadegate.camera.assessment import Assessor
from shadegate.errors import ShadegateError
from shadegate_host.demo.broker import LOOPBACK, embedded_broker, free_port
from shadegate_host.demo.cast import ENROLLED, VISITORS, Casting, Visitor, public_portraits
from shadegate_host.demo.door import RELAY_PIN, Address, Message, VirtualDoor
from shadegate_host.demo.pictures import draw_visit
from shadegate_host.virtual.board import PinChange
from shadegate_host.virtual.conditions import Placed
from shadegate_host.weights.obtain import obtain_models

story = Console(stderr=True, highlight=False, markup=False)


class Outcome(NamedTuple):
    visitor: Visitor
    decision: dict[str, Any]
    relay: list[PinChange]

    @property
    def is_right(self) -> bool:
        welcome = "granted" in self.visitor.expected
        return (
            self.decision["reason"] in self.visitor.expected
            and self.decision["person"] == (self.visitor.portrait if welcome else None)
            and [change.level for change in self.relay] == ([1, 0] if welcome else [])
        )


class Transcript:
    """Prints the messages that tell the story; the audit trail repeats them."""

    def __init__(self) -> None:
        self._lock: str | None = None

    def __call__(self, message: Message) -> None:
        if message.leaf == "state" and message.payload["lock"] != self._lock:
            self._lock = message.payload["lock"]
        elif message.leaf in {"state", "audit"}:
            return
        print(json.dumps(message._asdict()), flush=True)


def play(broker: Address | None, pictures: Path, stay: bool) -> bool:
    """Return whether every visitor got what they should."""
    _make_folder(pictures)
    model_folder = obtain_models()
    story.print("Setting up a virtual Raspberry Pi, its door and seven visitors", style="bold")
    casting, portraits = Casting(model_folder), public_portraits()
    assessor = Assessor(model_folder)
    with tempfile.TemporaryDirectory(prefix="shadegate-") as folder, _broker(broker) as address:
        door = VirtualDoor(Path(folder), Transcript())
        door.install(address, model_folder, casting.roster({ENROLLED: portraits[ENROLLED]}))
        staged = [door.pi.prepare(casting.stage(portraits[v.portrait], v.shown)) for v in VISITORS]
        with door.running():
            outcomes = []
            for number, (visitor, placed) in enumerate(zip(VISITORS, staged, strict=True), 1):
                outcomes.append(_visit(door, visitor, placed))
                _draw(door, assessor, outcomes[-1], pictures / f"{number}-{visitor.name}.png")
            story.print("", _summary(outcomes), f"A picture of each visit is in {pictures}")
            all_right = all(outcome.is_right for outcome in outcomes)
            if stay and all_right:
                _stay(door, address)
    return all_right


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ShadegateError(
            f"cannot make {folder}: {error.strerror}; choose another --out"
        ) from None


@contextmanager
def _broker(given: Address | None) -> Iterator[Address]:
    address = given or Address(LOOPBACK, free_port())
    with nullcontext() if given else embedded_broker(address.port):
        kind = "Broker" if given else "Embedded broker"
        story.print(f"{kind} at {address.host}:{address.port}. Each JSON line came from it.")
        yield address


def _visit(door: VirtualDoor, visitor: Visitor, placed: Placed) -> Outcome:
    door.await_empty_doorstep()
    story.print(f"\n{visitor.title} steps up to the door", style="bold")
    arrived_s = time.monotonic()
    decision = door.visit(placed)[-1]
    door.leave()
    door.await_relocking()
    relay = door.relay_changes(arrived_s)
    story.print(f"{decision['reason']}; relay on GPIO{RELAY_PIN}: {_movements(relay)}")
    return Outcome(visitor, decision, relay)


def _movements(relay: list[PinChange]) -> str:
    moves = (f"{'unlocked' if level else 'locked'} at {time_s:.2f} s" for time_s, _, level in relay)
    return ", ".join(moves) or "never moved"


def _draw(door: VirtualDoor, assessor: Assessor, outcome: Outcome, file: Path) -> None:
    if outcome.decision["detail"] != "frames_lost":
        burst = door.last_burst()
        shading = assessor.assess(burst).liveness.shading
        draw_visit(outcome.visitor.title, outcome.decision, burst, shading, file)


def _summary(outcomes: list[Outcome]) -> Table:
    table = Table("Visitor", "Decision", "Relay", "Right")
    for outcome in outcomes:
        mark = Text("yes", "green") if outcome.is_right else Text("NO", "bold red")
        reason = outcome.decision["reason"]
        table.add_row(outcome.visitor.title, reason, _movements(outcome.relay), mark)
    return table


def _stay(door: VirtualDoor, broker: Address) -> None:
    story.print(f"The door idles on at {broker.host}:{broker.port}. Stop it with Ctrl+C.")
    with suppress(KeyboardInterrupt):
        while True:
            door.listen(1.0)
