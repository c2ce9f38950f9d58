"""The words that the door uses in its decisions, alarms and journal."""

from typing import Annotated, Literal, get_args

from pydantic import Field

Method = Literal["face", "card", "card_and_face"]
EVERY_METHOD: tuple[Method, ...] = get_args(Method)
Pseudonym = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]

Reason = Literal[
    "granted",
    "left_to_panel",
    "emergency_release",
    "spoof",
    "unsure",
    "unknown_person",
    "look_alike",
    "unknown_card",
    "face_mismatch",
    "lockdown",
    "revoked",
    "roster_expired",
    "time_untrusted",
    "not_yet_valid",
    "expired",
    "outside_schedule",
    "wrong_door",
    "card_required",
    "method_not_allowed",
    "face_alone_unsafe",
    "ring_needs_card",
    "no_card",
    "enrolment",
    "face_not_shown",
    "too_many_attempts",
    "stale",
    "journal_failed",
    "fault",
]

Alarm = Literal[
    "forced",
    "held_open",
    "tamper",
    "emergency_release",
    "repeated_spoofs",
    "journal_failed",
    "roster_rejected",
    "roster_expired",
    "roster_damaged",
    "journal_damaged",
    "faces_unusable",
    "camera_failed",
    "card_reader_failed",
    "panel_failed",
    "attempts_spent",
]

# Why the lock is released. For the last two, the door stands unlocked.
Release = Literal["grant", "exit_button", "emergency_release", "hold_open", "schedule"]
Standing = Literal["hold_open", "schedule"]

# Why someone who stands at the door is not being judged.
Wait = Literal["attempts", "ring", "after_card"]

# Why a door is locked although its schedule has it stand unlocked.
KeptLocked = Literal[
    "lock_not_rated", "time_untrusted", "lockdown", "fault", "locked_by_command", "nobody_in_yet"
]
