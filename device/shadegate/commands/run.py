"""`shadegate run`: the door's daemon."""

import argparse
import logging
import os
import signal
import sys
from contextlib import closing

from shadegate.dispatch import STOP_SIGNALS, add_config_argument

log = logging.getLogger(__name__)

# A face's arrays are too small to share out, and idle workers would spin.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
SWITCH_THREADS_S = 0.001  # or the camera's thread keeps a decision from the link for 5 ms a time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    os.environ.update(ONE_THREAD)  # before those libraries load
    sys.setswitchinterval(SWITCH_THREADS_S)
    from shadegate.config import load_config
    from shadegate.outputs.lock import LockProcess

    config = load_config(arguments.config)
    # A list, since a handler that set a threading.Event could deadlock on the event's own lock.
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _frame: signals.append(received))
    # First, so that the door is locked and its exit works while all the rest loads.
    with closing(LockProcess(config)) as lock:
        try:
            from shadegate.daemon import Daemon

            Daemon(config, lock).run(stopping=lambda: bool(signals))
        except Exception as error:
            # To end now would lock the door, so say why at once and stay if people are leaving.
            log.error("the daemon has failed: %s", error)
            lock.outlast_emergency(stopping=lambda: bool(signals))
            raise
    return 0
