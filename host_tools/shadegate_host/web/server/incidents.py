"""Decides what is worth an alert, so that a trouble that comes and goes is told only once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

STEADY_S = 300.0  # an incident is over once its trouble has been gone for this long


class Trouble(NamedTuple):
    text: str
    over: str | None  # what to say when it has ended, if anything
    grace_s: float = 0.0  # how long it may last untold, with all its spells added up


@dataclass
class _Incident:
    trouble: Trouble
    seen_s: float
    lasted_s: float = 0.0
    spells: int = 1
    is_present: bool = True
    is_told: bool = False


class Incidents:
    def __init__(self) -> None:
        self._open: dict[str, _Incident] = {}

    def step(self, troubles: Mapping[str, Trouble], now_s: float) -> list[str]:
        """What to tell, given the troubles that are present now, each under a lasting key."""
        news = []
        for key, trouble in troubles.items():
            incident = self._open.setdefault(key, _Incident(trouble, now_s))
            if incident.is_present:
                incident.lasted_s += now_s - incident.seen_s
            else:
                incident.spells += 1
            incident.seen_s, incident.is_present = now_s, True
            if not incident.is_told and incident.lasted_s >= trouble.grace_s:
                incident.is_told = True
                news.append(trouble.text)
        for key in [key for key in self._open if key not in troubles]:
            (incident := self._open[key]).is_present = False
            if now_s - incident.seen_s >= STEADY_S:
                del self._open[key]
                if incident.is_told and (over := incident.trouble.over):
                    again = f" It happened {incident.spells} times." * (incident.spells > 1)
                    news.append(over + again)
        return news
