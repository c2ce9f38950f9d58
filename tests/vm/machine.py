"""A door in qemu, under software emulation. Its only network is SSH from this computer."""

import json
import re
import shlex
import subprocess
import time
from contextlib import ExitStack
from typing import NamedTuple

from shadegate_host.demo.broker import LOOPBACK, free_port
from shadegate_host.virtual.card_reader import key_events
from vm import image

PATIENCE_S = 600
_WRITE = re.compile(r"([\d.]+): gpio_value: (\d+) set (\d)")
_FIRST_GPIO = 512  # the kernel's number for the first line of the first chip


class PinWrite(NamedTuple):
    time_s: float  # since the machine booted
    pin: int
    level: int


def eventually(condition, patience_s=PATIENCE_S):
    """Asks seldom, since each question costs the emulator some work."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"still not so after {patience_s} s"
        time.sleep(2)
    return value


class Machine:
    def __init__(self, folder, key):
        self._folder, self.port, self._qemu, self._session = folder, free_port(), None, None
        self.host = f"pi@{LOOPBACK}:{self.port}"
        self._ssh = ["ssh", "-F", "none", "-p", str(self.port), "-i", str(key), f"pi@{LOOPBACK}"]
        self._ssh += ["-S", str(folder / "ssh"), "-oBatchMode=yes", "-oLogLevel=ERROR"]
        self._ssh += [f"-oUserKnownHostsFile={folder}/hosts", "-oStrictHostKeyChecking=accept-new"]
        image.write_disk(folder / "disk", key.with_suffix(".pub"))

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            self.power_on()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        self.cut_power()
        (self._folder / "disk").unlink()

    def power_on(self):
        system = image.system()
        network = f"user,model=virtio,restrict=on,hostfwd=tcp:{LOOPBACK}:{self.port}-:22"
        options = {
            "-accel": "tcg",
            "-cpu": "Westmere",  # enough for NumPy, and far quicker to emulate than AVX
            "-m": "2G",
            "-kernel": system / "vmlinuz",
            "-initrd": system / "initrd.img",
            "-append": "root=/dev/vda console=ttyS0 quiet mitigations=off",
            "-drive": f"file={self._folder}/disk,format=raw,if=virtio",
            "-device": "virtio-rng",
            "-nic": network,
            "-serial": f"file:{self._folder}/console.log",
            "-display": "none",
        }
        words = [str(word) for option in options.items() for word in option]
        self._qemu = subprocess.Popen(["qemu-system-x86_64", "-nodefaults", "-no-reboot", *words])
        eventually(self._log_in)

    def cut_power(self):
        """Whatever the guest has not written to its disk is lost."""
        for process in filter(None, (self._qemu, self._session)):
            process.kill()
            process.wait()

    def reboot(self):
        self.start("systemctl reboot").communicate()
        self._qemu.wait(PATIENCE_S)
        self.cut_power()
        self.power_on()

    def let_reach(self, port):
        """Until it next boots, the machine finds this loopback port of ours on its own loopback."""
        forward = f"{LOOPBACK}:{port}:{LOOPBACK}:{port}"
        subprocess.run([*self._ssh, "-O", "forward", "-R", forward], check=True)

    def reach(self, port):
        """Until it next boots, we find this loopback port of the machine's on our own."""
        forward = f"{LOOPBACK}:{port}:{LOOPBACK}:{port}"
        subprocess.run([*self._ssh, "-O", "forward", "-L", forward], check=True)

    def start(self, script):
        command = [*self._ssh, f"sudo sh -ec {shlex.quote(script)}"]
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )

    def run(self, script):
        """As root."""
        process = self.start(script)
        said = process.communicate(timeout=PATIENCE_S)[0].strip()
        assert process.returncode == 0, f"{script}\n{said}"
        return said

    def service(self):
        shown = self.run("systemctl show shadegate -p ActiveState,MainPID,StatusText,NRestarts")
        return dict(line.split("=", 1) for line in shown.splitlines())

    def log(self):
        return self.run("journalctl --boot --unit 'shadegate*' --output short-monotonic")

    def present(self, card, **reader):
        self.run(f"echo '{json.dumps(list(key_events(card, **reader)))}' > /run/card-reader")

    def drive(self, pin, level):
        """Act as whatever is wired to an input."""
        self.run(f"echo pull-{'up' if level else 'down'} > /run/header/sim_gpio{pin}/pull")

    def level(self, pin):
        return int(self.run(f"cat /run/header/sim_gpio{pin}/value"))

    def writes(self, *pins):
        """Every write to these pins since the machine booted, as its kernel timed them."""
        found = _WRITE.findall(self.run("cat /sys/kernel/tracing/trace"))
        every = (PinWrite(float(s), int(n) - _FIRST_GPIO, int(level)) for s, n, level in found)
        return [write for write in every if write.pin in pins]

    def _log_in(self):
        """One connection serves every command, since a login takes seconds."""
        assert self._qemu.poll() is None, (self._folder / "console.log").read_text()
        if self._session is None or self._session.poll() is not None:
            (self._folder / "ssh").unlink(missing_ok=True)
            login = [*self._ssh, "-M", "-N", "-oConnectTimeout=30"]
            self._session = subprocess.Popen(login, stderr=subprocess.DEVNULL)
        return (self._folder / "ssh").exists()
