"""Which doors a broker knows, from the messages that it retains."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from shadegate.errors import ShadegateError
from shadegate.link.messages import State
from shadegate_host.site.broker import Broker, Message
from shadegate_host.site.inventory import load_inventory
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)

# MQTT marks no end to the retained messages. Mosquitto sends them before it answers two more
# subscriptions (see Broker.retained), and for other brokers a pause has to stand for the end.
QUIET_S = 0.1
MAX_MESSAGE_BYTES = 64 * 1024
NO_DOORS = "no door was found; check the broker's address, mqtt.prefix and the ACL"

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass
class Presence:
    online: bool = False
    state: State | None = None

    def hear(self, message: Message) -> bool:
        """Whether it is a door's availability or state."""
        if message.leaf == "availability":
            self.online = message.payload == b"online"
            return bool(message.payload)
        state = parse(State, message.payload) if message.leaf == "state" else None
        self.state = state or self.state
        return state is not None

    @property
    def may_admit(self) -> bool:
        """As far as the broker can tell."""
        return self.online and not (self.state and self.state.lockdown)


def roll_call(broker: Broker) -> dict[str, Presence]:
    """Call it before subscribing to anything else: it passes over other messages."""
    doors: dict[str, Presence] = {}
    broker.subscribe("availability", "state")
    for _ in range(2):
        broker.subscribe("reply")
    end_s = time.monotonic() + QUIET_S
    while (left_s := end_s - time.monotonic()) > 0:
        for message in broker.messages(left_s):
            if message.retained:
                end_s = time.monotonic() + QUIET_S
            presence = doors.get(message.door, Presence())
            if presence.hear(message):
                doors[message.door] = presence
    return dict(sorted(doors.items()))


def listed_doors(site: Site | None) -> set[str]:
    """A broker that restarts forgets the doors that are away; the site's inventory does not."""
    try:
        return set(load_inventory(site.folder).doors) if site else set()
    except ShadegateError as error:  # a typo there must not hold up a lockdown
        log.warning("%s; going on with the doors that the broker knows", error)
        return set()


def parse(model: type[_Model], payload: bytes) -> _Model | None:
    """None if it is not such a message. Keys that a later release adds are passed over."""
    if len(payload) <= MAX_MESSAGE_BYTES:
        with suppress(ValidationError):
            return model.model_validate_json(payload, extra="ignore")
    return None
