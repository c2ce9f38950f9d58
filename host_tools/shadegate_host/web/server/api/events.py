"""What happened at the doors, and who changed what."""

from datetime import datetime
from typing import Annotated, Any, Self, TextIO
from zoneinfo import ZoneInfo

from fastapi import Depends, Query
from pydantic import BaseModel, Field
from starlette.responses import StreamingResponse

from shadegate_host.site.audit import export, search
from shadegate_host.site.times import read_time
from shadegate_host.site.wording import plain, tell_event
from shadegate_host.web.server.api.bodies import MAX_OFFSET, History
from shadegate_host.web.server.api.downloads import CSV, csv_download
from shadegate_host.web.server.api.lookup import find_person
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs
from shadegate_host.web.server.wording import (
    LEFT_TO_PANEL,
    NEAR_MISS,
    REFUSALS,
    sentence,
    tell_alarm,
    tell_own_event,
)

routes = guarded_routes("Events")

_KINDS = {"refused": search.REFUSED, "outage": ("offline", "online", "broker_lost", "broker_back")}
_KINDS_TOLD = (
    "`admitted`, `refused`, `near_miss`, `alarm`, `command`, `outage`, `act` (an account's), or "
    "any other `event`. May be given again"
)


class Event(BaseModel):
    id: int = Field(description="Rises in the order of arrival")
    time: datetime
    time_in_doubt: bool = Field(description="The door's clock was wrong; `time` is the latest")
    door: str = Field(description="`site` for an event of the whole site")
    event: str = Field(description="Such as `decision`, `alarm`, `command`, `offline` or `act`")
    kind: str = Field(
        description="As `event`, but decisions: `admitted`, `refused`, `near_miss`, `left_to_panel`"
    )
    person: str | None = Field(description="Their id; null for nobody, or someone erased")
    name: str | None
    pseudonym: str | None
    near_miss_name: str | None = Field(description="Whom a refused face came near. No proof")
    granted: bool | None
    reason: str | None
    by: str | None = Field(description="The account that sent a command, or acted")
    text: str
    why: str | None = Field(description="A refusal or an alarm, in plain words")
    record: dict[str, Any] = Field(description="As the journal has it, with its hash")

    @classmethod
    def of(cls, found: search.Found, names: export.Names, zone: ZoneInfo) -> Self:
        entry = export.described(found._replace(record=dict(found.record)), names, zone)
        texts = {
            key: None if entry.get(key) is None else str(entry[key])
            for key in ("person", "name", "pseudonym", "near_miss_name", "reason", "by")
        }
        if entry.get("pseudonym") and not entry["name"]:
            entry["name"] = "someone since erased"
        return cls(
            id=found.id,
            time=found.time.astimezone(zone),
            time_in_doubt=bool(found.behind_us) or not entry.get("time_trusted"),
            door=entry["door"],
            event=entry["event"],
            kind="refused" if found.kind == "too_late" else found.kind,
            granted=bool(entry["granted"]) if "granted" in entry else None,
            text=plain(tell_own_event(entry) or tell_event(entry["event"], entry)),
            why=_why(found),
            record=found.record,
            **texts,
        )


class EventPage(BaseModel):
    events: list[Event] = Field(description="Newest first")
    older: str | None = Field(description="Give this as `older` for the next page, if any")


def _filter(
    call: Caller,
    person: Annotated[str | None, Query(description="An id; near misses count too")] = None,
    door: Annotated[list[str], Query(max_length=20, description="May be given again")] = [],  # noqa: B006
    kind: Annotated[list[str], Query(max_length=20, description=_KINDS_TOLD)] = [],  # noqa: B006
    since: Annotated[str | None, Query(description="A day or a time")] = None,
    until: Annotated[str | None, Query(description="A day counts whole")] = None,
) -> search.Filter:
    now = datetime.now(zone_of(call))
    return search.Filter(
        find_person(call, person).pseudonym if person else None,
        door,
        [each for name in kind for each in _KINDS.get(name, [name])],
        read_time(since, now, "start") if since else None,
        read_time(until, now, "end") if until else None,
    )


Wanted = Annotated[search.Filter, Depends(_filter)]


@routes.get("/events", openapi_extra=needs("viewer"))
def list_events(
    wanted: Wanted,
    call: Caller,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    older: Annotated[str | None, Query(description="From the page before")] = None,
) -> EventPage:
    """By person, door, kind and time: the doors' journals, outages and the acts of accounts."""
    with call.services.archive() as archive:
        page = search.page(archive, wanted, limit, older)
    return EventPage(events=described(call, page.events), older=page.older)


@routes.get(
    "/events.csv", response_class=StreamingResponse, responses=CSV, openapi_extra=needs("viewer")
)
def export_events(wanted: Wanted, call: Caller) -> StreamingResponse:
    """All that match, oldest first. No cell can run as a formula."""
    names, zone = call.site.names(), zone_of(call)
    call.record("exported events")

    def write(out: TextIO) -> None:
        with call.services.archive() as archive:
            export.write_events(search.events(archive, wanted), "csv", names, zone, out)

    return csv_download("events.csv", write)


@routes.get("/history", openapi_extra=needs("viewer"))
def list_changes(
    call: Caller,
    person: Annotated[str | None, Query(description="An id")] = None,
    offset: Annotated[int, Query(ge=0, le=MAX_OFFSET)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> History:
    """Who changed which person or rule, and when, in a browser or in a shell."""
    person_id = find_person(call, person).id if person else None
    return History.of(call.site.history(person_id, offset, limit))


def zone_of(call: Call) -> ZoneInfo:
    return ZoneInfo(call.site.rules().time_zone)


def described(call: Call, events: list[search.Found]) -> list[Event]:
    keys = "pseudonym", "near_miss_of"
    names = call.site.names({str(each.record.get(key)) for each in events for key in keys})
    zone = zone_of(call)
    return [Event.of(each, names, zone) for each in events]


def _why(found: search.Found) -> str | None:
    if found.kind == "alarm":
        return sentence(tell_alarm(str(found.record.get("alarm"))))
    if found.kind == "near_miss":
        return NEAR_MISS
    if found.kind == "left_to_panel":
        return LEFT_TO_PANEL
    reason: Any = str(found.record.get("reason"))
    return REFUSALS.get(reason) if found.kind in search.REFUSED else None
