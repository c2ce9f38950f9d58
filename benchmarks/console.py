"""One 640x480 frame checked by a running console, over HTTP on loopback."""

import http.client
import json
import statistics
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlsplit

import cv2

from benchmarks.scenes import portraits
from shadegate_host.web.console.pictures import jpeg

FRAMES = 120
COMMAND = [str(Path(sys.executable).with_name("shadegate-host")), "console", "--port", "0"]


def measure() -> dict[str, float]:
    frames = [jpeg(cv2.resize(photo[:384, :512], (640, 480))) for photo in portraits()]
    with subprocess.Popen(COMMAND, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as console:
        try:
            assert console.stdout
            address = urlsplit(json.loads(console.stdout.readline())["url"]).netloc
            connection = http.client.HTTPConnection(address)
            times_ms = [_time_ms(connection, frame) for frame in islice(cycle(frames), FRAMES)]
            connection.close()
        finally:
            console.terminate()
    return {"console_frame_ms": statistics.median(times_ms), "console_first_frame_ms": times_ms[0]}


def _time_ms(connection: http.client.HTTPConnection, frame: bytes) -> float:
    started_s = time.perf_counter()
    connection.request("POST", "/api/check", frame)
    faces = json.load(connection.getresponse())["faces"]
    elapsed_s = time.perf_counter() - started_s
    assert len(faces) == 1, "a frame without its face would flatter the time"
    return 1e3 * elapsed_s


if __name__ == "__main__":
    print(json.dumps(measure()))
