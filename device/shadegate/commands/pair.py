"""`shadegate pair`: OSDP's install mode, for two minutes. No card is sent or read meanwhile."""

import argparse
import logging
import os
import secrets
import time
from contextlib import closing
from pathlib import Path

import osdp

from shadegate.config import load_config
from shadegate.dispatch import add_config_argument
from shadegate.errors import ShadegateError
from shadegate.hardware.osdp.as_reader import reader_session
from shadegate.hardware.osdp.bus import Bus, running
from shadegate.hardware.osdp.settings import KEY_BYTES, read_key
from shadegate.outputs.panel import store_key

log = logging.getLogger(__name__)

INSTALL_MODE_S = 120.0
HANDSHAKE_S = 4.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)
    parser.add_argument(
        "peer",
        choices=["panel", "reader"],
        help="take a key from the panel, or give one to a reader that is in install mode",
    )


def run(arguments: argparse.Namespace) -> int:
    config, peer = load_config(arguments.config), arguments.peer
    name, table = ("panel", config.panel) if peer == "panel" else ("cards", config.cards)
    if not (table and (link := table.osdp)):
        raise ShadegateError(f"{arguments.config} has no [{name}.osdp] table")
    state_folder = config.door.state_folder
    if state_folder.exists() and state_folder.stat().st_uid != os.geteuid():
        raise ShadegateError("run this as the user that runs the door, who must own the key")
    key_file = config.door.osdp_key_file(link, peer)
    with closing(Bus(link)) as bus:
        log.warning(
            "install mode, for %g s: whoever listens on the cable now learns the key",
            INSTALL_MODE_S,
        )
        deadline_s = time.monotonic() + INSTALL_MODE_S
        if peer == "panel":
            is_paired = _take_key(bus, key_file, deadline_s)
        else:
            is_paired = _give_key(bus, link.address, _own_key(key_file), deadline_s)
    if not is_paired:
        raise ShadegateError(
            f"install mode has ended, and the {peer} is not paired; check that it is in install "
            "mode too, and check A and B, the address and baud_rate"
        )
    log.info("the secure channel works, with the key in %s; start the door again", key_file)
    return 0


def _take_key(bus: Bus, key_file: Path, deadline_s: float) -> bool:
    stored: list[bytes] = []

    def store(key: bytes) -> None:
        store_key(key_file, key)
        stored.append(key)

    with reader_session(bus, None, store, is_tampered=lambda: False) as session:
        while time.monotonic() < deadline_s:
            bus.listen()
            session.answer()
            if stored and session.is_secure:  # taking a key ends install mode and its session
                return True
    return False


def _own_key(key_file: Path) -> bytes:
    if not key_file.exists():
        try:
            store_key(key_file, secrets.token_bytes(KEY_BYTES))
        except OSError as error:
            raise ShadegateError(f"{key_file} cannot be written ({error.strerror})") from error
    return read_key(key_file)


def _give_key(bus: Bus, address: int, key: bytes, deadline_s: float) -> bool:
    """Unless told to enforce security, libosdp falls back on install mode and sets the key."""
    while (began_s := time.monotonic()) < deadline_s:
        with running(osdp.ControlPanel([bus.info(key)], osdp.LogLevel.Error)) as panel:
            while time.monotonic() < min(began_s + HANDSHAKE_S, deadline_s):
                bus.listen()
                bus.answer(panel)
                if panel.is_online(address) and panel.is_sc_active(address):
                    return True
    return False
