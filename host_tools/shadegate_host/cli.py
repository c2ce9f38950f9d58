"""The `shadegate-host` command."""

import argparse
import os
import sys
from collections.abc import Sequence

from shadegate.dispatch import EXIT_USER_MISTAKE, dispatch

COMMANDS = {
    "demo": "play scripted visitors at a virtual door",
    "models": "obtain and verify the third-party models",
    "building": "open a demonstration: the server, two virtual doors and made-up staff",
    "serve": "run a site from a browser: its doors, people, reports and alerts",
    "accounts": "list the server's accounts, or reset a password",
    "first-boot": "prepare a freshly written SD card for deploying",
    "certificates": "make the site's CA, certificates and Mosquitto's files",
    "deploy": "install or upgrade doors over SSH",
    "deploy-server": "install or upgrade the site's server, its broker and its doors over SSH",
    "rollback": "put doors back on their earlier release",
    "enrol": "enrol people from a table and their photos",
    "enrol-live": "enrol the face or the card of someone who stands at a door",
    "people": "list, add, change, revoke or erase people, and show their history",
    "identify": "say whom the doors would see in each photo",
    "sync": "take the roster to the doors",
    "status": "say which doors need attention",
    "doors": "retire a door",
    "keys": "replace any of the site's keys, or all of them",
    "door-key": "print the keys that a door installed by hand needs",
    "backup": "save a site in one encrypted file",
    "restore": "make a site from a backup",
    "calibrate": "measure an embedder's distances, for its manifest entry",
    "watch": "show live events from all doors",
    "audit": "collect, verify and export the doors' journals",
    "explain": "say why a person would be let in or not",
    "command": "send a door a signed command, such as lockdown",
    "size-ring": "simulate how many people a ring admits, by distance and room",
    "console": "serve the web console: photo check, screen flash and a virtual door",
    "train": "train a liveness model and quantise it to int8",
    "evaluate": "measure a liveness model's error rates",
    "reproduce": "repeat the papers' experiments on simulated data",
}


def main(argv: Sequence[str] | None = None) -> int:
    # None is used, none should see people's records, and the search slows every command's start.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    parser = argparse.ArgumentParser(
        "shadegate-host", description="Shadegate's tools for a laptop."
    )
    try:
        return dispatch(parser, "shadegate_host.commands", COMMANDS, argv)
    except ModuleNotFoundError as error:
        extra = "train" if error.name in {"keras", "tensorflow"} else "host"
        print(
            f"{parser.prog}: {error.name} is missing; install Shadegate with its `{extra}` extra "
            f"(in a checkout: make .venv/{extra}.installed)",
            file=sys.stderr,
        )
        return EXIT_USER_MISTAKE
