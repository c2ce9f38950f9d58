"""A site's folder on a laptop: its settings, its roster and its signing key."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from shadegate.access.roster import Roster
from shadegate.errors import ShadegateError
from shadegate.link.commands import public_key_text
from shadegate.link.sealing import KEY_BYTES, SecretKey
from shadegate.link.settings import MqttSettings
from shadegate.store.roster_file import (
    MAX_ROSTER_BYTES,
    parse_roster,
    read_roster_text,
    write_private,
)
from shadegate.strict import Strict, load_toml, read_text, require_private

log = logging.getLogger(__name__)

SETTINGS_NAME = "site.toml"
MAX_KEY_BYTES = 4096

_NEW_SETTINGS = """\
format = 1

# How this computer reaches the site's broker. The keys are those of a door's [mqtt] table.
# [mqtt]
# host = "broker.example"
#
# [mqtt.tls]
# ca_file = "ca.pem"
# cert_file = "operator.pem"
# key_file = "operator.key"
"""


class SiteSettings(Strict):
    format: Literal[1] = 1
    mqtt: MqttSettings | None = None


class Site:
    def __init__(self, folder: Path) -> None:
        """Open a site that exists, so that a mistyped name is not taken for an empty one."""
        self.folder = folder
        self.settings_file = folder / SETTINGS_NAME
        self.roster_file = folder / "roster.json"
        self.key_file = folder / "site.key"
        self._parsed: tuple[str, Roster] | None = None  # parsing is most of a large site's time
        if not self.settings_file.is_file():
            raise ShadegateError(
                f"{folder} is not a site, since it has no {SETTINGS_NAME}; check --site, "
                "or start a site with `shadegate-host enrol`"
            )
        self.settings = load_toml(self.settings_file, SiteSettings, "docs/people.md")

    @classmethod
    def open_or_create(cls, folder: Path) -> Self:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _locked(folder):
                if not (folder / SETTINGS_NAME).exists():
                    write_private(folder / SETTINGS_NAME, _NEW_SETTINGS.encode())
        except OSError as error:
            raise ShadegateError(
                f"a site cannot be made in {folder} ({error.strerror}); choose another folder"
            ) from error
        return cls(folder)

    def roster(self) -> Roster:
        if not self.roster_file.exists():
            return Roster(version=0)
        text = read_roster_text(self.roster_file)
        if not self._parsed or self._parsed[0] != text:
            self._parsed = text, parse_roster(text, self.roster_file)
        return self._parsed[1]

    def save_roster(self, roster: Roster) -> None:
        text = roster.model_dump_json()
        if len(content := text.encode()) > MAX_ROSTER_BYTES:
            raise ShadegateError(
                f"the roster would be over the limit of {MAX_ROSTER_BYTES:,} bytes, so nothing "
                "was changed; enrol fewer photos for each person, or split the site"
            )
        if not self.roster_file.exists():
            self.signing_key()  # so that a roster without a key can only mean a lost key
        try:
            write_private(self.roster_file, content)
        except OSError as error:
            raise ShadegateError(
                f"{self.roster_file} cannot be written ({error.strerror}), so nothing was "
                "changed; check the folder's owner and the free space"
            ) from error
        self._parsed = text, roster

    @contextmanager
    def editing(self) -> Iterator[Roster]:
        """The roster, which no other run can change meanwhile. Keep it short: `revoke` waits."""
        with _locked(self.folder):
            yield self.roster()

    def door_key(self, door: str, generation: int = 1) -> SecretKey:
        """Derived, so that a backup also knows the keys of doors that were added after it."""
        return SecretKey(self.derive(f"door {door} {generation}"))

    def derive(self, purpose: str) -> bytes:
        info = f"shadegate-1 {purpose}".encode()
        return HKDF(hashes.SHA256(), KEY_BYTES, None, info).derive(self._secret)

    @cached_property
    def _secret(self) -> bytes:
        return self.signing_key().private_bytes_raw()

    def signing_key(self) -> Ed25519PrivateKey:
        with _locked(self.settings_file):
            if not self.key_file.exists():
                self._make_key()
        require_private(self.key_file)
        try:
            text = read_text(self.key_file, MAX_KEY_BYTES)
            key = serialization.load_pem_private_key(text.encode(), password=None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise ShadegateError(
                f"{self.key_file} is not an Ed25519 key in PEM; restore it from a backup"
            )
        return key

    def _make_key(self) -> None:
        if self.roster_file.exists():
            raise ShadegateError(
                f"{self.key_file} is missing, and doors obey no other key; put it back, or "
                "restore a backup. With neither, start a new site and deploy every door again"
            )
        key = Ed25519PrivateKey.generate()
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        write_private(self.key_file, pem)
        log.info(
            'made the site\'s key, %s; its doors need site_key = "%s" under [commands]',
            self.key_file,
            public_key_text(key),
        )


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The kernel lets go when the process ends, so a crash leaves no lock behind."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
