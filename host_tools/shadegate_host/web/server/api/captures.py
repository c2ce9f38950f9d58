"""Taking a face from a photo, or a face or a card at a door, to give to someone afterwards."""

import asyncio
from functools import cache
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Literal

from fastapi import Request
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from shadegate.access.roster import new_pseudonym
from shadegate.link.commands import ENROL_WINDOW_S
from shadegate_host.photos.files import MAX_PHOTO_BYTES
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.broker import connected
from shadegate_host.site.enrolment.at_door import DoorEnrolment
from shadegate_host.site.enrolment.photos import sample_of
from shadegate_host.site.enrolment.request import Sample
from shadegate_host.web.server.api.bodies import Body, DoorText, Label
from shadegate_host.web.server.api.doors import ANSWER_S, require_reachable
from shadegate_host.web.server.api.lookup import find_person
from shadegate_host.web.server.guard import Caller, guarded_routes, needs
from shadegate_host.web.server.services import Capture

if TYPE_CHECKING:
    from shadegate_host.photos.portraits import PortraitReader

routes = guarded_routes("People")

IN_MEMORY_BYTES = 8 * 2**20  # of each photo that waits its turn

_PICTURE = {"schema": {"type": "string", "format": "binary"}}
_PHOTO_BODY = {
    "required": True,
    "description": "The file itself, not a form: JPEG, PNG, HEIC, WebP, AVIF, TIFF, BMP or GIF",
    "content": {"application/octet-stream": _PICTURE, "image/*": _PICTURE},
}


class AtDoor(Body):
    door: DoorText
    take: Literal["face", "card"]
    person: Label | None = Field(default=None, description="Their id, unless they are new")
    replace_face: bool = Field(default=False, description="Their face on record is someone else's")


class Captured(BaseModel):
    capture: str = Field(description="For a person's `captures`, by this account, within 30 min")
    kind: Literal["face", "card"]


@routes.post(
    "/captures/photo",
    status_code=201,
    openapi_extra=needs("reception", MAX_PHOTO_BYTES, requestBody=_PHOTO_BODY),
)
async def capture_face_from_photo(request: Request, call: Caller) -> Captured:
    """The first step of giving someone a face. The photo is not kept, only its template. One
    without exactly one usable face is refused, with a `reason` such as `no_face` or `blurred`."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "the body is a form; send the photo itself: --data-binary @FILE")
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as photo:
        async for chunk in request.stream():
            photo.write(chunk)
        sample = await asyncio.wrap_future(call.services.photos.submit(_sample, photo))
    capture_id = call.services.captures.put(call.identity.name, Capture(sample))
    return Captured(capture=capture_id, kind="face")


@routes.post("/captures/door", status_code=201, openapi_extra=needs("reception"))
def capture_at_door(body: AtDoor, call: Caller) -> Captured:
    """Waits up to a minute for a live face, or for a card that nobody holds; else answers 408.
    The door takes whoever comes, so see that it was the right person before using the capture."""
    require_reachable(call, body.door)
    person = find_person(call, body.person) if body.person else None
    if person and not person.visitor:
        call.require("manager")
    pseudonym = person.pseudonym if person else new_pseudonym()
    with connected(call.services.link_settings()) as broker:
        door = DoorEnrolment(call.site, broker, body.door, call.actor, ANSWER_S)
        card = door.take_card(pseudonym) if body.take == "card" else None
        sample = door.take_face(pseudonym, body.replace_face) if body.take == "face" else None
    if not (card or sample):
        raise HTTPException(408, f"no new {body.take} came in {ENROL_WINDOW_S} s; try again")
    capture_id = call.services.captures.put(call.identity.name, Capture(sample, card, pseudonym))
    return Captured(capture=capture_id, kind=body.take)


def _sample(photo: IO[bytes]) -> Sample:
    photo.seek(0)
    try:
        return sample_of(photo.read(), _reader())
    except RefusedError as refusal:
        raise RefusedError(refusal.reason, f"the photo {refusal}") from None


@cache
def _reader() -> "PortraitReader":
    from shadegate_host.photos.portraits import PortraitReader  # the models load on first use

    return PortraitReader()
