"""Take a site's roster to its doors, after taking in any change that only they still have."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from shadegate.access.format_1 import EMBEDDER, narrowed_person
from shadegate.link.commands import new_command
from shadegate.link.sealing import ALL_DOORS, RosterRefusedError, SealedRoster
from shadegate_host.site.broker import Broker, Message
from shadegate_host.site.doors import Presence
from shadegate_host.site.history import Actor, Change
from shadegate_host.site.migration import FIRST_SITE_READER, migrated
from shadegate_host.site.sealing import SITE_READER, opened_snapshot, seal_snapshot
from shadegate_host.site.service import BROKER_PLAN, Site

log = logging.getLogger(__name__)

COPY_PATIENCE_S = 2.0  # before the first publication; a later copy is still taken in
MAX_BELIEVED_VERSION = 2**32  # one door's false claim must not use up the site's numbers

REMEDIES = {
    "forged": "its commands.site_key is not this folder's; if another copy has replaced the keys, "
    "use that copy, and otherwise deploy the door again",
    "not_addressed": "its key is not the one for its name in doors.toml; deploy it again",
    "unusable": "it runs another release or model; see its log",
    "not_stored": "it uses the roster but cannot save it; check its disk",
}


class DoorResult(NamedTuple):
    door: str
    applied: bool
    version: int | None
    reason: str | None = None  # even if it is applied, where the door is `outdated`
    detail: str | None = None


class SyncReport(NamedTuple):
    doors: list[DoorResult]
    taken_in: list[Change]  # what another copy of the site had done
    conflicts: list[str]  # what both copies had changed, and is left with only what both allow


def sync(
    site: Site, broker: Broker, actor: Actor, wait_s: float, overruled: Collection[str] = ()
) -> SyncReport:
    """`overruled` are doors whose own changes are given up. It does not read rules.toml."""
    return _Sync(site, broker, actor, overruled).run(wait_s)


def catch_up(site: Site, broker: Broker, actor: Actor) -> SyncReport:
    """Only takes in what other copies of the site have done. It has no result for any door."""
    return _Sync(site, broker, actor, ()).catch_up()


class _Sync:
    def __init__(
        self, site: Site, broker: Broker, actor: Actor, overruled: Collection[str]
    ) -> None:
        self._site, self._broker, self._actor, self._overruled = site, broker, actor, overruled
        self._key, self._door_keys = site.key(), site.door_keys(overruled)
        self._doors: defaultdict[str, Presence] = defaultdict(Presence)
        self._retained: SealedRoster | None = None
        self._unseen: list[SealedRoster] = []  # signed by this site, but unknown to this folder
        self._asked: set[str] = set()
        self._taken_in: list[Change] = []
        self._conflicts: list[str] = []
        self._read_site()

    def run(self, wait_s: float) -> SyncReport:
        self.catch_up()
        self._publish()
        self._hear_until(self._is_done, wait_s)
        is_awaited = not all(map(self._has_applied, self._door_keys))
        if is_awaited and (self._site.folder / BROKER_PLAN).exists():
            self._broker.provoke_save()
        results = self._results()
        if all(result.applied for result in results):
            self._site.note_delivery(self._head.revision, self._actor)
        return SyncReport(results, self._taken_in, self._conflicts)

    def catch_up(self) -> SyncReport:
        self._listen()
        self._take_in_all()
        return SyncReport([], self._taken_in, self._conflicts)

    def _read_site(self) -> None:
        with self._site.reading() as records:
            self._head, self._known = records.head(), set(records.revisions())
            self._expires = bool(records.rules.max_age_hours)

    def _listen(self) -> None:
        for message in self._broker.retained(
            ("roster", ALL_DOORS), ("availability", "+"), ("state", "+")
        ):
            self._hear(message)

    def _take_in_all(self) -> None:
        self._take_in()
        if self._ask_for_copies():
            self._hear_until(lambda: bool(self._unseen), COPY_PATIENCE_S, settling=False)
            self._take_in()

    def _hear_until(
        self, is_done: Callable[[], bool], wait_s: float, settling: bool = True
    ) -> None:
        if is_done():
            return
        for message in self._broker.messages(wait_s):
            self._hear(message)
            if settling and (self._unseen or self._unasked([message.door])):
                self._take_in_all()
                self._publish()
            if is_done():
                return

    def _hear(self, message: Message) -> None:
        door, topic, payload, _ = message
        if topic in ("availability", "state") and payload:
            self._doors[door].hear(message)
        elif topic in ("roster", "roster_copy") and payload:
            try:
                sealed = SealedRoster.verified(payload, self._key.signing_key.public_key())
            except RosterRefusedError as refused:
                log.warning("a roster on the broker is passed over: %s", refused)
                return
            if topic == "roster":  # only its header is looked at again
                self._retained = sealed._replace(body=b"")
            if sealed.header.revision not in self._known:
                self._unseen.append(sealed)

    def _take_in(self) -> None:
        self._read_site()  # another process may have made what looks unseen
        while self._unseen:
            if (sealed := self._unseen.pop()).header.revision in self._known:
                continue
            if sealed.header.records:
                theirs = opened_snapshot(sealed, self._key)
            else:
                content, _ = sealed.contents(FIRST_SITE_READER, self._key.records_key)
                theirs = migrated(content, "the doors' roster")
            changes, conflicts = self._site.take_in(theirs, self._actor._replace(source="catch-up"))
            self._taken_in += changes
            self._conflicts += conflicts
            self._read_site()

    def _ask_for_copies(self) -> bool:
        """Of one door for each unknown revision, as when the broker has lost its own copy."""
        doors = {self._unknown_revision(door): door for door in self._unasked(self._door_keys)}
        for door in doors.values():
            self._asked.add(door)
            command = new_command("return_roster", door, datetime.now(UTC))
            signed = command.signed_by(self._key.signing_key)
            self._broker.publish(door, "command", signed.payload())
        return bool(doors)

    def _unasked(self, doors: Collection[str]) -> list[str]:
        listed = (door for door in doors if door in self._door_keys and door not in self._overruled)
        online = (door for door in listed if self._doors[door].online)
        return [door for door in online if door not in self._asked and self._unknown_revision(door)]

    def _unknown_revision(self, door: str) -> str | None:
        revision = state.roster_revision if (state := self._doors[door].state) else None
        return None if revision in self._known else revision

    def _publish(self) -> None:
        # One at a time, so that of two runs the older roster is never published last.
        with self._site.exclusively():
            self._renumber()
            # A door that stays connected hears the broker's copy only if it is published again.
            if not self._is_done() or self._any_refusal():
                self._broker.publish(ALL_DOORS, "roster", self._sealed(), retain=True)

    def _sealed(self) -> bytes:
        stored = self._site.stored()
        version, revision = stored.rest.state.version, stored.rest.revision
        self._known.update(stored.rest.history)
        self._head = self._head._replace(version=version, revision=revision)
        return seal_snapshot(stored, self._key, self._door_keys)

    def _renumber(self) -> None:
        """Above every version that is out there, and dated afresh if its age matters."""
        states = (self._doors[door].state for door in self._door_keys)
        seen = [(state.roster_version, state.roster_revision) for state in states if state]
        if self._retained:
            seen.append((self._retained.header.version, self._retained.header.revision))
        with self._site.editing(self._actor) as editor:
            version, revision, _ = editor.head()
            rivals = [
                other
                for other, its_revision in seen
                if version <= other < MAX_BELIEVED_VERSION
                and (other, its_revision) != (version, revision)
            ]
            given_up = [*filter(None, map(self._unknown_revision, self._overruled))]
            if given_up or not revision:
                editor.revise()
            if rivals or given_up or editor.rules.max_age_hours:
                editor.reissue(max(rivals, default=0), given_up)
        self._read_site()

    def _is_retained(self) -> bool:
        """The broker's own echo is the only proof: an ACL drops a message without a word."""
        if not (sealed := self._retained):
            return False
        header, readers = sealed.header, self._door_keys | {SITE_READER: self._key.records_key}
        return (
            header.version >= self._head.version
            and header.revision == self._head.revision
            and header.keys.keys() == readers.keys()
            and all(sealed.key_for(name, key) for name, key in readers.items())
        )

    def _is_done(self) -> bool:
        online = (door for door in self._door_keys if self._doors[door].online)
        return all(map(self._has_applied, online)) and self._is_retained()

    def _any_refusal(self) -> bool:
        doors = (self._doors[door] for door in self._door_keys)
        return any(each.online and each.state and each.state.roster_refusal for each in doors)

    def _has_applied(self, door: str) -> bool:
        state = self._doors[door].state
        if not state or state.roster_revision != self._head.revision:
            return False
        is_fresh = (
            state.roster_version >= self._head.version and state.roster_refusal != "not_stored"
        )
        return is_fresh or not self._expires

    def _results(self) -> list[DoorResult]:
        retired, unlisted = self._site.retired_doors(), []
        for door, presence in self._doors.items():
            if door in self._door_keys or (door in retired and not presence.may_admit):
                continue
            # One that is away, but has a roster of this site's, will admit by it on its return.
            is_ours = presence.state and presence.state.roster_revision in self._known
            if presence.online or is_ours:
                unlisted.append(door)
            else:
                log.warning("%s is offline and not in doors.toml, so it gets no roster", door)
        if any(each.state and not each.state.face_alone_safe for each in self._doors.values()):
            log.warning("doors refuse entry by face alone: the roster is too large")
        return [self._result(door) for door in (*self._door_keys, *unlisted)]

    def _result(self, door: str) -> DoorResult:
        version = state.roster_version if (state := self._doors[door].state) else None
        if not (state and door in self._door_keys and self._has_applied(door)):
            return DoorResult(door, False, version, *self._why_pending(door))
        if state.protocol == 1 and (count := self._held_back[state.health.camera != "unused"]):
            detail = (
                "it has every revocation, but its earlier release knows neither the new faces nor "
                f"the new rules, and may turn away {count} people whom the site admits; deploy it"
            )
            return DoorResult(door, True, version, "outdated", detail)
        return DoorResult(door, True, version)

    @cached_property
    def _held_back(self) -> dict[bool, int]:
        """How many a door of release 0.1.0 may turn away, by whether it has a camera."""
        roster = self._site.roster().replaced(lockdown=None)
        active = (person for person in roster.people if not person.revoked)
        by_rules = {each.id for each in active if narrowed_person(each, roster) is not each}
        by_face = {person.id for person in self._site.without_template(EMBEDDER)}
        return {False: len(by_rules), True: len(by_rules | by_face)}

    def _why_pending(self, door: str) -> tuple[str, str]:
        presence = self._doors[door]
        refusal = presence.state and presence.state.roster_refusal
        if door not in self._door_keys:
            return "unlisted", "it is not in doors.toml; add it there, or run `doors retire`"
        if not self._is_retained():
            return "not_published", "the broker did not keep the roster; check its ACL and limits"
        if self._unknown_revision(door) and refusal != "forged":
            return "diverged", (
                "it holds changes that this folder lacks, perhaps revocations; sync again when "
                f"it is online, or give those changes up with `sync --overrule {door}`"
            )
        if not presence.online:
            return "offline", "it is offline, and gets the roster when it reconnects"
        if refusal in REMEDIES:
            return refusal, REMEDIES[refusal]
        return "no_answer", "it has not answered; check its [roster] table, the ACL and --wait"
