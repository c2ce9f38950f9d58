"""Where a third-party file can come from: a named folder, its maker, or a pinned package."""

import hashlib
import logging
import zipfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import httpx2

from shadegate.errors import ShadegateError
from shadegate.vision.manifest import manifest
from shadegate_host.weights.wheels import fetch_package

log = logging.getLogger(__name__)

Entry = Mapping[str, Any]  # a file's table in the manifest

MAX_FILE_BYTES = 64 * 2**20  # six times the largest
MAKER_TIMEOUT_S = 10


class Found(NamedTuple):
    content: bytes
    source: str


def from_folder(entry: Entry, folder: Path) -> Found | None:
    """A wrong file is an error; an absent one is not."""
    path = folder / entry["file"]
    try:
        with path.open("rb") as file:
            return Found(_read_pinned(file, entry), str(path))
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise ShadegateError(f"cannot use {path}: {error}; copy or download it again") from None


def from_maker(entry: Entry) -> Found | None:
    """Download the maker's file, or say why not."""
    url = entry["url"]
    log.info("downloading %s", url)
    try:
        return Found(_read_pinned(_download(url), entry), url)
    except (httpx2.HTTPError, OSError, ValueError) as error:
        log.warning("%s did not come from its maker: %s", entry["file"], error)
        return None


def from_package(entry: Entry) -> Found:
    package = manifest()["packages"][entry["package"]]
    path = fetch_package(package["requirement"], package["sha256"])
    content = zipfile.Path(path, entry["member"]).read_bytes()
    return Found(content, f"the package {package['requirement']}")


def _download(url: str) -> BinaryIO:
    body = BytesIO()
    with httpx2.stream("GET", url, follow_redirects=True, timeout=MAKER_TIMEOUT_S) as response:
        for chunk in response.raise_for_status().iter_bytes():
            body.write(chunk)
            if body.tell() > MAX_FILE_BYTES:
                raise ValueError("the download is too large")
    body.seek(0)
    return body


def _read_pinned(file: BinaryIO, entry: Entry) -> bytes:
    content = file.read(MAX_FILE_BYTES)
    if hashlib.sha256(content).hexdigest() != entry["sha256"]:
        raise ValueError(f"its SHA-256 is not the pinned {entry['sha256']}")
    return content
