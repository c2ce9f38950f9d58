"""A site's whole folder as one file: a zip, encrypted as a stream under a passphrase."""

import os
import secrets
import shutil
import sqlite3
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from fnmatch import fnmatch
from itertools import count
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from shadegate.errors import ShadegateError
from shadegate.link.sealing import KEY_BYTES, NONCE_BYTES, SecretKey
from shadegate_host.site.database import BUSY_S
from shadegate_host.site.service import Site

MAGIC = b"shadegate-backup-1\n"
SALT_BYTES, CHUNK_BYTES = 16, 2**20
SEALED_CHUNK_BYTES = NONCE_BYTES + CHUNK_BYTES + 16
_PASSING = ".staged-*", "*.sqlite3-wal", "*.sqlite3-shm", "*.sqlite3-journal"


def write_backup(site: Site, path: Path, passphrase: str) -> None:
    """No plain copy gets a name on any disk, and the backup gets its own only when it is whole."""
    salt = secrets.token_bytes(SALT_BYTES)
    key = _key(passphrase, salt)
    with tempfile.TemporaryFile(dir=site.folder) as packed:
        with ZipFile(packed, "w") as archive:
            for file in sorted(_files(site.folder), key=_turn):
                name = file.relative_to(site.folder).as_posix()
                with _steady(file) as source, archive.open(name, "w", force_zip64=True) as member:
                    shutil.copyfileobj(source, member, CHUNK_BYTES)
        packed.seek(0)
        staged = path.with_name(f".staged-{secrets.token_hex(4)}")
        try:
            with staged.open("xb") as out:
                staged.chmod(0o600)
                out.write(MAGIC + salt)
                for purpose, chunk in _chunks(packed, CHUNK_BYTES):
                    out.write(key.seal(purpose, chunk))
                out.flush()
                os.fsync(out.fileno())
            staged.rename(path)
        finally:
            staged.unlink(missing_ok=True)


def restore_backup(path: Path, folder: Path, passphrase: str) -> None:
    """The folder appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    staged = folder.with_name(f".staged-{folder.name}")
    shutil.rmtree(staged, ignore_errors=True)  # as a power cut would leave it
    try:
        with path.open("rb") as source, tempfile.TemporaryFile(dir=folder.parent) as packed:
            packed.writelines(_decrypted(source, path, passphrase))
            staged.mkdir(mode=0o700)
            with ZipFile(packed) as archive:
                archive.extractall(staged, sorted(archive.namelist(), key=_is_a_key))
        for each in staged.rglob("*"):
            each.chmod(0o700 if each.is_dir() else 0o600)
        staged.rename(folder)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _is_a_key(name: str) -> bool:
    return name.endswith(".key")


def _turn(file: Path) -> int:
    """The archive must be no older than its digests, and rules.toml no older than the records."""
    return {".digests": 0, ".sqlite3": 1}.get(file.suffix, 2)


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


@contextmanager
def _steady(file: Path) -> Iterator[IO[bytes]]:
    """A database may be in use, and only SQLite can copy it then."""
    if file.suffix != ".sqlite3":
        with file.open("rb") as content:
            yield content
        return
    with ExitStack() as stack:
        # The copy loses its name while it is still empty.
        with tempfile.NamedTemporaryFile(dir=file.parent, prefix=".staged-") as named:
            copy = stack.enter_context(Path(named.name).open("rb"))
            target = stack.enter_context(closing(sqlite3.connect(named.name)))
            target.execute("PRAGMA journal_mode = OFF")
        with closing(sqlite3.connect(file, BUSY_S)) as source:
            source.backup(target)
        yield copy


def _key(passphrase: str, salt: bytes) -> SecretKey:
    typed = unicodedata.normalize("NFC", passphrase).encode()
    return SecretKey(Scrypt(salt, KEY_BYTES, n=2**17, r=8, p=1).derive(typed))
