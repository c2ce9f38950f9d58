"""A release on 64-bit Arm Debian Bookworm, with Debian's NumPy, under qemu-user. `make test-arm`.

The emulator is registered only inside a user namespace of the test's own (Linux 6.7 or later).
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from shadegate.capture.burst_folder import write_burst
from shadegate_host.demo.broker import LOOPBACK, embedded_broker, free_port
from shadegate_host.demo.cast import ENROLLED, STRANGER, public_portraits
from shadegate_host.demo.door import Address, VirtualDoor
from shadegate_host.deploy.door_config import door_config
from shadegate_host.deploy.door_models import DoorModels
from shadegate_host.deploy.release import door_requirements, make_release
from shadegate_host.site.inventory import DoorEntry, Inventory
from shadegate_host.site.service import Site
from shadegate_host.synth.presentations import ATTACKS
from support.bursts import simulated
from support.visitors import casting, staged

pytestmark = pytest.mark.timeout(3600)

NUMPY = "1.24.2"  # Bookworm's
RELEASE = "/opt/shadegate/releases/under-test"
LIBRARIES = "/usr/lib/aarch64-linux-gnu"
# An ELF file for AArch64.
MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"
# LiteRT crashes on another architecture's /proc/cpuinfo. This is one core of a Pi 4.
CPU_INFO = """\
processor\t: 0
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3
"""
_ENTER = """\
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf %s "$1" > /proc/sys/fs/binfmt_misc/register
shift
exec chroot "$@"
"""


class ArmRoot:
    def __init__(self, folder):
        self.folder = folder
        merged_usr = 'for d in bin lib sbin; do mkdir -p "$1/usr/$d"; ln -s usr/$d "$1/$d"; done'
        packages = "--include=coreutils,dash,libstdc++6,python3-numpy,python3-venv"
        options = "--variant=extract", "--arch=arm64", packages, f"--setup-hook={merged_usr}"
        subprocess.run(["mmdebstrap", "--quiet", *options, "bookworm", folder], check=True)
        for name in ("blas", "lapack"):  # as update-alternatives would
            self.path(f"{LIBRARIES}/lib{name}.so.3").symlink_to(f"{name}/lib{name}.so.3")
        self.path("/proc").mkdir()
        self.path("/proc/cpuinfo").write_text(CPU_INFO)

    def path(self, inside):
        return self.folder / inside.lstrip("/")

    def run(self, *words, **environment):
        rule = f":arm64:M::{MAGIC}:{MASK}:{shutil.which('qemu-aarch64-static')}:F"
        namespace = ["unshare", "--map-root-user", "--mount", "sh", "-ec", _ENTER, "sh", rule]
        environment |= {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "QEMU_CPU": "cortex-a72"}
        return subprocess.check_output([*namespace, self.folder, *words], env=environment)


@pytest.fixture(scope="module")
def arm(tmp_path_factory, model_folder):
    """With a release installed by the code that installs it on a door."""
    tools = "mmdebstrap", "qemu-aarch64-static", "unshare"
    if os.geteuid() or not all(map(shutil.which, tools)):
        pytest.fail(f"run this as root, with {', '.join(tools)} installed", pytrace=False)
    root = ArmRoot(tmp_path_factory.mktemp("arm") / "root")
    site = Site.open_or_create(tmp_path_factory.mktemp("site"))
    inventory = Inventory(doors={"front": DoorEntry(host="pi@front")})
    door = door_config(site, inventory, "front")
    release = make_release(door, DoorModels(model_folder).files_for(door))
    with tarfile.open(fileobj=io.BytesIO(release.archive())) as archive:
        archive.extractall(root.path(RELEASE), filter="data")
    download_wheels(root.path("/wheels"))
    program = f"import on_door, pathlib; on_door.prepare(pathlib.Path('{RELEASE}'))"
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/wheels"}
    root.run("/usr/bin/python3", "-c", program, PYTHONPATH=RELEASE, **offline)
    return root


def download_wheels(folder):
    """Here rather than in the root, which then needs no network."""
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 37))]
    target = ["--python-version=3.11", *(f"--platform={tag}_aarch64" for tag in tags)]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:", *target]
    subprocess.run([*pip, "--dest", folder, f"numpy=={NUMPY}", *door_requirements()], check=True)


def test_the_daemon_imports(arm):
    assert b"--config" in arm.run(f"{RELEASE}/shadegate", "run", "--help")


def test_simulated_bursts_get_the_same_verdicts(arm):
    kinds = ["live"] * 4 + list(ATTACKS)
    names = [f"/simulated/{seed}-{kind}" for seed, kind in enumerate(kinds)]
    for seed, (kind, name) in enumerate(zip(kinds, names, strict=True)):
        write_burst(simulated(kind, seed), arm.path(name))
    check_here = [Path(sys.executable).with_name("shadegate"), "check", *map(arm.path, names)]
    here = list(map(json.loads, subprocess.check_output(check_here).splitlines()))
    there = list(map(json.loads, arm.run(f"{RELEASE}/shadegate", "check", *names).splitlines()))
    assert [line["verdict"] for line in there] == [line["verdict"] for line in here]
    assert {"live", "spoof"} <= {line["verdict"] for line in there}
    gap = max(abs(one["score"] - other["score"]) for one, other in zip(here, there, strict=True))
    print(f"\n{len(there)} verdicts agree; scores differ by at most {gap:.4f}")


def test_visitors_get_the_same_decisions(arm, model_folder, tmp_path):
    visits = {"member": (ENROLLED, "live"), "print": (ENROLLED, "flat_print")}
    visits["stranger"] = STRANGER, "live"
    record_visits(visits, arm.path("/visits"), model_folder, tmp_path)
    shutil.copy(tmp_path / "state/roster.json", arm.path("/roster.json"))
    script = shutil.copy(Path(__file__).parents[1] / "support/decide.py", arm.path("/decide.py"))
    inputs = f"{RELEASE}/models", "/roster.json", "/visits"
    python = f"{RELEASE}/venv/bin/python"
    there = json.loads(arm.run(python, "/decide.py", *inputs, PYTHONPATH=f"{RELEASE}/lib"))
    here = json.loads(subprocess.check_output([sys.executable, script, *map(arm.path, inputs)]))

    assert (there["machine"], there["numpy"]) == ("aarch64", NUMPY)
    assert there["numpy_file"].startswith("/usr/lib/python3/dist-packages/")
    expected = {"member": ["live", ENROLLED], "print": ["spoof", None], "stranger": ["live", None]}
    assert there["decisions"] == here["decisions"] == expected
    gap = np.linalg.norm(np.subtract(there["embeddings"], here["embeddings"]), axis=1).max()
    print(f"\nOpenCV {there['opencv']}, against {here['opencv']}: embeddings differ by {gap:.3f}")


def record_visits(visits, folder, model_folder, scratch):
    door, port = VirtualDoor(scratch), free_port()
    roster = casting(model_folder).roster({ENROLLED: public_portraits()[ENROLLED]})
    door.install(Address(LOOPBACK, port), model_folder, roster)
    with embedded_broker(port), door.running():
        for name, (who, shown) in visits.items():
            door.visit(door.pi.prepare(staged(model_folder, who, shown)))
            door.leave()
            write_burst(door.last_burst(), folder / name)
