"""The demonstration's rules and people. Only the astronaut is real, by NASA's portrait of her."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from shadegate_host.demo.cast import ENROLLED, STRANGER, public_portraits
from shadegate_host.site.enrolment.edits import add_person, add_visitor
from shadegate_host.site.enrolment.imports import conventions_of
from shadegate_host.site.enrolment.photos import sample_of
from shadegate_host.site.history import Actor
from shadegate_host.site.service import Site
from shadegate_host.site.tables.rows import Row, read_cells
from shadegate_host.synth.visitors import Shown
from shadegate_host.web.console.pictures import jpeg

DOORS = "front", "workshop"
VISITORS_GROUP = "Guests"

_ACTOR = Actor("demonstration", "building")
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri"]
_RULES = {
    "schedules": {
        "Office hours": [{"days": _WEEKDAYS, "start": "07:30", "end": "19:00"}],
        "Night shift": [{"days": _WEEKDAYS, "start": "22:00", "end": "05:00"}],
    },
    "groups": {"Office": ["front"], "Engineers": DOORS, "Cleaners": DOORS, "Guests": ["front"]},
    "group_schedules": {"Cleaners": "Night shift"},
}
# Each one's card has the number of their id.
_STAFF = {
    "1001": ("Amara Okafor", "Engineers"),
    "1002": ("Tomás Lindqvist", "Office"),
    "1003": ("Priya Raman", "Engineers"),
    "1004": ("Jonas Weber", "Office"),
    "1005": ("Mei Tanaka", "Office"),
    "1006": ("Rafael Duarte", "Cleaners"),
    "1007": ("Hannah Doyle", "Engineers"),
    "1008": ("Yusuf Demir", "Office"),
    "1009": ("Colin Marsh", "Office"),
}
_LEAVER, _GUEST_CARD = "1009", "2001"


class Visitor(NamedTuple):
    name: str
    story: str
    card: str | None = None
    portrait: str = ENROLLED
    shown: Shown = "live"


VISITORS = {
    "astronaut": Visitor("The astronaut", "Enrolled by face, for both doors"),
    "print": Visitor("A photo of her", "Someone holds up a print", shown="flat_print"),
    "admiral": Visitor("The admiral", "A stranger, until you enrol her at a door", None, STRANGER),
    "engineer": Visitor("Amara Okafor", "An engineer, with a card for both doors", "1001"),
    "office": Visitor("Tomás Lindqvist", "His card opens only the front door", "1002"),
    "cleaner": Visitor("Rafael Duarte", "A cleaner, whose card works only at night", "1006"),
    "leaver": Visitor("Colin Marsh", "He has left, and kept his card", _LEAVER),
    "guest": Visitor("Ingrid Halvorsen", "A guest, whose pass ends tomorrow", _GUEST_CARD),
}


def fill(site: Site) -> None:
    site.set_rules(_ACTOR, **_RULES)
    how = conventions_of(site)
    today = datetime.now(how.zone).date()

    def row(**cells: Any) -> Row:
        return read_cells({key: str(value) for key, value in cells.items()}, how)  # type: ignore[misc]

    for number, (name, group) in _STAFF.items():
        add_person(site, row(id=number, name=name, groups=group, cards=number), _ACTOR)
    site.revoke([_LEAVER], _ACTOR)
    face = sample_of(jpeg(public_portraits()[ENROLLED]))
    astronaut = row(id="1010", name="The astronaut", groups="Engineers", consent=today)
    add_person(site, astronaut, _ACTOR, [face])
    guest = {"name": VISITORS["guest"].name, "groups": VISITORS_GROUP, "cards": _GUEST_CARD}
    add_visitor(site, row(**guest, valid_until=today + timedelta(days=1)), _ACTOR)
