"""`shadegate-host command`: give doors an order, and wait for their replies."""

import argparse
import logging
import re
import sys
from contextlib import suppress

from shadegate.errors import ShadegateError
from shadegate.link.commands import LOOSENING, MAX_HOLD_S, Action
from shadegate_host.commands.delivery import show_taken_in
from shadegate_host.commands.options import (
    actor_of,
    add_broker_arguments,
    add_door_argument,
    add_wait_argument,
    site_of,
)
from shadegate_host.site.broker import Broker, broker_settings, connected
from shadegate_host.site.doors import NO_DOORS, listed_doors, roll_call
from shadegate_host.site.orders import Order, Outcome
from shadegate_host.site.service import Site
from shadegate_host.site.sync import sync
from shadegate_host.site.wording import json_line, plain

log = logging.getLogger(__name__)

EXIT_NOT_DONE = 1

_ACTIONS: dict[str, Action] = {
    "unlock": "unlock",
    "hold-open": "hold_open",
    "lock": "lock",
    "lockdown": "lockdown",
    "end-lockdown": "end_lockdown",
}
_DURATION = re.compile(
    r"(?:(\d{1,2}(?:\.\d+)?)h(?:ours?|rs?)?)?(?:(\d{1,4})m(?:inutes?|ins?)?)?"
    r"(?:(\d{1,5})s(?:econds?|ecs?)?)?"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", type=lambda text: text.lower().replace("_", "-"), choices=_ACTIONS
    )
    target = parser.add_mutually_exclusive_group(required=True)
    add_door_argument(target)
    target.add_argument("--all", action="store_true", help="every door of the site")
    parser.add_argument(
        "--for", dest="for_s", type=_seconds, metavar="TIME", help="to hold open, such as 90m or 2h"
    )
    add_broker_arguments(parser)
    add_wait_argument(parser)


def _seconds(text: str) -> int:
    match = _DURATION.fullmatch("".join(text.lower().split()))
    hours, minutes, seconds = map(float, match.groups("0")) if match else (0, 0, 0)
    if not 1 <= (total_s := round(3600 * hours + 60 * minutes + seconds)) <= MAX_HOLD_S:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time up to 24h, such as 45m or 1h30m")
    return total_s


def run(arguments: argparse.Namespace) -> int:
    site, action = site_of(arguments), _ACTIONS[arguments.action]
    if (action == "hold_open") != bool(arguments.for_s):
        raise ShadegateError("hold-open needs --for, such as --for 90m, and nothing else takes it")
    order = _order(arguments, site, action)
    with connected(broker_settings(site, arguments.broker)) as broker:
        doors = sorted(set(arguments.door) or _all_doors(site, broker))
        if not doors:
            log.error(NO_DOORS)
            return EXIT_NOT_DONE
        order.send(broker, doors)  # first, so that nothing at the site can hold up a lockdown
        whole_site = site if arguments.all and action in ("lockdown", "end_lockdown") else None
        # Then the site's state, before any silent door is waited for.
        is_kept = not whole_site or _keep_state(whole_site, arguments, order, action == "lockdown")
        done = sum(_show(outcome) for outcome in order.outcomes(broker, arguments.wait))
    if site and action == "end_lockdown" and site.lockdown():
        log.warning("the site itself stays locked down until `command end-lockdown --all`")
    log.info("%s: done at %d of %d doors", arguments.action, done, len(doors))
    return 0 if done == len(doors) and is_kept else EXIT_NOT_DONE


def _order(arguments: argparse.Namespace, site: Site | None, action: Action) -> Order:
    key = None
    if action in LOOSENING:
        if not site:
            raise ShadegateError(
                f"{arguments.action} is signed with the site's key; give --site DIR"
            )
        key = site.signing_key()
    elif site:
        with suppress(ShadegateError):  # a lost key must not hold up a lockdown
            key = site.signing_key()
    return Order(action, key, actor_of(arguments).name, arguments.for_s)


def _all_doors(site: Site | None, broker: Broker) -> set[str]:
    doors = roll_call(broker).keys() | listed_doors(site)
    with suppress(ShadegateError):  # nor must a damaged site
        doors -= site.retired_doors() if site else set()
    return doors


def _keep_state(site: Site, arguments: argparse.Namespace, order: Order, locks: bool) -> bool:
    """Put the lockdown, or its end, on the roster. Returns False if a door may stay shut."""
    actor, lockdown = actor_of(arguments), order.id if locks else None
    try:
        site.set_lockdown(lockdown, actor)
        if not listed_doors(site):  # no roster goes out, and so none has locked a door down
            return True
        # Over a link of its own, so that the doors' replies wait on the first.
        with connected(broker_settings(site, arguments.broker)) as broker:
            wait_s = 0 if locks else arguments.wait
            show_taken_in(report := sync(site, broker, actor, wait_s))
            if site.lockdown() != lockdown:  # it has taken in another copy's
                site.set_lockdown(lockdown, actor)
                show_taken_in(report := sync(site, broker, actor, wait_s))
    except ShadegateError as error:
        log.error("%s", error)
        log.error("this is NOT ON THE ROSTER that doors fetch, so no offline door will get it")
        return locks
    if locks:
        log.info("the site is locked down; a door that is offline follows when it returns")
    elif pending := [result.door for result in report.doors if not result.applied]:
        log.error("these doors have yet to fetch the roster that ends it: %s", ", ".join(pending))
        return False
    return True


def _show(outcome: Outcome) -> bool:
    story = "done" if outcome.ok else f"NOT DONE, {outcome.reason}: {outcome.detail}"
    readable = plain(f"{outcome.door}: {story}")
    print(readable if sys.stdout.isatty() else json_line(outcome._asdict()), flush=True)
    return outcome.ok
