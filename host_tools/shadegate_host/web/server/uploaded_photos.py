"""The photos that came with a table. Its cells can name these, and no file of the server's."""

import re
import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import IO

from shadegate_host.photos.files import SUFFIXES

_Parts = tuple[str, ...]


class UploadedPhotos:
    def __init__(self, folder: Path, files: Iterable[tuple[str, IO[bytes]]]) -> None:
        """Each is saved under a number. Their names may begin with folders."""
        self._folder, self._names = folder, list[str]()
        self._by_last_part: defaultdict[str, dict[_Parts, list[str]]] = defaultdict(dict)
        for name, content in files:
            if not (parts := _parts(name)):
                continue
            number = str(len(self._names))
            self._names.append(name)
            with (folder / number).open("wb") as saved:
                shutil.copyfileobj(content, saved)
            self._by_last_part[parts[-1]].setdefault(parts, []).append(number)
            is_picture = PurePosixPath(parts[-1]).suffix in SUFFIXES and parts[-1][0] != "."
            if len(parts) > 1 and is_picture:  # a cell may name its folder
                self._by_last_part[parts[-2]].setdefault((*parts[:-1], ""), []).append(number)

    def find(self, lines: Iterable[str]) -> tuple[str, ...] | None:
        """The saved files that a cell names, or None unless each of its names is of one only."""
        numbers: list[str] = []
        for line in lines:
            names = [line] if self._named(line) else filter(str.strip, re.split("[;|]", line))
            for found in map(self._named, names):
                if not found:
                    return None
                numbers += found
        return tuple(numbers)

    def with_their_names(self, message: str) -> str:
        saved = re.escape(f"{self._folder}/") + r"(\d+)"
        return re.sub(saved, lambda match: self._names[int(match[1])], message)

    def _named(self, name: str) -> list[str]:
        """A table may give more of a path than a browser does, or less."""
        if not (wanted := _parts(name)):
            return []
        matches = [
            (parts, numbers)
            for parts, numbers in self._by_last_part.get(wanted[-1], {}).items()
            if all(a == b for a, b in zip(wanted[::-1], filter(None, parts[::-1]), strict=False))
        ]
        if len(matches) != 1:
            return []
        ((parts, numbers),) = matches
        return numbers if not parts[-1] or len(numbers) == 1 else []


def _parts(name: str) -> _Parts:
    text = unicodedata.normalize("NFC", name.strip()).casefold()
    return tuple(part for part in re.split(r"[\\/]", text) if part not in ("", ".", ".."))
