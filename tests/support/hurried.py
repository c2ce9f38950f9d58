"""Run as `python -m shadegate_host.virtual` is, but on a clock that jumps over every sleep.

While a flash is switched from one thread and read from another, both really sleep.
"""

import runpy
import threading
import time

monotonic, sleep, skipped_s = time.monotonic, time.sleep, 0.0


def skip(duration_s):
    global skipped_s
    if any(thread.name.startswith("ThreadPoolExecutor") for thread in threading.enumerate()):
        sleep(duration_s)
    else:
        skipped_s += duration_s


time.monotonic, time.sleep = lambda: monotonic() + skipped_s, skip
runpy.run_module("shadegate_host.virtual", run_name="__main__")
