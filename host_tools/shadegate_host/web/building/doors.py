"""One of a site's doors, as the real daemon on a virtual Pi."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from shadegate.link.commands import public_key_text
from shadegate.store.roster_file import write_private
from shadegate_host.demo.door import LOOSER_LIMITS, RELAY_PIN
from shadegate_host.site.inventory import add_door, merged
from shadegate_host.site.service import Site
from shadegate_host.virtual.pi import VirtualPi


class SiteDoor:
    def __init__(self, site: Site, folder: Path, name: str, model_folder: Path | None) -> None:
        """It is listed at the site. Without the models it has no camera, and takes only cards."""
        mqtt = site.settings.mqtt
        assert mqtt
        self.name, self.pi = name, VirtualPi(folder / "pi")
        self._config_file, self.log_file = folder / "door.toml", folder / "door.log"
        add_door(site.folder, name, f"{name}.invalid")
        write_private(folder / "roster.key", site.door_key(name).text().encode())
        tables: dict[str, Any] = {
            "door": {"name": name, "state_folder": "state", "clock": "system"},
            "lock": {"pin": RELAY_PIN, "continuous": True},
            "cards": {"device": str(self.pi.card_reader.device)},
            "mqtt": {"host": mqtt.host, "port": mqtt.port_in_use},
            "commands": {"site_key": public_key_text(site.signing_key()), "unlock": True},
            "roster": {"key_file": "roster.key"},
        }
        if model_folder:
            own = tomlkit.parse(f"[camera]\n{LOOSER_LIMITS}").unwrap()
            own["door"] = {"model_folder": str(model_folder.resolve())}
        else:
            own = {"door": {"entry": ["card"]}}
        self._config_file.write_text(tomlkit.dumps(merged(tables, own)), encoding="utf-8")

    @contextmanager
    def running(self) -> Iterator[subprocess.Popen[bytes]]:
        """It ends when its standard input closes, and so cannot outlive this process."""
        command = self.pi.command("run", "--config", self._config_file, until_eof=True)
        with (
            self.log_file.open("ab") as log,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stderr=log, start_new_session=True
            ) as daemon,
        ):
            yield daemon
