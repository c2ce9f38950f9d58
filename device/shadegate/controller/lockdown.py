"""A door is locked down by a command of its own, by its site's roster, or by both."""

from shadegate.access.roster import Roster
from shadegate.access.time_trust import Moment
from shadegate.controller.actions import Action, CancelGrant, Commit, MarkLockdown, Note
from shadegate.store.memory import LockdownCauses, Memory
from shadegate.store.records import event_at

_UNNAMED = "unnamed"  # several commands, or one whose id was lost


class Lockdown:
    def __init__(self, marked: bool) -> None:
        """`marked` is whether the lockdown's file exists."""
        self.causes = LockdownCauses(command=_UNNAMED if marked else None)
        self._only_marked = marked

    @property
    def active(self) -> bool:
        return self.causes.command is not None or self.causes.site_applies

    def recall(self, memory: Memory) -> None:
        """The file and the journal must both say that a lockdown has ended."""
        remembered = memory.lockdown_causes
        if not memory.lockdown:  # as when an earlier release ended it
            remembered = remembered.model_copy(update={"command": None, "site_applies": False})
        elif not remembered.site_applies:
            remembered = remembered.model_copy(update={"command": remembered.command or _UNNAMED})
        explains_the_file = self._only_marked and memory.lockdown
        own = None if explains_the_file else self.causes.command
        if self.causes.site is None:
            self.causes = remembered
        self._change(command=own or remembered.command)
        self._only_marked = False

    def begin(self, command_id: str) -> list[Action]:
        """A command that bears the id of the site's lockdown is that lockdown, sent sooner."""
        causes = self.causes
        if not (causes.site_applies and command_id == causes.site):
            self._change(command=_UNNAMED if causes.command else command_id)
        self._only_marked = False
        return [CancelGrant(), MarkLockdown(True)]

    def end(self) -> list[Action]:
        self._change(command=None, site_applies=False)
        return [MarkLockdown(False)]

    def follow_site(self, roster: Roster, now: Moment) -> list[Action]:
        if not roster.lockdown or roster.lockdown == self.causes.site:
            return []
        self._change(site=roster.lockdown, site_version=roster.version, site_applies=True)
        if self.causes.command == roster.lockdown:
            self._change(command=None)
        record = event_at(now, "lockdown", id=roster.lockdown, active=True)
        return [CancelGrant(), MarkLockdown(True), Note(record)]

    def follow_site_end(self, roster: Roster, now: Moment) -> list[Action]:
        """Only a later roster ends it: a lost or an older one says nothing of the lockdown."""
        causes = self.causes
        if roster.lockdown or not causes.site_applies or roster.version <= causes.site_version:
            return []

        def end_once_written(written: bool, _now: Moment) -> list[Action]:
            self._change(site_applies=not written)
            return [MarkLockdown(self.active)]

        return [Commit(event_at(now, "lockdown", id=causes.site, active=False), end_once_written)]

    def _change(self, **changes: object) -> None:
        self.causes = self.causes.model_copy(update=changes)
