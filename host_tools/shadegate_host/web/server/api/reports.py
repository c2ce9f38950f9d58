"""Who came in, who needs a new photo, why someone is refused, and all that is held of them."""

from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, Field
from starlette.responses import StreamingResponse

from shadegate.access.policy import Situation
from shadegate.access.roster import Roster
from shadegate.access.terms import Method
from shadegate_host.site.audit import export, search
from shadegate_host.site.enrolment.photos import embedder_id
from shadegate_host.site.explanation import explain, situation_at
from shadegate_host.site.times import read_time
from shadegate_host.web.server.api.bodies import MAX_OFFSET, History
from shadegate_host.web.server.api.doors import find_door
from shadegate_host.web.server.api.downloads import CSV, attachment, csv_download
from shadegate_host.web.server.api.events import Event, described, zone_of
from shadegate_host.web.server.api.lookup import PersonKey, find_person
from shadegate_host.web.server.api.people import get_person
from shadegate_host.web.server.api.person_bodies import Person
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs
from shadegate_host.web.server.monitor import DoorView
from shadegate_host.web.server.wording import LEFT_TO_PANEL, REFUSALS

routes = guarded_routes("Reports")

NEAR_MISSES_WITHIN = timedelta(days=30)

Day = Annotated[str, Query(description="Such as `2027-01-31`, on the site's clock")]
Limit = Annotated[int, Query(ge=1, le=100_000)]


class Tally(BaseModel):
    person: str | None = Field(description="Their id; null if they were erased")
    name: str | None
    pseudonym: str
    times: int
    first: datetime
    last: datetime
    doors: list[str]


class CameIn(BaseModel):
    people: list[Tally] = Field(description="In the order of their arrival")
    total: int
    unheard_doors: list[str] = Field(description="Their latest entries may be missing")
    panel_doors: list[str] = Field(description="Only their access panel knows who came in there")


class Named(BaseModel):
    person: str
    name: str
    pseudonym: str


class NewPhotos(BaseModel):
    near_misses: list[Tally] = Field(description="In the last 30 days, the most often first")
    outdated: list[Named] = Field(description="Their face is of an earlier release's model")
    outdated_total: int


class RuleResult(BaseModel):
    rule: str
    passed: bool
    basis: str


class Explanation(BaseModel):
    door: str
    time: datetime
    method: Method
    granted: bool
    reason: str
    why: str | None = Field(description="A refusal, in plain words")
    rules: list[RuleResult]
    door_is_current: bool = Field(description="If not, the door may decide otherwise for now")


class PersonExport(BaseModel):
    person: Person
    history: History
    events: list[Event]


@routes.get("/reports/came-in", openapi_extra=needs("viewer"))
def who_came_in(
    call: Caller,
    day: Day = "today",
    offset: Annotated[int, Query(ge=0, le=MAX_OFFSET)] = 0,
    limit: Limit = 500,
    latest: Annotated[bool, Query(description="Begin with the last to arrive")] = False,
) -> CameIn:
    """Everyone whom a door admitted on that day. Doors do not know who has left."""
    tallies, doors = _admitted(call, day), call.services.monitor.view().doors
    return CameIn(
        people=_named(call, (tallies[::-1] if latest else tallies)[offset : offset + limit]),
        total=len(tallies),
        unheard_doors=[name for name, door in doors.items() if door.link != "online"],
        panel_doors=[name for name, door in doors.items() if _has_no_lock(door)],
    )


@routes.get(
    "/reports/came-in.csv",
    response_class=StreamingResponse,
    responses=CSV,
    openapi_extra=needs("viewer"),
)
def export_who_came_in(call: Caller, day: Day = "today") -> StreamingResponse:
    """No cell can run as a formula."""
    tallies, zone = _admitted(call, day), zone_of(call)
    names = call.site.names([tally.pseudonym for tally in tallies])
    call.record("exported who came in")
    return csv_download(
        "came-in.csv", lambda out: export.write_tallies(tallies, "csv", names, zone, out)
    )


@routes.get("/reports/new-photos", openapi_extra=needs("viewer"))
def who_needs_a_new_photo(call: Caller, limit: Limit = 200) -> NewPhotos:
    """A near miss is a refused face that came near theirs. A single one may be a stranger's."""
    since = datetime.now(zone_of(call)) - NEAR_MISSES_WITHIN
    with call.services.archive() as archive:
        tallies = search.by_person(archive, search.Filter(kinds=search.NEAR_MISS, since=since))
    tallies.sort(key=lambda tally: (tally.times, tally.last), reverse=True)
    outdated = call.site.without_template(embedder_id())
    return NewPhotos(
        near_misses=[each for each in _named(call, tallies[:limit]) if each.person],
        outdated=[Named(person=x.id, name=x.name, pseudonym=x.pseudonym) for x in outdated[:limit]],
        outdated_total=len(outdated),
    )


@routes.get("/people/{person}/explanation", openapi_extra=needs("viewer"))
def explain_access(
    person: PersonKey,
    door: str,
    call: Caller,
    at: Annotated[str, Query(description="A time, such as `monday 8am`")] = "now",
    method: Annotated[Method | None, Query(description="By default, any of theirs")] = None,
) -> Explanation:
    """Whether that door would let them in then, rule by rule, by the door's own code."""
    found, view = find_person(call, person), find_door(call, door)
    with call.site.reading() as records:
        state, time = records.state, read_time(at, records.now).astimezone(records.zone)
        templates = records.templates_of(found.id)
    roster = Roster(**dict(state.rules), version=state.version, issued=state.issued)
    if view.status.state:
        situation = situation_at(view.status.state, time)
    else:
        situation = Situation(door, time, lockdown=bool(state.lockdown))
    why = explain(found.for_doors(templates), method, roster, situation)
    return Explanation(
        door=door,
        time=time,
        method=why.method,
        granted=why.ruling.granted,
        reason=why.ruling.reason,
        why=REFUSALS.get(why.ruling.reason, LEFT_TO_PANEL if _has_no_lock(view) else None),
        rules=[RuleResult(**rule._asdict()) for rule in why.rules],
        door_is_current=view.roster == "current",
    )


@routes.get("/people/{person}/export", openapi_extra=needs("manager"))
def export_person(person: PersonKey, call: Caller, response: Response) -> PersonExport:
    """All that the site holds of them, but for their face's template and their cards' numbers."""
    found = get_person(person, call)
    with call.services.archive() as archive:
        events = list(search.events(archive, search.Filter(found.pseudonym)))
    call.record("exported a person's data", pseudonym=found.pseudonym)
    response.headers.update(attachment(f"person-{found.pseudonym}.json"))
    history = History.of(call.site.history(found.id))
    return PersonExport(person=found, history=history, events=described(call, events))


def _has_no_lock(door: DoorView) -> bool:
    return bool((state := door.status.state) and not state.lock)


def _admitted(call: Call, day: str) -> list[search.Tally]:
    now = datetime.now(zone_of(call))
    since, until = read_time(day, now, "start"), read_time(day, now, "end")
    with call.services.archive() as archive:
        return search.by_person(archive, search.Filter(None, (), search.ADMITTED, since, until))


def _named(call: Call, tallies: list[search.Tally]) -> list[Tally]:
    names, zone = call.site.names([tally.pseudonym for tally in tallies]), zone_of(call)
    return [Tally(**row) for row in export.tally_rows(tallies, names, zone)]
