"""The camera, through picamera2: raw frames at a locked exposure, each with its exact times."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from shadegate.arrays import Array, Floats
from shadegate.errors import ShadegateError
from shadegate.hardware.camera_raw import Levels, RawLayout, Region
from shadegate.hardware.camera_settings import CameraSettings

STALL_S = 1.0
MAX_CONTROL_LAG_FRAMES = 16
ROUNDING = 0.03  # how far a sensor may be from the exposure that it was given
FOCUS_M = 0.55
# Each sensor's binned mode with the full view, and its bits.
SENSOR_MODES = {
    "imx708": ((2304, 1296), 10),
    "imx219": ((1640, 1232), 10),
    "ov5647": ((1296, 972), 10),
    "imx477": ((2028, 1520), 12),
    "imx296": ((1456, 1088), 10),
}


class CameraLostError(Exception):
    """The camera has stopped delivering frames. Only closing and opening it again helps."""


class Exposure(NamedTuple):
    time_s: float
    gain: float
    period_s: float

    @property
    def product_s(self) -> float:
        """What a pixel's level is proportional to, in steady light."""
        return self.time_s * self.gain

    def matches(self, other: "Exposure", tolerance: float) -> bool:
        return all(math.isclose(a, b, rel_tol=tolerance) for a, b in zip(self, other, strict=True))


class SensorLimits(NamedTuple):
    min_time_s: float
    min_gain: float
    max_gain: float
    readout_s: float  # an upper bound: the mode's shortest frame period


@dataclass(frozen=True)
class Shot:
    """One frame, whose pixels can be read only inside `Camera.shot`."""

    time_s: float  # when its first row stopped gathering light, on the monotonic clock
    start_s: float  # no row gathered light before this
    end_s: float  # nor after this
    exposure: Exposure
    levels: Levels
    _layout: RawLayout
    _mapped: Any

    def read_rgb(self, region: Region, step: int = 1, levels: Levels | None = None) -> Array:
        with self._mapped as mapped:
            return self._layout.read_rgb(mapped.array, levels or self.levels, region, step)

    def read_green(self, region: Region, step: int) -> Floats:
        with self._mapped as mapped:
            return self._layout.read_green(mapped.array, self.levels.black, region, step)


class Camera:
    """Open from construction until `close`."""

    def __init__(self, settings: CameraSettings, exposure: Exposure) -> None:
        self._settings = settings
        self._quickest_s = math.inf  # from a frame's time to its delivery
        self._picamera2 = _import_picamera2()
        self._device = _open_device(self._picamera2, settings.number)
        try:
            self._start(settings, exposure)
        except BaseException:
            self.close()
            raise
        self.view = self.layout.view
        long_side_px = max(self.view.width, self.view.height)
        self.focal_px = long_side_px / 2 / math.tan(math.radians(settings.view_degrees) / 2)

    def expose(self, exposure: Exposure) -> None:
        """It takes effect about ten frames later; each shot tells what it was taken with."""
        self._asked = exposure
        period_us = round(exposure.period_s * 1e6)
        self._device.set_controls(
            {
                "ExposureTime": round(exposure.time_s * 1e6),
                "AnalogueGain": exposure.gain,
                "FrameDurationLimits": (period_us, period_us),
            }
        )

    def tail_s(self, region: Region) -> float:
        """How long after a shot's `time_s` the region's last row may still gather light."""
        _, last_row = self.layout.rows_of(region)
        return last_row * self.limits.readout_s + self._settings.guard_ms / 1e3

    @contextmanager
    def shot(self) -> Iterator[Shot]:
        """The newest frame that has not been handed out yet, or else the next."""
        try:
            request = self._device.capture_request(wait=STALL_S)
        except TimeoutError:
            raise CameraLostError(f"no frame came for {STALL_S:g} s") from None
        try:
            shot = self._describe(request, delivered_s=time.monotonic())
            # picamera2 loses a control that is set while it builds a request.
            if not shot.exposure.matches(self._asked, ROUNDING):
                self.expose(self._asked)
            yield shot
        finally:
            request.release()

    def wait_s(self, shot: Shot, least_s: float) -> float:
        """How long until the first frame that is `least_s` later than `shot` can arrive."""
        period_s = shot.exposure.period_s
        due_s = shot.time_s + period_s * math.ceil(least_s / period_s) + self._quickest_s
        return due_s - time.monotonic()

    def close(self) -> None:
        # After a stall, closing would queue for ever behind the capture that timed out.
        self._device.cancel_all_and_flush()
        self._device.close()

    def _start(self, settings: CameraSettings, exposure: Exposure) -> None:
        self.model: str = self._device.camera_properties["Model"]
        size, bits = choose_mode(self.model, settings)
        configuration = self._device.create_video_configuration(
            main={"size": (640, 480), "format": "YUV420"},  # required, but never read
            raw={"size": size, "format": f"SRGGB{bits}"},  # a Pi 5 compresses packed formats
            sensor={"output_size": size, "bit_depth": bits},
            buffer_count=6,
        )
        try:
            self._device.configure(configuration)
            granted = self._device.camera_configuration()["raw"]
            self.layout = RawLayout.parse(
                granted["format"], granted["size"], settings.rotation, grey=settings.infrared
            )
            controls = self._device.camera_controls
            self.limits = _read_limits(controls)
            if "LensPosition" in controls:
                self._device.set_controls({"AfMode": 0, "LensPosition": 1 / FOCUS_M})  # 0: manual
            self.expose(exposure)
            self._device.start()
        except (RuntimeError, OSError) as error:
            raise ShadegateError(
                f"the camera did not start in {size[0]}x{size[1]} ({error}); "
                "check its cable and camera.sensor_size"
            ) from error

    def _describe(self, request: Any, delivered_s: float) -> Shot:
        metadata = request.get_metadata()
        exposure = Exposure(
            metadata["ExposureTime"] / 1e6,
            metadata["AnalogueGain"],
            metadata["FrameDuration"] / 1e6,
        )
        time_s = self._settings.exposure_end_s(metadata["SensorTimestamp"] / 1e9, exposure.time_s)
        self._quickest_s = min(self._quickest_s, delivered_s - time_s)
        return Shot(
            time_s,
            time_s - exposure.time_s - self._settings.guard_ms / 1e3,
            min(time_s + self.tail_s(self.view), delivered_s),
            exposure,
            # White balance keeps running, since it never touches raw pixels; we only borrow it.
            Levels(metadata["SensorBlackLevels"][0], *metadata.get("ColourGains", (1.0, 1.0))),
            self.layout,
            self._picamera2.MappedArray(request, "raw", write=False),
        )


def _import_picamera2() -> Any:
    try:
        return import_module("picamera2")
    except (ImportError, ValueError) as error:  # ValueError: built against another NumPy
        raise ShadegateError(
            f"the camera library cannot be loaded ({error}); on a Raspberry Pi, install "
            "python3-picamera2 with apt, create the virtual environment with "
            "--system-site-packages, and keep the system's NumPy"
        ) from error


def _open_device(picamera2: Any, number: int) -> Any:
    # Asked first, since the error for a missing camera differs from one release to the next.
    if number >= len(picamera2.Picamera2.global_camera_info()):
        raise ShadegateError(
            f"camera {number} was not found; check its ribbon cable, that `rpicam-hello "
            "--list-cameras` shows it, and that this user is in the group video"
        )
    device = picamera2.Picamera2.__new__(picamera2.Picamera2)
    try:
        device.__init__(number)
    except (RuntimeError, OSError) as error:
        if hasattr(device, "notifyme_w") and not device.is_open:
            os.close(device.notifyme_w)  # picamera2 leaves it open, and a door retries for ever
        raise ShadegateError(
            f"camera {number} cannot be opened ({error}); stop the program that is using it"
        ) from error
    return device


def choose_mode(model: str, settings: CameraSettings) -> tuple[tuple[int, int], int]:
    usual_size, bits = SENSOR_MODES.get(model.partition("_")[0], (None, 10))
    size = settings.sensor_size or usual_size
    if size is None:
        raise ShadegateError(
            f"no mode is known for the camera {model}; set camera.sensor_size to one that "
            "`rpicam-hello --list-cameras` shows"
        )
    return size, bits


def _read_limits(controls: dict[str, tuple[Any, Any, Any]]) -> SensorLimits:
    min_gain, max_gain, _ = controls["AnalogueGain"]
    return SensorLimits(
        controls["ExposureTime"][0] / 1e6,
        min_gain,
        max_gain,
        controls["FrameDurationLimits"][0] / 1e6,
    )
