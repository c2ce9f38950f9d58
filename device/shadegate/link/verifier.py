"""Which commands a door obeys. Pure: the time is passed in, and the caller stores the ledger."""

import math
from contextlib import suppress
from typing import NamedTuple, NoReturn, get_args

from pydantic import BaseModel, ValidationError, field_validator

from shadegate.access.budget import Allowance, Rate
from shadegate.access.time_trust import Moment
from shadegate.errors import ShadegateError, describe_invalid
from shadegate.link.commands import (
    ALWAYS_SIGNED,
    LOOSENING,
    MAX_AHEAD_S,
    MAX_COMMAND_BYTES,
    UNLOCKING,
    Action,
    Command,
    CommandId,
    Refusal,
    read_public_key,
)
from shadegate.store.memory import Ledger
from shadegate.strict import LocalPath, Strict, read_text, require_private

# Each action has its own allowance, spent only by commands that pass every other check, so that
# no flood of anything else can crowd out a good command.
RATE = Rate(20, refill_s=1)
# More than the rate lets through within a command's longest life.
LEDGER_SIZE = 1024
MIN_SHARED_KEY_CHARACTERS = 32
SHARED_KEY_HOLDER = "Home Assistant"


class CommandSettings(Strict):
    site_key: str | None = None
    """The site's Ed25519 public key, in base64, which checks signatures."""
    unlock: bool = False
    """Obey `unlock` and `hold_open`."""
    trust_broker: bool = False
    """Obey `unlock`, `hold_open` and `end_lockdown` unsigned, so that whoever may write to
    `command` can open the door. It needs TLS."""
    home_assistant_key_file: LocalPath | None = None
    """A secret of at least 32 characters, with which Home Assistant signs commands."""

    def shared_key(self) -> str | None:
        if not (path := self.home_assistant_key_file):
            return None
        require_private(path)
        if len(key := read_text(path, 4096).strip()) < MIN_SHARED_KEY_CHARACTERS:
            raise ShadegateError(f"{path} holds too short a key; use `openssl rand -hex 32`")
        return key

    @field_validator("site_key")
    @classmethod
    def _is_a_key(cls, text: str) -> str:
        try:
            read_public_key(text)
        except ValueError:
            raise ValueError("give the site's Ed25519 public key: 32 bytes in base64") from None
        return text


class CommandRefusedError(Exception):
    def __init__(self, command_id: str | None, reason: Refusal, detail: str) -> None:
        super().__init__(detail)
        self.command_id, self.reason = command_id, reason


class Admitted(NamedTuple):
    command: Command
    signed: bool
    by: str | None


class _Named(BaseModel):
    id: CommandId


class CommandVerifier:
    def __init__(self, door: str, settings: CommandSettings, shared_key: str | None = None) -> None:
        self._door, self._settings, self._shared_key = door, settings, shared_key
        self._key = read_public_key(settings.site_key) if settings.site_key else None
        self._rates = {action: Allowance(RATE) for action in get_args(Action)}
        self._seen: dict[str, float] = {}  # ids, oldest first
        self._forgotten_until_s = 0.0
        self._unknown_until_s = -math.inf

    def recall(self, ledger: Ledger) -> None:
        self._seen = ledger.seen | self._seen
        self._forgotten_until_s = max(self._forgotten_until_s, ledger.forgotten_until_s)

    def lose_ledger(self, now: Moment) -> None:
        """Any command that is still fresh may have been obeyed before the journal was lost."""
        self._unknown_until_s = now.mono_s + MAX_AHEAD_S

    def ledger(self) -> Ledger:
        """What the next start needs, to refuse the commands that this one has admitted."""
        return Ledger(seen=self._seen, forgotten_until_s=self._forgotten_until_s)

    def admit(self, payload: bytes, retained: bool, now: Moment) -> Admitted:
        command = _parse(payload)
        if retained:
            _refuse(command, "retained", "publish commands without the retain flag")
        if command.door not in {None, self._door}:
            _refuse(command, "wrong_door", f"this door is {self._door}")
        admitted = self._attribute(command)
        if command.action in LOOSENING | ALWAYS_SIGNED:
            self._check_authority(command, admitted.signed, now)
        self._check_freshness(command, now)
        rate = self._rates[command.action]
        if not rate.left(now.mono_s):
            _refuse(command, "rate_limited", "send one such command a second at most")
        rate.spend(now.mono_s)
        self._remember(command, now)
        return admitted

    def _attribute(self, command: Command) -> Admitted:
        shared_key = None if command.action in ALWAYS_SIGNED else self._shared_key
        if shared_key and command.is_signed_with(shared_key):
            return Admitted(command, True, SHARED_KEY_HOLDER)
        return Admitted(command, bool(self._key and command.is_signed_by(self._key)), command.by)

    def _check_authority(self, command: Command, signed: bool, now: Moment) -> None:
        if command.action in UNLOCKING and not self._settings.unlock:
            _refuse(command, "disabled", "commands.unlock is off in the door's configuration")
        vouched = self._settings.trust_broker and command.action not in ALWAYS_SIGNED
        if not (vouched or signed):
            _refuse(command, "unauthorised", "sign it with the key that commands.site_key names")
        if command.action in LOOSENING and not now.trusted:
            _refuse(command, "time_untrusted", "the door's clock is not synchronised")
        if command.action in LOOSENING and now.mono_s < self._unknown_until_s:
            _refuse(command, "busy", "the door has just replaced its journal; wait a minute")

    def _check_freshness(self, command: Command, now: Moment) -> None:
        ahead_s = command.expires_s - now.wall.timestamp()
        clock = f"the door's clock reads {now.wall.isoformat(timespec='seconds')}"
        if ahead_s < 0 or command.expires_s <= self._forgotten_until_s:
            _refuse(command, "stale", f"it has expired; {clock}")
        # A door that has lost the time runs behind, and must still obey a lockdown.
        if ahead_s > MAX_AHEAD_S and now.trusted:
            _refuse(command, "too_far_ahead", f"let it expire within {MAX_AHEAD_S} s; {clock}")
        if command.id in self._seen:
            _refuse(command, "repeated", "give each command a new id")

    def _remember(self, command: Command, now: Moment) -> None:
        self._seen[command.id] = command.expires_s
        if len(self._seen) > LEDGER_SIZE:
            # What is forgotten stays refused, even if the clock is later set back.
            expires_s = min(self._seen.pop(next(iter(self._seen))), now.wall.timestamp())
            self._forgotten_until_s = max(self._forgotten_until_s, expires_s)


def _parse(payload: bytes) -> Command:
    if len(payload) > MAX_COMMAND_BYTES:
        raise CommandRefusedError(None, "too_large", f"the limit is {MAX_COMMAND_BYTES} bytes")
    try:
        return Command.model_validate_json(payload)
    except ValidationError as error:
        command_id = None
        with suppress(ValidationError):
            command_id = _Named.model_validate_json(payload).id
        raise CommandRefusedError(command_id, "malformed", describe_invalid(error)[:300]) from None


def _refuse(command: Command, reason: Refusal, detail: str) -> NoReturn:
    raise CommandRefusedError(command.id, reason, detail)
