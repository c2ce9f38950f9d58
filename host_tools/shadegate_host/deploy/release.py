"""A release: all that one door runs, in one folder that is named after its content."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from shadegate.access.roster import Roster
from shadegate.config import Config
from shadegate.vision.manifest import manifest
from shadegate_host.deploy import on_door
from shadegate_host.deploy.boot_pins import boot_lines
from shadegate_host.deploy.door_config import KEY_FOLDER, DoorConfig

SWITCH_SCRIPT, NEEDS_NAME = "on_door.py", "needs.json"

Files = Mapping[str, bytes]


class RosterNeeds(NamedTuple):
    """What a release asks of its roster."""

    roster_format: int
    embedder: str | None  # whose templates it uses; None at a door without a camera


class Release(NamedTuple):
    name: str
    files: Files
    config: Config
    needs: RosterNeeds

    def archive(self) -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            for name, content in self.files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                member.mode = 0o600 if name.startswith(f"{KEY_FOLDER}/") else 0o644
                archive.addfile(member, io.BytesIO(content))
        return packed.getvalue()


def make_release(door: DoorConfig, models: Files, former_site_keys: Sequence[str] = ()) -> Release:
    boot_config = "".join(f"{line}\n" for line in boot_lines(door.config))
    embedder = manifest()["models"]["embedder"]["id"] if door.config.door.uses_camera else None
    needs = RosterNeeds(Roster(version=0).format, embedder)
    content = {
        **_program(),
        **models,
        **door.files,
        "config.txt": boot_config.encode(),
        NEEDS_NAME: json.dumps(needs._asdict()).encode(),
        on_door.FORMER_KEYS_NAME: "\n".join(former_site_keys).encode(),
    }
    digest = hashlib.sha256()
    for name in sorted(content):
        digest.update(name.encode() + _digest(content[name]))
    name = f"{metadata.version('shadegate')}-{digest.hexdigest()[:12]}"
    return Release(name, content, door.config, needs)


def door_requirements() -> list[str]:
    return sorted(line for line in metadata.requires("shadegate") or [] if "extra ==" not in line)


@cache
def _program() -> Files:
    """The door's code as it is installed here, from a checkout or from a wheel alike."""
    release = metadata.version("shadegate")
    about = f"Metadata-Version: 2.1\nName: shadegate\nVersion: {release}\n"
    units = package_files("shadegate_host.systemd", "")
    return {
        **package_files("shadegate", "lib/shadegate/"),
        **package_files("shadegate.models", "lib/shadegate/models/"),
        **{name: content for name, content in units.items() if not name.endswith(".py")},
        f"lib/shadegate-{release}.dist-info/METADATA": about.encode(),
        "requirements.txt": "\n".join(door_requirements()).encode(),
        SWITCH_SCRIPT: Path(on_door.__file__).read_bytes(),
    }


def package_files(name: str, prefix: str) -> Files:
    folder = Path(str(files(name)))
    return {
        prefix + path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("[!.]*"))
        if path.is_file() and path.suffix not in {".pyc", ".md"}
    }


@cache
def _digest(content: bytes) -> bytes:
    """A site's doors share nearly all their files."""
    return hashlib.sha256(content).digest()
