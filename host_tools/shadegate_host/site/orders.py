"""Gives doors one command, and gathers their replies."""

import secrets
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from shadegate.link.commands import LOOSENING, Action, new_command
from shadegate.link.messages import Reply
from shadegate_host.site.broker import Broker
from shadegate_host.site.doors import parse
from shadegate_host.site.wording import plain

MAX_SENDER = 128


class Outcome(NamedTuple):
    door: str
    ok: bool
    reason: str | None
    detail: str | None


class Order:
    def __init__(
        self, action: Action, key: Ed25519PrivateKey | None, by: str, for_s: int | None = None
    ) -> None:
        self.id = secrets.token_hex(12)  # a site's lockdown takes the id of its command
        self._action, self._key, self._for_s = action, key, for_s
        self._by = plain(by)[:MAX_SENDER] or None
        self._awaited: set[str] = set()
        self._redated: dict[str, datetime] = {}
        self._unnamed: set[str] = set()

    def send(self, broker: Broker, doors: Iterable[str]) -> None:
        broker.subscribe("reply")
        for door in doors:
            self._publish(broker, door)

    def outcomes(self, broker: Broker, wait_s: float) -> Iterator[Outcome]:
        """One for each door, as they come. Other messages are passed over."""
        for door, leaf, payload, _ in broker.messages(wait_s if self._awaited else 0):
            reply = parse(Reply, payload) if leaf == "reply" else None
            if not (reply and door in self._awaited and reply.id == self.id):
                continue
            if self._adapts_to(door, reply):
                self._publish(broker, door)
                continue
            self._awaited.remove(door)
            is_too_old = reply.reason == "malformed" and self._action == "hold_open"
            detail = "its release cannot hold open; deploy it again" if is_too_old else reply.detail
            yield Outcome(door, reply.ok, reply.reason, detail)
            if not self._awaited:
                return
        for door in sorted(self._awaited):
            yield Outcome(door, False, "no_answer", f"nothing in {wait_s:g} s; is the door online?")

    def _publish(self, broker: Broker, door: str) -> None:
        now = self._redated.get(door) or datetime.now(UTC)
        by = None if door in self._unnamed else self._by
        command = new_command(self._action, door, now, by=by, for_s=self._for_s)
        command = command.model_copy(update={"id": self.id})
        signed = command.signed_by(self._key) if self._key else command
        broker.publish(door, "command", signed.payload())
        self._awaited.add(door)

    def _adapts_to(self, door: str, reply: Reply) -> bool:
        if reply.reason == "malformed" and door not in self._unnamed:  # its release takes no `by`
            self._unnamed.add(door)
            return True
        # A wrong clock must not stop a lockdown. But no reply may choose when an unlock is valid.
        is_misdated = reply.reason in ("stale", "too_far_ahead")
        if is_misdated and self._action not in LOOSENING and door not in self._redated:
            self._redated[door] = reply.time
            return True
        return False
