"""All that can happen to the controller."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shadegate.access.lock import LockStatus
from shadegate.access.roster import Roster
from shadegate.access.terms import Wait
from shadegate.controller.actions import Continuation
from shadegate.identity.gallery import Gallery
from shadegate.link.sealing import RosterRefusal
from shadegate.store.journal_writer import JournalStatus
from shadegate.store.memory import Memory

if TYPE_CHECKING:
    from shadegate.camera.assessment import Assessment
    from shadegate.liveness.verdict import Advice


@dataclass(frozen=True)
class Tick:
    """Time has passed, and this is how the devices are."""

    camera: str = "starting"
    card_reader: str = "starting"
    ring_needs_card: bool = False
    panel: str = "unused"

    @property
    def is_starting(self) -> bool:
        return "starting" in (self.camera, self.card_reader, self.panel)


@dataclass(frozen=True)
class Stopping:
    pass


@dataclass(frozen=True)
class MemoryRecalled:
    """At the start, or later if the journal could not be opened then."""

    memory: Memory


@dataclass(frozen=True)
class Committed:
    then: Continuation
    written: bool


@dataclass(frozen=True)
class CardSendingEnded:
    then: Continuation
    sent: bool


@dataclass(frozen=True)
class JournalChanged:
    status: JournalStatus


@dataclass(frozen=True)
class LockChanged:
    status: LockStatus
    mono_s: float


@dataclass(frozen=True)
class RosterChanged:
    """The roster in use, and how it stands on disk."""

    roster: Roster
    gallery: Gallery
    faces_unusable: bool = False
    stored_revision: str | None = None
    has_sealed_copy: bool = False
    refusal: RosterRefusal | None = None
    damages: int = 0  # to its files, found since the start


@dataclass(frozen=True)
class CardShown:
    card: str = field(repr=False)
    mono_s: float


@dataclass(frozen=True)
class FaceJudged:
    assessment: Assessment
    captured_mono_s: float
    final: bool = True
    others_waiting: bool = False  # more faces in view have yet to get their turn


@dataclass(frozen=True)
class VisitorAdvised:
    advice: Advice


@dataclass(frozen=True)
class VisitorWaiting:
    """Repeated for as long as someone stands there and cannot be judged."""

    cause: Wait


@dataclass(frozen=True)
class CommandReceived:
    payload: bytes
    retained: bool = False


@dataclass(frozen=True)
class LockdownEndedAtDoor:
    """The way out for an owner who has no broker, key or trusted time."""


Event = (
    Tick
    | Stopping
    | MemoryRecalled
    | Committed
    | CardSendingEnded
    | JournalChanged
    | LockChanged
    | RosterChanged
    | CardShown
    | FaceJudged
    | VisitorAdvised
    | VisitorWaiting
    | CommandReceived
    | LockdownEndedAtDoor
)
