"""Take a site's roster to its doors, after taking in any change that only they still have."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from shadegate.access.roster import Roster
from shadegate.link.commands import new_command
from shadegate.link.messages import State
from shadegate.link.sealing import (
    ALL_DOORS,
    RosterRefusedError,
    SealedRoster,
    SecretKey,
    seal_roster,
)
from shadegate_host.site.broker import Broker, Message
from shadegate_host.site.doors import Presence, parse
from shadegate_host.site.erasure import erasure_mark
from shadegate_host.site.revisions import merge, reissued, revised
from shadegate_host.site.rules import replace_rules_file
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)

SITE_READER = ""  # the site's own name among a roster's readers, which no door can have
COPY_PATIENCE_S = 2.0  # before the first publication; a later copy is still merged
MAX_BELIEVED_VERSION = 2**32  # one door's false claim must not use up the site's numbers

_REMEDIES = {
    "forged": "its commands.site_key is not this site's; deploy it again",
    "not_addressed": "its key is not the one for its name in doors.toml; deploy it again",
    "unusable": "it runs another release or model; see its log",
    "not_stored": "it uses the roster but cannot save it; check its disk",
}


class DoorResult(NamedTuple):
    door: str
    applied: bool
    version: int | None
    reason: str | None = None
    detail: str | None = None


class Sync:
    def __init__(self, site: Site, broker: Broker, door_keys: Mapping[str, SecretKey]) -> None:
        self._site, self._broker, self._expected = site, broker, list(door_keys)
        self._key = site.signing_key()
        self._readers = {**door_keys, SITE_READER: SecretKey(site.derive("roster"))}
        self._doors: defaultdict[str, Presence] = defaultdict(Presence)
        self._retained: SealedRoster | None = None
        self._unseen: list[SealedRoster] = []  # signed by this site, but unknown to this folder
        self._asked: set[str] = set()
        self._roster = Roster(version=0)

    def run(self, wait_s: float, overruled: Collection[str] = ()) -> list[DoorResult]:
        self._listen()
        self._settle(overruled)
        self._hear_until(self._is_done, wait_s)
        strays = [door for door in self._doors if door not in self._expected]
        for door in (door for door in strays if not self._doors[door].online):
            log.warning("%s is offline and not in doors.toml, so it gets no roster", door)
        if any(each.state and not each.state.face_alone_safe for each in self._doors.values()):
            log.warning("doors refuse entry by face alone: the roster is too large or too alike")
        unlisted = [door for door in strays if self._doors[door].online]
        return [self._result(door) for door in self._expected + unlisted]

    def _listen(self) -> None:
        self._broker.subscribe("roster", door=ALL_DOORS)
        self._broker.subscribe("availability", "state")
        # While a large roster fills the socket, Mosquitto keeps other retained messages back until
        # the next subscription. So only its answer to a second one comes after them all.
        for _ in range(2):
            self._broker.subscribe("roster_copy")
        for message in self._broker.messages(0):
            self._hear(message)

    def _settle(self, overruled: Collection[str] = ()) -> None:
        self._take_in(overruled)
        if self._ask_for_copies():
            self._hear_until(lambda: bool(self._unseen), COPY_PATIENCE_S, settling=False)
            self._take_in(())
        self._publish()

    def _hear_until(
        self, is_done: Callable[[], bool], wait_s: float, settling: bool = True
    ) -> None:
        if is_done():
            return
        for message in self._broker.messages(wait_s):
            self._hear(message)
            if settling and (self._unseen or self._unasked([message.door])):
                self._settle()
            if is_done():
                return

    def _hear(self, message: Message) -> None:
        door, leaf, payload, _ = message
        if leaf == "availability" and payload:
            self._doors[door].online = payload == b"online"
        elif leaf == "state" and (state := parse(State, payload)):
            self._doors[door].state = state
        elif leaf in ("roster", "roster_copy") and payload:
            try:
                sealed = SealedRoster.verified(payload, self._key.public_key())
            except RosterRefusedError as refused:
                log.warning("a roster on the broker is passed over: %s", refused)
                return
            self._retained = sealed if leaf == "roster" else self._retained
            if sealed.header.revision not in self._roster.history:
                self._unseen.append(sealed)

    def _take_in(self, overruled: Collection[str]) -> None:
        with self._site.editing() as before:
            roster = before
            while self._unseen:
                if (sealed := self._unseen.pop()).header.revision not in roster.history:
                    roster = self._merged(roster, sealed)
            self._roster = roster = revised(roster)
            given_up = {self._unknown_revision(door) for door in overruled} - {None}
            if given_up:
                roster = reissued(roster, history=(*given_up, *roster.history))
            self._keep(before, roster)

    def _merged(self, ours: Roster, sealed: SealedRoster) -> Roster:
        theirs = sealed.open(SITE_READER, self._readers[SITE_READER])
        marks = {each: erasure_mark(self._site, each) for each in ours.by_id | theirs.by_id}
        roster, contested, rules_taken = merge(ours, theirs, marks)
        log.warning(
            "the doors' roster %d has changes that this folder lacked, as after a restore. They "
            "are taken in: %d people are added, %d are revoked and %d are erased",
            theirs.version,
            len(roster.by_id.keys() - ours.by_id.keys()),
            sum(p.revoked and not ours.by_id.get(p.id, p).revoked for p in roster.people),
            len(ours.by_id.keys() - roster.by_id.keys()),
        )
        if contested:
            log.warning("changed on both sides, so check them; the doors' side won: %r", contested)
        if rules_taken:
            replace_rules_file(self._site, roster, roster.version)
        return roster

    def _ask_for_copies(self) -> bool:
        """Of one door for each unknown revision, as when the broker has lost its own copy."""
        doors = {self._unknown_revision(door): door for door in self._unasked(self._expected)}
        for door in doors.values():
            self._asked.add(door)
            command = new_command("return_roster", door, datetime.now(UTC))
            self._broker.publish(door, "command", command.signed_by(self._key).payload())
        return bool(doors)

    def _unasked(self, doors: Collection[str]) -> list[str]:
        online = [door for door in doors if door in self._readers and self._doors[door].online]
        return [door for door in online if door not in self._asked and self._unknown_revision(door)]

    def _unknown_revision(self, door: str) -> str | None:
        revision = state.roster_revision if (state := self._doors[door].state) else None
        is_known = revision == self._roster.revision or revision in self._roster.history
        return None if is_known else revision

    def _publish(self) -> None:
        # With the lock held, so that of two runs the older roster is never published last.
        with self._site.editing() as before:
            self._keep(before, self._numbered(before))
            # A door that stays connected hears the broker's copy only if it is published again.
            if not self._is_done() or self._any_refusal():
                sealed = seal_roster(self._roster, self._key, self._readers)
                self._broker.publish(ALL_DOORS, "roster", sealed, retain=True)

    def _numbered(self, roster: Roster) -> Roster:
        """Above every version that is out there, and dated afresh if its age matters."""
        states = (self._doors[door].state for door in self._expected)
        seen = [(state.roster_version, state.roster_revision) for state in states if state]
        if self._retained:
            seen.append((self._retained.header.version, self._retained.header.revision))
        own = roster.version, roster.revision
        rivals = [v for v, rev in seen if own[0] <= v < MAX_BELIEVED_VERSION and (v, rev) != own]
        return (
            reissued(roster, max(rivals, default=0)) if rivals or roster.max_age_hours else roster
        )

    def _keep(self, before: Roster, roster: Roster) -> None:
        if roster is not before:
            self._site.save_roster(roster)
        self._roster = roster

    def _is_retained(self) -> bool:
        """The broker's own echo is the only proof: an ACL drops a message without a word."""
        if not (sealed := self._retained):
            return False
        header, roster = sealed.header, self._roster
        return (
            header.version >= roster.version
            and header.revision == roster.revision
            and header.keys.keys() == self._readers.keys()
            and all(sealed.key_for(name, key) for name, key in self._readers.items())
        )

    def _is_done(self) -> bool:
        online = (door for door in self._expected if self._doors[door].online)
        return all(map(self._has_applied, online)) and self._is_retained()

    def _any_refusal(self) -> bool:
        doors = (self._doors[door] for door in self._expected)
        return any(each.online and each.state and each.state.roster_refusal for each in doors)

    def _has_applied(self, door: str) -> bool:
        state, roster = self._doors[door].state, self._roster
        if not state or state.roster_revision != roster.revision:
            return False
        is_fresh = state.roster_version >= roster.version and state.roster_refusal != "not_stored"
        return is_fresh or not roster.max_age_hours

    def _result(self, door: str) -> DoorResult:
        version = state.roster_version if (state := self._doors[door].state) else None
        if door in self._expected and self._has_applied(door):
            return DoorResult(door, True, version)
        return DoorResult(door, False, version, *self._why_pending(door))

    def _why_pending(self, door: str) -> tuple[str, str]:
        presence = self._doors[door]
        refusal = presence.state and presence.state.roster_refusal
        if door not in self._expected:
            return "unlisted", "it is online but not in doors.toml; add it there"
        if not self._is_retained():
            return "not_published", "the broker did not keep the roster; check its ACL and limits"
        if self._unknown_revision(door) and refusal != "forged":
            return "diverged", (
                "it holds changes that this folder lacks, perhaps revocations; sync again when "
                f"it is online, or give those changes up with `sync --overrule {door}`"
            )
        if not presence.online:
            return "offline", "it is offline, and gets the roster when it reconnects"
        if refusal in _REMEDIES:
            return refusal, _REMEDIES[refusal]
        return "no_answer", "it has not answered; check its [roster] table, the ACL and --wait"
