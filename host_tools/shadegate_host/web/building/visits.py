"""Sends the demonstration's visitors to its doors."""

import threading
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from shadegate_host.demo.cast import Casting, public_portraits
from shadegate_host.demo.door import EMPTY_DOORSTEP_S
from shadegate_host.site.audit import search
from shadegate_host.site.lookup import NotFoundError
from shadegate_host.virtual.conditions import Placed
from shadegate_host.web.building.doors import SiteDoor
from shadegate_host.web.building.staff import VISITORS, Visitor
from shadegate_host.web.server.api.bodies import Body
from shadegate_host.web.server.api.doors import require_reachable
from shadegate_host.web.server.api.events import Event, described
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs

LONGEST_STAY_S, LOOK_EVERY_S = 30.0, 0.05
_ENDINGS = *search.ADMITTED, *search.REFUSED, "enrolment"


class Offered(BaseModel):
    id: str
    name: str
    story: str


class Demonstration(BaseModel):
    doors: list[str]
    visitors: list[Offered]


class Visit(Body):
    visitor: str
    door: str


def visit_routes(doors: Mapping[str, SiteDoor], model_folder: Path) -> APIRouter:
    routes, staging = guarded_routes("Demonstration"), threading.Lock()
    casting, portraits = Casting(model_folder), public_portraits()
    doorsteps = {name: threading.Lock() for name in doors}
    left_s = dict.fromkeys(doors, 0.0)

    @cache
    def staged(door: str, visitor: Visitor) -> Placed:
        with staging:
            return doors[door].pi.prepare(casting.stage(portraits[visitor.portrait], visitor.shown))

    @routes.get("/demonstration", openapi_extra=needs("viewer"))
    def list_demonstration_visitors() -> Demonstration:
        """Whom one can send, and where."""
        offered = [Offered(id=key, name=x.name, story=x.story) for key, x in VISITORS.items()]
        return Demonstration(doors=list(doors), visitors=offered)

    @routes.post("/demonstration/visits", openapi_extra=needs("reception"))
    def send_visitor(body: Visit, call: Caller) -> Event:
        """They step up to the door, and leave once it has decided."""
        if body.visitor not in VISITORS or body.door not in doors:
            raise NotFoundError("the demonstration has no such visitor or door")
        visitor, pi = VISITORS[body.visitor], doors[body.door].pi
        require_reachable(call, body.door)
        with doorsteps[body.door]:
            if card := visitor.card:
                return _outcome(call, body.door, lambda: pi.card_reader.present(card))
            placed = staged(body.door, visitor)
            time.sleep(max(left_s[body.door] + EMPTY_DOORSTEP_S - time.monotonic(), 0))
            try:
                return _outcome(call, body.door, lambda: pi.show(placed))
            finally:
                pi.show()
                left_s[body.door] = time.monotonic()

    return routes


def _outcome(call: Call, door: str, arrive: Callable[[], object]) -> Event:
    wanted, end_s = search.Filter(doors=[door], kinds=_ENDINGS), time.monotonic() + LONGEST_STAY_S
    with call.services.archive() as archive:
        last_id, seen = search.newest_id(archive), []
        arrive()
        while time.monotonic() < end_s and not call.services.stopping.wait(LOOK_EVERY_S):
            seen = [x for x in search.page(archive, wanted, limit=1).events if x.id > last_id]
            if seen and seen[0].record.get("reason") != "unsure":  # then the door looks again
                break
    if not seen:
        raise HTTPException(504, f"{door} did not decide in {LONGEST_STAY_S:g} s; try again")
    return described(call, seen)[0]
