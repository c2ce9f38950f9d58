"""Events as lines of text or JSON. Whatever a door or a roster says stays text."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic_core import to_json

# Control codes, line breaks, and the marks that turn the direction of what follows them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def json_line(value: Any) -> str:
    return to_json(value, ensure_ascii=True, inf_nan_mode="null").decode()


def line(time: datetime, door: str, story: str) -> str:
    return plain(f"{time:%Y-%m-%d %H:%M:%S}  {door:<12}  {story}")


def tell_event(kind: str, event: Mapping[str, Any]) -> str:
    """For a record of the journal, or for a live decision or alarm."""
    if kind == "decision":
        return _tell_decision(event)
    if kind == "alarm":
        alarm = _spaced(event.get("alarm"))
        return f"ALARM: {alarm}" if event.get("active") else f"alarm cleared: {alarm}"
    if kind == "lockdown":
        return "the site's lockdown " + ("began" if event.get("active") else "ended")
    if kind == "waiting":
        return "someone is kept waiting" if event.get("active") else "nobody is kept waiting"
    if kind == "act":
        token = f", with the token {event['token']}" if event.get("token") else ""
        return f"{event.get('by')} {event.get('act')}{token}"
    keys = "action", "release", "roster_version", "count"
    words = [_spaced(kind), *(f"({_spaced(event[x])})" for x in keys if event.get(x) is not None)]
    if isinstance(for_s := event.get("for_s"), int):
        words.append(f"for {tell_duration(for_s)}")
    if by := event.get("by"):  # anyone who may send a command can put a name to it
        words.append(f"by {by}" + (" (not signed)" if event.get("signed") is False else ""))
    return " ".join(words) + (f": {event['fault']}" if "fault" in event else "")


def tell_duration(seconds: float) -> str:
    for unit, length_s in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length_s:
            return f"{round(seconds / length_s, 1):g} {unit}"
    return f"{seconds:.0f} seconds"


def _tell_decision(event: Mapping[str, Any]) -> str:
    who = event.get("name") or event.get("person") or event.get("pseudonym") or "someone"
    story = f"{who} by {_spaced(event.get('method'))}"
    if event.get("granted"):
        return f"admitted {story}"
    if event.get("reason") == "left_to_panel":
        sending = {True: ": card sent", False: ": CARD NOT SENT"}
        return f"left {story} to the panel{sending.get(event.get('card_sent', ''), '')}"
    causes = [_spaced(event[key]) for key in ("reason", "detail") if event.get(key)]
    if near := event.get("near_miss_name") or event.get("near_miss_of"):
        causes.append(f"a near miss of {near}")
    return f"refused {story}: {', '.join(causes)}"


def _spaced(term: object) -> str:
    return str(term).replace("_", " ")
