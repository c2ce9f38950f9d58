"""Run `shadegate doctor` on a virtual Pi, and read what it found."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shadegate_host.demo.cast import ENROLLED
from shadegate_host.virtual.pi import VirtualPi
from support.visitors import staged

# So that a busy machine can finish a burst, and no test waits out a minute's limit.
PATIENT = {
    "door.name": "front",
    "door.state_folder": "state",
    "door.clock": "system",
    "door.max_grant_age_s": 10.0,
    "camera.max_frame_gap_ms": 1000.0,
    "ring.max_on_s": 3.0,
    "ring.pause_s": 0.5,
    "ring.max_bursts_per_minute": 60,
}


@dataclass
class Visit:
    status: int
    findings: list[dict]
    stderr: str

    def __getitem__(self, check):
        (finding,) = (each for each in self.findings if each["check"] == check)
        return finding

    @property
    def failed(self):
        return [each["check"] for each in self.findings if each["status"] == "fail"]


class Doctor:
    def __init__(self, folder: Path, model_folder: Path):
        self.pi, self._model_folder = VirtualPi(folder / "pi"), model_folder
        self.config, self.report = folder / "door.toml", folder / "report.json"
        self.settings = PATIENT | {"door.model_folder": str(model_folder)}

    def stand_there(self, shown="live"):
        self.pi.show(self.pi.prepare(staged(self._model_folder, ENROLLED, shown)))

    def command(self, *options):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in self.settings.items())
        self.config.write_text("".join(lines))
        return self.pi.command("doctor", "--config", self.config, "--report", self.report, *options)

    def run(self, *options):
        return self._visit(self.command(*options))

    def check_camera(self):
        """Sooner than `run`, since the doctor's waits for frames and for the ring are skipped."""
        python, _, _, *words = self.command("--only", "camera")
        visit = self._visit([python, "-P", Path(__file__).with_name("hurried.py"), *words])
        (self.pi.folder / "history").write_bytes(b"")  # whose times now lie in the future
        return visit

    def _visit(self, command):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        print(done.stderr)
        assert "Traceback" not in done.stderr
        return Visit(done.returncode, list(map(json.loads, done.stdout.splitlines())), done.stderr)

    def obey(self, visit):
        for finding in visit.findings:
            self.settings |= finding["settings"]
