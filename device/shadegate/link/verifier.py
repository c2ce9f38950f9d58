"""Which commands a door obeys. Pure: the time is passed in, and the caller stores the ledger."""

from contextlib import suppress
from typing import Any, NoReturn, get_args

from pydantic import BaseModel, ValidationError, field_validator

from shadegate.access.budget import AttemptBudget, BudgetSettings
from shadegate.access.time_trust import Moment
from shadegate.errors import describe_invalid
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
from shadegate.strict import Strict

# Each action has its own allowance, spent only by commands that pass every other check, so that
# no flood of anything else can crowd out a good command.
RATE = BudgetSettings(budget=20, refill_s=1)
# More than the rate lets through within a command's longest life.
LEDGER_SIZE = 1024


class CommandSettings(Strict):
    site_key: str | None = None
    unlock: bool = False
    trust_broker: bool = False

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


class _Named(BaseModel):
    id: CommandId


class CommandVerifier:
    def __init__(self, door: str, settings: CommandSettings, ledger: dict[str, Any]) -> None:
        self._door, self._settings = door, settings
        self._key = read_public_key(settings.site_key) if settings.site_key else None
        self._rates = {action: AttemptBudget(RATE) for action in get_args(Action)}
        self._seen: dict[str, float] = dict(ledger.get("seen", {}))  # ids, oldest first
        self._forgotten_until_s: float = ledger.get("forgotten_until_s", 0.0)

    def ledger(self) -> dict[str, Any]:
        """What the next start needs, to refuse the commands that this one has admitted."""
        return {"seen": dict(self._seen), "forgotten_until_s": self._forgotten_until_s}

    def admit(self, payload: bytes, retained: bool, now: Moment) -> Command:
        command = _parse(payload)
        if retained:
            _refuse(command, "retained", "publish commands without the retain flag")
        if command.door not in {None, self._door}:
            _refuse(command, "wrong_door", f"this door is {self._door}")
        if command.action in LOOSENING | ALWAYS_SIGNED:
            self._check_authority(command, now)
        self._check_freshness(command, now)
        rate = self._rates[command.action]
        if not rate.left(now.mono_s):
            _refuse(command, "rate_limited", "send one such command a second at most")
        rate.spend(now.mono_s)
        self._remember(command, now)
        return command

    def is_signed(self, command: Command) -> bool:
        return self._key is not None and command.is_signed_by(self._key)

    def _check_authority(self, command: Command, now: Moment) -> None:
        if command.action in UNLOCKING and not self._settings.unlock:
            _refuse(command, "disabled", "commands.unlock is off in the door's configuration")
        vouched = self._settings.trust_broker and command.action not in ALWAYS_SIGNED
        if not (vouched or self.is_signed(command)):
            _refuse(command, "unauthorised", "sign it with the key that commands.site_key names")
        if command.action in LOOSENING and not now.trusted:
            _refuse(command, "time_untrusted", "the door's clock is not synchronised")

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
