"""The site's key, and the keys that are derived from it."""

from functools import cached_property
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import hashes, hmac, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from shadegate.errors import ShadegateError
from shadegate.link.sealing import KEY_BYTES, SecretKey
from shadegate.store.roster_file import write_private
from shadegate.strict import read_text, require_private
from shadegate_host.site.lookup import loose_id

KEY_NAME = "site.key"
MAX_KEY_BYTES = 4096


class SiteKey:
    def __init__(self, signing_key: Ed25519PrivateKey) -> None:
        self.signing_key = signing_key

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            raise ShadegateError(
                f"{path} is missing, and doors obey no other key; put it back, or restore a "
                "backup. With neither, write each door's card anew and run `keys replace site`"
            )
        require_private(path)
        try:
            text = read_text(path, MAX_KEY_BYTES)
            key = serialization.load_pem_private_key(text.encode(), password=None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise ShadegateError(f"{path} is not an Ed25519 key in PEM; restore it from a backup")
        return cls(key)

    @classmethod
    def make(cls, path: Path) -> Self:
        key = Ed25519PrivateKey.generate()
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        write_private(path, pem)
        return cls(key)

    @cached_property
    def seed(self) -> bytes:
        """HKDF's first step. Everything is derived from it, but it signs nothing."""
        extract = hmac.HMAC(bytes(KEY_BYTES), hashes.SHA256())
        extract.update(self.signing_key.private_bytes_raw())
        return extract.finalize()

    def door_key(self, door: str, generation: int = 1) -> SecretKey:
        """Derived, so that a backup also knows the keys of doors that were added after it."""
        return SecretKey(_derive(self.seed, f"door {door} {generation}"))

    @property
    def records_key(self) -> SecretKey:
        """What the site seals for its own copies."""
        return SecretKey(_derive(self.seed, "roster"))


def erasure_mark(seed: bytes, person_id: str) -> str:
    """What stays of an erased person. Only the site can tie it to an id."""
    return _derive(seed, f"erased {loose_id(person_id)}")[:12].hex()


def _derive(seed: bytes, purpose: str) -> bytes:
    return HKDFExpand(hashes.SHA256(), KEY_BYTES, f"shadegate-1 {purpose}".encode()).derive(seed)
