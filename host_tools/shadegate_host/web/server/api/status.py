"""The whole site at a glance, and waiting for news of it."""

import asyncio
import time
from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from shadegate_host.web.server.alerts import Outbox
from shadegate_host.web.server.api.doors import needs_attention
from shadegate_host.web.server.guard import Caller, guarded_routes, needs
from shadegate_host.web.server.services import Services
from shadegate_host.web.server.wording import sentence

routes = guarded_routes("Doors")

LONGEST_WAIT_S, LOOK_EVERY_S = 5.0, 0.03


class Status(BaseModel):
    mark: int = Field(description="Another whenever a door, an event or the site has changed")
    revision: str | None = Field(description="Another after each change to people or rules")
    time: datetime
    time_zone: str
    linked: bool = Field(description="False while the server cannot hear its doors")
    troubles: list[str] = Field(description="The server's own")
    lockdown: bool = Field(description="Of the whole site")
    people: int
    doors: int
    offline: list[str]
    behind: list[str] = Field(description="Doors that lack the latest changes, and are late")
    arriving: list[str] = Field(description="Doors that the latest changes are on their way to")
    alarmed: list[str]
    needing_attention: list[str] = Field(description="For these reasons or any other")
    audit_faults: int


@routes.get("/status", openapi_extra=needs("viewer"))
async def get_status(
    call: Caller,
    after: Annotated[
        int | None, Query(description="An earlier `mark`: wait up to 5 s for another")
    ] = None,
) -> Status:
    """What needs attention. To follow the site live, ask again with `after`, and then fetch the
    doors or the events."""
    services, end_s = call.services, time.monotonic() + LONGEST_WAIT_S
    while after == services.monitor.mark and time.monotonic() < end_s:
        if services.stopping.is_set():
            break
        await asyncio.sleep(LOOK_EVERY_S)
    return await run_in_threadpool(_status, services)


def _status(services: Services) -> Status:
    mark, view = services.monitor.mark, services.monitor.view()
    doors = view.doors.items()
    failing = sum(bool(x.trouble) for x in _outboxes(services))
    troubles = [view.trouble, services.delivery.trouble, failing and "alerts are not being sent"]
    with services.site.reading() as records:
        return Status(
            mark=mark,
            revision=records.head().revision,
            time=records.now,
            time_zone=records.rules.time_zone,
            linked=view.is_linked,
            troubles=[sentence(str(trouble)) for trouble in dict.fromkeys(troubles) if trouble],
            lockdown=bool(records.state.lockdown),
            people=records.head().people,
            doors=len(doors),
            offline=[name for name, door in doors if door.link == "offline"],
            behind=[name for name, door in doors if door.roster == "behind"],
            arriving=[name for name, door in doors if door.roster == "arriving"],
            alarmed=[name for name, x in doors if x.status.state and x.status.state.alarms],
            needing_attention=[name for name, door in doors if needs_attention(door)],
            audit_faults=len(services.monitor.faults),
        )


def _outboxes(services: Services) -> list[Outbox]:
    return [services.alerts.outboxes[each.id] for each in services.destinations.listed()]
