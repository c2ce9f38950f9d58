"""Files that begin with their own checksum, so that damage is never taken for content."""

import hashlib
from pathlib import Path


class DamagedFileError(Exception):
    pass


def with_checksum(content: bytes) -> bytes:
    return b"%s\n%s" % (digest_of(content).encode(), content)


def read_checked(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DamagedFileError(f"{path} cannot be read ({error.strerror})") from error
    if checksum != digest_of(content).encode():
        raise DamagedFileError(f"{path} is damaged")
    return content


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
