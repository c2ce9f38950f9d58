"""Slows the guessing of passwords, without letting a guesser lock an account's owner out."""

import time
from collections.abc import Callable
from typing import NamedTuple

from shadegate_host.site.lookup import folded


class Limit(NamedTuple):
    attempts: int
    within_s: float


FOR_ONE_NAME_FROM_ONE_ADDRESS = Limit(5, 300)
FROM_ONE_ADDRESS = Limit(30, 300)
# Against guessing from many addresses. It spares those where the owner has signed in before.
FOR_ONE_NAME = Limit(30, 3600)
MAX_COUNTED = 50_000

_Key = tuple[str | None, str | None]


class Throttle:
    """Use from one thread."""

    def __init__(self, now_s: Callable[[], float] = time.monotonic) -> None:
        self._now_s = now_s
        self._counted_until_s: dict[_Key, list[float]] = {}
        self._known: set[_Key] = set()

    def begin(self, name: str, address: str) -> float:
        """How long to wait. If that is 0, the attempt counts as failed until `succeed`."""
        now_s, limits = self._now_s(), self._limits(name, address)
        if len(self._counted_until_s) >= MAX_COUNTED:
            self._forget_past(now_s)
        counted = {
            key: [end_s for end_s in self._counted_until_s.get(key, ()) if end_s > now_s]
            for key in limits
        }
        full = [ends[0] for key, ends in counted.items() if len(ends) >= limits[key].attempts]
        if full:
            return max(full) - now_s
        for key, limit in limits.items():
            self._counted_until_s[key] = [*counted[key], now_s + limit.within_s]
        return 0

    def succeed(self, name: str, address: str) -> None:
        for key in self._limits(name, address):
            del self._counted_until_s.get(key, [])[-1:]
        self._counted_until_s.pop((folded(name), address), None)
        self._known.add((folded(name), address))

    def _limits(self, name: str, address: str) -> dict[_Key, Limit]:
        both = folded(name), address
        limits: dict[_Key, Limit] = {
            both: FOR_ONE_NAME_FROM_ONE_ADDRESS,
            (None, address): FROM_ONE_ADDRESS,
        }
        return limits if both in self._known else limits | {(folded(name), None): FOR_ONE_NAME}

    def _forget_past(self, now_s: float) -> None:
        held = self._counted_until_s.items()
        current = [(key, ends) for key, ends in held if ends and ends[-1] > now_s]
        current.sort(key=lambda item: len(item[1]), reverse=True)
        self._counted_until_s = dict(current[: MAX_COUNTED // 2])
