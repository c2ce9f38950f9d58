"""Finding, adding, changing and removing people and visitors."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import Query
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from shadegate.errors import ShadegateError
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.card_fit import card_misfits
from shadegate_host.site.enrolment import edits
from shadegate_host.site.enrolment.admission import erased_among
from shadegate_host.site.enrolment.request import RowResult, Sample
from shadegate_host.site.lookup import NotFoundError
from shadegate_host.site.person import end_s
from shadegate_host.site.records import Standing
from shadegate_host.site.service import NO_LIMIT
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.rows import Row, read_cells
from shadegate_host.web.server.accounts import may
from shadegate_host.web.server.api.bodies import MAX_OFFSET, Body, Changed, Label, Saved
from shadegate_host.web.server.api.lookup import PersonKey, find_person
from shadegate_host.web.server.api.person_bodies import (
    NewPerson,
    NewVisitor,
    Person,
    PersonEdit,
    PersonFields,
    PersonSaved,
    card_id,
)
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs
from shadegate_host.web.server.wording import for_a_browser, sentence

routes = guarded_routes("People")
_MANAGER = needs("manager")

LONGEST_RECEPTION_PASS = timedelta(days=14)


class PersonList(BaseModel):
    people: list[Person] = Field(description="By name")
    total: int = Field(description="How many match")


class NewCard(Body):
    card: Label = Field(description="`12345678`, `0x1A2B3C4D` or `facility:number`")


@routes.get("/people", openapi_extra=needs("viewer"))
def list_people(
    call: Caller,
    search: Annotated[str, Query(description="Words in the name or the id")] = "",
    group: str | None = None,
    standing: Annotated[Standing | None, Query(description="`active` is not revoked")] = None,
    offset: Annotated[int, Query(ge=0, le=MAX_OFFSET)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> PersonList:
    """Staff and visitors, a page at a time."""
    with call.site.reading() as records:
        page, now = records.search(search, group, standing, offset, limit), records.now
    return PersonList(people=[Person.of(person, now) for person in page.items], total=page.total)


@routes.post("/people", status_code=201, openapi_extra=_MANAGER)
def add_person(body: NewPerson, call: Caller) -> PersonSaved:
    """For a face, first send the photo to `POST /api/captures/photo`, and give the answer in
    `captures`, with `consent`. Where the site has groups, they need one."""
    row, samples, pseudonym = _newcomer(call, body)
    return _saved(
        call, edits.add_person(call.site, row, call.actor, samples, pseudonym=pseudonym), body
    )


@routes.get("/visitors", openapi_extra=needs("viewer"))
def list_visitors(
    call: Caller,
    search: Annotated[str, Query(description="Words in the name")] = "",
    ended: Annotated[bool, Query(description="Also passes that have ended or are revoked")] = False,
    offset: Annotated[int, Query(ge=0, le=MAX_OFFSET)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> PersonList:
    """Visitors' passes, a page at a time. Each is a person, and is changed or revoked as one."""
    with call.site.reading() as records:
        found, now = records.search(search, None, "visitor", 0, NO_LIMIT).items, records.now
    found = [person for person in found if ended or not (person.revoked or person.has_ended(now))]
    shown = [Person.of(person, now) for person in found[offset : offset + limit]]
    return PersonList(people=shown, total=len(found))


@routes.post("/visitors", status_code=201, openapi_extra=needs("reception"))
def add_visitor(body: NewVisitor, call: Caller) -> PersonSaved:
    """A pass that ends by itself. Reception's lasts up to 14 days, and has at most one card and
    only groups that are `for_visitors`."""
    row, samples, _ = _newcomer(call, body)
    if not may(call.identity.role, "manager"):
        _require_reception_pass(call, row)
        _require_free_card(call, row)
    return _saved(call, edits.add_visitor(call.site, row, call.actor, samples), body)


@routes.get("/people/{person}", openapi_extra=needs("viewer"))
def get_person(person: PersonKey, call: Caller) -> Person:
    """Their events are at `GET /api/events?person=ID`."""
    found = find_person(call, person)
    with call.site.reading() as records:
        return Person.of(found, records.now)


@routes.patch("/people/{person}", openapi_extra=_MANAGER)
def change_person(person: PersonKey, body: PersonEdit, call: Caller) -> PersonSaved:
    """All of it applies, or none."""
    found, row = find_person(call, person), body.row(_conventions(call))
    samples, cards, _ = _captured(call, body, found.pseudonym)
    if len(cards) > 1:
        raise ShadegateError("give one captured card at a time")
    if "cards" in row.values:
        row, cards = _with_cards(row, cards), []
    result = edits.edit_person(
        call.site,
        found.id,
        row,
        call.actor,
        samples,
        replace_face=body.replace_face,
        further_card=next(iter(cards), None),
    )
    return _saved(call, result, body)


@routes.post("/people/{person}/cards", status_code=201, openapi_extra=_MANAGER)
def add_card(person: PersonKey, body: NewCard, call: Caller) -> PersonSaved:
    """Beside those that they have."""
    row = read_cells({"cards": body.card}, Conventions())
    if len(cards := list(row.values.get("cards") or ())) != 1:
        raise row.errors.get("cards") or ShadegateError("give one card's number")
    found = find_person(call, person)
    result = edits.edit_person(call.site, found.id, Row([]), call.actor, further_card=cards[0])
    return _saved(call, result)


@routes.delete("/people/{person}/cards/{card}", openapi_extra=_MANAGER)
def cancel_card(person: PersonKey, card: str, call: Caller) -> PersonSaved:
    """By the `id` among their `cards`. No later import brings it back."""
    found = find_person(call, person)
    if not (number := next((each for each in found.cards if card_id(each) == card), None)):
        raise NotFoundError("they have no such card; look at their cards again")
    result = edits.edit_person(call.site, found.id, Row([]), call.actor, cancelled_card=number)
    return _saved(call, result)


@routes.post("/people/{person}/revoke", openapi_extra=needs("reception"))
def revoke(person: PersonKey, call: Caller) -> Saved:
    """Ends their access, and keeps their record. Reception may do this only to a visitor."""
    if not (found := find_person(call, person)).visitor:
        call.require("manager")
    return Saved.of(call.site.revoke([found.id], call.actor))


@routes.post("/people/{person}/reinstate", openapi_extra=_MANAGER)
def reinstate(person: PersonKey, call: Caller) -> Saved:
    """Ends a revocation. Given an id that was erased, it lets that id be enrolled again."""
    with suppress(NotFoundError):
        person = find_person(call, person).id
    with call.site.reading() as records:
        if not (records.get(person) or erased_among({person}, call.site, records)):
            raise NotFoundError(f"nobody has the id {person[:200]!r}")
    return Saved.of(call.site.reinstate([person], call.actor))


@routes.delete("/people/{person}", openapi_extra=_MANAGER)
def erase(person: PersonKey, call: Caller) -> Saved:
    """Removes their name, face, cards and history for good. Their events stay, without a name."""
    return Saved.of(call.site.erase([find_person(call, person).id], call.actor))


def _conventions(call: Call) -> Conventions:
    return Conventions(ZoneInfo(call.site.rules().time_zone))


def _newcomer(call: Call, body: PersonFields) -> tuple[Row, list[Sample], str | None]:
    samples, cards, pseudonym = _captured(call, body, None)
    return _with_cards(body.row(_conventions(call)), cards), samples, pseudonym


def _with_cards(row: Row, cards: list[str]) -> Row:
    if not cards:
        return row
    every = tuple(dict.fromkeys((*(row.values.get("cards") or ()), *cards)))
    return Row([], row.values | {"cards": every}, row.errors)


def _captured(
    call: Call, body: PersonFields, whose: str | None
) -> tuple[list[Sample], list[str], str | None]:
    """The faces, the cards, and the pseudonym under which a door took the first of them."""
    held = [call.services.captures.get(call.identity.name, each) for each in body.captures]
    taken_for = [each.pseudonym for each in held if each.pseudonym]
    if set(call.site.names(taken_for)) - {whose}:
        raise ShadegateError("that face or card was taken for someone else; take it again")
    samples, cards = [x.sample for x in held if x.sample], [x.card for x in held if x.card]
    return samples, cards, next(iter(taken_for), None)


def _require_reception_pass(call: Call, row: Row) -> None:
    """Or the front desk could give anyone any door for good."""
    allowed = call.services.store.setting("visitor_groups", [])
    if barred := [group for group in row.values.get("groups") or () if group not in allowed]:
        raise HTTPException(403, f"the group {barred[0]!r} is not for visitors; ask a manager")
    with call.site.reading() as records:
        latest_s, zone = (records.now + LONGEST_RECEPTION_PASS).timestamp(), records.zone
    if not row.errors and end_s(row.values.get("valid_until"), zone) > latest_s:
        days = LONGEST_RECEPTION_PASS.days
        raise HTTPException(
            403, f"a pass from reception must end within {days} days; ask a manager"
        )


def _require_free_card(call: Call, row: Row) -> None:
    """Or the front desk could try numbers unseen until it was told whose card one is."""
    if len(cards := row.values.get("cards") or ()) > 1:
        raise HTTPException(403, "a pass from reception has one card; ask a manager")
    with call.site.reading() as records:
        holders = records.with_ids(records.holders_of(cards).values())
    if not all(holder.visitor for holder in holders.values()):
        call.record("tried to give a visitor a staff card")
        raise RefusedError("card_taken", "that card is not free; take another, or ask a manager")


def _saved(call: Call, result: RowResult, body: PersonFields | None = None) -> PersonSaved:
    for capture in body.captures if body else ():
        call.services.captures.drop(call.identity.name, capture)
    person = find_person(call, result.id)
    name, misfits = person.name, card_misfits(call.site, person)
    return PersonSaved(
        person=get_person(result.id, call),
        changes=[Changed.of(result.change)] if result.change else [],
        notes=[f"{name} {for_a_browser(note)}." for note in result.notes]
        + [*map(sentence, misfits)],
    )
