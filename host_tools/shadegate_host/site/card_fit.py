"""Cards that a door's panel or wired reader has no way to carry."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from shadegate.errors import ShadegateError
from shadegate.hardware.card_formats import DEFAULT_FORMAT, FORMATS
from shadegate_host.site.history import masked_card
from shadegate_host.site.inventory import load_inventory
from shadegate_host.site.person import PersonRecord
from shadegate_host.site.service import Site

MOST_NAMED = 20


def card_misfits(site: Site, only: PersonRecord | None = None) -> list[str]:
    """A sentence for each door and format that has any. It shows only the end of a number."""
    links = []
    with suppress(ShadegateError):  # whatever needs doors.toml reports its faults
        inventory = load_inventory(site.folder)
        links = [
            (door, *link) for door in inventory.doors for link in _links(inventory.tables(door))
        ]
    if not links:
        return []
    with site.reading() as records:
        groups, now = records.rules.groups, records.now
        people = [only] if only else records.everyone()
        people = [x for x in people if not (x.revoked or x.has_ended(now))]
    misfits = {kind: dict(_misfits(people, *kind)) for kind in {link[1:] for link in links}}
    sentences = []
    for door, peer, name in links:
        admitted = {group for group, doors in groups.items() if door in doors}
        named = [
            f"{person.id} ({cards})"
            for person in people
            if (cards := misfits[peer, name].get(person.id))
            and (not groups or admitted.intersection(person.groups))
        ]
        if named:
            more = f", and {len(named) - MOST_NAMED} more" if len(named) > MOST_NAMED else ""
            sentences.append(
                f"{door}'s {peer} takes {name} cards, as {FORMATS[name].limits}. These do not "
                f"fit, and will not work there: {', '.join(named[:MOST_NAMED])}{more}"
            )
    return sentences


def _links(tables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each peer with its format's name. The tables are checked only when they are deployed."""
    for peer, table in ("panel", tables.get("panel")), ("reader", tables.get("cards")):
        for link in table.values() if isinstance(table, dict) else ():
            name = link.get("format", DEFAULT_FORMAT) if isinstance(link, dict) else None
            if name in tuple(FORMATS):
                yield peer, name


def _misfits(people: list[PersonRecord], peer: str, name: Any) -> Iterator[tuple[str, str]]:
    for person in people:
        if unfit := [card for card in person.cards if not FORMATS[name].fits(card)]:
            yield person.id, ", ".join(map(masked_card, unfit))
        elif peer == "panel" and not person.cards:
            yield person.id, "no card"
