"""A backup's passphrase, from a file or the terminal: never an argument, which others can see."""

import argparse
import sys
from getpass import getpass
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate.strict import read_text

MIN_LENGTH = 12


def add_passphrase_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--passphrase-file", type=Path, metavar="FILE", help="in place of asking on the terminal"
    )


def read_passphrase(file: Path | None, is_new: bool) -> str:
    if not (file or sys.stdin.isatty()):
        raise ShadegateError("there is no terminal to ask on; give --passphrase-file")
    passphrase = (read_text(file, 4096) if file else getpass("Passphrase: ")).strip()
    if is_new and len(passphrase) < MIN_LENGTH:
        raise ShadegateError(
            f"it guards the key to every door; use {MIN_LENGTH} characters or more"
        )
    if is_new and not file and getpass("Again: ").strip() != passphrase:
        raise ShadegateError("the two passphrases differ; try again")
    return passphrase
