"""A virtual Raspberry Pi in a folder, which any process can run on, watch or steer."""

import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, BinaryIO
from unittest.mock import patch

import cv2
import numpy as np

from shadegate.hardware import system_clock
from shadegate_host.virtual.board import Board
from shadegate_host.virtual.camera import MappedArray, camera_class
from shadegate_host.virtual.card_reader import InputDevice, UsbReader
from shadegate_host.virtual.conditions import Conditions, Placed
from shadegate_host.virtual.gpio import Lgpio
from shadegate_host.virtual.spi import SpiDev

if TYPE_CHECKING:
    from shadegate_host.synth.visitors import Staged

_parsed = lru_cache(maxsize=1)(Conditions.model_validate_json)  # the camera asks at every frame


class VirtualPi:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.board = Board(folder)
        self.card_reader = UsbReader(folder / "card-reader")
        self._conditions_file = folder / "conditions.json"
        if not self._conditions_file.exists():
            self.card_reader.plug_in()
            self._save(Conditions())

    @property
    def conditions(self) -> Conditions:
        return _parsed(self._conditions_file.read_bytes())

    def change(self, **conditions: Any) -> None:
        """Set fields of `Conditions`, from the camera's next frame on."""
        self._save(Conditions(**dict(self.conditions) | conditions))

    def set_clock(self, now: datetime, synchronised: bool = True) -> None:
        """Step the wall clock, which runs on from there. The monotonic clock is untouched."""
        self.change(clock_offset_s=now.timestamp() - time.time(), clock_synchronised=synchronised)

    def prepare(self, staged: "Staged") -> Placed:
        """Store a subject, staged at the sensor's FOCAL_PX, so that it can appear at once."""
        coverage = np.dstack([staged.coverage] * 3)
        left, top, width, height = cv2.boundingRect((staged.coverage > 0).astype(np.uint8))
        layers = np.stack([*staged.layers, staged.glow, coverage], axis=1, dtype=np.float32)
        stack = layers[top : top + height, :, left : left + width]
        file = f"subject-{uuid.uuid4().hex}.npy"
        np.save(self.folder / file, stack.reshape(height, stack.shape[1], -1))
        rows, columns = staged.coverage.shape
        return Placed(file=file, left_px=left - columns // 2, top_px=top - rows // 2)

    def show(self, *subjects: Placed) -> None:
        """Put these before the camera, the nearest first. With none, the doorstep is empty."""
        arrived_s = 0.0 if self.conditions.subjects else time.monotonic()
        self.change(subjects=subjects, arrived_s=arrived_s)

    def command(self, *arguments: str | Path, until_eof: bool = False) -> list[str]:
        """The command line that runs `shadegate ARGUMENTS` on this Pi.

        With `until_eof` and a pipe for standard input, it cannot outlive whoever starts it.
        """
        words = map(str, (*["--until-eof"] * until_eof, self.folder, *arguments))
        return [sys.executable, "-m", "shadegate_host.virtual", *words]

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Let this process import the stand-ins for the Pi's modules."""
        gpio = Lgpio(self)
        picamera2 = SimpleNamespace(Picamera2=camera_class(self), MappedArray=MappedArray)
        buses: list[BinaryIO] = []
        modules: dict[str, Any] = {
            "evdev": SimpleNamespace(InputDevice=InputDevice),
            "lgpio": gpio,
            "picamera2": picamera2,
            "spidev": SimpleNamespace(SpiDev=partial(SpiDev, self, buses)),
        }
        clock = SimpleNamespace(time=self._wall_s, monotonic=time.monotonic)
        libc = SimpleNamespace(ntp_adjtime=self._clock_state)
        sys.modules.update(modules)
        try:
            with patch.multiple(system_clock, time=clock, libc=libc):
                yield
        finally:
            gpio.end_process()
            for bus in buses:
                bus.close()
            for name in modules:
                del sys.modules[name]

    def _wall_s(self) -> float:
        return time.time() + self.conditions.clock_offset_s

    def _clock_state(self, _timex: object) -> int:
        return 0 if self.conditions.clock_synchronised else system_clock.TIME_ERROR

    def _save(self, conditions: Conditions) -> None:
        draft = self.folder / f"conditions-{uuid.uuid4().hex}"
        draft.write_text(conditions.model_dump_json())
        draft.replace(self._conditions_file)
