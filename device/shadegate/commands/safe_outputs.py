"""`shadegate safe-outputs`: the stop hook. A killed process leaves its pins as they were."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from shadegate.config import load_lock, load_outputs
from shadegate.dispatch import add_config_argument
from shadegate.hardware.pins import Output
from shadegate.hardware.relay import Relay
from shadegate.hardware.ring import Ring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    """Claiming a pin drives it to rest. One that cannot be claimed skips no other."""
    lock = load_lock(arguments.config)
    try:
        if lock:
            Relay(lock)
    finally:
        _darken(arguments.config)
    return 0


def _darken(config_file: Path) -> None:
    outputs = load_outputs(config_file)
    with ExitStack() as claims:
        for pin in outputs.signal_pins:
            claims.callback(Output, pin, initial=False)
        claims.callback(Ring, outputs.ring)  # the last in is the first to run
