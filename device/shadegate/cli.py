"""The `shadegate` command."""

import argparse
from collections.abc import Sequence

from shadegate.dispatch import dispatch

COMMANDS = {
    "run": "run the door",
    "doctor": "commission a door: check its camera, ring, lock and broker",
    "pair": "share a key with an OSDP panel or reader, in install mode",
    "check": "judge bursts, blinking videos or flash pairs: live, spoof or unsure",
    "record": "save labelled bursts at this door, to train on",
    "safe-outputs": "lock the door and turn the ring off, after the daemon has stopped",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("shadegate", description="A door that a photo cannot open.")
    return dispatch(parser, "shadegate.commands", COMMANDS, argv)
