"""A scratch root with a real sshd, sudo, users, venv and pip, in which a real door runs.

tests/deploy/stand_ins/ has what takes the place of apt and systemd. What apt "installs" is the
tests' own libraries and the virtual Pi, so pip finds each requirement met and downloads nothing.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import shadegate_host
from shadegate_host.demo.broker import LOOPBACK, free_port
from support.broker import eventually

STAND_INS = Path(__file__).parents[1] / "deploy/stand_ins"
BOOT_CONFIG = "camera_auto_detect=1\n\n[cm5]\ndtoverlay=dwc2,dr_mode=host\n"
_PLUG_IN_THE_VIRTUAL_PI = """\
import pathlib, sys
from shadegate_host.virtual.pi import VirtualPi
sys.virtual_pi = VirtualPi(pathlib.Path("/srv/virtual-pi")).installed()
sys.virtual_pi.__enter__()
"""


def require_tools():
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("a scratch root needs root on Linux, for its own mounts and users")
    tools = ["unshare", "nsenter", "ssh-keygen", "systemd-tmpfiles"]
    # Or a folder with the .deb files of these two, which are then unpacked only in the root.
    tools += [] if os.environ.get("SHADEGATE_TEST_DEBS") else ["/usr/sbin/sshd", "sudo"]
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"this needs {', '.join(missing)}, which is not installed")
    if subprocess.run(["unshare", "--mount", "--pid", "--fork", "true"]).returncode:
        pytest.skip("this system does not allow the namespaces that a scratch root needs")


class ScratchPi:
    def __init__(self, folder, public_key):
        self.port, self._folder = free_port(), folder
        self.host = f"pi@{LOOPBACK}:{self.port}"
        libraries = Path(sysconfig.get_path("platlib")).resolve()
        host_tools = Path(shadegate_host.__file__).resolve().parent
        self._seed(folder / "seed", public_key, libraries, host_tools)
        python = Path(sys._base_executable).resolve()
        self._arguments = [folder, python, str(self.port), python.parents[1], libraries, host_tools]

    def __enter__(self):
        namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        with (self._folder / "boot.log").open("w") as log:
            boot = [*namespaces, "sh", STAND_INS / "boot.sh", *self._arguments]
            self._process = subprocess.Popen(boot, stdout=log, stderr=log)
        eventually(self._is_listening)
        pid = self._process.pid
        self._init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def path(self, inside):
        """Only for paths without symbolic links, which would lead back out of the root."""
        return Path(f"/proc/{self._init}/root{inside}")

    def run(self, command):
        entering = ["nsenter", "--target", self._init, "--mount", "--pid", "--root", "--wd"]
        path = {"PATH": "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"}
        shell = [*entering, "sh", "-ec", command]
        return subprocess.check_output(shell, text=True, env=path).strip()

    def service(self):
        return json.loads(self.path("/run/service.json").read_text())

    def release(self, link):
        return Path(self.run(f"readlink -e {link} || true")).name

    def _seed(self, seed, public_key, libraries, host_tools):
        (seed / "apt").mkdir(parents=True)
        (seed / "config.txt").write_text(BOOT_CONFIG)
        shutil.copy(public_key, seed / "key.pub")
        shutil.copy(STAND_INS / "system.py", seed)
        for library in libraries.iterdir():
            if "shadegate" not in library.name:  # the door's code must come from its release
                (seed / "apt" / library.name).symlink_to(library)
        (seed / "apt/shadegate_host").symlink_to(host_tools)
        for module in ("lgpio", "picamera2", "spidev"):
            (seed / f"apt/{module}.py").write_text(_PLUG_IN_THE_VIRTUAL_PI)

    def _is_listening(self):
        assert self._process.poll() is None, (self._folder / "boot.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0
