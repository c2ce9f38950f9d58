"""A message to the broker and back. Under MQTT 3.1.1 an ACL acknowledges what it drops."""

import secrets
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack

from paho.mqtt.client import Client, error_string
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from shadegate.doctor.findings import Finding
from shadegate.errors import ShadegateError
from shadegate.link.messages import Topics
from shadegate.link.settings import MqttSettings

PATIENCE_S = 5.0
_ACL_REMEDY = "let this door read and write PREFIX/DOOR/doctor, and check the rest of its ACL"


def check_broker(settings: MqttSettings | None, door: str) -> Finding:
    if settings is None:
        return Finding("broker", "skipped", "there is no [mqtt] table")
    try:
        with ExitStack() as stack:
            return _round_trip(settings, Topics(settings.prefix, door), stack)
    except ShadegateError as error:
        return Finding("broker", "fail", "its credentials cannot be loaded", private=str(error))
    except (OSError, UnicodeError) as error:  # the second, from a host name with an empty label
        remedy = "check mqtt.host, mqtt.port and the network"
        if isinstance(error, ssl.SSLError):
            remedy = "check mqtt.tls, that the certificate names mqtt.host, and this door's clock"
        private = f"{settings.host}:{settings.port_in_use}: {error}"
        summary = f"there is no connection ({type(error).__name__})"
        return Finding("broker", "fail", summary, remedy, private=private)


def _round_trip(settings: MqttSettings, topics: Topics, stack: ExitStack) -> Finding:
    topic, token = f"{topics.prefix}/{topics.door}/doctor", secrets.token_hex().encode()
    # No will, and not the door's own id: this connection says nothing of the door's state.
    client = Client(CallbackAPIVersion.VERSION2, f"{topics.device_id}_doctor")
    client.username_pw_set(settings.username, settings.password())
    if settings.tls:
        client.tls_set_context(settings.tls.context())
    answers: list[ReasonCode] = []
    heard: list[bytes] = []
    client.on_connect = lambda _client, _data, _flags, code, _more: answers.append(code)
    client.on_subscribe = lambda _client, _data, _id, codes, _more: answers.extend(codes)
    client.on_message = lambda _client, _data, message: heard.append(bytes(message.payload))
    client.connect(settings.host, settings.port_in_use, settings.keepalive_s)
    stack.callback(client.disconnect)
    if not _wait_until(client, lambda: bool(answers)):
        raise TimeoutError("it does not answer")
    if answers[0].is_failure:
        remedy = "check mqtt.username, the password and the certificate"
        return Finding("broker", "fail", f"it refuses this door ({answers[0]})", remedy)
    client.subscribe(topic, qos=1)
    if not _wait_until(client, lambda: len(answers) > 1) or answers[1].is_failure:
        return Finding("broker", "fail", "it refuses a subscription", _ACL_REMEDY, private=topic)
    sent_s = time.monotonic()
    client.publish(topic, token, qos=1)
    if not _wait_until(client, lambda: token in heard):
        summary = "it took a message and never delivered it, as an ACL does"
        return Finding("broker", "fail", summary, _ACL_REMEDY, private=topic)
    took_ms = round(1e3 * (time.monotonic() - sent_s), 1)
    summary = f"a message came back in {took_ms} ms, {'over' if settings.tls else 'without'} TLS"
    return Finding("broker", "pass", summary, measured={"round_trip_ms": took_ms})


def _wait_until(client: Client, condition: Callable[[], bool]) -> bool:
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition() and time.monotonic() < deadline_s:
        if (failure := client.loop(0.1)) and not condition():
            raise ConnectionError(error_string(failure))
    return condition()
