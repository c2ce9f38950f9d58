"""A site with doors that take its roster: their real logic, disk and link, in this process."""

from contextlib import contextmanager

import numpy as np

from shadegate.access.roster import Person, Roster, new_pseudonym, pack_template
from shadegate.clock import Clock
from shadegate.config import load_config
from shadegate.identity.entry import embedder_entry
from shadegate.link.messages import Topics
from shadegate.store.roster_file import write_private
from shadegate_host.site.service import Site
from support.broker import LOOPBACK, Subscriber, eventually
from support.host import make_site
from support.people import SITE_KEY
from support.running_door import toml
from support.small_door import LinkedDoor


def holder(number, **fields):
    """Someone with the card `number`, and a face that is far from every other's."""
    face = np.random.default_rng(number).normal(size=128)
    face /= np.linalg.norm(face)
    usual = {
        "name": f"Holder of card {number}",
        "pseudonym": new_pseudonym(),
        "templates": {embedder_entry().id: (pack_template(face),)},
        "cards": (str(number),),
        "entry": ("face", "card"),
    }
    return Person(id=f"p{number}", **usual | fields)


def site_with_doors(folder, port, doors, people=3):
    roster = Roster(version=1, people=tuple(map(holder, range(1, people + 1))))
    site = Site(make_site(folder, port, roster))
    inventory = {f"doors.{door}": {"host": f"{door}.invalid"} for door in doors}
    (folder / "doors.toml").write_text(toml(inventory))
    return site


class SyncedDoor:
    def __init__(self, folder, name, site, clock=None):
        self.name, self._clock = name, clock or Clock("system")
        self._port, self.state_folder = site.settings.mqtt.port, folder / name
        tables = {
            "door": {"name": name, "state_folder": name},
            "mqtt": {"host": LOOPBACK, "port": self._port},
            "commands": {"site_key": SITE_KEY},
            "roster": {"key_file": f"{name}.key"},
            "cards": {"device": "card-reader"},
        }
        write_private(folder / f"{name}.key", site.door_key(name).text().encode())
        (file := folder / f"{name}.toml").write_text(toml(tables))
        self._config = load_config(file)

    @contextmanager
    def running(self):
        """Entered once online. Each run starts from what is on its disk."""
        self.door = LinkedDoor(self._config, self._clock, embedder_entry().id)
        topics = Topics("shadegate", self.name)
        with Subscriber(self._port, f"shadegate/{self.name}/+") as self.heard, self.door:
            eventually(
                lambda: any(m.topic == topics["state"] and not m.retained for m in self.heard.heard)
            )
            yield self

    def card(self, number):
        """The reason for its decision."""
        before = len(self.heard.on("decision"))
        self.door.present(str(number))
        return eventually(lambda: self.heard.on("decision")[before:])[0]["reason"]
