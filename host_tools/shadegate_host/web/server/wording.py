"""The doors' and the site's terms, in words for someone who has no shell."""

import re
from collections.abc import Mapping
from typing import Any

from shadegate.access.terms import Alarm, KeptLocked, Reason, Release
from shadegate.link.messages import State
from shadegate_host.site.wording import tell_duration

ALARMS: dict[Alarm, str] = {
    "forced": "the door was forced open",
    "held_open": "the door was left open",
    "tamper": "the terminal's case was opened",
    "emergency_release": "the emergency release is on",
    "repeated_spoofs": "someone keeps showing it a photo, a mask or a face without open eyes",
    "journal_failed": "it cannot record entries, so it admits nobody",
    "roster_rejected": "it refused a roster",
    "roster_expired": "its roster is too old, so it admits nobody",
    "roster_damaged": "its roster was damaged",
    "journal_damaged": "its journal was damaged",
    "faces_unusable": "it can use none of the enrolled faces",
    "camera_failed": "its camera has failed",
    "card_reader_failed": "its card reader has failed",
    "panel_failed": "its access panel does not answer",
    "attempts_spent": "entry by face is slowed after many refusals",
}

REFUSALS: dict[Reason, str] = {
    "spoof": "The face was not a live one: it may have been a photo or a screen.",
    "unsure": "The door could not get a good enough look at the face.",
    "unknown_person": "The face matched nobody.",
    "look_alike": "The face is too like someone else's. They need a card as well.",
    "unknown_card": "The card belongs to nobody.",
    "face_mismatch": "The face was not that of the card's holder.",
    "lockdown": "The door was in lockdown.",
    "revoked": "Their access is revoked.",
    "roster_expired": "The door's roster was too old.",
    "time_untrusted": "The door did not know the time, and their access depends on it.",
    "not_yet_valid": "Their access has not begun yet.",
    "expired": "Their access has ended.",
    "outside_schedule": "It is outside their hours.",
    "wrong_door": "None of their groups has this door.",
    "card_required": "They need to show their card as well.",
    "method_not_allowed": "That way in is not allowed for them, or at this door.",
    "face_alone_unsafe": "The site has too many faces for a face alone. They need a card as well.",
    "ring_needs_card": "This door needs a card with every face.",
    "enrolment": "The door was taking a face or a card to enrol.",
    "face_not_shown": "They showed a card, and then no face.",
    "no_card": "They have no card that this door's access panel takes.",
    "too_many_attempts": "There had been too many refused attempts.",
    "stale": "The door took too long to decide, and stayed locked.",
    "journal_failed": "The door could not record the entry.",
    "fault": "The door had a fault.",
}
NEAR_MISS = "The face came near theirs, but not near enough. A newer photo may help."
LEFT_TO_PANEL = "Its access panel decides. Shadegate cannot tell whether the door opens."

_RELEASES: dict[Release, str] = {
    "grant": "Unlocked",
    "exit_button": "Unlocked from inside",
    "emergency_release": "Emergency release",
    "hold_open": "Held open",
    "schedule": "Open on schedule",
}
KEPT_LOCKED: dict[KeptLocked, str] = {
    "lock_not_rated": "Its lock is not rated to stand unlocked.",
    "time_untrusted": "It stays locked while it does not know the time.",
    "lockdown": "Its opening hours wait for the lockdown to end.",
    "fault": "It stays locked because of a fault.",
    "locked_by_command": "It was locked by hand, until its next opening hours.",
    "nobody_in_yet": "It will stand unlocked once the first person is in.",
}

_OWN_EVENTS = {
    "offline": "went offline",
    "online": "came online",
    "broker_lost": "the server lost its link to the doors",
    "broker_back": "the server has its link to the doors",
    "server_started": "the server started",
}
_UNLOCKINGS = {
    "grant": "to let someone in",
    "exit_button": "from inside",
    "emergency_release": "by the emergency release",
    "hold_open": "to be held open",
    "schedule": "for its opening hours",
}
_COMMANDS = {
    "unlock": "buzzed someone in",
    "hold_open": "held the door open",
    "lock": "locked the door",
    "lockdown": "locked the door down",
    "end_lockdown": "ended the lockdown",
    "enrol": "had the door take a face",
    "enrol_card": "had the door read a card",
}

# The site's messages name commands and files. Here each has a button or a page.
_IN_A_BROWSER = {
    r"; run `sync`": "",
    r"this folder lacks later changes to the roster": "it has later changes than the server",
    r"it lacks the current roster, and any revocation in it": (
        "it lacks the latest changes, and may admit someone who was revoked"
    ),
    r"it is not in doors.toml; .*": "it is not one of this site's doors; deploy it, or retire it",
    r"the site's rules.toml, which has": "the site's rules, which have",
    r"its doors in rules.toml": "its doors under Access",
    r"rules.toml sets it": "change it under Access",
    r"use `people set ID photo=FILE --replace-face`": "choose to replace it (`replace_face`)",
    r"with `(shadegate-host )?people set ID \w+=\.\.\.`": "on their page",
    r"with `shadegate-host people set`": "on their page",
    r"`shadegate-host people set` gives it": "you can give it on their page",
    r"`shadegate-host people reinstate` ends that": "you can reinstate them on their page",
    r"with new consent run `shadegate-host people reinstate` first": "give them a new id",
    r"give --dates day-first or --dates month-first": "say which comes first (`dates`)",
    r"give --encoding": "save it as UTF-8, or as a workbook",
    r"give --most-leavers (\d+)": r"allow \1 leavers (`most_leavers`)",
    r"no broker is named; .*": "this site has no broker yet; see docs/server.md",
}


def sentence(text: str) -> str:
    text = for_a_browser(text)
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def for_a_browser(text: str) -> str:
    for pattern, replacement in _IN_A_BROWSER.items():
        text = re.sub(pattern, replacement, text)
    return text


def tell_alarm(alarm: str) -> str:
    """A later release's door may have an alarm that this one lacks."""
    return next((text for name, text in ALARMS.items() if name == alarm), alarm.replace("_", " "))


def tell_problem(problem: str) -> str:
    part, colon, how = problem.partition(": ")
    if part == "alarm":
        return sentence(f"alarm: {tell_alarm(how)}")
    if colon and " " not in part:
        return sentence(f"its {part} reports: {how}".replace("_", " "))
    return sentence(problem)


def tell_state(state: State) -> str:
    if state.release:
        return _RELEASES[state.release]
    if state.lockdown:
        return "In lockdown"
    return state.lock.capitalize() if state.lock else "Panel decides"


def tell_own_event(record: Mapping[str, Any]) -> str | None:
    """Of the server's own events, and of those that a door tells too tersely."""
    match record["event"]:
        case "command":
            return _tell_command(record)
        case "roster":
            return f"took the site's changes (roster {record.get('roster_version')})"
        case "unlocked" if how := _UNLOCKINGS.get(str(record.get("release"))):
            return f"unlocked {how}"
        case "caught_up":
            told = f"{record.get('count')} changes were taken in from another copy of the site"
            both = f"; both copies had changed {record.get('conflicts')}, so check the changes"
            return told + (both if record.get("conflicts") else "")
    return _OWN_EVENTS.get(record["event"])


def _tell_command(record: Mapping[str, Any]) -> str | None:
    if record.get("action") in ("replay", "return_roster"):
        return "was asked for its records"
    if not (deed := _COMMANDS.get(str(record.get("action")))):
        return None
    if isinstance(for_s := record.get("for_s"), int):
        deed += f" for {tell_duration(for_s)}"
    # Anyone who may send a command can put a name to it.
    doubt = " (the name is not proven)" if record.get("by") and not record.get("signed") else ""
    return f"{record.get('by') or 'someone'} {deed}{doubt}"
