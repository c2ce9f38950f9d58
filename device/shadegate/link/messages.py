"""What a door publishes, and where. docs/schemas/ is generated from these classes."""

from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime, Field

from shadegate.access.terms import Alarm, KeptLocked, Method, Reason, Release, Wait
from shadegate.link.commands import Refusal
from shadegate.link.sealing import RosterRefusal
from shadegate.strict import DoorName, Strict

TopicName = Literal[
    "availability",
    "state",
    "decision",
    "alarm",
    "audit",
    "command",
    "reply",
    "roster",
    "roster_copy",
    "enrolment",
]
PROTOCOL = 2
WELL = ("ok", "unused", "trusted")  # what `health` says of a part that has no fault


@dataclass(frozen=True)
class Topics:
    prefix: str
    door: str

    def __getitem__(self, name: TopicName) -> str:
        return f"{self.prefix}/{self.door}/{name}"

    @property
    def device_id(self) -> str:
        """The door's name as an MQTT client and as a Home Assistant device."""
        return f"{self.prefix}_{self.door}".replace("/", "_")


class Decision(Strict):
    """One attempt to enter, as it happens."""

    id: str = Field(description="Also the `id` of its record on `audit`")
    time: AwareDatetime
    door: DoorName
    granted: bool
    reason: Reason
    person: str | None = Field(description="The roster's id; null if nobody was recognised")
    method: Method
    final: bool = Field(description="False if the door will try again while the visitor stays")
    score: float | None = Field(description="The liveness score; null without a judged burst")
    detail: str | None = Field(description="Why liveness was not established")
    advice: str | None = Field(description="What the visitor was asked to do")
    distance: float | None = Field(
        default=None, description="From the face to the nearest person, or to the card's holder"
    )
    limit: float | None = Field(default=None, description="The greatest distance that matches")
    near_miss_of: str | None = Field(
        default=None, description="The id of the person whom a refused face came near"
    )
    card_sent: bool | None = Field(
        default=None, description="Whether a card went to the panel; null if none was to go"
    )


class AlarmChange(Strict):
    """An alarm was raised or cleared."""

    id: str = Field(description="Also the `id` of its record on `audit`")
    time: AwareDatetime
    door: DoorName
    alarm: Alarm
    active: bool


class Health(Strict):
    camera: Literal["starting", "ok", "camera_lost", "fault", "unused"]
    card_reader: Literal["starting", "ok", "reader_lost", "reader_tampered", "unused"]
    panel: Literal["starting", "ok", "panel_lost", "unused"] = "unused"
    journal: Literal["ok", "failing", "unreadable"]
    clock: Literal["trusted", "untrusted"]

    def faults(self) -> dict[str, str]:
        return {part: how for part, how in self if how not in WELL}


class State(Strict):
    """How a door stands now."""

    door: DoorName
    lock: Literal["locked", "unlocked"] | None = Field(description="Null if only a panel drives it")
    release: Release | None = Field(description="Why it is unlocked")
    contact: Literal["open", "closed"] | None = Field(description="Null without a door contact")
    mode: Literal["normal", "lockdown", "emergency_release"]
    lockdown: bool = Field(description="Also true while an emergency release overrides it")
    alarms: tuple[Alarm, ...]
    health: Health
    entry: tuple[Method, ...]
    attempts_left: int = Field(
        description="Spoofs of enrolled people before entry by face is slowed"
    )
    roster_version: int
    roster_revision: str | None = Field(default=None, description="Names the roster on its disk")
    roster_refusal: RosterRefusal | None = Field(
        default=None, description="Why it refused the last roster that it was sent"
    )
    face_alone_safe: bool = Field(
        default=True, description="False if the roster is too large or too alike for a face alone"
    )
    ring_needs_card: bool = Field(
        default=False, description="True if a plain ring's models are not trusted without a card"
    )
    people: int
    faces: int | None = Field(default=None, description="People whose face this door can use")
    waiting: Wait | None = Field(default=None, description="Why a visitor is kept waiting")
    held_open_until: AwareDatetime | None = Field(default=None, description="By `hold_open`")
    can_stand_unlocked: bool = Field(default=False, description="Its lock is rated for that")
    kept_locked: KeptLocked | None = Field(
        default=None, description="Why it is locked while its schedule has it stand unlocked"
    )
    enrolling: Literal["face", "card"] | None = Field(
        default=None, description="What it is waiting to enrol"
    )
    seq: int = Field(description="Of the newest record in the journal")
    journal: str | None = Field(default=None, description="The `journal` of that record")
    journal_key: str | None = Field(
        default=None, description="The Ed25519 public key that it signs records with, in base64"
    )
    protocol: int = Field(default=1, description="From 2, it takes commands with `by`")
    version: str = Field(description="The release of Shadegate")


class Reply(Strict):
    """The answer to a command."""

    id: str | None = Field(description="The command's; null if none could be read")
    time: AwareDatetime
    door: DoorName
    ok: bool
    reason: Refusal | None
    detail: str | None = Field(description="The cause and the remedy, for a person to read")
