"""Puts the virtual camera under the real picamera2, in place of libcamera's Python bindings."""

import enum
import os
import sys
import threading
import warnings
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import numpy as np

from shadegate_host.virtual import camera as virtual
from shadegate_host.virtual.sensor import MODES
from support.real_packages import package_file

# What picamera2 imports for its encoders, previews and files, none of which a door uses.
UNUSED = "av piexif pidng pidng.camdefs pidng.core prctl pykms simplejpeg videodev2".split()  # noqa: SIM905
Status = enum.Enum("Status", "Valid Adjusted Invalid Complete Success")


@dataclass(frozen=True)
class ControlId:
    name: str
    type: str = "a number"


class ControlIds:
    draft = MagicMock()

    def __getattr__(self, name):
        return ControlId(name)


@dataclass
class Size:
    width: int
    height: int


@dataclass(frozen=True)
class Transform:
    hflip: int = 0
    vflip: int = 0
    transpose: int = 0

    def __str__(self):
        return "a transform"


class ColorSpace:
    primaries = transferFunction = ycbcrEncoding = range = None  # noqa: N815
    Sycc = Smpte170m = Rec709 = Raw = classmethod(lambda cls: cls())

    def __str__(self):
        return "a colour space"


class FrameBuffer:
    Plane = SimpleNamespace
    metadata = SimpleNamespace(status=Status.Success)

    def __init__(self, planes):
        self.planes = planes


class StreamConfiguration:
    formats = SimpleNamespace(
        pixel_formats=["SRGGB10_CSI2P"], sizes=lambda _: [Size(*mode[:2]) for mode in MODES]
    )

    def __init__(self):
        self.stream = object()


class CameraConfiguration(list):
    Status = Status
    at = list.__getitem__

    def __init__(self, roles, source):
        super().__init__(StreamConfiguration() for _ in roles)
        self._source = source

    def validate(self):
        main, raw = self
        size = self.sensor_config.output_size
        sensor = {"output_size": (size.width, size.height)}
        # The requests wait here, so the source has no queue of its own to delay a control.
        asked = {"raw": {"format": raw.pixel_format}, "sensor": sensor, "buffer_count": 1}
        self._source.configure(asked)
        granted = self._source.camera_configuration()["raw"]
        raw.pixel_format, raw.stride = granted["format"], granted["stride"]
        raw.size = Size(*granted["size"])
        raw.frame_size, main.frame_size = raw.stride * raw.size.height, 4096
        return Status.Adjusted


@dataclass
class Request:
    Status = Status
    cookie: int
    status: enum.Enum = Status.Complete
    buffers: dict = field(default_factory=dict)
    controls: dict = field(default_factory=dict)

    def add_buffer(self, stream, buffer):
        self.buffers[stream] = buffer

    def set_control(self, control, value):
        self.controls[control] = value

    def reuse(self):
        self.controls = {}


class Camera:
    id = "/base/imx708@1a"

    def __init__(self, pi, complete):
        self._pi, self._complete, self._source = pi, complete, None
        self.properties = {ControlId("Model"): "imx708", ControlId("ColorFilterArrangement"): 0}

    @property
    def controls(self):
        limits = self._source.camera_controls if self._source else {}
        return {
            ControlId(name): SimpleNamespace(min=least, max=most, default=usual)
            for name, (least, most, usual) in limits.items()
        }

    def acquire(self):
        self._source = virtual.camera_class(self._pi)()

    def release(self):
        self._source.close()

    def generate_configuration(self, roles):
        return CameraConfiguration(roles, self._source)

    def configure(self, configuration):
        self._raw = configuration.at(1).stream

    def create_request(self, cookie):
        return Request(cookie)

    def queue_request(self, request):
        self._queued.append(request)

    def start(self, controls):
        self._queued, self._stop = deque(), threading.Event()
        self._source.set_controls(_manual(controls))
        self._source.start()
        self._thread = threading.Thread(target=self._fill_requests, daemon=True)
        self._thread.start()

    def stop(self):
        self._stop.set()
        self._thread.join()

    def _fill_requests(self):
        while not self._stop.is_set():
            try:
                frame = self._source.capture_request(wait=0.1)
            except TimeoutError:
                self._source.cancel_all_and_flush()
                continue
            request = self._queued.popleft() if self._queued else None  # or the frame is lost
            if request:
                self._fill(request, frame)
            frame.release()
            if request:
                self._source.set_controls(_manual(request.controls))
                self._complete(request)

    def _fill(self, request, frame):
        with virtual.MappedArray(frame, "raw") as mapped:
            os.pwrite(request.buffers[self._raw].planes[0].fd, np.ravel(mapped.array), 0)
        request.metadata = {ControlId(name): value for name, value in frame.metadata.items()}


def _manual(controls):
    """From libcamera 0.5 on, an exposure or a gain counts only with its mode set to manual."""
    named = {control.name: value for control, value in controls.items()}
    for name in ("ExposureTime", "AnalogueGain"):
        if not named.pop(f"{name}Mode", 0):
            named.pop(name, None)
    return named


class CameraManager:
    def __init__(self, pi):
        self._pi, self._ready = pi, deque()
        self.event_fd = os.eventfd(0, os.EFD_NONBLOCK)

    @property
    def cameras(self):
        return [] if self._pi.conditions.camera == "missing" else [Camera(self._pi, self._complete)]

    def get_ready_requests(self):
        os.eventfd_write(self.event_fd, 1)  # so that the read never fails
        os.eventfd_read(self.event_fd)
        return [self._ready.popleft() for _ in range(len(self._ready))]

    def _complete(self, request):
        self._ready.append(request)
        os.eventfd_write(self.event_fd, 1)


class MemoryHeap:
    """Stands in for the DMA heap."""

    def alloc(self, name, size):
        descriptor = os.memfd_create(name)
        os.ftruncate(descriptor, size)
        return sys.modules["picamera2.dma_heap"].UniqueFD(descriptor)

    def close(self):
        pass


def _bindings(manager):
    module = SimpleNamespace(
        **{kind.__name__: kind for kind in (Camera, CameraConfiguration, FrameBuffer, Request)},
        **{kind.__name__: kind for kind in (ColorSpace, Size, Transform)},
        **{name: MagicMock() for name in ("ControlType", "Orientation", "StreamRole")},
        CameraManager=SimpleNamespace(singleton=lambda: manager),
        FrameMetadata=SimpleNamespace(Status=Status),
        PixelFormat=str,
        Rectangle=type("Rectangle", (), {}),
        SensorConfiguration=SimpleNamespace,
        controls=ControlIds(),
    )
    module._libcamera = module
    return module


@contextmanager
def real_picamera2(pi):
    """Use within `pi.installed()`. The driver then imports picamera2 from its wheel."""
    manager = CameraManager(pi)
    modules = {name: MagicMock() for name in UNUSED} | {"libcamera": _bindings(manager)}
    stand_in = sys.modules.pop("picamera2")
    sys.modules.update(modules)
    try:
        with patch.object(sys, "path", [str(package_file("picamera2")), *sys.path]):
            from picamera2.allocators import dmaallocator
        dmaallocator.DmaHeap, dmaallocator.fcntl = MemoryHeap, SimpleNamespace(ioctl=lambda *_: 0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "setDaemon")
            yield
    finally:
        for name in [*modules, *(name for name in sys.modules if name.startswith("picamera2"))]:
            del sys.modules[name]
        sys.modules["picamera2"] = stand_in
        os.close(manager.event_fd)
