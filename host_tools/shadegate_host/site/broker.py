"""How a host command reaches the site's broker, and through it the doors."""

import secrets
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, error_string
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import TypeAdapter, ValidationError

from shadegate.errors import ShadegateError, describe_invalid
from shadegate.link.messages import TopicName, Topics
from shadegate.link.settings import MqttSettings
from shadegate.strict import DoorName
from shadegate_host.site.service import SETTINGS_NAME, Site

ANSWER_S = 10.0
POLL_S = 0.5
SAVE_AFTER_CHANGES = 1000

_DOOR_NAME = TypeAdapter(DoorName).validator


class BrokerError(ShadegateError):
    pass


class Message(NamedTuple):
    door: str
    leaf: str
    payload: bytes
    retained: bool


def broker_settings(site: Site | None, broker: tuple[str, int] | None) -> MqttSettings:
    """`broker` replaces only the address: the site's TLS and password still apply."""
    settings = site.settings.mqtt if site else None
    if broker:
        try:
            where = {"host": broker[0], "port": broker[1]}
            return MqttSettings.model_validate(dict(settings or {}) | where)
        except ValidationError as error:
            problem = describe_invalid(error)
            raise ShadegateError(f"{problem}, in the site's {SETTINGS_NAME}") from error
    if not settings:
        raise ShadegateError(
            "no broker is named; give --broker HOST:PORT, "
            f"or --site DIR with an [mqtt] table in its {SETTINGS_NAME}"
        )
    return settings


class Broker:
    """A connection that moves only while one of its methods runs: there is no thread."""

    def __init__(self, settings: MqttSettings) -> None:
        self._settings = settings
        self._inbox: deque[Message] = deque()
        self._answers: deque[list[ReasonCode]] = deque()
        client = Client(CallbackAPIVersion.VERSION2, f"shadegate-host-{secrets.token_hex(4)}")
        client.max_inflight_messages = 0
        client.username_pw_set(settings.username, settings.password())
        if settings.tls:
            client.tls_set_context(settings.tls.context())
        client.on_connect = lambda _client, _data, _flags, code, _: self._answers.append([code])
        client.on_subscribe = lambda _client, _data, _id, codes, _: self._answers.append(codes)
        client.on_message = self._keep
        self._client = client

    def connect(self) -> None:
        settings = self._settings
        try:
            self._client.connect(settings.host, settings.port_in_use, settings.keepalive_s)
        except ssl.SSLError as error:
            raise self._failure(error, "check mqtt.tls and this computer's clock") from error
        except (OSError, UnicodeError) as error:
            raise self._failure(error, "check its address, and that it is running") from error
        connection: Any = self._client.socket()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._require_consent("check mqtt.username, the password and the certificate")

    def close(self) -> None:
        connection = self._client.socket()
        self._client.disconnect()
        if connection:
            connection.close()

    def subscribe(self, *leaves: TopicName, door: str = "+") -> None:
        # QoS 1 would add nothing to a session that is never resumed, and would be slower.
        topics = Topics(self._settings.prefix, door)
        self._client.subscribe([(topics[leaf], 0) for leaf in leaves])
        self._require_consent(f"let its ACL give this user {topics[leaves[0]]}")

    def publish(
        self, door: str, leaf: TopicName, payload: str | bytes, retain: bool = False
    ) -> None:
        """Returns once the broker has it. An ACL may still drop it: only a reply is proof."""
        self._publish(Topics(self._settings.prefix, door)[leaf], payload, retain)

    def _publish(self, topic: str, payload: str | bytes, retain: bool) -> None:
        receipt = self._client.publish(topic, payload, qos=1, retain=retain)
        self._await(lambda: receipt.rc == 0 and receipt.is_published())

    def retained(self, *wanted: tuple[TopicName, str]) -> list[Message]:
        """Subscribes to these topics of these doors, and returns what the broker has kept there."""
        for leaf, door in wanted:
            self.subscribe(leaf, door=door)
        # While a large roster fills the socket, Mosquitto keeps other retained messages back until
        # the next subscription. So only its answer to a second one comes after them all.
        for _ in range(2):
            self.subscribe("roster_copy")
        return list(self.messages(0))

    def forget(self, door: str) -> None:
        """Clears what the broker retains of a door, and so its device in Home Assistant."""
        for leaf in "availability", "state":
            self.publish(door, leaf, b"", retain=True)
        device = Topics(self._settings.prefix, door).device_id
        self._publish(f"{self._settings.home_assistant_prefix}/device/{device}/config", b"", True)

    def provoke_save(self) -> None:
        """Has a Mosquitto that `certificates` configured write its retained messages to disk.

        It saves after so many changes, and counts each request to unsubscribe as one.
        """
        for _ in range(SAVE_AFTER_CHANGES):
            self._client.unsubscribe(f"{self._settings.prefix}/nothing")
        for _ in range(2):  # the save is over by the time that the second is answered
            self.subscribe("roster_copy")

    def messages(self, duration_s: float) -> Iterator[Message]:
        """Those not yet taken, then whatever comes in that time. Leaving early loses none."""
        end_s = time.monotonic() + duration_s
        while True:
            while self._inbox:
                yield self._inbox.popleft()
            if (left_s := end_s - time.monotonic()) <= 0:
                return
            self._exchange(min(left_s, POLL_S))

    def _keep(self, _client: Any, _data: Any, message: MQTTMessage) -> None:
        door, _, leaf = message.topic[len(self._settings.prefix) + 1 :].partition("/")
        if _DOOR_NAME.isinstance_python(door):
            self._inbox.append(Message(door, leaf, bytes(message.payload), message.retain))

    def _require_consent(self, remedy: str) -> None:
        self._await(lambda: bool(self._answers))
        for code in self._answers.popleft():
            if code.is_failure:
                raise self._failure(f"it answered: {code}", remedy)

    def _await(self, done: Callable[[], bool]) -> None:
        end_s = time.monotonic() + ANSWER_S
        while not done():
            if time.monotonic() > end_s:
                raise self._failure("no answer", "check its port, and whether it needs mqtt.tls")
            self._exchange(POLL_S)

    def _exchange(self, timeout_s: float) -> None:
        # A refusal also ends the connection, and says more than that does.
        if (failure := self._client.loop(timeout_s)) and not self._answers:
            remedy = "check that it is running, and that mqtt.tls is what it expects"
            raise self._failure(error_string(failure).rstrip("."), remedy)

    def _failure(self, cause: object, remedy: str) -> BrokerError:
        where = f"{self._settings.host}:{self._settings.port_in_use}"
        return BrokerError(f"no link to the broker at {where} ({cause}); {remedy}")


@contextmanager
def connected(settings: MqttSettings) -> Iterator[Broker]:
    broker = Broker(settings)
    try:
        broker.connect()
        yield broker
    finally:
        broker.close()
