"""`shadegate-host command`: give doors an order, and wait for their replies."""

import argparse
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from shadegate.errors import ShadegateError
from shadegate.link.commands import LOOSENING, Action, Command, new_command
from shadegate.link.messages import Reply
from shadegate_host.commands.options import (
    add_broker_arguments,
    add_door_argument,
    add_wait_argument,
    site_of,
)
from shadegate_host.site.broker import Broker, broker_settings, connected
from shadegate_host.site.doors import NO_DOORS, listed_doors, parse, roll_call
from shadegate_host.site.wording import json_line, plain

log = logging.getLogger(__name__)

EXIT_NOT_DONE = 1

_ACTIONS: dict[str, Action] = {
    "unlock": "unlock",
    "lock": "lock",
    "lockdown": "lockdown",
    "end-lockdown": "end_lockdown",
}
_Compose = Callable[[str, datetime], Command]


class Outcome(NamedTuple):
    door: str
    ok: bool
    reason: str | None
    detail: str | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", type=lambda text: text.lower().replace("_", "-"), choices=_ACTIONS
    )
    target = parser.add_mutually_exclusive_group(required=True)
    add_door_argument(target)
    target.add_argument("--all", action="store_true", help="every door of the site")
    add_broker_arguments(parser)
    add_wait_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    site, action = site_of(arguments), _ACTIONS[arguments.action]
    if action in LOOSENING and not site:
        raise ShadegateError(f"{arguments.action} is signed with the site's key; give --site DIR")
    settings = broker_settings(site, arguments.broker)
    # A lost key must not hold up a lockdown.
    key = site.signing_key() if site and (action in LOOSENING or site.key_file.exists()) else None

    def compose(door: str, now: datetime) -> Command:
        command = new_command(action, door, now)
        return command.signed_by(key) if key else command

    with connected(settings) as broker:
        doors = sorted(set(arguments.door) or roll_call(broker).keys() | listed_doors(site))
        if not doors:
            log.error(NO_DOORS)
            return EXIT_NOT_DONE
        done = sum(_show(outcome) for outcome in _order(broker, doors, compose, arguments.wait))
    log.info("%s: done at %d of %d doors", arguments.action, done, len(doors))
    return 0 if done == len(doors) else EXIT_NOT_DONE


def _order(
    broker: Broker, doors: Iterable[str], compose: _Compose, wait_s: float
) -> Iterator[Outcome]:
    awaited: dict[str, Command] = {}
    redated: set[str] = set()

    def send(door: str, now: datetime) -> None:
        awaited[door] = compose(door, now)
        broker.publish(door, "command", awaited[door].payload())

    broker.subscribe("reply")
    for door in doors:
        send(door, datetime.now(UTC))
    for door, leaf, payload, _ in broker.messages(wait_s):
        reply = parse(Reply, payload) if leaf == "reply" else None
        if not (reply and door in awaited and reply.id == awaited[door].id):
            continue
        if _needs_redating(awaited.pop(door), reply) and door not in redated:
            redated.add(door)
            send(door, reply.time)
            continue
        yield Outcome(door, reply.ok, reply.reason, reply.detail)
        if not awaited:
            return
    for door in awaited:
        yield Outcome(door, False, "no_answer", f"nothing in {wait_s:g} s; is the door online?")


def _needs_redating(command: Command, reply: Reply) -> bool:
    """A wrong clock must not stop a lockdown. But no reply may choose when an unlock is valid."""
    return reply.reason in ("stale", "too_far_ahead") and command.action not in LOOSENING


def _show(outcome: Outcome) -> bool:
    story = "done" if outcome.ok else f"NOT DONE, {outcome.reason}: {outcome.detail}"
    readable = plain(f"{outcome.door}: {story}")
    print(readable if sys.stdout.isatty() else json_line(outcome._asdict()), flush=True)
    return outcome.ok
