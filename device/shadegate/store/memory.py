"""What a door remembers across restarts. Each key is a row of the journal's table `memory`."""

from pydantic import BaseModel, NonNegativeInt


class _Table(BaseModel, frozen=True, allow_inf_nan=False):
    """Keys that a later release adds are passed over."""


class Ledger(_Table, frozen=True):
    """The commands that must not be obeyed again."""

    seen: dict[str, float] = {}  # when each id expires, oldest first
    forgotten_until_s: float = 0.0


class LockdownCauses(_Table, frozen=True):
    command: str | None = None  # the id of the command that began this door's own lockdown
    site: str | None = None  # the id of the site's latest lockdown
    site_version: int = 0  # of the roster that brought it
    site_applies: bool = False  # false once it has been ended, here or by the site


class Memory(_Table, frozen=True):
    # Release 0.1.0 reads these five after a rollback, so they keep their form.
    lockdown: bool = False
    alarms: tuple[str, ...] = ()
    attempts_spent: dict[str, NonNegativeInt] = {}
    commands: Ledger = Ledger()
    delivered_seq: NonNegativeInt = 0

    newer_alarms: tuple[str, ...] = ()
    lockdown_causes: LockdownCauses = LockdownCauses()
    # The start of the span of its unlock schedule in which each last happened.
    first_person_in: str | None = None
    locked_by_command: str | None = None
