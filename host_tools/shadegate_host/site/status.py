"""How each door stands, and what about it needs attention."""

import json
import secrets
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from shadegate.link.messages import Reply, State
from shadegate.link.sealing import ALL_DOORS, RosterRefusedError, SealedRoster
from shadegate_host.site.broker import Broker, Message
from shadegate_host.site.doors import Presence, parse
from shadegate_host.site.service import Site
from shadegate_host.site.sync import REMEDIES


class DoorStatus(NamedTuple):
    door: str
    online: bool
    up_to_date: bool  # it has the site's present roster on its disk
    problems: list[str]  # none if it needs no attention
    state: State | None  # the last that it sent


class Standard(NamedTuple):
    """What doors are measured against."""

    revision: str | None
    known: Collection[str]  # every revision that this folder has
    listed: Collection[str]
    is_behind: bool = False  # another copy of the site has published later changes

    @classmethod
    def of(cls, site: Site) -> "Standard":
        with site.reading() as records:
            return cls(records.head().revision, set(records.revisions()), site.doors())


def door_status(door: str, presence: Presence, standard: Standard) -> DoorStatus:
    state, problems = presence.state, []
    is_current = bool(state and state.roster_revision == standard.revision)
    is_ahead = state and state.roster_revision and state.roster_revision not in standard.known
    if door not in standard.listed:
        problems.append("it is not in doors.toml; add it there, or run `doors retire`")
    if not presence.online:
        problems.append("it is offline")
    if is_ahead or (is_current and standard.is_behind):
        problems.append("this folder lacks later changes to the roster; run `sync`")
    elif not is_current:
        problems.append("it lacks the current roster, and any revocation in it; run `sync`")
    if state:
        problems += _troubles(state)
    return DoorStatus(door, presence.online, is_current and not standard.is_behind, problems, state)


def _troubles(state: State) -> list[str]:
    troubles = [f"alarm: {alarm}" for alarm in state.alarms]
    troubles += [f"{part}: {how}" for part, how in state.health.faults().items()]
    if state.lockdown:
        troubles.append("it is in lockdown")
    if state.roster_refusal in REMEDIES:
        troubles.append(f"it refused a roster: {REMEDIES[state.roster_refusal]}")
    if not state.face_alone_safe:
        troubles.append("it refuses entry by face alone, since the roster is too large")
    if state.kept_locked == "lock_not_rated":
        troubles.append("it cannot stand unlocked as the rules say, without lock.continuous")
    if state.protocol == 1:
        troubles.append(
            "it runs an earlier release, which lacks the new faces and rules; deploy it"
        )
    return troubles


def survey(site: Site, broker: Broker, wait_s: float) -> list[DoorStatus]:
    """A door counts as online only if it answers: a broker that has crashed remembers wrongly."""
    doors: defaultdict[str, Presence] = defaultdict(Presence)
    revisions: set[str | None] = set()

    def hear(message: Message) -> None:
        if message.leaf == "roster" and message.payload:
            with suppress(RosterRefusedError):
                key = site.signing_key().public_key()
                revisions.add(SealedRoster.verified(message.payload, key).header.revision)
        elif message.leaf in ("availability", "state") and message.payload:
            doors[message.door].hear(message)

    for message in broker.retained(("roster", ALL_DOORS), ("availability", "+"), ("state", "+")):
        hear(message)
    standard, ping = Standard.of(site), secrets.token_hex(12)
    broker.subscribe("reply")
    silent = {door for door, presence in doors.items() if presence.online}
    for door in silent:  # a door answers even an order that it does not know
        broker.publish(door, "command", json.dumps({"id": ping, "action": "ping"}))
    for message in broker.messages(wait_s if silent else 0):
        hear(message)
        if (
            message.leaf == "reply"
            and (reply := parse(Reply, message.payload))
            and reply.id == ping
        ):
            silent.discard(message.door)
            if not silent:
                break
    for door in silent:
        doors[door].online = False
    revisions |= {each.state.roster_revision for x in standard.listed if (each := doors[x]).state}
    standard = standard._replace(is_behind=bool(revisions - {None, *standard.known}))
    gone = {door for door in site.retired_doors() if not doors[door].may_admit}
    names = [*standard.listed, *sorted(doors.keys() - {*standard.listed, *gone})]
    return [door_status(door, doors[door], standard) for door in names]
