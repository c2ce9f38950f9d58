"""The virtual machine's disk: Debian Trixie, made to look like a freshly written Pi."""

import hashlib
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from shadegate_host.deploy.server_release import requirements
from support.libcamera_stand_in import UNUSED
from support.real_packages import package_file

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / "build/vm"
TOOLS = {"qemu-system-x86_64": "qemu-system-x86", "mmdebstrap": "mmdebstrap", "mke2fs": "e2fsprogs"}
ANYTHING = "from unittest.mock import MagicMock\n__all__ = []\n__getattr__ = MagicMock()\n"


def run(*words):
    subprocess.run(words, check=True)


def cached(name, recipe, make):
    """A folder under build/, made again only when its recipe changes."""
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not folder.exists():
        for stale in CACHE.glob(f"{name}-*"):
            run("rm", "-rf", "--one-file-system", stale)
        (draft := folder.with_suffix(".part")).mkdir(parents=True)
        make(draft)
        draft.rename(folder)
    return folder


def system():
    script = HERE / "build_system.sh"
    lgpio = package_file("lgpio source")
    return cached("system", script.read_text(), lambda folder: run("sh", script, folder, lgpio))


def wheels():
    """What pip would download for a door and a server."""

    def download(folder):
        platforms = [f"--platform=manylinux_2_{minor}_x86_64" for minor in range(17, 42)]
        target = ["--python-version=3.13", "--platform=manylinux2014_x86_64", *platforms]
        pip = sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"
        run(*pip, *target, "--dest", folder, *requirements())

    return cached("wheels", repr(requirements()), download)


def write_disk(disk, public_key):
    root = disk.with_name("root")
    run("cp", "-a", system(), root)
    shutil.copytree(HERE / "guest", root, dirs_exist_ok=True)
    shutil.copytree(wheels(), root / "opt/wheels")
    (root / "home/pi/.ssh").mkdir(parents=True)
    shutil.copy(public_key, root / "home/pi/.ssh/authorized_keys")
    libraries = root / "usr/lib/python3/dist-packages"
    zipfile.ZipFile(package_file("picamera2")).extractall(libraries)
    for name in UNUSED:
        (folder := libraries.joinpath(*name.split("."))).mkdir(exist_ok=True)
        (folder / "__init__.py").write_text(ANYTHING)
    run(
        "chroot",
        root,
        "/usr/bin/env",
        "-i",
        "PATH=/usr/sbin:/usr/bin",
        "sh",
        "/usr/local/sbin/make-like-a-pi",
    )
    run("mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", root, disk, "5G")
    shutil.rmtree(root)
