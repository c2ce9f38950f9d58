"""The software, this user's rights, and the clock."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import cv2

from shadegate.clock import Clock
from shadegate.config import Config
from shadegate.doctor.findings import Finding

PACKAGES = (
    "shadegate",
    "numpy",
    "ai-edge-litert",
    "tflite-runtime",
    "paho-mqtt",
    "picamera2",
    "lgpio",
    "evdev",
    "spidev",
)
OLDEST_PICAMERA2 = (0, 3, 27)  # before it, libcamera 0.5 may leave the exposure on automatic
DEVICES = Path("/dev")
_CAMERA_DEVICES = ("video*", "media*", "v4l-subdev*", "dma_heap/*")


def check_versions() -> Finding:
    found = {"python": platform.python_version(), "opencv": cv2.__version__}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    found |= {"kernel": platform.release(), "machine": platform.machine()}
    with suppress(OSError):
        found["os"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    with suppress(OSError):
        found["board"] = Path("/proc/device-tree/model").read_text().rstrip("\0")
    if "picamera2" in found and _numbers(found["picamera2"]) < OLDEST_PICAMERA2:
        summary = f"picamera2 {found['picamera2']} may be unable to lock the exposure"
        return Finding("versions", "warn", summary, "upgrade it with apt", measured=found)
    summary = ", ".join(f"{name} {version}" for name, version in found.items())
    return Finding("versions", "pass", summary, measured=found)


def check_permissions(config: Config) -> Finding:
    problems = [*_closed_devices(config), *_state_problems(config.door.state_folder)]
    if config.cards and config.cards.device and not os.access(config.cards.device, os.R_OK):
        problems.append("cards.device is missing, or this user is not in the group input")
    for link in config.osdp_links:
        if not os.access(link.device, os.R_OK | os.W_OK):
            problems.append(f"{link.device} is missing, or this user is not in the group dialout")
    if problems:
        return Finding("permissions", "fail", "; ".join(problems))
    if os.geteuid() == 0:
        summary = "root may open anything, which says nothing of the door's own user"
        return Finding("permissions", "warn", summary, "run this as the user that runs the door")
    return Finding("permissions", "pass", "this user can open the devices and the state folder")


def check_clock(config: Config) -> Finding:
    now = Clock(config.door.clock).now()
    reads = f"it reads {now.wall.isoformat(timespec='seconds')}"
    if now.trusted:
        why = "synchronised" if config.door.clock == "ntp" else "taken on trust; check it"
        return Finding("clock", "pass", f"{reads}, {why}")
    summary = f"{reads} and is not trusted, so schedules, dated rights and remote unlock all deny"
    remedy = (
        "let the Pi reach a time server (`timedatectl` shows its state), "
        'or fit a battery-backed clock and set door.clock = "system"'
    )
    return Finding("clock", "fail", summary, remedy)


def _closed_devices(config: Config) -> list[str]:
    groups = {"gpio": ("gpiochip*",), "video": _CAMERA_DEVICES * config.door.uses_camera}
    if config.ring.ws2812:
        groups["spi"] = ("spidev0.0",)
    problems = []
    for group, patterns in groups.items():
        nodes = (node for pattern in patterns for node in sorted(DEVICES.glob(pattern)))
        if closed := [node for node in nodes if not os.access(node, os.R_OK | os.W_OK)]:
            problems.append(f"{closed[0]} is closed to this user; add them to the group {group}")
    return problems


def _state_problems(folder: Path) -> list[str]:
    """The daemon makes the folder if it is missing. Nothing is made here, in case this is root."""
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        return ["door.state_folder cannot be written; give it to the door's user"]
    if nearest == folder and not all(os.access(file, os.W_OK) for file in folder.iterdir()):
        return ["door.state_folder holds another user's files; give them to the door's user"]
    return []


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdigit())
