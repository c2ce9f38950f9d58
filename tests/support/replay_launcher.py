"""Runs `shadegate` with recorded bursts in place of the camera, as fast as they are asked for.

Each line written to the pipe `visitors`, beside the Pi's folder, names a burst's folder.
"""

import copy
import os
import runpy
import select
import sys
import time
from functools import cache
from pathlib import Path

from shadegate.camera import loop
from shadegate.capture.burst_folder import read_burst


class Replayer:
    health = "ok"

    def __init__(self, _camera, _ring, assessor, _finder, listener):
        self._assessor, self._listener, self._read = assessor, listener, cache(read_burst)
        self._pipe = os.fdopen(os.open(PIPE, os.O_RDWR), "rb", buffering=0)

    def run(self, stop):
        while not stop.is_set():
            if select.select([self._pipe], [], [], 0.2)[0]:
                # A copy, so that anything that holds on to a burst shows as a leak.
                burst = copy.deepcopy(self._read(Path(self._pipe.readline().decode().strip())))
                assert self._listener.may_attempt()
                self._listener.attempted(
                    self._assessor.assess(burst), time.monotonic(), True, False
                )

    def rearm(self, _wanted):
        pass

    def close(self):
        self._pipe.close()


if __name__ == "__main__":
    PIPE = Path(sys.argv[2]).with_name("visitors")
    loop.CameraLoop = Replayer
    runpy.run_module("shadegate_host.virtual", run_name="__main__")
