"""A site of any size, and a door of it that runs the real daemon."""

import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import psutil
import tomlkit
from pydantic import BaseModel

from benchmarks.lean_pi import draw_frames
from benchmarks.search import made_up_faces
from shadegate.access.roster import Person, Roster, new_pseudonym, pack_template
from shadegate.commands.run import ONE_THREAD
from shadegate.identity.entry import embedder_entry
from shadegate.link.commands import public_key_text
from shadegate.link.messages import State, TopicName
from shadegate.store.roster_file import save_roster, write_private
from shadegate_host.demo.broker import LOOPBACK
from shadegate_host.site.broker import Broker, connected
from shadegate_host.site.doors import parse
from shadegate_host.site.service import Site
from shadegate_host.virtual.pi import VirtualPi
from shadegate_host.weights.obtain import obtain_models

DOOR = "door-0"
PATIENCE_S = 60.0
# An installed program has its bytecode.
ENVIRONMENT = {key: text for key, text in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

_Payload = TypeVar("_Payload", bound=BaseModel)


def crowd(count: int) -> list[Person]:
    """Each has a card, and a random template that is far from every other."""
    faces = made_up_faces(count)
    return [
        Person(
            id=f"p{number}",
            name=f"Holder of card {number}",
            pseudonym=new_pseudonym(),
            templates={embedder_entry().id: (pack_template(face),)},
            cards=(str(number),),
        )
        for number, face in enumerate(faces)
    ]


def make_site(folder: Path, port: int, people: list[Person], doors: int = 1) -> Site:
    site = Site.open_or_create(folder)
    save_roster(folder / "roster.json", Roster(version=1, people=tuple(people)))
    site.settings_file.write_text(tomlkit.dumps({"mqtt": {"host": LOOPBACK, "port": port}}))
    hosts = {f"door-{number}": {"host": f"door-{number}.invalid"} for number in range(doors)}
    (folder / "doors.toml").write_text(tomlkit.dumps({"doors": hosts}))
    return Site(folder)


class SiteDoor:
    """It has a camera and takes its roster from `sync`, as a deployed door does."""

    def __init__(self, folder: Path, site: Site) -> None:
        assert site.settings.mqtt
        self.pi, self._mqtt = VirtualPi(folder / "pi"), site.settings.mqtt
        self._config_file, self._log_file = folder / "door.toml", folder / "door.log"
        self.roster_file = folder / "roster.json"
        write_private(folder / "key", site.door_key(DOOR).text().encode())
        tables = {
            "door": {"name": DOOR, "state_folder": ".", "model_folder": str(obtain_models())},
            "camera": {"max_frame_gap_ms": 600.0},  # it shares a processor with its renderer
            "mqtt": self._mqtt.model_dump(include={"host", "port"}),
            "commands": {"site_key": public_key_text(site.signing_key())},
            "roster": {"key_file": "key"},
        }
        self._config_file.write_text(tomlkit.dumps(tables))

    @contextmanager
    def running(self) -> Iterator[psutil.Popen]:
        """Entered as soon as the process exists."""
        line, far_end = multiprocessing.Pipe()
        drawing = threading.Thread(target=draw_frames, args=(self.pi.folder, line), daemon=True)
        drawing.start()
        words = self.pi.folder, far_end.fileno(), "run", "--config", self._config_file
        command = [sys.executable, "-m", "benchmarks.lean_pi", *map(str, words)]
        with connected(self._mqtt) as broker, self._log_file.open("wb") as log:
            self._broker: Broker = broker
            broker.subscribe("state", "decision", door=DOOR)
            with far_end:
                daemon = psutil.Popen(
                    command,
                    cwd=Path(__file__).parents[1],
                    env=ENVIRONMENT | ONE_THREAD,  # the virtual Pi loads NumPy before `run` does
                    pass_fds=[far_end.fileno()],
                    stdin=subprocess.DEVNULL,
                    stderr=log,
                )
            try:
                yield daemon
            finally:
                daemon.terminate()
                daemon.wait()

    def await_camera(self) -> None:
        self.await_message("state", State, lambda state: state.health.camera == "ok")

    def await_message(
        self, leaf: TopicName, kind: type[_Payload], is_wanted: Callable[[_Payload], bool]
    ) -> _Payload:
        for message in self._broker.messages(PATIENCE_S):
            payload = parse(kind, message.payload) if message.leaf == leaf else None
            if payload and not message.retained and is_wanted(payload):
                return payload
        raise RuntimeError(f"the door sent no such {leaf}:\n{self._log_file.read_text()}")
