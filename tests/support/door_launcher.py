"""Runs `shadegate` on a virtual Pi with two more stand-ins: a card reader and a settable clock."""

import os
import runpy
import struct
import sys
import time
from pathlib import Path
from types import SimpleNamespace

KEY_EVENT = struct.Struct("dHHi")  # time, type, code, value


class InputDevice:
    """Stands in for evdev's class of this name, reading its events from a named pipe."""

    def __init__(self, path):
        self._path, self._descriptor = Path(path), os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def grab(self):
        self._path.with_suffix(".grabbed").touch()

    def fileno(self):
        return self._descriptor

    def read(self):
        self._path.stat()  # an unplugged device raises OSError
        content = os.read(self._descriptor, 64 * KEY_EVENT.size)
        for time_s, kind, code, value in KEY_EVENT.iter_unpack(content):
            yield SimpleNamespace(type=kind, code=code, value=value, timestamp=lambda t=time_s: t)

    def close(self):
        os.close(self._descriptor)


if __name__ == "__main__":
    from shadegate import clock

    offset_file = Path(sys.argv.pop(1))
    clock.kernel_is_synchronised = lambda: float(offset_file.read_text()) == 0
    clock.time = SimpleNamespace(
        time=lambda: time.time() + float(offset_file.read_text()), monotonic=time.monotonic
    )
    sys.modules["evdev"] = SimpleNamespace(InputDevice=InputDevice)
    runpy.run_module("shadegate_host.virtual", run_name="__main__")
