"""Keeps the door's roster and gallery in step with the site, and with the file on disk."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from shadegate.access.roster import Roster
from shadegate.errors import ShadegateError
from shadegate.identity.gallery import Gallery
from shadegate.link.commands import read_public_key
from shadegate.link.sealing import RosterRefusal, RosterRefusedError, SealedRoster, SecretKey
from shadegate.link.verifier import CommandSettings
from shadegate.store.roster_file import load_roster, remove_staged, write_private
from shadegate.terminal.door import Door

log = logging.getLogger(__name__)

STORE_AGAIN_S = 30.0


class _Unstored(NamedTuple):
    """The sealed form of the roster in use, which the disk would not take."""

    payload: bytes
    tried_mono_s: float


class RosterKeeper:
    def __init__(self, door: Door, model_id: str | None) -> None:
        """`model_id` is the embedder's, or None at a door without a camera."""
        self._door, self._model_id = door, model_id
        door.enrolling.model_id = model_id
        self._path, self._sealed_path = door.settings.roster_file, door.settings.sealed_roster_file
        self._busy = threading.Lock()  # the link receives, and the main loop refreshes
        self._unstored: _Unstored | None = None
        self._stamp = self._read_stamp()
        self._load()
        self._has_sealed_copy = self._sealed_path.exists()

    def refresh(self) -> None:
        """Take up a changed file. If it is not usable, the roster in use stays whole."""
        if not self._busy.acquire(blocking=False):
            return
        try:
            if (stamp := self._read_stamp()) != self._stamp:
                self._stamp, self._has_sealed_copy = stamp, False
                self._load()
            if self._unstored and self._now_s() - self._unstored.tried_mono_s >= STORE_AGAIN_S:
                self._attempt(partial(self._store, self._unstored.payload))
        except ShadegateError as error:
            log.error("%s; the roster of version %d stays in use", error, self._door.roster.version)
            self._report("unusable")
        finally:
            self._busy.release()

    def receiver(self, commands: CommandSettings) -> Callable[[bytes], None] | None:
        """What the link calls with each sealed roster; None at a door that is not synced."""
        if not (self._door.key and commands.site_key):
            return None
        return partial(self._receive, read_public_key(commands.site_key), self._door.key)

    def _receive(self, site_key: Ed25519PublicKey, key: SecretKey, payload: bytes) -> None:
        with self._busy:
            self._attempt(partial(self._take, site_key, key, payload))

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except RosterRefusedError as refused:
            if refused.reason != self._door.roster_refusal:
                log.error("a roster from the broker: %s (%s)", refused.reason, refused)
            self._report(refused.reason)
        else:
            self._report(None)

    def _take(self, site_key: Ed25519PublicKey, key: SecretKey, payload: bytes) -> None:
        sealed, held = SealedRoster.verified(payload, site_key), self._door.roster
        is_held = (sealed.header.version, sealed.header.revision) == (held.version, held.revision)
        if is_held and self._has_sealed_copy:
            return  # as after every reconnection
        roster = sealed.open(self._door.settings.name, key)
        if not is_held:
            _require_follows(roster, held)
            # Before the disk, so that a revocation takes effect even if that fails.
            self._use(roster)
        self._store(payload)

    def _store(self, payload: bytes) -> None:
        """Beside it goes the roster in use, so that a restart never changes who is admitted."""
        roster, self._has_sealed_copy = self._door.roster, False
        try:
            remove_staged(self._path.parent)
            write_private(self._sealed_path, payload)
            write_private(self._path, roster.model_dump_json().encode())
        except OSError as error:
            self._unstored = _Unstored(payload, self._now_s())
            detail = f"it is in use, but a restart would lose it: {error}"
            raise RosterRefusedError("not_stored", detail) from error
        self._stamp, self._has_sealed_copy = self._read_stamp(), True
        self._unstored, self._door.stored_revision = None, roster.revision

    def _now_s(self) -> float:
        with self._door.turn() as now:
            return now.mono_s

    def _read_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_ctime_ns

    def _load(self) -> None:
        if self._stamp is None:
            log.warning("%s is not there, so nobody is enrolled", self._path)
        roster = load_roster(self._path) if self._stamp else Roster(version=0)
        self._use(roster)
        self._unstored, self._door.stored_revision = None, roster.revision
        self._report(None)

    def _use(self, roster: Roster) -> None:
        # Outside the door's turn, so that a large roster holds up no visitor.
        gallery = self._gallery(roster)
        if not gallery.usable:
            log.warning("the roster is too large or too alike for a face alone; use card plus face")
        with self._door.turn() as now:
            self._door.roster, self._door.gallery = roster, gallery
            self._door.note(now, "roster", roster_version=roster.version)

    def _report(self, refusal: RosterRefusal | None) -> None:
        with self._door.turn() as now:
            self._door.roster_refusal = refusal
            self._door.set_alarm("roster_rejected", refusal is not None, now)

    def _gallery(self, roster: Roster) -> Gallery:
        if self._model_id is None:
            return Gallery({})
        templates = roster.templates_for(self._model_id)
        others = {model for person in roster.people for model in person.templates}
        if others and not templates:
            raise RosterRefusedError(
                "unusable",
                f"the templates for {self._path} were made by the model {min(others)}, but this "
                f"release runs {self._model_id}; enrol people again, or go back to that release",
            )
        if len({len(vector) for own in templates.values() for vector in own}) > 1:
            detail = f"the templates for {self._path} differ in length; enrol again"
            raise RosterRefusedError("unusable", detail)
        return Gallery(templates, roster.admitted_by_face())


def _require_follows(roster: Roster, held: Roster) -> None:
    if roster.follows(held):
        return
    is_older = roster.version <= held.version or roster.revision in held.history
    raise RosterRefusedError(
        "older" if is_older else "diverged",
        f"version {roster.version} lacks changes that this door's {held.version} has; "
        "`shadegate-host sync` merges them",
    )
