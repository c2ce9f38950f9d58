"""What the controller asks for. The daemon carries each out, in order."""

from collections.abc import Callable
from dataclasses import dataclass, field

from shadegate.access.time_trust import Moment
from shadegate.hardware.feedback import Cue
from shadegate.link.messages import AlarmChange, Decision, Reply
from shadegate.store.records import Event as JournalEvent


@dataclass(frozen=True)
class Note:
    """Journal this. On a failing disk it waits."""

    record: JournalEvent


@dataclass(frozen=True)
class Commit:
    """For what must be on disk before it happens. The next event is `Committed`."""

    record: JournalEvent
    then: "Continuation"


@dataclass(frozen=True)
class Grant:
    """One pulse of the lock, unless the order reaches it too late."""

    expires_mono_s: float


@dataclass(frozen=True)
class SendCard:
    """To the panel, unless that takes too long. `CardSendingEnded` follows, some time later."""

    bits: str = field(repr=False)
    expires_mono_s: float
    then: "Continuation"


@dataclass(frozen=True)
class CancelGrant:
    """And any card that has yet to be sent."""


@dataclass(frozen=True)
class Play:
    cue: Cue


@dataclass(frozen=True)
class JudgeAgain:
    """Whether the faces in view that were judged already get another turn."""

    wanted: bool


@dataclass(frozen=True)
class MarkLockdown:
    """In an empty file, which a full disk still takes and which outlasts a damaged journal."""

    active: bool


@dataclass(frozen=True)
class Announce:
    message: Decision | AlarmChange


@dataclass(frozen=True)
class Answer:
    reply: Reply


@dataclass(frozen=True)
class SendEnrolment:
    sealed: bytes


@dataclass(frozen=True)
class SendRosterCopy:
    pass


@dataclass(frozen=True)
class ReplayJournal:
    from_seq: int
    to_seq: int | None


Action = (
    Note
    | Commit
    | Grant
    | SendCard
    | CancelGrant
    | Play
    | JudgeAgain
    | MarkLockdown
    | Announce
    | Answer
    | SendEnrolment
    | SendRosterCopy
    | ReplayJournal
)
# The rest of a step, given whether its record was written or its card sent, and the time then.
Continuation = Callable[[bool, Moment], list[Action]]
