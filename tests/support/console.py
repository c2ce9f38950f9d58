"""The console as a user starts it, and a visitor as a laptop's webcam and screen would see one."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shadegate.vision.faces import FaceFinder
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.lights import Lamp, Rig
from shadegate_host.synth.visitors import stage
from support.portraits import astronaut, framed_astronaut

COMMAND = [Path(sys.executable).with_name("shadegate-host"), "console"]
# A 14-inch screen's quadrants in reading order, from a webcam above it. The viewer's left hand is
# on the right of the webcam's picture, where x is positive.
QUADRANTS = Lamp(76, 58), Lamp(-76, 58), Lamp(76, 152), Lamp(-76, 152)
CAMERA_FRAME = framed_astronaut((640, 480), 70, (240, 220))[0]


class Console(NamedTuple):
    url: str
    process: subprocess.Popen
    scratch: Path  # its working and temporary folder


@contextmanager
def running_console(scratch, *arguments, **environment):
    with subprocess.Popen(
        [*COMMAND, "--port", "0", *arguments],
        stdout=subprocess.PIPE,
        cwd=scratch,
        env=os.environ | {"TMPDIR": str(scratch)} | environment,
    ) as process:
        try:
            yield Console(json.loads(process.stdout.readline())["url"], process, scratch)
        finally:
            process.terminate()


@cache
def at_a_laptop(model_folder, shown):
    """Linear RGB under the room's light, then under each quadrant; each adds about a quarter."""
    portrait, camera = astronaut(), Pinhole(480, 360, 480)
    face = FaceFinder(model_folder).find(portrait)[0]
    rig = Rig(QUADRANTS, room=(Lamp(-120, -260, 0.9),))
    staged = stage(portrait, face, shown, camera, 420, rig=rig)
    wall = (1 - staged.coverage[..., None]) * np.float32([0.10, 0.12, 0.15])
    return np.array([0.3 * staged.layers[0] + wall, *(0.075 * staged.layers[1:] + 0.01 * wall)])
