"""Groups, weekly schedules, holidays and doors' opening hours."""

from collections.abc import Callable
from datetime import date, time
from typing import Annotated, Any

from fastapi import Path, Query
from pydantic import BaseModel, Field

from shadegate.access.roster import Rules
from shadegate.access.schedule import Day
from shadegate.errors import ShadegateError
from shadegate_host.site.editor import Update
from shadegate_host.site.lookup import NotFoundError, folded
from shadegate_host.site.rules import read_rules_file
from shadegate_host.web.server.api.bodies import Body, DoorText, Label, Saved
from shadegate_host.web.server.api.doors import DoorName, find_door
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs

routes = guarded_routes("Rules")
_MANAGER = needs("manager")

Name = Annotated[str, Path(min_length=1, max_length=200)]
_Tables = dict[str, Any]


class Group(Body):
    doors: list[DoorText] = Field(max_length=2000)
    schedule: Label | None = Field(default=None, description="When they admit it; null is always")
    for_visitors: bool = Field(default=False, description="Reception may put it on a pass")


class Hours(Body):
    """On the site's clock. An `end` that is not after `start` falls on the next day."""

    days: list[Day] = Field(min_length=1, max_length=8, description="A holiday is no weekday")
    start: time = Field(examples=["08:00"])
    end: time = Field(examples=["18:00"])


class Schedule(Body):
    spans: list[Hours] = Field(max_length=100)


class OpeningHours(Body):
    schedule: Label
    first_person_in: bool = Field(default=True, description="Only once it has admitted someone")


class Settings(Body):
    """Only the keys that are given are changed."""

    time_zone: Label = Field(default="UTC", examples=["Europe/London"])
    max_age_hours: int | None = Field(
        default=None, description="A door that has had no roster for this long admits nobody"
    )


class SiteRules(BaseModel):
    time_zone: str
    max_age_hours: int | None
    groups: dict[str, Group] = Field(description="With none, everyone may use every door")
    schedules: dict[str, Schedule]
    holidays: list[date]
    opening_hours: dict[str, OpeningHours] = Field(description="When each door stands unlocked")


@routes.get("/rules", openapi_extra=needs("viewer"))
def get_rules(call: Caller) -> SiteRules:
    """All the rules that are in force."""
    rules, for_visitors = call.site.rules(), call.services.store.setting("visitor_groups", [])
    return SiteRules(
        time_zone=rules.time_zone,
        max_age_hours=rules.max_age_hours,
        groups={
            name: Group(
                doors=list(doors),
                schedule=rules.group_schedules.get(name),
                for_visitors=name in for_visitors,
            )
            for name, doors in rules.groups.items()
        },
        schedules={
            name: Schedule(spans=[Hours(**dict(span)) for span in spans])
            for name, spans in rules.schedules.items()
        },
        holidays=sorted(rules.holidays),
        opening_hours={door: OpeningHours(**dict(plan)) for door, plan in rules.unlocked.items()},
    )


@routes.patch("/rules", openapi_extra=_MANAGER)
def change_settings(body: Settings, call: Caller) -> Saved:
    """The site's time zone, and the greatest age of a door's roster, which the server renews."""
    return _edit(call, lambda tables: tables.update(body.model_dump(exclude_unset=True)))


@routes.post("/groups/{name:path}/everyone", openapi_extra=_MANAGER)
def put_everyone_in_group(name: Name, call: Caller) -> Saved:
    """Adds everyone who is in no group yet, apart from visitors and the revoked."""
    with call.site.editing(call.actor) as editor:
        if name not in editor.rules.groups:
            raise NotFoundError(f"there is no group called {name!r}")
        people = (x for x in editor.everyone() if not (x.groups or x.visitor or x.revoked))
        editor.save([Update(person, person.replaced(groups=(name,))) for person in people])
    return Saved.of(editor.changes)


@routes.put("/groups/{name:path}", openapi_extra=_MANAGER)
def set_group(name: Name, body: Group, call: Caller) -> Saved:
    """Makes or replaces it. Once there is a group, no door admits someone who is in none."""
    known = {*call.services.monitor.view().doors, *call.site.rules().groups.get(name, ())}
    if unknown := [door for door in body.doors if door not in known]:
        raise ShadegateError(f"the site has no door called {unknown[0]!r}")

    def edit(tables: _Tables) -> None:
        _put(tables["groups"], name, list(dict.fromkeys(body.doors)))
        tables["group_schedules"].pop(name, None)
        tables["group_schedules"] |= {name: body.schedule} if body.schedule else {}

    saved = _edit(call, edit)
    _set_for_visitors(call, name, body.for_visitors)
    return saved


@routes.delete("/groups/{name:path}", openapi_extra=_MANAGER)
def remove_group(
    name: Name,
    call: Caller,
    open_every_door: Annotated[bool, Query(description="Needed to remove the last")] = False,
) -> Saved:
    """It must have no members. Without any group, everyone may use every door."""

    def edit(tables: _Tables) -> None:
        _remove(tables["groups"], name, "group")
        tables["group_schedules"].pop(name, None)
        if not (tables["groups"] or open_every_door):
            raise ShadegateError(
                "without any group everyone may use every door; if you mean that, give "
                "`open_every_door`"
            )

    saved = _edit(call, edit)
    _set_for_visitors(call, name, False)
    return saved


@routes.put("/schedules/{name:path}", openapi_extra=_MANAGER)
def set_schedule(name: Name, body: Schedule, call: Caller) -> Saved:
    """Makes or replaces a weekly schedule."""
    spans = body.model_dump(mode="json")["spans"]
    return _edit(call, lambda tables: _put(tables["schedules"], name, spans))


@routes.delete("/schedules/{name:path}", openapi_extra=_MANAGER)
def remove_schedule(name: Name, call: Caller) -> Saved:
    """No person, group or door may be using it."""

    def edit(tables: _Tables) -> None:
        _remove(tables["schedules"], name, "schedule")
        doors = {door: plan["schedule"] for door, plan in tables["unlocked"].items()}
        users = [*tables["group_schedules"].items(), *doors.items()]
        if user := next((user for user, schedule in users if schedule == name), None):
            raise ShadegateError(f"{user!r} uses this schedule; give it another first")

    return _edit(call, edit)


@routes.put("/holidays/{day}", openapi_extra=_MANAGER)
def add_holiday(day: date, call: Caller) -> Saved:
    """On it, only a schedule's hours for `holiday` count."""
    return _edit(call, lambda tables: tables["holidays"].append(day.isoformat()))


@routes.delete("/holidays/{day}", openapi_extra=_MANAGER)
def remove_holiday(day: date, call: Caller) -> Saved:
    """It is an ordinary day again."""

    def edit(tables: _Tables) -> None:
        tables["holidays"] = [each for each in tables["holidays"] if each != day.isoformat()]

    return _edit(call, edit)


@routes.put("/doors/{door}/opening-hours", openapi_extra=_MANAGER)
def set_opening_hours(door: DoorName, body: OpeningHours, call: Caller) -> Saved:
    """The door stands unlocked for everyone then. It needs `lock.continuous = true`."""
    find_door(call, door)
    return _edit(call, lambda tables: tables["unlocked"].update({door: body.model_dump()}))


@routes.delete("/doors/{door}/opening-hours", openapi_extra=_MANAGER)
def remove_opening_hours(door: DoorName, call: Caller) -> Saved:
    """The door stays locked at all hours."""
    return _edit(call, lambda tables: tables["unlocked"].pop(door, None))


def _edit(call: Call, edit: Callable[[_Tables], object]) -> Saved:
    """Edits that rules.toml has are taken up too, as by any command that changes a rule."""
    with call.services.rules_mutex:
        rules: Rules = read_rules_file(call.site.folder) or call.site.rules()
        edit(tables := rules.model_dump(mode="json"))
        return Saved.of(call.site.set_rules(call.actor, **tables))


def _put(table: _Tables, name: str, value: Any) -> None:
    if name not in table:
        if name != " ".join(name.split()) or not name.isprintable():
            raise ShadegateError("a name may have no control codes or spare spaces; retype it")
        if alike := [other for other in table if folded(other) == folded(name)]:
            raise ShadegateError(f"there is one called {alike[0]!r} already; choose another name")
    table[name] = value


def _remove(table: _Tables, name: str, what: str) -> None:
    if table.pop(name, None) is None:
        raise NotFoundError(f"there is no {what} called {name!r}")


def _set_for_visitors(call: Call, name: str, is_allowed: bool) -> None:
    with call.services.rules_mutex:
        allowed = set(call.services.store.setting("visitor_groups", []))
        if (name in allowed) != is_allowed:
            call.services.store.set("visitor_groups", sorted(allowed ^ {name}))
            call.record(f"{'opened' if is_allowed else 'closed'} the group {name} to visitors")
