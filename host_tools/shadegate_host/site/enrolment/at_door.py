"""Has a door take the face or the card of whoever steps up to it next."""

import logging
import secrets
from base64 import b64decode
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import BaseModel

from shadegate.errors import ShadegateError
from shadegate.link.commands import ENROL_WINDOW_S, Action, new_command
from shadegate.link.messages import Decision, Reply
from shadegate.link.sealing import LiveCard, LiveTemplate, enrolment_purpose
from shadegate_host.site.broker import Broker
from shadegate_host.site.doors import parse
from shadegate_host.site.enrolment.photos import embedder_id
from shadegate_host.site.enrolment.request import Sample
from shadegate_host.site.history import Actor
from shadegate_host.site.person import LIVE, Face
from shadegate_host.site.service import Site
from shadegate_host.site.wording import plain

log = logging.getLogger(__name__)

GRACE_S = 3  # for what is taken at the window's last moment

_Parcel = TypeVar("_Parcel", bound=BaseModel)


class DoorEnrolment:
    """Each call waits for up to a minute, and returns None if nothing came."""

    def __init__(self, site: Site, broker: Broker, door: str, actor: Actor, wait_s: float) -> None:
        self._broker, self._door, self._actor, self._wait_s = broker, door, actor, wait_s
        self._key, self._signing_key = site.door_keys([door])[door], site.signing_key()
        broker.subscribe("reply", "decision", "enrolment", door=door)

    def take_face(self, pseudonym: str, wrong_face: bool = False) -> Sample | None:
        order_id = self._open_window("enrol", pseudonym=pseudonym, wrong_face=wrong_face or None)
        log.info("they have %d s to step up to %s, alone", ENROL_WINDOW_S, self._door)
        if not (parcel := self._await(order_id, LiveTemplate)):
            return None
        if parcel.model != embedder_id():
            raise ShadegateError(f"the door runs the model {parcel.model!r}; deploy it again")
        face = Face(parcel.model, f"{LIVE}-{secrets.token_hex(6)}")
        return Sample(face, b64decode(parcel.template))

    def take_card(self, pseudonym: str) -> str | None:
        order_id = self._open_window("enrol_card", pseudonym=pseudonym)
        log.info("present the card at %s within %d s", self._door, ENROL_WINDOW_S)
        parcel = self._await(order_id, LiveCard)
        return parcel.card if parcel else None

    def _open_window(self, action: Action, **details: Any) -> str:
        door, by = self._door, plain(self._actor.name)[:128]
        order = new_command(action, door, datetime.now(UTC), by=by, **details)
        self._broker.publish(door, "command", order.signed_by(self._signing_key).payload())
        for _, topic, payload, _ in self._broker.messages(self._wait_s):
            if topic == "reply" and (reply := parse(Reply, payload)) and reply.id == order.id:
                if reply.ok:
                    return order.id
                if reply.reason == "malformed":
                    raise ShadegateError(f"{door} runs an earlier release; deploy it again")
                raise ShadegateError(plain(f"{door} refused ({reply.reason}): {reply.detail}"))
        raise ShadegateError(f"{door} did not answer in {self._wait_s} s; check that it is online")

    def _await(self, order_id: str, kind: type[_Parcel]) -> _Parcel | None:
        for _, topic, payload, _ in self._broker.messages(ENROL_WINDOW_S + GRACE_S):
            if topic == "decision" and (seen := parse(Decision, payload)):
                told = f"at the door: {seen.advice or seen.reason}"
                log.info("%s", plain(told.replace("_", " ")))
            elif topic == "enrolment":
                if parcel := parse(
                    kind, self._key.open(enrolment_purpose(order_id), payload) or b""
                ):
                    return parcel
                log.warning("an answer does not open with this door's key, and is passed over")
        return None
