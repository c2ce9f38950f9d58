"""Keeps the door's roster in step with the site and with its file, and mends it after damage.

`roster.json` is what people edit, deploy replaces and an earlier release reads. `roster.copy` is
the whole roster in use, under a checksum. `roster.sealed` is the site's signed original.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from shadegate.access.roster import Roster
from shadegate.config import Config
from shadegate.controller.events import RosterChanged
from shadegate.errors import ShadegateError
from shadegate.identity.gallery import Gallery
from shadegate.link.commands import read_public_key
from shadegate.link.sealing import RosterRefusedError, SealedRoster, SecretKey
from shadegate.store.checked_file import DamagedFileError, digest_of, read_checked, with_checksum
from shadegate.store.roster_file import (
    as_format_1,
    parse_roster,
    read_roster_text,
    remove_staged,
    write_private,
)

log = logging.getLogger(__name__)

POLL_S = 0.1
STORE_AGAIN_S = 30.0


class _Sources(BaseModel):
    """The first line of the copy: the files that it stands for."""

    file_digest: str = ""
    file_length: int = 0
    sealed_digest: str | None = None


class RosterUpdater:
    """For one thread, apart from `offer`. A large roster then holds up no visitor."""

    def __init__(
        self,
        config: Config,
        key: SecretKey | None,
        model_id: str | None,
        report: Callable[[RosterChanged], object],
    ) -> None:
        """`model_id` is the embedder's, or None at a door without a camera."""
        self._settings, self._key, self._model_id = config.door, key, model_id
        site_key = config.commands.site_key
        self._site_key = read_public_key(site_key) if site_key and config.roster else None
        self._report, self._path = report, config.door.roster_file
        self._held = RosterChanged(Roster(version=0), Gallery({}))
        self._sources = _Sources()
        self._offered: deque[bytes] = deque(maxlen=4)
        self._stamp: tuple[int, ...] | None = None
        self._unstored: Callable[[], None] | None = None
        self._store_again_s = math.inf
        self._is_loaded = False

    def offer(self, payload: bytes) -> None:
        """A sealed roster from the broker."""
        self._offered.append(payload)

    def load(self) -> None:
        """From the best that the disk has. It is reported once, so that no older one is used."""
        self._stamp = self._read_stamp()
        self._load_file_or_copy()
        if self._stamp and self._site_key:
            self._load_sealed()
        self._is_loaded = True
        self._change()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_S):
            self.refresh(time.monotonic())

    def refresh(self, now_s: float) -> None:
        if (stamp := self._read_stamp()) != self._stamp:
            self._stamp = stamp
            self._take_changed_file()
        while self._offered:
            self._take_offer(self._offered.popleft())
        if not self._unstored:
            self._store_again_s = math.inf
        elif now_s >= self._store_again_s:
            self._store_again_s = now_s + STORE_AGAIN_S
            self._store(self._unstored)
        else:
            self._store_again_s = min(self._store_again_s, now_s + STORE_AGAIN_S)

    def _load_file_or_copy(self) -> None:
        if not self._stamp:
            self._take_changed_file()
            return
        copy = self._read_copy()
        try:
            text = read_roster_text(self._path)
            if copy and digest_of(text.encode()) == self._sources.file_digest:
                self._use(copy)
                self._change(stored_revision=copy.revision)
                return
            roster = parse_roster(text, self._path)
            is_same_size = len(text) == self._sources.file_length
            if copy and is_same_size and roster.version <= copy.version:  # as after a flipped bit
                raise ShadegateError(
                    f"{self._path} changed while the door was stopped, and its version did not "
                    "rise; if that was an edit, touch the file"
                )
        except ShadegateError as error:
            self._found_damage(error)
            self._sources = _Sources()
            if copy:
                self._use(copy)
            self._change(refusal="unusable")
        else:
            self._take_file(roster, text)

    def _load_sealed(self) -> None:
        path = self._settings.sealed_roster_file
        try:
            payload = path.read_bytes()
            if digest_of(payload) == self._sources.sealed_digest:
                self._change(has_sealed_copy=True)
            else:
                self._take_sealed(payload)
        except FileNotFoundError:
            pass
        except (OSError, RosterRefusedError) as error:
            self._sources = self._sources.model_copy(update={"sealed_digest": None})
            if getattr(error, "reason", None) not in {"older", "diverged"}:  # as after an edit
                self._found_damage(f"{path} cannot be used ({error})")

    def _read_copy(self) -> Roster | None:
        path = self._settings.roster_copy_file
        try:
            if not (content := read_checked(path)):
                return None
            sources, _, text = content.partition(b"\n")
            roster = parse_roster(text.decode(), path)
            self._sources = _Sources.model_validate_json(sources)
        except (DamagedFileError, ShadegateError) as error:
            self._found_damage(error)
            return None
        return roster

    def _take_changed_file(self) -> None:
        """If it is not usable, the roster in use stays whole."""
        if not self._stamp:
            log.warning("%s is not there, so nobody is enrolled", self._path)
            with suppress(OSError):
                self._settings.roster_copy_file.unlink()
            self._sources, self._unstored = _Sources(), None
            self._use(Roster(version=0))
            self._change(stored_revision=None, refusal=None)
            return
        try:
            text = read_roster_text(self._path)
            if digest_of(text.encode()) == self._sources.file_digest:
                return
            self._take_file(parse_roster(text, self._path), text)
        except ShadegateError as error:
            log.error("%s; the roster of version %d stays in use", error, self._held.roster.version)
            self._sources = _Sources()
            self._change(refusal="unusable")

    def _take_file(self, roster: Roster, text: str) -> None:
        self._use(roster)
        self._sources = _Sources(file_digest=digest_of(text.encode()), file_length=len(text))
        self._store(self._write_copy)

    def _take_offer(self, payload: bytes) -> None:
        try:
            if digest_of(payload) != self._sources.sealed_digest:
                self._take_sealed(payload)
            elif not self._unstored:  # as after every reconnection
                self._change(refusal=None)
        except RosterRefusedError as refused:
            if refused.reason != self._held.refusal:
                log.error("a roster from the broker: %s (%s)", refused.reason, refused)
            self._change(refusal=refused.reason)

    def _take_sealed(self, payload: bytes) -> None:
        if not (self._site_key and self._key):
            raise RosterRefusedError("not_addressed", "this door's key cannot be read")
        sealed = SealedRoster.verified(payload, self._site_key)
        roster, held = sealed.open(self._settings.name, self._key), self._held.roster
        if (roster.version, roster.revision) != (held.version, held.revision):
            _require_follows(roster, held)
            # Before the disk, so that a revocation takes effect even if that fails.
            self._use(roster)
        elif roster != held and parse_roster(as_format_1(roster).decode(), self._path) == held:
            self._use(roster)  # the door had it in the narrower form, and had made no edit
        self._sources = _Sources()
        self._store(lambda: self._write_all(payload))

    def _store(self, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            if not self._unstored:
                log.error("the roster is in use, but cannot be stored: %s", error)
            self._unstored = write
            self._change(refusal="not_stored")
        else:
            self._unstored = None
            self._change(stored_revision=self._held.roster.revision, refusal=None)

    def _write_all(self, payload: bytes) -> None:
        """In this order, a start after a power cut finds the newer roster in the sealed file."""
        content = as_format_1(self._held.roster)
        sources = _Sources(
            file_digest=digest_of(content),
            file_length=len(content.decode()),
            sealed_digest=digest_of(payload),
        )
        remove_staged(self._path.parent)
        write_private(self._settings.sealed_roster_file, payload)
        self._write_copy(sources)
        write_private(self._path, content)
        self._sources, self._stamp = sources, self._read_stamp()
        self._change(has_sealed_copy=True)

    def _write_copy(self, sources: _Sources | None = None) -> None:
        lines = (sources or self._sources).model_dump_json(), self._held.roster.model_dump_json()
        write_private(self._settings.roster_copy_file, with_checksum("\n".join(lines).encode()))

    def _use(self, roster: Roster) -> None:
        gallery = _gallery_of(roster, self._model_id, self._path)
        if gallery and not gallery.usable:
            log.warning("the roster is too large or too alike for a face alone; use card plus face")
        # Rights apply even so: it may revoke someone.
        unusable = gallery is None
        self._change(roster=roster, gallery=gallery or Gallery({}), faces_unusable=unusable)

    def _found_damage(self, error: object) -> None:
        log.error("%s", error)
        self._change(damages=self._held.damages + 1)

    def _change(self, **changes: Any) -> None:
        self._held = replace(self._held, **changes)
        if self._is_loaded:
            self._report(self._held)

    def _read_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        except OSError:
            return (0,)
        return status.st_ino, status.st_size, status.st_ctime_ns


def _require_follows(roster: Roster, held: Roster) -> None:
    if roster.follows(held):
        return
    is_older = roster.version <= held.version or roster.revision in held.history
    raise RosterRefusedError(
        "older" if is_older else "diverged",
        f"version {roster.version} lacks changes that this door's {held.version} has; "
        "run `shadegate-host sync`",
    )


def _gallery_of(roster: Roster, model_id: str | None, path: Path) -> Gallery | None:
    """None if the roster has faces, and this door can use none of them."""
    if model_id is None:
        return Gallery({})
    templates = roster.templates_for(model_id)
    if not templates and any(any(person.templates.values()) for person in roster.people):
        log.error("%s has no template of this release's model, %s; enrol again", path, model_id)
        return None
    if len({len(vector) for own in templates.values() for vector in own}) > 1:
        log.error("the templates in %s differ in length; enrol again", path)
        return None
    return Gallery(templates, roster.admitted_by_face())
