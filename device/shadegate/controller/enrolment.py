"""Live enrolment: for a minute after a signed order, the next new face or card goes to the site."""

from contextlib import suppress
from typing import Literal, NamedTuple

from pydantic import ValidationError

from shadegate.access.roster import Person, pack_template
from shadegate.access.time_trust import Moment
from shadegate.arrays import Floats
from shadegate.controller.actions import Action, Commit, Continuation, SendEnrolment
from shadegate.link.commands import ENROL_WINDOW_S, Command
from shadegate.link.sealing import LiveCard, LiveTemplate, SecretKey, enrolment_purpose
from shadegate.store.records import event_at


class _Window(NamedTuple):
    order: Command
    opened_mono_s: float


class LiveEnrolment:
    """The door keeps nothing, and admits nobody by this: only a later roster can."""

    def __init__(self, key: SecretKey | None, model_id: str | None, has_reader: bool) -> None:
        """`model_id` is the embedder's, at a door with a camera."""
        self._key, self._model_id, self._has_reader = key, model_id, has_reader
        self._window: _Window | None = None

    def is_equipped_for(self, order: Command) -> bool:
        return bool(self._key and (self._model_id if order.action == "enrol" else self._has_reader))

    def open(self, order: Command, now: Moment) -> None:
        self._window = _Window(order, now.mono_s)

    def awaits(self, now: Moment) -> Literal["face", "card"] | None:
        window = self._window
        if not window or now.mono_s - window.opened_mono_s > ENROL_WINDOW_S:
            return None
        return "face" if window.order.action == "enrol" else "card"

    def is_wrong_face(self, matched: Person | None, now: Moment) -> bool:
        """Whether the order says that this person's enrolled face is somebody else's."""
        if not (self._window and matched and self.awaits(now)):
            return False
        order = self._window.order
        return bool(order.wrong_face) and matched.pseudonym == order.pseudonym

    def takes_face(self, resembles: Person | None, captured_mono_s: float, now: Moment) -> bool:
        """Colleagues who come by meanwhile pass as usual."""
        if not self._window or self.awaits(now) != "face":
            return False
        order, opened_mono_s = self._window
        is_colleague = resembles is not None and resembles.pseudonym != order.pseudonym
        return captured_mono_s >= opened_mono_s and not is_colleague

    def takes_card(self, card: str, now: Moment) -> bool:
        with suppress(ValidationError):  # no roster could hold it
            return self.awaits(now) == "card" and bool(LiveCard(card=card))
        return False

    def take_face(self, embedding: Floats, then: Continuation, now: Moment) -> list[Action]:
        assert self._model_id
        parcel = LiveTemplate(model=self._model_id, template=pack_template(embedding))
        return self._send(parcel, then, now)

    def take_card(self, card: str, then: Continuation, now: Moment) -> list[Action]:
        return self._send(LiveCard(card=card), then, now)

    def _send(
        self, parcel: LiveTemplate | LiveCard, then: Continuation, now: Moment
    ) -> list[Action]:
        """It is journalled before it leaves, and it ends the window."""
        assert self._window and self._key
        order, self._window = self._window.order, None
        sealed = self._key.seal(enrolment_purpose(order.id), parcel.model_dump_json().encode())

        def send_once_written(written: bool, now: Moment) -> list[Action]:
            return [SendEnrolment(sealed), *then(True, now)] if written else then(False, now)

        record = event_at(now, "enrolment", id=order.id, pseudonym=order.pseudonym)
        return [Commit(record, send_once_written)]
