"""The door's MQTT connection. One thread owns the client, and replaces it after any fault."""

import json
import logging
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo, error_string
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from shadegate.errors import ShadegateError
from shadegate.link.audit_feed import AuditFeed
from shadegate.link.discovery import Discovery
from shadegate.link.messages import Decision, Reply, State, TopicName, Topics
from shadegate.link.outbox import DECISION_LIFE_S, Outbox
from shadegate.link.sealing import ALL_DOORS
from shadegate.link.settings import MqttSettings

log = logging.getLogger(__name__)

FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 4.0
FAREWELL_S = 1.0

OnCommand = Callable[[bytes, bool], Reply | None]
OnRoster = Callable[[bytes], None]


class Link:
    def __init__(
        self,
        settings: MqttSettings,
        topics: Topics,
        discovery: Discovery | None,
        journal_file: Path,
        outbox: Outbox,
        on_command: OnCommand,
        on_roster: OnRoster | None = None,
    ) -> None:
        self._settings, self._topics = settings, topics
        self._session = partial(
            Session,
            topics=topics,
            discovery=discovery,
            journal_file=journal_file,
            outbox=outbox,
            on_command=on_command,
            on_roster=on_roster,
        )
        self._complaint = ""
        self.is_online = False

    def run(self, stop: threading.Event) -> None:
        retry_s = FIRST_RETRY_S
        while not stop.is_set():
            began_s = time.monotonic()
            try:
                self._connect_and_serve(stop)
            except Exception as error:  # whatever it was, a callback's included, start afresh
                self.is_online = False
                self._complain(error)
            lasted = time.monotonic() - began_s > LONGEST_RETRY_S
            retry_s = FIRST_RETRY_S if lasted else min(2 * retry_s, LONGEST_RETRY_S)
            stop.wait(retry_s)

    def _connect_and_serve(self, stop: threading.Event) -> None:
        # A new client each time: an old one would deliver whatever it had queued, however late.
        client, settings = self._new_client(), self._settings
        client.connect(settings.host, settings.port_in_use, settings.keepalive_s)
        connection: Any = client.socket()
        with connection, closing(self._session(client)) as session:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            session.begin()
            log.info("connected to the broker at %s:%d", settings.host, settings.port_in_use)
            self._complaint, self.is_online = "", True
            while not stop.is_set():
                session.step()
            session.end()

    def _new_client(self) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, self._topics.device_id)
        client.max_inflight_messages = 0  # the audit feed keeps its own window
        client.username_pw_set(self._settings.username, self._settings.password())
        client.will_set(self._topics["availability"], "offline", qos=1, retain=True)
        if self._settings.tls:
            client.tls_set_context(self._settings.tls.context())
        return client

    def _complain(self, error: Exception) -> None:
        if str(error) == self._complaint:
            return
        self._complaint, settings = str(error), self._settings
        advice = ""
        if isinstance(error, ssl.SSLError):
            now = datetime.now(UTC).isoformat(timespec="seconds")
            advice = f"; check mqtt.tls, and this door's clock, which reads {now}"
        log.warning(
            "no link to the broker at %s:%d (%s)%s; the door works on and keeps trying",
            *(settings.host, settings.port_in_use, error, advice),
            exc_info=not isinstance(error, OSError | ShadegateError),
        )


class Session:
    """One connection, from its greeting to its loss."""

    def __init__(
        self,
        client: Client,
        topics: Topics,
        discovery: Discovery | None,
        journal_file: Path,
        outbox: Outbox,
        on_command: OnCommand,
        on_roster: OnRoster | None,
    ) -> None:
        self._client, self._topics, self._discovery = client, topics, discovery
        self._outbox, self._on_command = outbox, on_command
        self._on_roster, self._roster_topic = on_roster, Topics(topics.prefix, ALL_DOORS)["roster"]
        self._publish = partial(_publish, client, topics)
        self._feed = partial(AuditFeed, journal_file, publish=partial(self._publish, "audit"))
        self._audit = self._feed(outbox.audit)
        self._sent_state: State | None = None
        self._held: deque[tuple[MQTTMessageInfo, float, Decision]] = deque()
        # Callbacks only take note, since paho calls them with its own locks held. None refers to
        # this session: a cycle would keep a lost client's sockets open until a collection.
        inbox: deque[MQTTMessage] = deque()
        subscriptions: list[ReasonCode] = []
        client.on_connect = _check_welcome
        client.on_message = lambda _client, _data, message: inbox.append(message)
        client.on_subscribe = lambda _client, _data, _id, codes, _more: subscriptions.extend(codes)
        self._inbox, self._subscriptions = inbox, subscriptions

    def begin(self) -> None:
        while not self._client.is_connected():
            self._exchange()
        wanted = [self._topics["command"]]
        if self._on_roster:
            wanted.append(self._roster_topic)
        if self._discovery:
            wanted.append(self._discovery.birth_topic)
        self._client.subscribe([(topic, 1) for topic in wanted])
        while not self._subscriptions:  # `online` promises that a command will be heard
            self._exchange()
        for topic, answer in zip(wanted, self._subscriptions, strict=False):
            if answer.is_failure:
                log.error("the broker's ACL keeps this door from reading %s", topic)
        self._announce()
        self._publish("availability", "online", retain=True)

    def step(self) -> None:
        self._send()
        self._exchange()
        while self._inbox:
            self._receive(self._inbox.popleft())

    def end(self) -> None:
        self._send()
        farewell = self._publish("availability", "offline", retain=True)
        deadline_s = time.monotonic() + FAREWELL_S
        while not farewell.is_published() and time.monotonic() < deadline_s:
            self._exchange()
        self._send()
        self._client.disconnect()

    def close(self) -> None:
        self._audit.close()

    def _exchange(self) -> None:
        self._outbox.wakeup.wait(self._client)
        if failure := self._client.loop(0):
            raise ConnectionError(error_string(failure).rstrip("."))

    def _receive(self, message: MQTTMessage) -> None:
        if message.topic == self._topics["command"]:
            if reply := self._on_command(bytes(message.payload), message.retain):
                self._publish("reply", reply.model_dump_json())
        elif message.topic == self._roster_topic:
            if self._on_roster and message.payload:
                self._on_roster(bytes(message.payload))
        elif message.payload == b"online" and not message.retain:
            self._announce()

    def _announce(self) -> None:
        if self._discovery:
            payload = json.dumps(self._discovery.payload)
            self._client.publish(self._discovery.topic, payload, qos=1, retain=True)
        self._sent_state = None

    def _send(self) -> None:
        outbox = self._outbox
        if (state := outbox.state) is None:
            return
        if state != self._sent_state or outbox.decisions:
            self._sent_state = state
            receipt = self._publish("state", state.model_dump_json(), retain=True)
            while outbox.decisions:
                self._held.append((receipt, *outbox.decisions.popleft()))
        self._release_decisions()
        while outbox.alarms:
            self._publish("alarm", outbox.alarms.popleft().model_dump_json())
        while outbox.parcels:
            self._publish(*outbox.parcels.popleft())
        if self._audit.cursor is not outbox.audit:  # the journal was opened afresh
            self._audit.close()
            self._audit = self._feed(outbox.audit)
        if self._audit.pump(state.seq):
            outbox.wakeup.wake()

    def _release_decisions(self) -> None:
        """A decision waits for the broker's answer to a message that was sent after it was made.

        A link that has gone silent looks connected, and would deliver it whenever it recovered.
        """
        while self._held and self._held[0][0].is_published():
            _, made_s, decision = self._held.popleft()
            if time.monotonic() - made_s <= DECISION_LIFE_S:
                # QoS 0, so that no broker keeps it for a subscriber who is away.
                self._client.publish(self._topics["decision"], decision.model_dump_json())


def _publish(
    client: Client, topics: Topics, leaf: TopicName, payload: str | bytes, retain: bool = False
) -> MQTTMessageInfo:
    receipt = client.publish(topics[leaf], payload, qos=1, retain=retain)
    if receipt.rc > 0:
        raise ConnectionError(error_string(receipt.rc).rstrip("."))
    return receipt


def _check_welcome(_client: Any, _data: Any, _flags: Any, code: ReasonCode, _: Any) -> None:
    if code.is_failure:
        raise ConnectionRefusedError(f"{code}; check mqtt.username, the password and certificate")
