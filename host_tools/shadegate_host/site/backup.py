"""A site's whole folder as one file: a zip, encrypted as a stream under a passphrase."""

import os
import secrets
import sqlite3
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatch
from itertools import count
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from shadegate.errors import ShadegateError
from shadegate.link.sealing import KEY_BYTES, NONCE_BYTES, SecretKey
from shadegate_host.site.service import Site

MAGIC = b"shadegate-backup-1\n"
SALT_BYTES, CHUNK_BYTES = 16, 2**20
SEALED_CHUNK_BYTES = NONCE_BYTES + CHUNK_BYTES + 16
_PASSING = ".staged-*", "*.sqlite3-wal", "*.sqlite3-shm", "*.sqlite3-journal"


def write_backup(site: Site, path: Path, passphrase: str) -> None:
    salt = secrets.token_bytes(SALT_BYTES)
    key = _key(passphrase, salt)
    # The plain copy stays inside the site's folder, and never touches the backup's medium.
    with tempfile.TemporaryDirectory(dir=site.folder, prefix=".staged-backup-") as scratch:
        packed = Path(scratch, "site.zip")
        with ZipFile(packed, "w", strict_timestamps=False) as archive:
            for file in _files(site.folder):
                archive.write(_steady(file, Path(scratch)), file.relative_to(site.folder))
        with packed.open("rb") as source, path.open("xb") as out:
            try:
                path.chmod(0o600)
                out.write(MAGIC + salt)
                for purpose, chunk in _chunks(source, CHUNK_BYTES):
                    out.write(key.seal(purpose, chunk))
                out.flush()
                os.fsync(out.fileno())
            except BaseException:
                path.unlink()
                raise


def restore_backup(path: Path, folder: Path, passphrase: str) -> None:
    """The folder appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".staged-") as scratch:
        packed, unpacked = Path(scratch, "site.zip"), Path(scratch, "site")
        with path.open("rb") as source, packed.open("wb") as out:
            out.writelines(_decrypted(source, path, passphrase))
        unpacked.mkdir(mode=0o700)
        with ZipFile(packed) as archive:
            archive.extractall(unpacked)
        for each in unpacked.rglob("*"):
            each.chmod(0o700 if each.is_dir() else 0o600)
        unpacked.rename(folder)


def _decrypted(source: IO[bytes], path: Path, passphrase: str) -> Iterator[bytes]:
    if source.read(len(MAGIC)) != MAGIC:
        raise ShadegateError(f"{path} is not a backup that this release made; check its name")
    key = _key(passphrase, source.read(SALT_BYTES))
    for purpose, sealed in _chunks(source, SEALED_CHUNK_BYTES):
        if (chunk := key.open(purpose, sealed)) is None:
            raise ShadegateError(f"the passphrase is wrong, or {path} is damaged; try again")
        yield chunk


def _chunks(source: IO[bytes], size: int) -> Iterator[tuple[str, bytes]]:
    """Each with its number. The last is short, so a file that is cut anywhere does not open."""
    for number in count():
        chunk = source.read(size)
        yield f"backup {number}", chunk
        if len(chunk) < size:
            return


def _files(folder: Path) -> Iterator[Path]:
    """Not rglob, which passes over a linked or unreadable folder without a word."""
    for path in sorted(folder.iterdir()):
        if any(fnmatch(path.name, each) for each in _PASSING):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            yield from _files(path)


def _steady(file: Path, scratch: Path) -> Path:
    """The audit archive may be in use, and only SQLite can copy it then."""
    if file.suffix != ".sqlite3":
        return file
    (copy := scratch / "copy.sqlite3").touch(0o600)
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    return copy


def _key(passphrase: str, salt: bytes) -> SecretKey:
    typed = unicodedata.normalize("NFC", passphrase).encode()
    return SecretKey(Scrypt(salt, KEY_BYTES, n=2**17, r=8, p=1).derive(typed))
