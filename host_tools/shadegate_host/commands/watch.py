"""`shadegate-host watch`: live events from all doors."""

import argparse
import logging
import math
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from zoneinfo import ZoneInfo

from shadegate.link.settings import MqttSettings
from shadegate_host.commands.options import add_broker_arguments, add_door_argument, site_of
from shadegate_host.site.audit.feed import Feed
from shadegate_host.site.broker import BrokerError, Message, broker_settings, connected
from shadegate_host.site.wording import json_line, line

log = logging.getLogger(__name__)

RETRY_S = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_broker_arguments(parser)
    add_door_argument(parser)
    parser.add_argument("--json", action="store_true", help="JSON Lines, even on a terminal")


def run(arguments: argparse.Namespace) -> int:
    site = site_of(arguments)
    feed, zone = Feed(site), ZoneInfo(site.rules().time_zone if site else "UTC")
    as_json = arguments.json or not sys.stdout.isatty()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):  # the usual way to stop
        for message in _messages(broker_settings(site, arguments.broker), arguments.door):
            news = feed.read(message)
            if news and as_json:
                shown = {"door": message.door, "topic": message.leaf, "payload": news.payload}
                print(json_line(shown), flush=True)
            elif news and news.story:
                print(line(news.time.astimezone(zone), message.door, news.story), flush=True)
    return 0


def _messages(settings: MqttSettings, doors: Sequence[str]) -> Iterator[Message]:
    """For ever. Only a first connection that fails is an error."""
    linked: bool | None = None
    while True:
        try:
            with connected(settings) as broker:
                for door in set(doors) or "+":
                    broker.subscribe(
                        "availability", "state", "decision", "alarm", "audit", door=door
                    )
                log.info("watching %s:%d", settings.host, settings.port_in_use)
                linked = True
                yield from broker.messages(math.inf)
        except BrokerError as error:
            if linked is None:
                raise
            if linked:
                log.warning("%s; trying until it is back", error)
            linked = False
            time.sleep(RETRY_S)
