"""Where an OSDP link is, and its key. This loads no library, so that the stop hook stays quick."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field

from shadegate.errors import ShadegateError
from shadegate.hardware.card_formats import DEFAULT_FORMAT, FormatName
from shadegate.strict import LocalPath, Strict, read_text, require_private

HEADER_UART, HEADER_UART_PINS = Path("/dev/ttyAMA0"), (14, 15)
KEY_BYTES = 16
# Zeros, and the key that the standard publishes for install mode.
_KNOWN_KEYS = bytes(KEY_BYTES), bytes(range(0x30, 0x40))


class OsdpSettings(Strict):
    device: LocalPath
    """`/dev/ttyAMA0`, which takes GPIO14 and 15, or an adapter under `/dev/serial/by-id/`."""
    address: int = Field(default=0, ge=0, le=126)
    """The reader's address. A panel's command to change it, or the speed, is refused."""
    baud_rate: Literal[9600, 19200, 38400, 57600, 115200, 230400] = 9600
    key_file: LocalPath | None = None
    """The secure channel's key, as 32 hex digits. By default, the one that pairing stored."""
    format: FormatName = DEFAULT_FORMAT


def read_key(path: Path) -> bytes:
    if not path.exists():
        raise ShadegateError(f"there is no key in {path}; run `shadegate pair`, or set key_file")
    require_private(path)
    return parse_key(read_text(path, 1024), path)


def parse_key(text: str, path: Path) -> bytes:
    digits = re.sub(r"[\s:-]", "", text).lower().removeprefix("0x")
    if not re.fullmatch(f"[0-9a-f]{{{2 * KEY_BYTES}}}", digits):
        raise ShadegateError(f"{path} must hold 32 hexadecimal digits and nothing else")
    if (key := bytes.fromhex(digits)) in _KNOWN_KEYS:
        raise ShadegateError(f"{path} holds a key that everyone knows; use a random one")
    return key
