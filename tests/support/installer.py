"""A laptop with a site, an SSH key, and its own copy of the door's code to upgrade."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.resources import files

from shadegate.vision.manifest import manifest
from shadegate_host.site.broker import connected
from shadegate_host.site.doors import roll_call
from shadegate_host.site.inventory import set_in_file
from shadegate_host.site.service import Site

_MAIN = "import sys; from shadegate_host.cli import main; sys.exit(main())"


def make_ssh_key(path, kind="ed25519"):
    path.parent.mkdir(exist_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub")


class Installer:
    def __init__(self, folder, model_folder, *deploy_options):
        self.folder, self.site_folder = folder, folder / "site"
        self._models, self._deploy_options = model_folder, deploy_options
        self.key = folder / ".ssh/id_ed25519"
        self.public_key = make_ssh_key(self.key)
        Site.open_or_create(self.site_folder)
        shutil.copytree(model_folder, folder / ".local/share/shadegate/models")  # for `enrol`
        for package in ("shadegate", "shadegate.models"):
            shutil.copytree(str(files(package)), folder / "code" / package.replace(".", "/"))
        self._run_command = folder / "code/shadegate/commands/run.py"
        self._sound_code = self._run_command.read_text()

    def enrol_cards(self, cards):
        rows = [f"{who},{who},{card},card,," for who, card in cards.items()]
        table = self.folder / "staff.csv"
        table.write_text("\n".join(["id,name,card,entry,photo,consent", *rows]))
        self.require("enrol", table)

    def configure(self, table, **values):
        set_in_file(self.site_folder / "doors.toml", ("doors", "front", table), values)

    def change_code(self, more=""):
        """The next release's daemon runs these lines as it starts."""
        self._run_command.write_text(self._sound_code + more)

    @contextmanager
    def another_embedder(self, model_id):
        """The same model under another id, so that no template of today's serves."""
        path = self.folder / "code/shadegate/models/manifest.toml"
        before = path.read_text()
        path.write_text(before.replace(manifest()["models"]["embedder"]["id"], model_id))
        try:
            yield
        finally:
            path.write_text(before)

    def start(self, *words, stdin=subprocess.DEVNULL):
        words = [*words, "--site", self.site_folder] if "--site" not in words else list(words)
        if words[0] in {"deploy", "rollback"}:
            words[1:1] = self._deploy_options
        if words[0] == "deploy":
            words += ["--models", self._models]
        environment = {"HOME": str(self.folder), "PYTHONPATH": str(self.folder / "code")}
        command = [sys.executable, "-c", _MAIN, *words]
        return subprocess.Popen(
            command, env=environment, stdin=stdin, stdout=subprocess.PIPE, text=True
        )

    def require(self, *words):
        process = self.start(*words)
        said = process.communicate()[0]
        assert process.returncode == 0, said
        return said

    def run(self, *words, **streams):
        """The one door's report, if there is one, and the exit status."""
        process = self.start(*words, **streams)
        report = json.loads(process.communicate()[0] or "{}")
        return report | {"status": process.returncode}

    def door_state(self):
        with connected(Site(self.site_folder).settings.mqtt) as broker:
            presence = roll_call(broker).get("front")
        return presence and presence.online and presence.state
