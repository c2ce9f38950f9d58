"""How the doors stand, and orders to them."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from fastapi import Path
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from shadegate.errors import ShadegateError
from shadegate.link.commands import LOOSENING, MAX_HOLD_S, Action
from shadegate.link.messages import State
from shadegate_host.site.broker import connected
from shadegate_host.site.lookup import NotFoundError
from shadegate_host.site.orders import Order, Outcome
from shadegate_host.site.wording import plain
from shadegate_host.web.server.api.bodies import Body, Saved
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs
from shadegate_host.web.server.monitor import Currency, DoorView, Link
from shadegate_host.web.server.wording import KEPT_LOCKED, sentence, tell_problem, tell_state

routes = guarded_routes("Doors")

ANSWER_S = 5.0

DoorName = Annotated[str, Path(description="The door's name")]


class Door(BaseModel):
    name: str
    link: Link = Field(description="`unknown` while the server has no link to the broker")
    since: datetime | None = Field(description="When it last went online or offline")
    roster: Currency = Field(description="Whether it has the site's latest changes")
    summary: str = Field(description="Such as Locked, Held open or Offline")
    note: str | None = Field(description="Why it is locked in its opening hours")
    needs_attention: bool
    problems: list[str]
    state: State | None = Field(description="The last that it sent, which is stale unless online")


class DoorList(BaseModel):
    doors: list[Door]


class HoldOpen(Body):
    for_s: int = Field(ge=1, le=MAX_HOLD_S, description="For how many seconds")


class DoorAnswer(BaseModel):
    door: str
    ok: bool
    reason: str | None
    detail: str | None


class SiteLockdown(BaseModel):
    lockdown: bool = Field(description="As the site now has it, and as each door will fetch it")
    doors: list[DoorAnswer] = Field(description="One that is not `ok` follows when it is reached")


@routes.get("/doors", openapi_extra=needs("viewer"))
def list_doors(call: Caller) -> DoorList:
    """Every door of the site, and any other that its broker has heard."""
    doors = call.services.monitor.view().doors
    return DoorList(doors=[_described(name, door) for name, door in doors.items()])


@routes.get("/doors/{door}", openapi_extra=needs("viewer"))
def get_door(door: DoorName, call: Caller) -> Door:
    """Its live state and health. Its events are at `GET /api/events?door=NAME`."""
    return _described(door, find_door(call, door))


@routes.post("/doors/{door}/unlock", openapi_extra=needs("reception"))
def buzz_in(door: DoorName, call: Caller) -> DoorAnswer:
    """Unlocks it once, as for someone admitted. The door needs `commands.unlock = true`."""
    return _order_one(call, door, "unlock")


@routes.post("/doors/{door}/hold-open", openapi_extra=needs("manager"))
def hold_open(door: DoorName, body: HoldOpen, call: Caller) -> DoorAnswer:
    """The door also needs `lock.continuous = true`."""
    return _order_one(call, door, "hold_open", body.for_s)


@routes.post("/doors/{door}/lock", openapi_extra=needs("reception"))
def lock(door: DoorName, call: Caller) -> DoorAnswer:
    """Ends holding open, or today's opening hours. It still admits people."""
    return _order_one(call, door, "lock")


@routes.post("/doors/{door}/lockdown", openapi_extra=needs("reception"))
def lock_door_down(door: DoorName, call: Caller) -> DoorAnswer:
    """It admits nobody. People can still leave."""
    return _order_one(call, door, "lockdown")


@routes.delete("/doors/{door}/lockdown", openapi_extra=needs("manager"))
def end_door_lockdown(door: DoorName, call: Caller) -> DoorAnswer:
    """At this door only, even while the site stays locked down."""
    return _order_one(call, door, "end_lockdown")


@routes.delete("/doors/{door}", openapi_extra=needs("administrator"))
def retire_door(door: DoorName, call: Caller) -> Saved:
    """For a door that was taken down. It gets no further roster, and its events are kept."""
    if find_door(call, door).link != "offline":
        raise HTTPException(
            409, f"{door} is not known to be offline, and would admit people for good; turn it off"
        )
    call.site.retire_door(door, call.actor)
    return Saved.of([entry.change for entry in call.site.history(limit=1).items])


@routes.post("/lockdown", openapi_extra=needs("reception"))
def lock_site_down(call: Caller) -> SiteLockdown:
    """No door admits anyone. A door that is offline locks down when it returns."""
    return _order_all(call, "lockdown")


@routes.delete("/lockdown", openapi_extra=needs("manager"))
def end_site_lockdown(call: Caller) -> SiteLockdown:
    """It also ends the lockdowns of single doors that are online."""
    return _order_all(call, "end_lockdown")


def find_door(call: Call, name: str) -> DoorView:
    if not (door := call.services.monitor.view().doors.get(name)):
        raise NotFoundError(f"the site has no door called {name[:64]!r}")
    return door


def require_reachable(call: Call, name: str) -> None:
    if find_door(call, name).link == "offline":
        raise HTTPException(409, f"{name} is offline, so nothing was sent to it")


def needs_attention(door: DoorView) -> bool:
    return door.link != "online" or bool(_problems(door))


def _problems(door: DoorView) -> list[str]:
    problems = door.status.problems
    if door.roster == "arriving" or not door.status.state:
        problems = [problem for problem in problems if "`sync`" not in problem]
    if door.journal_trouble:
        problems = [*problems, f"its journal is not collected, since {door.journal_trouble}"]
    return [tell_problem(problem) for problem in problems]


def _described(name: str, door: DoorView) -> Door:
    state = door.status.state
    live = state if door.link == "online" else None
    return Door(
        name=name,
        link=door.link,
        since=door.since,
        roster=door.roster,
        summary=tell_state(live) if live else "Offline" if door.link == "offline" else "Not heard",
        note=KEPT_LOCKED[live.kept_locked] if live and live.kept_locked else None,
        needs_attention=needs_attention(door),
        problems=_problems(door),
        state=state,
    )


def _order(call: Call, action: Action, for_s: int | None = None) -> Order:
    key = None
    with suppress(*() if action in LOOSENING else (ShadegateError,)):
        key = call.site.signing_key()  # whose loss must not hold up a lockdown
    return Order(action, key, call.identity.name, for_s)


def _order_one(call: Call, door: str, action: Action, for_s: int | None = None) -> DoorAnswer:
    require_reachable(call, door)
    order = _order(call, action, for_s)
    with connected(call.services.link_settings()) as broker:
        order.send(broker, [door])
        (outcome,) = order.outcomes(broker, ANSWER_S)
    if not outcome.ok:  # the door journals only what it obeys
        call.record(f"sent {action.replace('_', ' ')}, which failed ({outcome.reason})", door)
    if outcome.reason == "no_answer":
        raise HTTPException(504, f"{door} did not answer, so it may or may not have obeyed")
    if not outcome.ok:
        raise HTTPException(409, plain(f"{door} refused: {outcome.detail or outcome.reason}"))
    return DoorAnswer(**outcome._asdict())


def _order_all(call: Call, action: Action) -> SiteLockdown:
    order, doors = _order(call, action), call.services.monitor.view().doors
    lockdown = order.id if action == "lockdown" else None
    reachable = [name for name, door in doors.items() if door.link != "offline"]
    outcomes = {name: Outcome(name, False, "offline", "It is offline.") for name in doors}
    is_kept = False
    try:
        with connected(call.services.link_settings()) as broker:
            order.send(broker, reachable)  # first, so that nothing at the site can hold it up
            call.site.set_lockdown(lockdown, call.actor)
            is_kept = True
            outcomes |= {outcome.door: outcome for outcome in order.outcomes(broker, ANSWER_S)}
    except ShadegateError as error:
        outcomes |= {x: Outcome(x, False, "no_link", sentence(str(error))) for x in reachable}
    if not is_kept:
        call.site.set_lockdown(lockdown, call.actor)
    answers = [DoorAnswer(**outcome._asdict()) for outcome in outcomes.values()]
    return SiteLockdown(lockdown=bool(lockdown), doors=answers)
