"""Stands in for the picamera2 module, as far as Shadegate's driver uses it.

No thread runs: frames are counted off the real clock when one is asked for, and drawn only when
their pixels are read. A real sensor takes none of the reader's time, so for a caller who is reading
every frame, the next is drawn while it would be on its way.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from shadegate.arrays import Array
from shadegate_host.virtual import sensor
from shadegate_host.virtual.sensor import MODES, Exposed, Sensor

if TYPE_CHECKING:
    from shadegate_host.virtual.pi import VirtualPi

DELIVERY_S = 0.004  # from the end of readout to Python; assumed, for want of a measured figure
SENSOR_LAG_FRAMES = 3  # on top of the requests that are already queued
GAINS = (1.1228, 16.0)

Settings = dict[str, Any]


@dataclass
class CompletedRequest:
    metadata: Settings
    read_out: Callable[[], Array]
    released: bool = False
    _was_read: bool = False

    @cached_property
    def _buffer(self) -> Array:
        return self.read_out()

    def get_metadata(self) -> Settings:
        return self.metadata

    def release(self) -> None:
        if self.released:
            raise RuntimeError("the request was released twice")
        self.released = True


class MappedArray:
    def __init__(
        self, request: CompletedRequest, stream: str, reshape: bool = True, write: bool = True
    ) -> None:
        if stream != "raw":
            raise NotImplementedError("the virtual camera draws only the raw stream")
        self._request = request
        self.array: Array | None = None

    def __enter__(self) -> Self:
        if self._request.released:
            raise RuntimeError("the request's buffer has gone back to the camera")
        self.array, self._request._was_read = self._request._buffer, True
        return self

    def __exit__(self, *_: object) -> None:
        pass


class Picamera2:
    pi: ClassVar[VirtualPi]  # set by `camera_class`

    @classmethod
    def global_camera_info(cls) -> list[Settings]:
        return [] if cls.pi.conditions.camera == "missing" else [{"Num": 0}]

    def __init__(self, camera_num: int = 0) -> None:
        pi = self.pi
        try:
            self._claim = pi.board.claim("camera")
        except BlockingIOError as error:
            raise RuntimeError("Camera __init__ sequence did not complete.") from error
        self._chance = random.Random(0)
        self.camera_properties = {"Model": "imx708_noir" if pi.conditions.infrared else "imx708"}
        self._mode = MODES[0]
        self._controls: Settings = {}
        self._pending: list[tuple[int, Settings]] = []
        self._held: list[CompletedRequest] = []
        self._read_in_a_row = 0
        self._started = self._stalled = self._job_stuck = False

    @property
    def camera_controls(self) -> dict[str, tuple[Any, Any, Any]]:
        return {
            "ExposureTime": (round(2e6 * self._mode.line_s), 112_015_443, 20_000),
            "AnalogueGain": (*GAINS, 1.0),
            "FrameDurationLimits": (self._mode.min_period_us, 220_535_845, 33_333),
            "AfMode": (0, 2, 0),
            "LensPosition": (0.0, 15.0, 1.0),
        }

    def create_video_configuration(
        self, *, main: Settings, raw: Settings, buffer_count: int, sensor: Settings
    ) -> Settings:
        return {"main": main, "raw": raw, "buffer_count": buffer_count, "sensor": sensor}

    def configure(self, camera_config: Settings) -> None:
        if self._started:
            raise RuntimeError("the camera is running")
        width, _ = camera_config["sensor"]["output_size"]
        self._mode = min(MODES, key=lambda mode: abs(mode.width - width))
        pi_model = self.pi.conditions.pi_model
        self._sensor = Sensor(self.pi.folder, self.pi.board, self._mode, self.pi.conditions)
        granted = {
            "format": self._sensor.format,
            "size": self._mode[:2],
            "stride": self._sensor.stride,
        }
        if camera_config["raw"]["format"].endswith("_CSI2P"):
            granted["format"] = "BGGR_PISP_COMP1" if pi_model == 5 else "SBGGR10_CSI2P"
        self._configuration: Settings = camera_config | {"raw": granted}
        self._controls = {
            "ExposureTime": 20_000,
            "AnalogueGain": 1.0,
            "FrameDurationLimits": (33_333, 33_333),
        }

    def camera_configuration(self) -> Settings:
        return self._configuration

    def set_controls(self, controls: Settings) -> None:
        if unknown := controls.keys() - self.camera_controls.keys():
            raise RuntimeError(f"libcamera does not advertise {unknown}")
        if self._started:
            self._advance()
            lag = self._configuration["buffer_count"] + SENSOR_LAG_FRAMES
            self._pending.append((self._count + lag, controls))
        else:
            self._controls |= controls

    def start(self) -> None:
        self._started = True
        self._count = 0
        self._next_s = time.monotonic() + self._period_s
        self._newest: Settings | None = None

    def capture_request(self, wait: float) -> CompletedRequest:
        deadline_s = time.monotonic() + wait
        self._read_in_a_row = (
            self._read_in_a_row + 1 if self._held and self._held[-1]._was_read else 0
        )
        self._held = [request for request in self._held if not request.released]
        waiting = False
        while not self._advance(until_one=waiting):
            waiting = True
            if time.monotonic() >= deadline_s:
                self._job_stuck = True
                raise TimeoutError
            time.sleep(max(0, min(self._next_delivery_s, deadline_s) - time.monotonic()))
        request = self._hand_out()
        if self._draws_ahead:
            _ = request._buffer
            time.sleep(max(0, self._arrival_s - time.monotonic()))
        return request

    def cancel_all_and_flush(self) -> None:
        self._job_stuck = False

    def close(self) -> None:
        if self._job_stuck and self._stalled:
            raise RuntimeError("a real camera would hang here, behind the capture that timed out")
        self._started = False
        self._claim.close()

    @property
    def _period_s(self) -> float:
        return max(self._controls["FrameDurationLimits"][0], self._mode.min_period_us) / 1e6

    @property
    def _draws_ahead(self) -> bool:
        return self._read_in_a_row >= 2 and bool(self._conditions.subjects)

    @property
    def _next_read_out_s(self) -> float:
        return self._next_s + self._mode.height * self._mode.line_s

    @property
    def _next_delivery_s(self) -> float:
        return self._next_read_out_s + (0 if self._draws_ahead else DELIVERY_S)

    def _advance(self, until_one: bool = False) -> bool:
        """Count off the frames delivered by now, keeping only the newest; say if there is one.

        A caller that was waiting gets the first, however late it wakes, as picamera2's jobs do.
        """
        self._conditions = self.pi.conditions
        # A stall lasts until the camera is opened again.
        self._stalled |= self._conditions.camera != "working" or not self._started
        starved = len(self._held) >= self._configuration["buffer_count"]
        while self._next_delivery_s <= time.monotonic() and not (until_one and self._newest):
            if self._chance.random() >= self._conditions.dropped_share:
                self._newest, self._arrival_s = self._metadata(), self._next_read_out_s + DELIVERY_S
            self._count += 1
            self._next_s += self._period_s
            while self._pending and self._pending[0][0] <= self._count:
                self._controls |= self._pending.pop(0)[1]
        if self._stalled or starved:
            self._newest = None
        return self._newest is not None

    def _metadata(self) -> Settings:
        wanted_s = min(self._controls["ExposureTime"] / 1e6, self._period_s - 0.001)
        lines = max(2, int(wanted_s / self._mode.line_s))
        gain = min(max(self._controls["AnalogueGain"], GAINS[0]), GAINS[1])
        if not self._conditions.exposure_locks:
            gain = self._chance.uniform(2, 3)
        return {
            "SensorTimestamp": round(self._next_s * 1e9),
            "ExposureTime": round(lines * self._mode.line_s * 1e6),
            "AnalogueGain": 1024 / round(1024 / gain),  # the register's steps
            "FrameDuration": round(self._period_s * 1e6),
            "SensorBlackLevels": (sensor.BLACK << (16 - sensor.BITS),) * 4,
            "ColourGains": sensor.COLOUR_GAINS,
        }

    def _hand_out(self) -> CompletedRequest:
        assert self._newest is not None
        metadata, conditions, self._newest = self._newest, self._conditions, None
        frame = Exposed(
            metadata["SensorTimestamp"] / 1e9,
            metadata["ExposureTime"] / 1e6,
            metadata["AnalogueGain"],
        )
        early_s = conditions.timestamp_early_ms / 1e3
        early_s += frame.exposure_s if conditions.timestamp_at_start else 0
        metadata["SensorTimestamp"] -= round(early_s * 1e9)
        self._held.append(
            CompletedRequest(metadata, lambda: self._sensor.read_out(frame, conditions))
        )
        return self._held[-1]


def camera_class(pi: VirtualPi) -> type[Picamera2]:
    return type("Picamera2", (Picamera2,), {"pi": pi})
