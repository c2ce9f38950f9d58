"""How often a face may be refused, and when spoofs become an alarm. Times are monotonic."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic import Field

from shadegate.access.terms import Method
from shadegate.strict import Strict

LONGEST_WAIT_S = 60.0  # any longer, and someone with a photo could lock everyone out
REFUND_WITHIN_S = 30.0
STRANGERS = "strangers"
EYE_REFUSALS_FOR_ALARM = 6  # two approaches, each with its retries


class BudgetSettings(Strict):
    budget: int = Field(default=10, ge=1, le=1000)
    """Spoofs of enrolled people before entry by face is slowed. The other accounts scale with
    it."""
    refill_s: float = Field(default=LONGEST_WAIT_S, ge=1, le=LONGEST_WAIT_S)
    """One attempt comes back after each such time."""
    spoofs_for_alarm: int = Field(default=3, ge=1, le=100)
    """This many spoofs within the window raise `repeated_spoofs`."""
    spoof_window_s: float = Field(default=300, ge=1, le=86_400)


class Rate(NamedTuple):
    """So many at once, and one more after each `refill_s`."""

    size: int
    refill_s: float


class Allowance:
    def __init__(self, rate: Rate) -> None:
        self._size, self._refill_s = rate
        self._full_at_s = -math.inf

    def spent(self, now_s: float) -> int:
        # The rounding keeps the last bit of a float from counting as a whole attempt.
        return math.ceil(round(self._owed_s(now_s) / self._refill_s, 6))

    def left(self, now_s: float) -> int:
        return self._size - self.spent(now_s)

    def spend(self, now_s: float, count: int = 1) -> None:
        """A negative count gives some back."""
        owed_s = self._owed_s(now_s) + min(count, self._size) * self._refill_s
        self._full_at_s = now_s + min(owed_s, self._size * self._refill_s)

    def _owed_s(self, now_s: float) -> float:
        return max(self._full_at_s - now_s, 0.0)


class _Charge(NamedTuple):
    pseudonym: str | None
    accounts: tuple[str, ...]
    time_s: float


class AttemptBudget:
    """Counts each refusal that could have been a wrong grant. docs/door.md gives the argument.

    Each method has an account for the door, and one of under half that size for each person. So
    photos of two people use up only their own. One more account counts live strangers.
    """

    def __init__(self, settings: BudgetSettings) -> None:
        size, refill_s = settings.budget, settings.refill_s
        self._door_rate = Rate(size, refill_s)
        self._person_rate = Rate(max(2 * size // 5, 1), 2 * refill_s)
        self._stranger_rate = Rate(math.ceil(3.2 * size), 5 * refill_s)
        self._accounts: dict[str, Allowance] = {}
        self._charges: deque[_Charge] = deque(maxlen=32)

    def left(self, method: Method, now_s: float) -> int:
        return self._left(method, now_s)

    def allows(self, method: Method, pseudonym: str, now_s: float) -> bool:
        return self.left(method, now_s) > 0 and self._left(f"{method} {pseudonym}", now_s) > 0

    def wants_strict_match(self, now_s: float) -> bool:
        """After many strangers, a face must match more closely. Nobody is made to wait."""
        return self._left(STRANGERS, now_s) == 0

    def charge(self, method: Method, pseudonym: str | None, now_s: float) -> None:
        """For an attempt to pass as this person, or as anyone. One that could not is free."""
        if pseudonym is None:
            self._spend(None, (method,), now_s)
        elif self.allows(method, pseudonym, now_s):
            self._spend(pseudonym, (method, f"{method} {pseudonym}"), now_s)

    def charge_stranger(self, resembles: str | None, now_s: float) -> None:
        """For a live face that matched nobody."""
        if resembles is None:
            self._spend(None, (STRANGERS,), now_s)
        elif self.allows("face", resembles, now_s):
            self._spend(resembles, (STRANGERS, f"face {resembles}"), now_s)

    def refund(self, pseudonym: str, now_s: float) -> None:
        """Someone who has just been let in was no attacker a moment ago."""
        for charge in [each for each in self._charges if each.pseudonym == pseudonym]:
            self._charges.remove(charge)
            if now_s - charge.time_s <= REFUND_WITHIN_S:
                for name in charge.accounts:
                    self._account(name).spend(now_s, -1)

    def spent(self, now_s: float) -> dict[str, int]:
        counts = {name: account.spent(now_s) for name, account in self._accounts.items()}
        return {name: count for name, count in counts.items() if count}

    def recall(self, spent: Mapping[str, int], now_s: float) -> None:
        """The time spent stopped gives nothing back, so a power cut buys no attempts."""
        for name, count in spent.items():
            account = self._account(name)
            account.spend(now_s, max(count - account.spent(now_s), 0))

    def _spend(self, pseudonym: str | None, names: Iterable[str], now_s: float) -> None:
        self._accounts = {name: self._accounts[name] for name in self.spent(now_s)}
        # An empty account is charged nothing, and so is owed nothing back.
        charged = tuple(name for name in names if self._left(name, now_s) > 0)
        for name in charged:
            self._account(name).spend(now_s)
        self._charges.append(_Charge(pseudonym, charged, now_s))

    def _left(self, name: str, now_s: float) -> int:
        account = self._accounts.get(name)
        return account.left(now_s) if account else self._rate(name).size

    def _account(self, name: str) -> Allowance:
        return self._accounts.setdefault(name, Allowance(self._rate(name)))

    def _rate(self, name: str) -> Rate:
        if name == STRANGERS:
            return self._stranger_rate
        return self._person_rate if " " in name else self._door_rate


class SpoofWatch:
    """Alarms from several spoofs within a window until a whole window passes with none."""

    def __init__(self, settings: BudgetSettings) -> None:
        self._window_s = settings.spoof_window_s
        self._times_s: deque[float] = deque(maxlen=settings.spoofs_for_alarm)
        self._alarm_until_s = -math.inf
        self._eye_refusals = Counter[str]()

    def saw_no_eyes(self, pseudonym: str, now_s: float) -> None:
        """One may be a blink. A run of them is how a bust is tried, however slowly."""
        self._eye_refusals[pseudonym] += 1
        if self._eye_refusals[pseudonym] >= EYE_REFUSALS_FOR_ALARM:
            self.raise_alarm(now_s)

    def saw_entry(self, pseudonym: str) -> None:
        del self._eye_refusals[pseudonym]

    def saw_spoof(self, now_s: float) -> None:
        times_s = self._times_s
        times_s.append(now_s)
        repeated = len(times_s) == times_s.maxlen and now_s - times_s[0] <= self._window_s
        if repeated or self.alarming(now_s):
            self.raise_alarm(now_s)

    def raise_alarm(self, now_s: float) -> None:
        self._alarm_until_s = now_s + self._window_s

    def alarming(self, now_s: float) -> bool:
        return now_s < self._alarm_until_s
